//! What several adapters need and no vendor owns.

mod diff;
mod lines;
pub mod screen;
mod secrets;
mod tail;
mod watch;

pub use diff::unified_diff;
pub use lines::{Line, LinesBack, MAX_LINE_BYTES};
pub use secrets::mask_secrets;
pub use tail::Tail;
pub use watch::Watch;
