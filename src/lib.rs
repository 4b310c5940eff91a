//! Beckon's web app, and the two modules that every client and the server share:
//! the wire ([`ws_types`]) and the reducer ([`state`]).

#[cfg(target_arch = "wasm32")]
pub mod browser;
#[cfg(target_arch = "wasm32")]
pub mod components;
#[cfg(target_arch = "wasm32")]
pub mod hooks;
pub mod state;
pub mod ws_types;
