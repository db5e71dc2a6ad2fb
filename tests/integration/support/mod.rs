//! What the tests are written in.

pub mod browser;
pub mod client;
pub mod database;
pub mod file_servers;
pub mod mailpit;
pub mod noon;
pub mod process;
pub mod project;
pub mod relay;
pub mod server;
pub mod shop;

/// Makes two tests of each function: one with the repository and the warehouse on SQLite, one on PostgreSQL.
macro_rules! on_both_databases {
    ($($(#[$attribute:meta])* $name:ident),* $(,)?) => {$(
        mod $name {
            use $crate::support::database::Backend;
            use $crate::support::project::Project;

            #[test]
            $(#[$attribute])*
            fn sqlite() {
                super::$name(&Project::on(Backend::Sqlite));
            }

            #[test]
            $(#[$attribute])*
            #[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
            #[allow(unused_attributes, reason = "a test can be ignored for two reasons")]
            fn postgres() {
                super::$name(&Project::on(Backend::Postgres));
            }
        }
    )*};
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}
