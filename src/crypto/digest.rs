//! SHA-256 and random identifiers, as hexadecimal text.

use sha2::{Digest, Sha256};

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
