//! The key with which this server signs its pushes (RFC 8292).

use anyhow::{Result, anyhow};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use rusqlite::OptionalExtension;
use serde_json::json;
use url::Url;

use crate::{now, store::Db};

/// The RFC allows a day at most.
const VALID_SECONDS: u64 = 12 * 3600;

pub struct VapidKey(EcdsaKeyPair);

impl VapidKey {
    /// Makes one the first time.
    pub fn load(db: &Db) -> Result<Self> {
        let pkcs8: Vec<u8> = db.write(|db| {
            if let Some(stored) = db
                .query_row("SELECT pkcs8 FROM push_key", [], |row| row.get(0))
                .optional()?
            {
                return Ok(stored);
            }
            let made = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new())
                .map_err(|_| anyhow!("cannot make a key"))?;
            db.execute("INSERT INTO push_key VALUES (1, ?)", [made.as_ref()])?;
            Ok(made.as_ref().to_vec())
        })?;
        EcdsaKeyPair::from_pkcs8(&ES256, &pkcs8, &SystemRandom::new())
            .map(Self)
            .map_err(|error| anyhow!("bad push key: {error}"))
    }

    pub fn public(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.0.public_key())
    }

    /// The `Authorization` header for a push to this endpoint.
    pub fn authorise(&self, endpoint: &Url, contact: &str) -> Result<String> {
        let claims = json!({"aud": endpoint.origin().ascii_serialization(), "exp": now() / 1000 + VALID_SECONDS, "sub": contact});
        let signed = [json!({"typ": "JWT", "alg": "ES256"}), claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signature = self
            .0
            .sign(&SystemRandom::new(), signed.as_bytes())
            .map_err(|_| anyhow!("cannot sign the push"))?;
        Ok(format!(
            "vapid t={signed}.{}, k={}",
            URL_SAFE_NO_PAD.encode(signature),
            self.public()
        ))
    }
}
