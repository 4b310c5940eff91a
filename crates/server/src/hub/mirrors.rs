//! The sessions and prompts of a home's machines, merged with its own for its clients.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use beckon_web::ws_types::{
    InteractivePrompt, RequestId, ServerMessage, Session, SessionId, Status, machines::MachineId,
};
use tokio_util::sync::CancellationToken;

use super::{Announcement, ClientId, Hub, State};
use crate::{
    addressing::machine_of,
    mirror::{Mirror, MirrorChange},
    slim::Frames,
};

/// Of the machines' sessions that neither ask nor are being read, a slim list has only this many.
const SLIM_SESSIONS: usize = 40;

impl Hub {
    /// Begins to show a machine.
    pub fn add_mirror(&self, id: MachineId, mirror: Mirror) {
        self.0.lock().mirrors.insert(id, mirror);
    }

    /// Stops showing a machine.
    pub fn remove_mirror(&self, id: &MachineId) {
        let mut state = self.0.lock();
        if let Some(mut mirror) = state.mirrors.remove(id) {
            state.tell_clients(mirror.forget_prompts_but(&[]));
            state.send_list();
        }
    }

    /// Reads what is known of a machine.
    pub fn read_mirror<T>(&self, id: &MachineId, read: impl FnOnce(&Mirror) -> T) -> Option<T> {
        self.0.lock().mirrors.get(id).map(read)
    }

    /// Changes what is known of a machine, and tells the clients.
    pub fn change_mirror(
        &self,
        id: &MachineId,
        change: impl FnOnce(&mut Mirror) -> anyhow::Result<Vec<MirrorChange>>,
    ) -> anyhow::Result<()> {
        let mut state = self.0.lock();
        let changes = state.mirrors.get_mut(id).map(change).transpose()?;
        state.tell_clients(changes.unwrap_or_default());
        Ok(())
    }

    /// This server's sessions and its machines', oldest first.
    pub fn merged_sessions(&self) -> Vec<Session> {
        self.0.lock().merged_list(Frames::Whole)
    }

    /// This server's open prompts and its machines', oldest first.
    pub fn merged_prompts(&self) -> Vec<InteractivePrompt> {
        self.0.lock().merged_prompts()
    }

    /// The ids of the same.
    pub fn merged_prompt_ids(&self) -> Vec<RequestId> {
        let state = self.0.lock();
        let own = state.prompts().into_iter().map(|it| it.request_id);
        let machines = state.mirrors.values().flat_map(Mirror::open_ids);
        own.chain(machines.cloned()).collect()
    }

    /// A session of this server or of a machine.
    pub fn merged_session(&self, id: &SessionId) -> Option<Session> {
        match machine_of(id.as_str()) {
            Some(machine) => self.read_mirror(&machine, |mirror| mirror.session(id))?,
            None => self.session(id).ok(),
        }
    }

    /// Notes that a client reads a machine's session, and tells it of that session. Gives which frames it gets, and
    /// a token that is cancelled when it has gone.
    pub fn follow_mirrored(
        &self,
        client: ClientId,
        id: &SessionId,
    ) -> Option<(Frames, CancellationToken)> {
        let session = self.merged_session(id);
        let mut state = self.0.lock();
        state.clients.subscribe(client, id);
        if let Some(session) = session {
            state
                .clients
                .send(client, &ServerMessage::Session(session.into()));
        }
        Some((
            state.clients.frames_of(client),
            state.clients.departure_of(client)?,
        ))
    }
}

impl State {
    /// The sessions that a client is sent, oldest first.
    pub(super) fn merged_list(&self, frames: Frames) -> Vec<Session> {
        let mut needed: HashSet<_> = self.clients.subscriptions().collect();
        needed.extend(self.mirrors.values().flat_map(Mirror::askers));
        let mut chosen = Vec::new();
        let mut others = Vec::new();
        for mirror in self.mirrors.values() {
            for session in mirror.sessions() {
                match frames == Frames::Whole || needed.contains(&session.session_id) {
                    true => chosen.push((mirror, session)),
                    false => others.push((mirror, session)),
                }
            }
        }
        others.sort_by_key(|(_, it)| {
            (
                !it.pinned,
                it.status == Status::Ended,
                Reverse(it.updated_at),
            )
        });
        chosen.extend(others.into_iter().take(SLIM_SESSIONS));
        let shown = chosen
            .iter()
            .filter_map(|(mirror, it)| mirror.session(&it.session_id));
        let mut all = self.list();
        all.extend(shown);
        all.sort_by_key(|session| session.created_at);
        all
    }

    pub(super) fn merged_prompts(&self) -> Vec<InteractivePrompt> {
        let mut all = self.prompts();
        for mirror in self.mirrors.values() {
            all.extend(mirror.open_ids().filter_map(|id| mirror.prompt(id)));
        }
        all.sort_by_key(|prompt| prompt.asked_at);
        all
    }

    /// Replaces each client's list.
    pub(super) fn send_list(&mut self) {
        for frames in self.clients.kinds() {
            let sessions = self.merged_list(frames);
            self.clients
                .broadcast_to(frames, &ServerMessage::Sessions { sessions });
        }
    }

    fn tell_clients(&mut self, changes: Vec<MirrorChange>) {
        for change in changes {
            match change {
                MirrorChange::Session(session) => {
                    self.clients.broadcast(&ServerMessage::Session(session))
                }
                MirrorChange::List => self.send_list(),
                MirrorChange::Opened(prompt) => {
                    self.show((*prompt).clone());
                    self.announce(Announcement::Opened(Arc::from(prompt)));
                }
                MirrorChange::Changed(prompt) => self.show(*prompt),
                MirrorChange::Overdue(prompt) => {
                    let request_id = prompt.request_id.clone();
                    self.clients
                        .broadcast(&ServerMessage::PromptReminder { request_id });
                    self.announce(Announcement::Overdue(Arc::from(prompt)));
                }
                MirrorChange::Dismissed(dismissed) => {
                    self.announce(Announcement::Closed(dismissed.request_id.clone()));
                    self.clients
                        .broadcast(&ServerMessage::PromptDismissed(dismissed));
                }
            }
        }
    }
}
