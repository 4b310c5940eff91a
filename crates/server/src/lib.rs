//! Beckon's server: the prompt lifecycle, the store, HTTP and WebSocket.

pub mod app;
pub mod broker;
pub mod calls;
pub mod config;
pub mod content;
pub mod http;
pub mod hub;
pub mod prompts;
pub mod proxy;
pub mod push;
pub mod rollback;
pub mod socket;
pub mod store;
