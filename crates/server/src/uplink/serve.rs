//! The life of one link, on the machine.
//!
//! It tells the home its whole state, and then all that its own clients are told. Requests are begun in the order in
//! which they come, and each runs to its end even if the link does not last.

use std::{collections::HashMap, convert::Infallible, task::Poll};

use anyhow::{Context, Result, bail};
use beckon_link::{
    Sender, ToHome,
    frames::{Cue, FromHome, FromMachine, MachineState, Refusal, Viewer, Welcome},
};
use beckon_web::ws_types::{
    PromptDismissed, RequestId, Rights, ServerMessage,
    rules::{Rule, Scope},
};
use futures_util::future::BoxFuture;
use tokio::{sync::broadcast::error::RecvError, task::spawn_blocking};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{LinkHandler, LinkState, Uplink, copies::Copier};
use crate::{
    content::store_upload,
    failure::Failure,
    hub::{Announcement, ClientId, Connection},
    now,
    slim::{self, Frames},
};

const BEHIND: &str = "the link has fallen too far behind";

/// The connections of the home's clients, each with the task that passes its rows on.
type Viewers = HashMap<u64, (ClientId, AbortOnDropHandle<()>)>;

/// What one link works with.
struct Serving<'a> {
    uplink: &'a Uplink,
    welcome: Welcome,
    handler: &'a LinkHandler,
    sender: Sender<FromMachine>,
    viewers: Viewers,
    copier: Copier,
    /// Cancelled when a viewer has missed rows, which only a new link mends.
    is_behind: CancellationToken,
}

impl Uplink {
    /// Serves a link, and gives the reason for which it ended.
    pub(crate) async fn serve(
        &self,
        link: ToHome,
        welcome: Welcome,
        handler: &LinkHandler,
    ) -> Result<Infallible> {
        let mut receiver = link.receiver;
        let mut announcements = self.hub.announcements();
        let mut events = self.hub.connect(Frames::Whole, Rights::Full);
        let state = self.state_from(&mut events, &welcome.open).await?;
        link.sender.send(&FromMachine::State(state))?;
        self.db.rename_member(&welcome.name)?;
        let mut serving = Serving {
            uplink: self,
            welcome,
            handler,
            sender: link.sender,
            viewers: Viewers::new(),
            copier: Copier::default(),
            is_behind: CancellationToken::new(),
        };
        serving.send_copies();
        loop {
            tokio::select! {
                frame = receiver.next() => serving.take(frame?).await?,
                event = next_frame(&mut events) => serving.send_event(event?)?,
                announcement = announcements.recv() => serving.take_announcement(announcement)?,
                () = serving.is_behind.cancelled() => bail!(BEHIND),
            }
        }
    }

    /// Reads a connection's greeting, as far as its prompts. `were_open` is what the home still shows.
    async fn state_from(
        &self,
        events: &mut Connection,
        were_open: &[RequestId],
    ) -> Result<MachineState> {
        let hello = next_frame(events).await?;
        let list = next_frame(events).await?;
        let (ServerMessage::Hello { open_prompts, .. }, ServerMessage::Sessions { sessions }) =
            (hello, list)
        else {
            bail!("the hub's greeting is not as it should be");
        };
        let mut closed = Vec::new();
        for id in were_open.iter().filter(|id| !open_prompts.contains(id)) {
            closed.extend(self.db.decision(id)?.map(|decision| PromptDismissed {
                request_id: decision.prompt.request_id,
                session_id: decision.prompt.session_id,
                outcome: decision.outcome,
                by: decision.by,
            }));
        }
        Ok(MachineState {
            now: now(),
            sessions,
            open: open_prompts,
            closed,
        })
    }

    /// Makes the home's rules this machine's. It reads the disk.
    fn replace_shared_rules(&self, rules: Vec<Rule>) -> Result<()> {
        let rulebook = self.hub.rulebook();
        rulebook.retain_shared(&rules)?;
        let known = rulebook.shared();
        let is_known = |rule: &Rule| {
            known
                .iter()
                .any(|it| it.terms == rule.terms && it.expires_at == rule.expires_at)
        };
        for mut rule in rules.into_iter().filter(|it| !is_known(it)) {
            rule.terms.scope = Scope::AllMachines;
            self.hub
                .add_rule(self.hub.complete_rule(rule.terms)?, rule.expires_at)?;
        }
        Ok(())
    }
}

async fn next_frame(connection: &mut Connection) -> Result<ServerMessage> {
    let frame = connection.next().await.context(BEHIND)?;
    Ok(serde_json::from_str(&frame)?)
}

impl Serving<'_> {
    async fn take(&mut self, frame: FromHome) -> Result<()> {
        let uplink = self.uplink;
        match frame {
            FromHome::Ask { number, ask } => {
                let client = ask.viewer.map(|viewer| self.client_of(viewer));
                self.reply(number, (self.handler)(&self.welcome, ask, client))
                    .await;
            }
            FromHome::Upload {
                number,
                id,
                content,
            } => {
                let folder = uplink.data_folder.clone();
                let storing = async move {
                    let stored = spawn_blocking(move || store_upload(&folder, &id, &content)).await;
                    stored.map_err(anyhow::Error::from)??;
                    Ok(String::new())
                };
                self.reply(number, Box::pin(storing)).await;
            }
            FromHome::ViewerLeft { viewer } => drop(self.viewers.remove(&viewer)),
            FromHome::Rules { rules } => {
                let own = uplink.clone();
                if let Err(error) = spawn_blocking(move || own.replace_shared_rules(rules)).await? {
                    tracing::error!("cannot take the home's rules: {error:#}");
                }
                // The home sends these once it shows this machine.
                if !uplink.is_up() {
                    tracing::info!("the link to the home is up");
                    uplink
                        .state
                        .send_replace(LinkState::Up(self.sender.clone()));
                }
            }
            FromHome::Copied { number } => {
                if let Err(error) = self.copier.confirm(&uplink.db, number) {
                    tracing::error!("cannot note that a decision was copied: {error:#}");
                }
                self.send_copies();
            }
            FromHome::Refused(refused) => bail!(refused),
            FromHome::Welcome(_) | FromHome::Unknown => {}
        }
        Ok(())
    }

    /// Begins a request's work here, so that requests keep their order, and leaves the rest to a task.
    async fn reply(&self, number: u64, mut work: BoxFuture<'static, Result<String, Failure>>) {
        let begun = futures_util::poll!(&mut work);
        let sender = self.sender.clone();
        tokio::spawn(async move {
            let result = match begun {
                Poll::Ready(result) => result,
                Poll::Pending => work.await,
            };
            let refusal = |failure: Failure| Refusal {
                status: failure.status().as_u16(),
                message: failure.to_string(),
            };
            let result = result.map_err(refusal);
            if let Err(error) = sender.send(&FromMachine::Reply { number, result }) {
                let failure = anyhow::Error::from(error).context("the reply cannot be sent");
                let result = Err(refusal(failure.into()));
                let _ = sender.send(&FromMachine::Reply { number, result });
            }
        });
    }

    fn client_of(&mut self, viewer: Viewer) -> ClientId {
        let (client, _) = self.viewers.entry(viewer.number).or_insert_with(|| {
            let frames = if viewer.is_slim {
                Frames::Slim
            } else {
                Frames::Whole
            };
            let connection = self.uplink.hub.connect_for_rows(frames);
            let client = connection.id;
            let passing = pass_rows(
                connection,
                viewer.number,
                self.sender.clone(),
                self.is_behind.clone(),
            );
            (client, AbortOnDropHandle::new(tokio::spawn(passing)))
        });
        *client
    }

    /// A prompt that is too large for the link still arrives, in the form that can only be denied.
    fn send_event(&self, frame: ServerMessage) -> Result<()> {
        let event = FromMachine::Event { frame };
        if self.sender.send(&event).is_err()
            && let FromMachine::Event { frame } = event
        {
            self.sender.send(&FromMachine::Event {
                frame: slim::frame(frame),
            })?;
        }
        Ok(())
    }

    fn take_announcement(&mut self, announcement: Result<Announcement, RecvError>) -> Result<()> {
        let cue = match announcement {
            Ok(Announcement::Presented(request)) => Cue::Presented { request },
            Ok(Announcement::TurnFinished(session)) => Cue::TurnFinished { session },
            Ok(Announcement::TurnSeen(session) | Announcement::TurnBegan { session, .. }) => {
                Cue::TurnSeen { session }
            }
            Ok(Announcement::Closed(_)) | Err(RecvError::Lagged(_)) => {
                self.send_copies();
                return Ok(());
            }
            Ok(_) => return Ok(()),
            Err(RecvError::Closed) => bail!("the server is stopping"),
        };
        Ok(self.sender.send(&FromMachine::Cue { cue })?)
    }

    fn send_copies(&mut self) {
        if let Err(error) = self.copier.send_more(&self.uplink.db, &self.sender) {
            tracing::error!("cannot copy decisions to the home: {error:#}");
        }
    }
}

async fn pass_rows(
    mut connection: Connection,
    viewer: u64,
    sender: Sender<FromMachine>,
    is_behind: CancellationToken,
) {
    while let Ok(frame) = next_frame(&mut connection).await {
        if let Err(error) = sender.send(&FromMachine::Rows { viewer, frame }) {
            tracing::warn!("rows of a chat are not sent to the home: {error}");
        }
    }
    is_behind.cancel();
}
