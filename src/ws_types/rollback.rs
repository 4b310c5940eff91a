//! Calls for returning a conversation and its files to an earlier message.
