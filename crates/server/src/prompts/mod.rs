//! A prompt's life, with no clock, socket or database in it.
//!
//! [`Record`] is the state machine of one prompt. [`Desk`] holds the open ones, stores each step before its
//! effects, and keeps answers waiting while another is being delivered.

mod check;
mod desk;
mod machine;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub use desk::{Desk, Output, Records, Submission};
pub use machine::{Attempt, Input, Phase, Record};
