//! What a user can tell a running agent to do, apart from answering and sending.

use anyhow::{Context, Result, anyhow, ensure};
use beckon_agents::{Activity, Command, RewindPoint, Ticket, support::notice};
use beckon_web::ws_types::{Capability, ItemBody, ItemId, Key, NoticeKind, RequestId, SessionId};
use tokio::sync::oneshot;

use super::{Hub, State, log};

const MAX_TITLE_CHARS: usize = 200;

/// Keeps some sessions' queues from moving until it is dropped.
pub struct Pause {
    hub: Hub,
    sessions: Vec<SessionId>,
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.sessions
            .iter()
            .for_each(|id| self.hub.0.lock().release(id));
    }
}

impl Hub {
    async fn order(&self, id: &SessionId, command: impl FnOnce(Ticket) -> Command) -> Result<()> {
        let done = self.0.lock().order(id, command);
        done.await
    }

    pub async fn interrupt(&self, id: &SessionId) -> Result<()> {
        ensure!(
            self.session(id)?.can(Capability::Interrupt),
            "this session cannot be interrupted: end it instead"
        );
        self.order(id, Command::Interrupt).await
    }

    /// Returns once the agent has gone.
    pub async fn end(&self, id: &SessionId) -> Result<()> {
        let (waiter, gone) = oneshot::channel();
        {
            let mut state = self.0.lock();
            let live = state.live(id)?;
            live.ending = true;
            if !live.command(Command::End) {
                return Ok(());
            }
            // No reply has this ticket, and the end of a session drops all that are left.
            state
                .tickets
                .insert(Ticket(rand::random()), (id.clone(), waiter));
        }
        let _ = gone.await;
        Ok(())
    }

    pub fn rename(&self, id: &SessionId, title: &str) -> Result<()> {
        ensure!(
            title.chars().count() <= MAX_TITLE_CHARS,
            "a title has at most {MAX_TITLE_CHARS} characters"
        );
        let mut state = self.0.lock();
        state.live(id)?.record.session.title =
            title.split_whitespace().collect::<Vec<_>>().join(" ");
        state.settle(id);
        Ok(())
    }

    /// The mode changes as soon as the agent is idle, and before its next message.
    pub fn set_mode(&self, id: &SessionId, mode: String) -> Result<()> {
        let mut state = self.0.lock();
        let session = &mut state.running(id)?.record.session;
        let known: Vec<_> = session.modes.iter().map(|mode| mode.id.as_str()).collect();
        ensure!(
            known.contains(&mode.as_str()),
            "unknown mode {mode:?}: this session has {}",
            known.join(", ")
        );
        session.pending_mode = Some(mode);
        state.settle(id);
        Ok(())
    }

    pub async fn press(&self, request: &RequestId, revision: u64, key: Key) -> Result<()> {
        let mirror = self
            .prompts()
            .into_iter()
            .find(|it| it.request_id == *request && it.content.screen.is_some());
        let id = mirror
            .context("that screen has closed, so the key was not sent")?
            .session_id;
        self.order(&id, |ticket| Command::ScreenKey {
            ticket,
            revision,
            key,
        })
        .await
    }

    /// Holds back every session that `includes`, provided that none of them is at work.
    pub fn pause(
        &self,
        includes: impl Fn(&beckon_web::ws_types::Session) -> bool,
    ) -> Result<Pause> {
        let mut state = self.0.lock();
        let chosen = state
            .sessions
            .values_mut()
            .filter(|live| live.commands.is_some() && includes(&live.record.session));
        let chosen: Vec<_> = chosen.collect();
        if let Some(busy) = chosen
            .iter()
            .find(|live| live.activity != Activity::Idle || live.holds > 0)
        {
            anyhow::bail!(
                "{} is working in this folder: stop it or wait for it first",
                busy.record.session.agent_label
            );
        }
        let hold = |live: &mut super::Live| {
            live.holds += 1;
            live.record.session.session_id.clone()
        };
        Ok(Pause {
            hub: self.clone(),
            sessions: chosen.into_iter().map(hold).collect(),
        })
    }

    /// One of the user's messages, as a place to go back to.
    pub fn rewind_point(&self, id: &SessionId, item: &ItemId) -> Result<RewindPoint> {
        let mut state = self.0.lock();
        ensure!(
            state.running(id)?.record.session.can(Capability::Rollback),
            "this session cannot go back"
        );
        let rows = state.db.items(id);
        let row = rows
            .get(item)?
            .with_context(|| format!("unknown message {:?}", item.as_str()))?;
        let ItemBody::User { text, .. } = row.body else {
            anyhow::bail!("only your own messages can be gone back to")
        };
        Ok(RewindPoint {
            item: row.id,
            text,
            back: rows.messages_from(row.seq)?.len(),
        })
    }

    /// Drops a message, and all after it, from the agent's conversation.
    pub async fn rewind(&self, id: &SessionId, to: RewindPoint) -> Result<()> {
        let from = to.item.clone();
        self.order(id, |ticket| Command::Rewind { ticket, to })
            .await?;
        let mut state = self.0.lock();
        state.truncate(id, &from)?;
        state.settle(id);
        Ok(())
    }
}

impl State {
    fn order<F: FnOnce(Ticket) -> Command>(
        &mut self,
        id: &SessionId,
        command: F,
    ) -> impl Future<Output = Result<()>> + use<F> {
        let (ticket, (waiter, done)) = (Ticket(rand::random()), oneshot::channel());
        let sent = self.running(id).map(|live| live.command(command(ticket)));
        if matches!(sent, Ok(true)) {
            self.tickets.insert(ticket, (id.clone(), waiter));
        }
        async {
            sent.and(done.await.context("the session has ended"))?
                .map_err(|why| anyhow!(why))
        }
    }

    pub(super) fn apply_mode(&mut self, id: &SessionId, mode: String) {
        self.sessions
            .entry(id.clone())
            .and_modify(|live| live.holds += 1);
        let (id, asked) = (id.clone(), mode.clone());
        let done = self.order(&id, move |ticket| Command::SetMode { ticket, mode });
        self.after(done, move |state, result| {
            let Some(live) = state.sessions.get_mut(&id) else {
                return;
            };
            live.record
                .session
                .pending_mode
                .take_if(|pending| *pending == asked);
            if let Err(error) = result {
                // These were written for the other mode, which may have been the safer one.
                for message in &mut live.record.session.queue {
                    message.state = beckon_web::ws_types::QueueState::Failed;
                    message.note = Some("The mode did not change.".into());
                }
                let text = format!("The mode did not change: {error:#}");
                log(state.put_row(
                    &id,
                    notice(uuid::Uuid::new_v4().to_string(), NoticeKind::Error, text),
                ));
            }
            state.release(&id);
        });
    }
}
