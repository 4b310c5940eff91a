//! Private tmux servers in control mode, and the one guarded path for keys.

mod client;
mod colours;
mod control;
mod exit;
mod guard;
mod keyboard;
mod link;
mod pane;
mod server;
pub mod sockets;
mod terminal;
mod viewer;

pub use colours::Colours;
pub use guard::{Guard, pasteable};
pub use keyboard::Keyboard;
pub(crate) use link::{AGENT_TTY, SUSPENDED_PATH};
pub use pane::Pane;
pub use server::{DEFAULT_SIZE, PaneState, Tmux};
pub use terminal::{Input, Screen, ScreenCursor, Terminal};
pub(crate) use viewer::PaneViewer;

/// Dialogs lose their options in fewer columns or rows than this.
pub(crate) const SMALLEST_SIZE: (u16, u16) = (80, 30);
