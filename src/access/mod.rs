//! Accounts, and the ways in which somebody proves that one is theirs.

mod credentials;
pub mod feed_keys;
pub mod grants;
pub mod inbox_tokens;
pub mod invitations;
pub mod provider;
pub mod sessions;
pub mod sign_on;
mod throttle;
pub mod tokens;
pub mod users;
