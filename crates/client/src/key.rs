//! A device's private key.

use beckon_web::ws_types::{Millis, signature::Signature};
use ring::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ALGORITHM, EcdsaKeyPair, KeyPair},
};

use crate::new_id;

/// Signs requests. It never leaves this machine.
pub struct DeviceKey {
    pair: EcdsaKeyPair,
    pkcs8: Vec<u8>,
}

impl DeviceKey {
    /// A new one.
    pub fn generate() -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ALGORITHM, &SystemRandom::new());
        let pkcs8 = pkcs8.expect("the system has randomness");
        Self::from_secret(&hex::encode(pkcs8)).expect("a new key can be read")
    }

    /// Reads what [`DeviceKey::secret`] gave.
    pub fn from_secret(secret: &str) -> Option<Self> {
        let pkcs8 = hex::decode(secret).ok()?;
        let pair = EcdsaKeyPair::from_pkcs8(&ALGORITHM, &pkcs8, &SystemRandom::new()).ok()?;
        Some(Self { pair, pkcs8 })
    }

    /// The whole key, for keeping.
    pub fn secret(&self) -> String {
        hex::encode(&self.pkcs8)
    }

    /// What the server is given.
    pub fn public_key(&self) -> String {
        hex::encode(self.pair.public_key())
    }

    /// The signature of a request, as it goes on the wire. `time` is on the server's clock.
    pub fn sign(&self, name: &str, body: &[u8], time: Millis) -> String {
        let mut signature = Signature {
            time,
            nonce: new_id(),
            body_hash: hex::encode(digest(&SHA256, body)),
            value: String::new(),
        };
        let value = self
            .pair
            .sign(&SystemRandom::new(), signature.statement(name).as_bytes());
        signature.value = hex::encode(value.expect("the system has randomness"));
        signature.to_string()
    }
}

/// A key, and the server's clock to date its signatures by.
pub(crate) struct Signer {
    key: DeviceKey,
    /// The server's clock minus this machine's.
    skew: i64,
}

impl Signer {
    pub fn new(key: DeviceKey, server_time: Millis) -> Self {
        let skew = server_time.wrapping_sub(local_time()).cast_signed();
        Self { key, skew }
    }

    pub fn sign(&self, name: &str, body: &[u8]) -> String {
        self.key
            .sign(name, body, local_time().saturating_add_signed(self.skew))
    }
}

fn local_time() -> Millis {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_millis() as Millis
}
