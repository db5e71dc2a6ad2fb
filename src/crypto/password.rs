//! Passwords are kept as Argon2id hashes.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};

use crate::model::error::{Error, Result};
use crate::model::secret::Secret;

pub fn hash(password: &Secret) -> Result<String> {
    Ok(Argon2::default().hash_password(password.expose().as_bytes()).map_err(Error::internal)?.to_string())
}

/// Takes as long without a hash as with one, so that the time does not tell which users exist.
pub fn verify(password: &Secret, stored: Option<&str>) -> bool {
    match stored.and_then(|stored| PasswordHash::new(stored).ok()) {
        Some(stored) => Argon2::default().verify_password(password.expose().as_bytes(), &stored).is_ok(),
        None => {
            let _ = std::hint::black_box(hash(password));
            false
        }
    }
}
