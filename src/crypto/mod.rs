//! Hashes, random tokens, passwords and age.

pub mod digest;
pub mod key;
pub mod password;
