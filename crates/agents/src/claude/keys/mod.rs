//! What Claude Code takes by keys. Each key is sent under the terminal's lock, and its effect is seen before the next.

pub mod bindings;
pub mod composer;
pub mod dialog;
mod form;
pub mod model;
pub mod rewind;

use std::time::Duration;

/// A new dialog ignores digits for about this long.
pub const WARM_UP: Duration = Duration::from_millis(700);
