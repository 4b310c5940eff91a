//! The life of a prompt, as pure functions.
