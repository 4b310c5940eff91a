//! What several adapters need and no vendor owns.

mod dialog;
mod diff;
pub mod enclosing;
pub mod files;
pub mod form;
mod lines;
mod lock;
pub mod prompts;
pub mod proxy_env;
pub mod read_only;
mod report;
pub mod screen;
mod secrets;
mod slash;
mod tail;
mod usage;
mod watch;

pub use dialog::{Dialog, Dialogs, Handling, Sight, Stroke};
pub use diff::{edit_diff, unified_diff, write_diff};
pub use lines::{Line, LinesBack, MAX_LINE_BYTES};
pub use lock::lock_within;
pub use report::{Reporter, mode, modes, notice};
pub use secrets::mask_secrets;
use serde_json::Value;
pub use slash::may_be_command;
pub use tail::Tail;
use tokio::time::{Instant, sleep_until};
pub use usage::Usage;
pub use watch::Watch;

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

/// Reads vendors' records, whose fields come and go between versions. What is missing is empty.
pub trait Json {
    fn text(&self) -> &str;
    fn list(&self) -> &[Value];
    /// An RFC 3339 time, in milliseconds.
    fn time(&self) -> Option<u64> {
        self.text()
            .parse::<jiff::Timestamp>()
            .ok()?
            .as_millisecond()
            .try_into()
            .ok()
    }
    /// A string, or the `text` of each part in a list.
    fn joined_text(&self) -> String {
        let parts = self.list().iter().filter_map(|part| part["text"].as_str());
        if self.list().is_empty() {
            self.text().to_owned()
        } else {
            parts.collect::<Vec<_>>().join("\n")
        }
    }
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}
