//! What Beckon's native crates share, and that knows no agent.

mod diff;
pub mod files;
mod lock;
mod secrets;
mod text;
mod tls;
mod watch;

pub use diff::unified_diff;
pub use lock::lock_within;
pub use secrets::mask_secrets;
pub use text::squeeze;
pub use tls::install_tls_provider;
pub use watch::Watch;

/// A process's environment, by the variables' names.
pub type Env = std::collections::BTreeMap<String, String>;
