//! What each of an adapter's events does.

use std::time::Duration;

use anyhow::Result;
use beckon_agents::{Activity, Entry, Event, Events, support::notice};
use beckon_web::{
    state::text::excerpt,
    ws_types::{Exit, ItemBody, ItemId, NoticeKind, Outcome, SessionId, Status},
};

use super::{News, State, live::Turn, log};
use crate::{now, prompts::Input, store::ENDED_LISTED};

/// An agent may store its reply a little after it falls idle.
const LATE_REPLY: Duration = Duration::from_millis(1500);

impl State {
    /// Where a session's adapter sends its events.
    pub(super) fn events(&self, id: &SessionId) -> Events {
        let (this, id) = (self.this.clone(), id.clone());
        Events::new(move |event| {
            if let Some(state) = this.upgrade() {
                let mut state = state.lock();
                log(state.on_event(&id, event));
                state.dispatch();
                state.settle(&id);
            }
        })
    }

    fn on_event(&mut self, id: &SessionId, event: Event) -> Result<()> {
        match event {
            Event::Asked { key, content } => self.ask(id, key, *content),
            Event::Resolved { key, resolution } => {
                self.desk.tell(id, &key, Input::Resolved(resolution), now())
            }
            Event::Delivery { key, delivery } => {
                self.desk.tell(id, &key, Input::Delivery(delivery), now())
            }
            Event::Committing { .. } => {}
            Event::Trouble(trouble) => self.live(id)?.record.session.trouble = trouble,
            Event::Capabilities(capabilities) => {
                self.live(id)?.record.session.capabilities = capabilities
            }
            Event::Commands(commands) => self.live(id)?.slash_commands = Some(commands),
            Event::Folder(folder) => {
                self.live(id)?.record.session.cwd = folder.display().to_string()
            }
            Event::Synced => self.desk.tell_all(id, &Input::Synced, now()),
            Event::Screen(screen) => self.mirror(id, screen),
            Event::Activity(activity) => self.on_activity(id, activity)?,
            Event::Sent {
                id: message,
                result,
            } => self.on_sent(id, &message, result)?,
            Event::FollowUp(text) => self.follow_up(id, text)?,
            Event::Done { ticket, result } => {
                _ = self
                    .tickets
                    .remove(&ticket)
                    .map(|(_, waiter)| waiter.send(result))
            }
            Event::Modes { current, available } => {
                let session = &mut self.live(id)?.record.session;
                (session.mode, session.modes) = (Some(current), available);
            }
            Event::Conversation(conversation) => {
                self.live(id)?.record.session.conversation_id = Some(conversation.id)
            }
            Event::Item(entry) => self.put_row(id, entry)?,
            Event::Append { id: row, text } => self.append(id, row, &text)?,
            Event::Rename { from, to } => self.rename_row(id, &from, to)?,
            Event::Remove(rows) => self.remove_rows(id, rows)?,
            Event::Truncate { from } => self.truncate(id, &from)?,
            Event::Older {
                conversation,
                cursor,
            } => self.set_history(id, conversation, cursor)?,
            Event::Memo(memo) => self.live(id)?.record.memo = Some(memo),
            Event::Exited(exit) => self.on_exit(id, exit)?,
        }
        Ok(())
    }

    /// What a row that was not there before says about its session.
    pub(super) fn on_new_row(&mut self, id: &SessionId, row: &Entry) -> Result<()> {
        let live = self.live(id)?;
        match &row.body {
            _ if row.parent.is_some() => {}
            ItemBody::User { text, .. } => {
                let session = &mut live.record.session;
                session.last_message = excerpt(text, 120);
                if session.title.is_empty() {
                    session.title = excerpt(text, 60);
                }
                live.turn = Turn::Unanswered;
                self.confirm_message(id, text)?;
                self.announce(News::TurnBegan {
                    session: id.clone(),
                    message: row.id.clone(),
                });
            }
            ItemBody::Assistant { .. } | ItemBody::Notice { .. } if live.turn != Turn::Over => {
                live.turn = Turn::Answered
            }
            // A denial can end a turn, and the user knows why.
            ItemBody::Decision(decision)
                if live.turn != Turn::Over && decision.outcome != Outcome::Allowed =>
            {
                live.turn = Turn::Answered;
            }
            _ => {}
        }
        Ok(())
    }

    fn on_activity(&mut self, id: &SessionId, activity: Activity) -> Result<()> {
        let live = self.live(id)?;
        live.activity = activity;
        if activity != Activity::Idle {
            return Ok(());
        }
        live.record.started = true;
        match live.turn {
            Turn::Over => {}
            Turn::Answered => self.end_turn(id),
            Turn::Unanswered => {
                let id = id.clone();
                self.later(LATE_REPLY, move |state| state.end_turn(&id));
            }
        }
        self.finish_streams(id)
    }

    fn end_turn(&mut self, id: &SessionId) {
        let Some(live) = self
            .sessions
            .get_mut(id)
            .filter(|live| live.activity == Activity::Idle)
        else {
            return;
        };
        let (turn, more_to_say) = (
            std::mem::take(&mut live.turn),
            !live.record.session.queue.is_empty(),
        );
        if turn == Turn::Unanswered {
            log(self.put_row(
                id,
                notice(
                    ItemId(uuid::Uuid::new_v4().to_string()),
                    NoticeKind::NoReply,
                    "",
                ),
            ));
        }
        if turn != Turn::Over && !more_to_say {
            self.announce(News::TurnFinished(id.clone()));
        }
    }

    fn on_exit(&mut self, id: &SessionId, mut exit: Exit) -> Result<()> {
        self.desk.tell_all(id, &Input::SessionEnded, now());
        self.mirror(id, None);
        self.tickets.retain(|_, (session, _)| session != id);
        let live = self.live(id)?;
        if live.ending || (exit.code == Some(0) && live.record.started) {
            exit.output.clear();
        }
        (live.commands, live.record.memo) = (None, None);
        (live.record.session.exit, live.record.session.pending_mode) = (Some(exit), None);
        live.record.session.trouble = None;
        self.strand_queue(id)?;
        self.forget_oldest();
        self.finish_streams(id)
    }

    fn forget_oldest(&mut self) {
        let ended = || {
            self.sessions
                .values()
                .map(|live| &live.record.session)
                .filter(|it| it.status == Status::Ended)
        };
        let oldest = ended()
            .min_by_key(|session| session.updated_at)
            .filter(|_| ended().count() > ENDED_LISTED);
        if let Some(id) = oldest.map(|session| session.session_id.clone()) {
            self.sessions.remove(&id);
        }
    }
}
