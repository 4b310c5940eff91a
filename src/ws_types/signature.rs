//! How a device signs a request. `crates/tools/src/sign.js` writes the same for browsers.

use serde::{Deserialize, Serialize};

use super::{Millis, RequestId, calls::calls};

calls! {
    "ledger/verify": VerifyLedger => Verification as Reads,
}

/// The header that carries the signature of a call or an upload.
pub const HEADER: &str = "beckon-signature";
/// What is signed in place of a call's name, for a frame.
pub const FRAME: &str = "frame";
/// The same for an upload.
pub const UPLOAD: &str = "upload";

const FRAME_START: &str = r#"{"signature":""#;

/// `TIME.NONCE.HASH.VALUE` on the wire.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// When it was made, on the server's clock.
    pub time: Millis,
    /// Random, and never used for another request.
    pub nonce: String,
    /// The SHA-256 of the request's body, in hex.
    pub body_hash: String,
    /// ECDSA with P-256 and SHA-256 over the [statement](Self::statement): r and s, in hex.
    pub value: String,
}

impl Signature {
    /// The text that is signed. `name` is a call's, or [`FRAME`] or [`UPLOAD`].
    pub fn statement(&self, name: &str) -> String {
        let time = self.time;
        let nonce = &self.nonce;
        let body_hash = &self.body_hash;
        format!("beckon-signature-1\n{name}\n{time}\n{nonce}\n{body_hash}")
    }

    /// Reads the form that is on the wire.
    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.splitn(5, '.').collect();
        let [time, nonce, body_hash, value] = parts[..] else {
            return None;
        };
        let is_nonce =
            (16..=64).contains(&nonce.len()) && nonce.chars().all(|c| c.is_ascii_graphic());
        is_nonce.then_some(Self {
            time: time.parse().ok()?,
            nonce: nonce.into(),
            body_hash: body_hash.into(),
            value: value.into(),
        })
    }
}

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}.{}.{}.{}",
            self.time, self.nonce, self.body_hash, self.value
        )
    }
}

/// A frame with its signature as its first member.
pub fn signed_frame(frame: &str, signature: &str) -> String {
    let members = frame.strip_prefix('{').unwrap_or(frame);
    [FRAME_START, signature, "\",", members].concat()
}

/// The signature that a frame begins with, and the frame as it was signed.
pub fn split_frame(frame: &str) -> Option<(&str, String)> {
    let (signature, members) = frame.strip_prefix(FRAME_START)?.split_once("\",")?;
    Some((signature, ["{", members].concat()))
}

/// Checks every signature in the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerifyLedger {}

/// What was found in the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// Decisions whose signature holds.
    pub verified: usize,
    /// Decisions that have none.
    pub unsigned: usize,
    pub wrong: Vec<WrongEntry>,
}

/// A decision that is not as it was signed, or cannot be read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WrongEntry {
    pub request_id: RequestId,
    pub why: String,
}
