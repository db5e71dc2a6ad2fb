//! Hides a scratch file's content under a key that is never stored, so that it dies with the process.

use openssl::symm::{Cipher, Crypter, Mode};

use crate::model::error::{Error, Result};

/// One for each file.
pub struct ScratchKey([u8; 32]);

/// Scrambles or unscrambles a file from its start. It is a stream cipher, so a file can be read while it grows.
pub struct Scrambler(Crypter);

impl ScratchKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    pub fn scrambler(&self) -> Result<Scrambler> {
        Crypter::new(Cipher::chacha20(), Mode::Encrypt, &self.0, Some(&[0; 16])).map(Scrambler).map_err(Error::internal)
    }
}

impl Scrambler {
    pub fn apply(&mut self, bytes: &[u8]) -> std::io::Result<Vec<u8>> {
        let mut other = vec![0; bytes.len()];
        self.0.update(bytes, &mut other)?;
        Ok(other)
    }
}
