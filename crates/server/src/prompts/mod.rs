//! A prompt's life, with no clock, socket or database in it.
//!
//! [`PromptRecord`] is the state machine of one prompt. [`OpenPrompts`] holds the open ones, stores each
//! step before its effects, and keeps answers waiting while another is being delivered.

mod check;
mod machine;
mod open;
mod record;
#[cfg(test)]
mod tests;

pub use check::check;
pub use machine::Input;
pub use open::{OpenPrompts, Output, PromptRecords, Submission};
pub use record::{Attempt, Phase, PromptRecord};
