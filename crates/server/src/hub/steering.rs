//! What a user can tell a running agent to do, apart from answering and sending.

use anyhow::{Context, Result, anyhow, bail, ensure};
use beckon_agents::{Activity, Command, RewindPoint, Ticket};
use beckon_web::ws_types::{
    Capability, ItemBody, ItemId, Session, SessionId,
    usage::{ModelChoice, SetModel},
};
use tokio::sync::oneshot;

use super::{Hub, Live, State};

/// Keeps some sessions' queues from moving until it is dropped.
pub struct Pause {
    hub: Hub,
    sessions: Vec<SessionId>,
}

impl Drop for Pause {
    fn drop(&mut self) {
        let mut state = self.hub.0.lock();
        for id in &self.sessions {
            if let Some(live) = state.sessions.get_mut(id) {
                live.queue.set_paused(false);
            }
            state.publish(id);
        }
    }
}

impl Hub {
    pub(super) async fn order(
        &self,
        id: &SessionId,
        command: impl FnOnce(Ticket) -> Command,
    ) -> Result<()> {
        let done = self.0.lock().order(id, command);
        done.await
    }

    /// Stops the running turn.
    pub async fn interrupt(&self, id: &SessionId) -> Result<()> {
        ensure!(
            self.session(id)?.can(Capability::Interrupt),
            "this session cannot be interrupted: end it instead"
        );
        self.order(id, Command::Interrupt).await
    }

    /// Returns once the agent has gone. An interrupted session is no longer marked as such.
    pub async fn end(&self, id: &SessionId) -> Result<()> {
        let (waiter, gone) = oneshot::channel();
        {
            let mut state = self.0.lock();
            let live = state.live(id)?;
            live.ending = true;
            if !live.command(Command::End) {
                if std::mem::take(&mut live.record.session.interrupted) {
                    state.publish(id);
                }
                return Ok(());
            }
            // No reply has this ticket, and the end of a session drops all that are left.
            let ticket = Ticket(rand::random());
            state.tickets.insert(ticket, (id.clone(), waiter));
        }
        let _ = gone.await;
        Ok(())
    }

    /// The models that a session can change to.
    pub fn models(&self, id: &SessionId) -> Result<Vec<ModelChoice>> {
        Ok(self.0.lock().live(id)?.models.clone())
    }

    /// Changes the model or the effort. Each must be one that the session offers.
    pub async fn set_model(&self, request: SetModel) -> Result<()> {
        let SetModel {
            session_id,
            model,
            effort,
        } = request;
        let mut offered = self.models(&session_id)?;
        if let Some(model) = &model {
            let known: Vec<_> = offered.iter().map(|it| it.id.as_str()).collect();
            ensure!(
                known.contains(&model.as_str()),
                "unknown model {model:?}: this session offers {known:?}"
            );
            offered.retain(|it| it.id == *model);
        }
        if let Some(effort) = &effort {
            ensure!(
                offered.iter().any(|it| it.efforts.contains(effort)),
                "that model has no effort {effort:?}"
            );
        }
        let command = |ticket| Command::SetModel {
            ticket,
            model,
            effort,
        };
        self.order(&session_id, command).await
    }

    /// Holds back every session that `includes`, provided that none of them is at work.
    pub fn pause(&self, includes: impl Fn(&Session) -> bool) -> Result<Pause> {
        let mut state = self.0.lock();
        let chosen: Vec<_> = state
            .sessions
            .values_mut()
            .filter(|live| live.commands.is_some() && includes(&live.record.session))
            .collect();
        let is_at_work = |live: &Live| live.activity != Activity::Idle || live.queue.is_busy();
        if let Some(busy) = chosen.iter().find(|live| is_at_work(live)) {
            bail!(
                "{} is working in this folder: stop it or wait for it first",
                busy.record.session.agent_label
            );
        }
        let mut sessions = Vec::new();
        for live in chosen {
            live.queue.set_paused(true);
            sessions.push(live.record.session.session_id.clone());
        }
        Ok(Pause {
            hub: self.clone(),
            sessions,
        })
    }

    /// One of the user's messages, as a place to go back to.
    pub fn rewind_point(&self, id: &SessionId, item: &ItemId) -> Result<RewindPoint> {
        let db = {
            let mut state = self.0.lock();
            ensure!(
                state.running(id)?.record.session.can(Capability::Rollback),
                "this session cannot go back"
            );
            state.db.clone()
        };
        let rows = db.items(id);
        let row = rows
            .get(item)?
            .with_context(|| format!("unknown message {:?}", item.as_str()))?;
        let ItemBody::User { text, .. } = row.body else {
            bail!("only your own messages can be gone back to")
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
        state.publish(id);
        Ok(())
    }
}

impl State {
    /// Gives the agent a command that carries a ticket. The future ends with the agent's reply.
    pub(super) fn order<F: FnOnce(Ticket) -> Command>(
        &mut self,
        id: &SessionId,
        command: F,
    ) -> impl Future<Output = Result<()>> + use<F> {
        let ticket = Ticket(rand::random());
        let (waiter, done) = oneshot::channel();
        let sent = self.running(id).map(|live| live.command(command(ticket)));
        if matches!(sent, Ok(true)) {
            self.tickets.insert(ticket, (id.clone(), waiter));
        }
        async {
            sent?;
            let reply = done.await.context("the session has ended")?;
            reply.map_err(|why| anyhow!(why))
        }
    }
}
