//! The link between a machine and its home.
//!
//! A machine dials a [`Pipe`] to its home, by [`websocket`] or by [`nats`]. The two ends then prove their keys in a
//! Noise [`handshake`], so whatever carries the pipe can neither read nor forge. After that a [`Link`] carries
//! [`frames`] as [`chunks`]. Any gap, repeat or change in the pipe ends the link, and the machine dials again.

pub mod chunks;
mod dial;
pub mod frames;
pub mod handshake;
mod invitation;
mod link;
pub mod nats;
mod pipe;
#[cfg(test)]
mod tests;
pub mod websocket;

pub use dial::{Dialler, HomeAddress};
pub use frames::Refused;
pub use invitation::Invitation;
pub use link::{Link, Receiver, Sender, TooLarge};
pub use pipe::Pipe;

/// A machine's end of a link.
pub type ToHome = Link<frames::FromHome, frames::FromMachine>;
/// The home's end of a link.
pub type ToMachine = Link<frames::FromMachine, frames::FromHome>;
