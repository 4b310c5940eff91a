//! The end of a headless run.
//!
//! Such a run has no transcript that could tell later what became of it, so the chat must say now.

use anyhow::Result;
use beckon_agents::{Entry, notice};
use beckon_web::ws_types::{Exit, ItemBody, NoticeKind, SessionId, ToolState};

use super::{Announcement, State};

const ENDED: &str = "The run was ended from Beckon before it finished.";
const RESTARTED: &str = "The run was cut short when Beckon's server stopped.";
const NO_RESULT: &str = "The run ended before this call had a result.";

/// The calls that were under way are among the newest rows.
const NEWEST_ROWS: usize = 500;

impl State {
    /// Announces a run's end, closes the calls that it left open, and says why if it was cut short.
    /// For any other session this does nothing.
    pub(super) fn close_run(&mut self, id: &SessionId, exit: &mut Exit) -> Result<()> {
        let live = self.live(id)?;
        let is_headless = live.record.session.capabilities.is_empty();
        if !is_headless {
            return Ok(());
        }
        if !live.ending {
            self.announce(Announcement::TurnFinished(id.clone()));
        }
        let live = self.live(id)?;
        // Only a worker's own exit has a code, and only a restart leaves no word at all.
        let was_cut_short = exit.code.is_none();
        if was_cut_short && exit.output.is_empty() {
            exit.output = if live.ending { ENDED } else { RESTARTED }.into();
        }
        for row in self.db.items(id).before(i64::MAX, NEWEST_ROWS)? {
            if let ItemBody::Tool(mut call) = row.body
                && call.state == ToolState::Running
            {
                call.state = ToolState::Failed;
                call.output = NO_RESULT.into();
                let closed = Entry {
                    parent: row.parent,
                    ..Entry::new(row.id, ItemBody::Tool(call))
                };
                self.put_row(id, closed)?;
            }
        }
        if was_cut_short {
            self.put_row(id, notice("cut-short", NoticeKind::Error, &exit.output))?;
        }
        Ok(())
    }
}
