//! Changes the working folder for a user: each change is checked, and becomes their commit.

mod author;
mod comments;
pub mod conflicts;
pub mod following;
pub mod forms;
pub mod history;
pub mod keys;
mod lists;
pub mod place;
pub mod preview;
pub mod samples;
pub mod saving;
pub mod steps;
pub mod texts;
