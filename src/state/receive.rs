//! What each frame from the server does to the view.

use std::sync::Arc;

use serde::de::IgnoredAny;

use super::{
    Change, Link, Outgoing, Tone, Transcript, Update, View, json::decode, omitted::with_content,
    rights::restrict,
};
use crate::ws_types::{
    InteractivePrompt, Millis, PromptDismissed, RequestId, ServerFrame, ServerMessage, Session,
};

impl View {
    /// Applies a text frame. `now` is the client's own clock.
    pub fn receive_text(&mut self, frame: &str, now: Millis) -> Update {
        self.receive(decode(frame).unwrap_or(ServerMessage::Unknown), now)
    }

    /// Applies a frame. `now` is the client's own clock.
    pub fn receive(&mut self, message: ServerMessage, now: Millis) -> Update {
        match message {
            ServerMessage::Transcript(page) => self
                .transcript_mut(&page.session_id)
                .map(|transcript| transcript.apply(page))
                .unwrap_or_default(),
            ServerMessage::ItemDelta(delta) => self
                .transcript_mut(&delta.session_id)
                .map(|transcript| transcript.extend(delta))
                .unwrap_or_default(),
            ServerMessage::ItemGrowth(growth) => self
                .transcript_mut(&growth.session_id)
                .map(|transcript| transcript.grow(growth))
                .unwrap_or_default(),
            other => self.receive_without_rows(other, now),
        }
    }

    /// [`View::receive_text`] for a client that has subscribed to no chat.
    pub fn receive_text_without_rows(&mut self, frame: &str, now: Millis) -> Update {
        let frame: ServerFrame<IgnoredAny, IgnoredAny, IgnoredAny> =
            decode(frame).unwrap_or(ServerFrame::Unknown);
        self.receive_without_rows(frame, now)
    }

    fn receive_without_rows<Rows, Delta, Growth>(
        &mut self,
        frame: ServerFrame<Rows, Delta, Growth>,
        now: Millis,
    ) -> Update {
        match frame {
            ServerFrame::Hello {
                now: server_now,
                open_prompts,
                build,
                rights,
                ..
            } => {
                self.rights = rights;
                self.build = build;
                self.set_clock(server_now, now)
                    .and(self.connected(&open_prompts))
            }
            ServerFrame::Pong { now: server_now } => self.set_clock(server_now, now),
            ServerFrame::InteractivePrompt(mut prompt) => {
                restrict(&mut prompt.content, self.rights);
                self.put_prompt(prompt.into())
            }
            ServerFrame::PromptDismissed(dismissed) => self.drop_prompt(dismissed),
            ServerFrame::PromptResult(result) => self.settle_answer(result),
            ServerFrame::PromptReminder { request_id } => Update::of(Change::Reminder(request_id)),
            ServerFrame::Sessions { sessions } => {
                self.sessions = Some(sessions.into_iter().map(Arc::new).collect());
                Update::of(Change::Sessions)
            }
            ServerFrame::Session(session) => self.put_session(*session),
            ServerFrame::MessageResult { message_id, error } => {
                self.settle_message(&message_id, error)
            }
            ServerFrame::Transcript(_) | ServerFrame::ItemDelta(_) | ServerFrame::ItemGrowth(_) => {
                Update::default()
            }
            ServerFrame::Error { message } => self.notify(Tone::Problem, message),
            ServerFrame::Unknown => self.notify(
                Tone::Info,
                "The server sent something that this version of Beckon cannot show.".into(),
            ),
        }
    }

    /// Adds a session or replaces it, as when a call replies with one before the socket does.
    pub fn put_session(&mut self, session: Session) -> Update {
        let sessions = self.sessions.get_or_insert_default();
        match sessions
            .iter_mut()
            .find(|known| known.session_id == session.session_id)
        {
            Some(known) => *known = Arc::new(session),
            None => sessions.push(Arc::new(session)),
        }
        Update::of(Change::Sessions)
    }

    /// Adds the sessions that a slim greeting left out. The others may have changed since these were read.
    pub fn put_missing_sessions(&mut self, mut sessions: Vec<Session>) -> Update {
        sessions.retain(|it| self.session(&it.session_id).is_none());
        let known = self.sessions.get_or_insert_default();
        known.extend(sessions.into_iter().map(Arc::new));
        Update::of(Change::Sessions)
    }

    fn set_clock(&mut self, server: Millis, local: Millis) -> Update {
        self.skew = server.wrapping_sub(local).cast_signed();
        Update::of(Change::Link)
    }

    fn connected(&mut self, open_prompts: &[RequestId]) -> Update {
        self.link = Link::Online;
        self.prompts
            .retain(|prompt| open_prompts.contains(&prompt.request_id));
        self.announced = open_prompts.to_vec();
        let unacknowledged = self.outbox.iter_mut().filter_map(Outgoing::transmit);
        let send = unacknowledged
            .chain(self.transcripts.iter().map(Transcript::subscription))
            .collect();
        Update {
            send,
            changes: vec![Change::Prompts, Change::Outbox],
        }
    }

    fn put_prompt(&mut self, prompt: Arc<InteractivePrompt>) -> Update {
        self.announced.retain(|id| *id != prompt.request_id);
        match self
            .prompts
            .iter_mut()
            .find(|known| known.request_id == prompt.request_id)
        {
            Some(known) if prompt.omitted.is_some() && known.omitted.is_none() => {
                *known = Arc::new(with_content(&prompt, InteractivePrompt::clone(known)));
            }
            Some(known) => *known = prompt,
            None => {
                let place = self
                    .prompts
                    .partition_point(|known| known.asked_at <= prompt.asked_at);
                self.prompts.insert(place, prompt);
            }
        }
        Update::of(Change::Prompts)
    }

    fn drop_prompt(&mut self, dismissed: PromptDismissed) -> Update {
        let Some(place) = self
            .prompts
            .iter()
            .position(|prompt| prompt.request_id == dismissed.request_id)
        else {
            return Update::default();
        };
        self.prompts.remove(place);
        let mut update = Update::of(Change::Prompts);
        if !self.is_answering(&dismissed.request_id) {
            update.changes.push(Change::ClosedElsewhere(dismissed));
        }
        update
    }
}
