//! Beckon's web app, and the two modules that every client and the server share:
//! the wire ([`ws_types`]) and the reducer ([`state`]).

pub mod state;
pub mod ws_types;
