//! The pure reducer: server messages in, what a client shows out.
