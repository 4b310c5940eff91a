//! The link that `beckon machines invite` prints: `ADDRESS#join=DETAILS`.

use std::{fmt, str::FromStr};

use anyhow::{Context, Error, Result, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::HomeAddress;

const MARK: &str = "#join=";
const KEY_BYTES: usize = 32;
const SECRET_BYTES: usize = 16;
const MAX_BYTES: usize = 8 << 10;

const NOT_ONE: &str =
    "that is not an invitation: get one with `beckon machines invite` on the home";
const CUT: &str = "the invitation is cut short or changed: copy all of it";

/// All that a machine needs to join a home.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invitation {
    pub route: HomeAddress,
    /// The home's public key, in hex.
    pub home_key: String,
    /// In hex.
    pub secret: String,
}

impl Invitation {
    /// One with a new secret.
    pub fn new(route: HomeAddress, home_key: String) -> Self {
        Self {
            route,
            home_key,
            secret: hex::encode(rand::random::<[u8; SECRET_BYTES]>()),
        }
    }
}

impl fmt::Display for Invitation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = hex::decode([&*self.home_key, &self.secret].concat());
        let details = URL_SAFE_NO_PAD.encode(details.map_err(|_| fmt::Error)?);
        write!(f, "{}{MARK}{details}", self.route)
    }
}

impl FromStr for Invitation {
    type Err = Error;

    /// Line breaks, spaces and quotes make no difference, since a copied link gains them.
    fn from_str(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_BYTES, NOT_ONE);
        let is_stray = |c: char| c.is_whitespace() || "\u{feff}\"'<>".contains(c);
        let text = text.replace(is_stray, "");
        let (address, details) = text.split_once(MARK).context(NOT_ONE)?;
        let details = URL_SAFE_NO_PAD.decode(details).ok().context(CUT)?;
        ensure!(details.len() == KEY_BYTES + SECRET_BYTES, CUT);
        let (home_key, secret) = details.split_at(KEY_BYTES);
        Ok(Self {
            route: address.parse()?,
            home_key: hex::encode(home_key),
            secret: hex::encode(secret),
        })
    }
}
