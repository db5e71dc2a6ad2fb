//! The chunks that follow an age header (<https://c2sp.org/age>).
//!
//! The age crate makes and reads the header. The chunks go through OpenSSL's ChaCha20-Poly1305, because the crate's own
//! stream is slower than the `age` command, and does not tell a file that was cut short from one that was changed.

use age::secrecy::{ExposeSecret, SecretBox};
use age_core::format::FileKey;
use age_core::primitives::hkdf;
use openssl::error::ErrorStack;
use openssl::symm::{Cipher, decrypt_aead, encrypt_aead};

pub const CHUNK_BYTES: usize = 64 << 10;
pub const TAG_BYTES: usize = 16;
/// Of the random nonce between the header and the first chunk.
pub const NONCE_BYTES: usize = 16;

pub struct PayloadKey(SecretBox<[u8; 32]>);

pub fn copy_of(key: &FileKey) -> FileKey {
    FileKey::init_with_mut(|copy| copy.copy_from_slice(key.expose_secret()))
}

impl PayloadKey {
    /// `opening` is the header and the nonce.
    pub fn derive(file_key: &FileKey, opening: &[u8]) -> Self {
        let nonce = &opening[opening.len() - NONCE_BYTES..];
        Self(SecretBox::new(Box::new(hkdf(nonce, b"payload", file_key.expose_secret()))))
    }

    pub fn seal(&self, index: u64, is_last: bool, clear: &[u8]) -> Result<(Vec<u8>, [u8; TAG_BYTES]), ErrorStack> {
        let mut tag = [0; TAG_BYTES];
        let sealed = encrypt_aead(
            Cipher::chacha20_poly1305(),
            self.0.expose_secret(),
            Some(&nonce(index, is_last)),
            &[],
            clear,
            &mut tag,
        )?;
        Ok((sealed, tag))
    }

    /// None unless it is this very chunk, unchanged.
    pub fn open(&self, index: u64, is_last: bool, chunk: &[u8]) -> Option<Vec<u8>> {
        let (sealed, tag) = chunk.split_last_chunk::<TAG_BYTES>()?;
        decrypt_aead(
            Cipher::chacha20_poly1305(),
            self.0.expose_secret(),
            Some(&nonce(index, is_last)),
            &[],
            sealed,
            tag,
        )
        .ok()
    }
}

fn nonce(index: u64, is_last: bool) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[3..11].copy_from_slice(&index.to_be_bytes());
    nonce[11] = is_last.into();
    nonce
}
