//! Hides a scratch file's content under a key that is never stored, so that it dies with the process.

use openssl::symm::{Cipher, Crypter, Mode};

use crate::model::error::{Error, Result};

const BLOCK_BYTES: u64 = 64;

/// One for each file.
pub struct ScratchKey([u8; 32]);

/// Scrambles or unscrambles a file from its start. It is a stream cipher, so a file can be read while it grows.
pub struct Scrambler(Crypter);

impl ScratchKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    pub fn scrambler(&self) -> Result<Scrambler> {
        self.scrambler_at(0)
    }

    /// OpenSSL takes the number of the block from the start of the IV.
    pub fn scrambler_at(&self, offset: u64) -> Result<Scrambler> {
        let block = u128::from(offset / BLOCK_BYTES).to_le_bytes();
        let mut scrambler =
            Scrambler(Crypter::new(Cipher::chacha20(), Mode::Encrypt, &self.0, Some(&block)).map_err(Error::internal)?);
        scrambler.apply(&vec![0; (offset % BLOCK_BYTES) as usize]).map(|_| scrambler).map_err(Error::internal)
    }
}

impl Scrambler {
    pub fn apply(&mut self, bytes: &[u8]) -> std::io::Result<Vec<u8>> {
        let mut other = vec![0; bytes.len()];
        self.0.update(bytes, &mut other)?;
        Ok(other)
    }
}
