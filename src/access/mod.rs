//! Accounts, and the ways in which somebody proves that one is theirs.

mod credentials;
pub mod feed_keys;
pub mod inbox_tokens;
pub mod invitations;
pub mod sessions;
pub mod tokens;
pub mod users;
