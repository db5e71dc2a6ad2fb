//! What each kind of user comes for, from their first page to their answer, in Chromium.

mod auditor;
mod business_user;
mod developer;
mod every_page;
mod operator;
mod release_manager;
