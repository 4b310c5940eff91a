//! Why a request failed.

use std::{error::Error as _, io, iter};

use tokio_tungstenite::tungstenite;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a connection failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing listens there, so the request was not sent.
    #[error("Beckon is not running at {address}")]
    NotRunning { address: String },
    /// The server's own answer, in its own words.
    #[error("{message}")]
    Refused { status: u16, message: String },
    #[error("{url:?} is not a server's address: {reason}")]
    InvalidUrl { url: String, reason: String },
    /// The request may or may not have arrived.
    #[error("the connection to Beckon failed")]
    Transport(#[source] reqwest::Error),
    #[error("the connection to Beckon was lost")]
    Socket(#[source] Box<tungstenite::Error>),
    #[error("Beckon's reply was not understood")]
    Malformed(#[source] serde_json::Error),
}

impl Error {
    pub fn is_not_running(&self) -> bool {
        matches!(self, Self::NotRunning { .. })
    }

    /// The token is missing, wrong or revoked, so trying again will not help.
    pub fn is_unauthorized(&self) -> bool {
        matches!(self, Self::Refused { status: 401, .. })
    }

    pub(crate) fn sending(error: reqwest::Error, address: &str) -> Self {
        let nobody_listens = iter::successors(error.source(), |&cause| cause.source())
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| {
                matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused
                )
            });
        if error.is_connect() && nobody_listens {
            Self::NotRunning {
                address: address.to_owned(),
            }
        } else {
            Self::Transport(error)
        }
    }
}

impl From<tungstenite::Error> for Error {
    fn from(error: tungstenite::Error) -> Self {
        Self::Socket(Box::new(error))
    }
}
