//! A private tmux server in control mode, and the one guarded path for keys.

mod control;
mod guard;
mod link;
mod pane;
mod server;
mod terminal;

pub use guard::{Guard, pasteable};
pub use pane::Pane;
pub use server::{DEFAULT_SIZE, PaneState, Tmux};
pub use terminal::{Input, Screen, ScreenCursor, Terminal};
