//! Decides when a screen that no driver knows is shown to the user as it is.

use std::time::Duration;

use beckon_web::ws_types::ScreenMirror;
use tokio::time::Instant;

use crate::{Env, Reading, support::mask_secrets, tmux::Screen};

/// A half-drawn frame is unknown too, but not for this long.
const DOUBT: Duration = Duration::from_millis(1200);

/// Follows one session's screen for as long as its driver cannot read it.
#[derive(Default)]
pub struct UnknownScreen {
    state: State,
    revision: u64,
}

#[derive(Default)]
enum State {
    #[default]
    Off,
    Doubting {
        until: Instant,
        quiet: bool,
    },
    Shown {
        text: String,
        quiet: bool,
    },
}

impl UnknownScreen {
    /// When to look again, even if nothing changes.
    pub fn deadline(&self) -> Option<Instant> {
        if let State::Doubting { until, .. } = self.state {
            Some(until)
        } else {
            None
        }
    }

    /// Whether the user who saw this revision saw this screen.
    pub fn is_current(&self, revision: u64, screen: &Screen) -> bool {
        revision == self.revision
            && matches!(&self.state, State::Shown { text, .. } if *text == screen.text)
    }

    /// A key has gone in, so one more for the same revision must not.
    pub fn spend(&mut self) {
        if let State::Shown { text, .. } = &mut self.state {
            text.clear();
        }
    }

    /// What to tell the server, if anything.
    pub fn update(
        &mut self,
        reading: Reading,
        screen: &Screen,
        env: &Env,
        now: Instant,
    ) -> Option<Option<ScreenMirror>> {
        let quiet = match (&self.state, reading) {
            (_, Reading::Known) => {
                return matches!(std::mem::take(&mut self.state), State::Shown { .. })
                    .then_some(None);
            }
            (State::Off, _) => {
                self.state = State::Doubting {
                    until: now + DOUBT,
                    quiet: screen.typing(),
                };
                return None;
            }
            (State::Doubting { until, .. }, _) if now < *until => return None,
            (State::Shown { text, .. }, _) if *text == screen.text => return None,
            (State::Doubting { quiet, .. } | State::Shown { quiet, .. }, _) => *quiet,
        };
        self.revision += 1;
        self.state = State::Shown {
            text: screen.text.clone(),
            quiet,
        };
        let text = mask_secrets(screen.text.trim_matches('\n'), env);
        Some(Some(ScreenMirror {
            text,
            revision: self.revision,
            quiet,
        }))
    }
}
