//! Rules that answer requests in the user's place.
//!
//! [`decide`] is pure. The hub gives its verdict to the prompt machine as it would a person's answer,
//! so it is delivered once and is in the ledger. Rules live in the data folder, and never in a
//! project, which an agent can write to.

mod book;
mod candidates;
mod decide;
mod matching;
pub(crate) mod past;
mod pattern;
mod terms;
#[cfg(test)]
mod tests;

pub use self::terms::complete;
pub use self::{
    book::Rulebook,
    decide::{ParsedRule, RuleVerdict, decide, reason_of},
};
