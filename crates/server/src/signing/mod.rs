//! Signed requests.
//!
//! A device that has a key signs all that changes anything. [`verify`] checks one signature,
//! [`Spent`] keeps a repeat from having a second effect, and [`routes`] checks the ledger.

mod audit;
mod spent;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, anyhow, ensure};
use beckon_web::ws_types::{Millis, signature::Signature};
use futures_util::{StreamExt, TryStreamExt, stream};
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use sha2::{Digest, Sha256};

pub use self::{
    audit::routes,
    spent::{FirstReply, Spent},
};
use crate::{content::Chunks, failure::Failure};

/// How far a signature's time may be from the server's.
const FRESH_FOR: Millis = 5 * 60_000;

const ALTERED: &str = "the request is not the one that was signed";

/// Checks that a key made this signature for a request of this name. The body is checked apart.
pub fn verify(public_key: &str, name: &str, signature: &str) -> Result<Signature> {
    let signature = Signature::parse(signature).context("the signature is malformed")?;
    let value = hex::decode(&signature.value).context("the signature is malformed")?;
    UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, hex::decode(public_key)?)
        .verify(signature.statement(name).as_bytes(), &value)
        .map_err(|_| anyhow!("the signature is not for this request, or not by this device's key: if that was lost, pair it again"))?;
    Ok(signature)
}

/// Refuses a signature that is too old to be remembered, or that would stay fresh for longer.
pub fn check_time(signature: &Signature, now: Millis) -> Result<()> {
    ensure!(
        signature.time.abs_diff(now) <= FRESH_FOR,
        "the signature is dated more than five minutes from the server's time: reconnect, and try again"
    );
    Ok(())
}

/// Refuses a body other than the one that was signed.
pub fn check_body(signature: &Signature, body: &[u8]) -> Result<()> {
    ensure!(
        hex::encode(Sha256::digest(body)) == signature.body_hash,
        ALTERED
    );
    Ok(())
}

/// The same for a body that streams: it ends in an error if it was altered.
pub fn check_chunks(signature: &Signature, chunks: Chunks) -> Chunks {
    let start = (chunks, Sha256::new(), signature.body_hash.clone());
    let checked = stream::try_unfold(
        start,
        async |(mut chunks, mut hasher, expected)| match chunks.try_next().await? {
            Some(chunk) => {
                hasher.update(&chunk);
                Ok(Some((chunk, (chunks, hasher, expected))))
            }
            None if hex::encode(hasher.finalize()) == expected => Ok(None),
            None => Err(Failure::forbidden(ALTERED)),
        },
    );
    checked.boxed()
}
