//! A word of a command line.

/// One argument.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    /// The shell expands nothing in it.
    pub is_literal: bool,
}
