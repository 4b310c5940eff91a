//! Moments in a running turn at which keys are safe.
//!
//! While something waits to go into the turn, a mark has Beckon's hooks wait. If the main agent's hook waits, and no
//! call is past its own, then nothing can open a dialog. A mode can change at any such moment. A message goes only after
//! a batch of calls, where Claude Code takes it at once: in its own queue, a denial or Stop could still drop it.

use std::{fs, time::Duration};

use tokio::time::Instant;

use super::{ClaudeAdapter, Hooks};
use crate::{
    RequestKey, Steering,
    claude::{
        hook::{
            HOLD,
            event::{HookEvent, HookKind},
        },
        requests::PendingCall,
        screen::ScreenView,
    },
};

/// How long a hook is kept while the screen and the transcript catch up with it.
const SETTLING: Duration = Duration::from_millis(1500);
/// How long an opening is kept for a server that does not use it.
const LONGEST_OPENING: Duration = Duration::from_secs(15);

/// What waits for an opening, and the hooks that could give one.
#[derive(Default)]
pub(super) struct Openings {
    wanted: Steering,
    held: Vec<Held>,
}

struct Held {
    hook_id: String,
    since: Instant,
    /// The call that it comes before.
    call: Option<RequestKey>,
    /// What could go in while it waits.
    offers: Steering,
}

impl Openings {
    pub(super) fn note_event(&mut self, event: &HookEvent) {
        if !event.is_held {
            return;
        }
        let call = match &event.kind {
            HookKind::PreToolUse { tool_use_id, .. } => Some(RequestKey(tool_use_id.clone())),
            _ => None,
        };
        let is_main = event.agent_id.is_none();
        self.held.push(Held {
            hook_id: event.hook_id.clone(),
            since: Instant::now(),
            offers: Steering {
                mode: is_main,
                message: is_main && call.is_none(),
            },
            call,
        });
    }
}

impl ClaudeAdapter {
    pub(super) fn want_opening(&mut self, wanted: Steering) {
        self.openings.wanted = wanted;
        let mark = self.launch.dir.join(HOLD);
        let marked = match wanted {
            Steering::NONE if mark.exists() => fs::remove_file(mark),
            Steering::NONE => Ok(()),
            _ => fs::write(mark, ""),
        };
        if let Err(error) = marked {
            tracing::warn!("cannot tell the hooks whether to wait: {error}");
        }
    }

    fn waiting_hooks(&self) -> impl Iterator<Item = &Held> {
        let held = self.openings.held.iter();
        held.filter(|it| self.hook_server.is_waiting(&it.hook_id))
    }

    /// What could go into the turn now, provided that the composer has the keys.
    pub(super) fn opening(&self) -> Steering {
        let offered = Steering {
            mode: self.waiting_hooks().any(|it| it.offers.mode),
            message: self.waiting_hooks().any(|it| it.offers.message),
        };
        let may_ask = |call: &PendingCall| {
            let has_ended = offered.message && call.asker.agent.is_none();
            let is_its_hook = |held: &Held| held.call.as_ref() == Some(&call.key);
            !has_ended && !self.waiting_hooks().any(is_its_hook)
        };
        if !self.requests.open.is_empty() || self.requests.announced().any(may_ask) {
            return Steering::NONE;
        }
        offered
    }

    /// Reports the opening that is wanted, if there is one, and otherwise lets the hooks go.
    pub(super) fn review_openings(&mut self, view: &ScreenView) {
        self.report
            .can_steer(self.can_hold && self.hooks() == Hooks::Running);
        let wanted = self.openings.wanted;
        let has_keys = matches!(view, ScreenView::Composer(composer) if !composer.shell);
        let opening = match has_keys {
            true => self.opening().and(wanted),
            false => Steering::NONE,
        };
        let patience = match opening {
            Steering::NONE => SETTLING,
            _ => LONGEST_OPENING,
        };
        let is_useful = |held: &&Held| held.offers.and(wanted) != Steering::NONE;
        let useful = self.waiting_hooks().filter(is_useful);
        match useful.map(|held| held.since + patience).max() {
            Some(deadline) if deadline > Instant::now() => {
                self.look_again_at(deadline);
                self.report.opening(opening);
            }
            _ => self.close_opening(),
        }
    }

    /// Lets every waiting hook go. One that has yet to connect is remembered for a while.
    pub(super) fn close_opening(&mut self) {
        let server = &self.hook_server;
        self.openings.held.retain(|held| {
            let is_waiting = server.is_waiting(&held.hook_id);
            if is_waiting {
                server.release(&held.hook_id);
            }
            !is_waiting && held.since.elapsed() < LONGEST_OPENING
        });
        self.report.opening(Steering::NONE);
    }
}
