//! What several adapters need and no vendor owns. The crate's root names the few parts that others may use.

pub mod descriptor;
mod dialog;
mod diff;
pub mod enclosing;
pub mod files;
pub mod form;
pub mod http;
pub mod json_rpc;
mod lines;
pub mod process_table;
pub mod prompts;
pub mod proxy_env;
pub mod read_only;
mod report;
pub mod screen;
mod slash;
mod tail;
mod usage;

pub use beckon_common::{Watch, mask_secrets, unified_diff};
pub use dialog::{Dialog, DialogOnScreen, Dialogs, Handling, Stroke};
pub use diff::{edit_diff, write_diff};
pub use lines::{Line, LinesBack, MAX_LINE_BYTES};
pub use report::{Reporter, mode, modes, notice};
pub use slash::may_be_command;
pub use tail::Tail;
use tokio::time::{Instant, sleep_until};
pub use usage::CliSyntax;

/// Returns at the deadline, or never if there is none.
pub async fn until(deadline: Option<Instant>) {
    maybe(deadline.map(sleep_until)).await;
}

/// The future's output, or never if there is none.
pub async fn maybe<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => std::future::pending().await,
    }
}
