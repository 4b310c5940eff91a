//! A turn begins with a user's row, and ends when the agent is idle.

use std::time::Duration;

use anyhow::Result;
use beckon_agents::{Activity, Entry, notice};
use beckon_web::{
    state::text::excerpt,
    ws_types::{ItemBody, NoticeKind, Outcome, SessionId},
};

use super::{Announcement, State, live::TurnProgress, log};
use crate::now;

/// An agent may store its reply a little after it falls idle.
const LATE_REPLY: Duration = Duration::from_millis(1500);

impl State {
    /// What a row that was not there before says about its session.
    pub(super) fn on_new_row(&mut self, id: &SessionId, row: &Entry) -> Result<()> {
        let live = self.live(id)?;
        match &row.body {
            _ if row.parent.is_some() => {}
            ItemBody::User { text, .. } => {
                let session = &mut live.record.session;
                session.last_message = excerpt(text, 120);
                session.last_sentence.clear();
                session.spoke_at = Some(now());
                session.unread = false;
                if session.title.is_empty() {
                    session.title = excerpt(text, 60);
                }
                live.turn = TurnProgress::Unanswered;
                live.queue.confirm(text);
                self.announce(Announcement::TurnBegan {
                    session: id.clone(),
                    message: row.id.clone(),
                });
            }
            _ if live.turn == TurnProgress::Over => {}
            ItemBody::Assistant { .. } | ItemBody::Notice { .. } => {
                live.turn = TurnProgress::Answered
            }
            // A denial can end a turn, and the user knows why.
            ItemBody::Decision(decision) if decision.outcome != Outcome::Allowed => {
                live.turn = TurnProgress::Answered;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn on_activity(&mut self, id: &SessionId, activity: Activity) -> Result<()> {
        let live = self.live(id)?;
        live.activity = activity;
        if activity != Activity::Idle {
            return Ok(());
        }
        live.record.started = true;
        match live.turn {
            TurnProgress::Over => {}
            TurnProgress::Answered => self.end_turn(id),
            TurnProgress::Unanswered => {
                let id = id.clone();
                self.later(LATE_REPLY, move |state| {
                    state.end_turn(&id);
                    state.publish(&id);
                });
            }
        }
        self.finish_streams(id)
    }

    fn end_turn(&mut self, id: &SessionId) {
        let Some(live) = self.sessions.get_mut(id) else {
            return;
        };
        if live.activity != Activity::Idle {
            return;
        }
        let turn = std::mem::take(&mut live.turn);
        let has_more_to_say = !live.queue.messages().is_empty();
        let is_finished = turn != TurnProgress::Over && !has_more_to_say;
        if is_finished {
            live.record.session.unread = true;
            live.record.session.spoke_at = Some(now());
        }
        if turn == TurnProgress::Unanswered {
            let row = notice(uuid::Uuid::new_v4().to_string(), NoticeKind::NoReply, "");
            log(self.put_row(id, row));
        }
        if is_finished {
            self.announce(Announcement::TurnFinished(id.clone()));
        }
    }
}
