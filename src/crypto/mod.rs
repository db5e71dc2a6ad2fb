//! Hashes, random tokens, passwords and age.

pub mod decrypting;
pub mod digest;
pub mod encrypting;
pub mod id_token;
pub mod key;
pub mod keyring;
pub mod passphrase;
pub mod password;
mod payload;
pub mod recipients;
pub mod scrambler;
pub mod signing;
