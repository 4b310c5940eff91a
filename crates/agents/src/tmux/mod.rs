//! A private tmux server in control mode, and the one guarded path for keys.

mod control;
mod guard;
mod pane;
mod server;

pub use guard::{Guard, pasteable};
pub use pane::{Pane, Screen};
pub use server::{DEFAULT_SIZE, Tmux};
