//! SHA-256, signatures made with it, and random identifiers.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::model::error::{Error, Result};

#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// 128 random bits: unique, though not meant to be kept secret.
pub fn nonce() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

/// 256 bits from a cryptographic generator, for what must not be guessed.
pub fn token() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

pub fn hmac_sha256(key: &[u8], message: impl AsRef<[u8]>) -> Result<Vec<u8>> {
    let signer = Hmac::<Sha256>::new_from_slice(key).map_err(Error::internal)?;
    Ok(signer.chain_update(message).finalize().into_bytes().to_vec())
}
