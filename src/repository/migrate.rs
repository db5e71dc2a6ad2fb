//! Brings a repository up to this version's format, and refuses one from a later version.

use diesel::connection::SimpleConnection;
use diesel::migration::MigrationSource;
use diesel::prelude::*;
use diesel::sql_types::{Bool, Text};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::backend::{AnyConnection, SCHEMA};
use super::db::Db;
use super::schema::identity;
use crate::model::error::{Error, Result};

const SQLITE: EmbeddedMigrations = embed_migrations!("migrations/sqlite");
const POSTGRES: EmbeddedMigrations = embed_migrations!("migrations/postgres");

impl Db<'_> {
    /// Only reads, so that opening a current repository waits for no writer.
    pub(super) fn is_current(&mut self) -> Result<bool> {
        let known = MigrationSource::<diesel::sqlite::Sqlite>::migrations(&SQLITE).map_err(Error::internal)?;
        let known: Vec<String> = known.iter().map(|migration| migration.name().version().to_string()).collect();
        let versions = diesel::select(diesel::dsl::sql::<Text>("version FROM __diesel_schema_migrations"));
        let applied: Vec<String> = versions.load(self.connection).unwrap_or_default();
        match applied.iter().find(|version| !known.contains(version)) {
            Some(later) => Err(Error::conflict(format!(
                "the repository is in format {later}, from a later version of Backroom; upgrade this one"
            ))),
            None => Ok(applied.len() == known.len()),
        }
    }

    pub(super) fn migrate(&mut self, new_identity: &str) -> Result<()> {
        let outcome = match &mut *self.connection {
            AnyConnection::Sqlite(connection) => connection.run_pending_migrations(SQLITE).map(drop),
            AnyConnection::Postgres(connection) => {
                if diesel::select(diesel::dsl::sql::<Bool>("current_schema() IS NULL")).get_result(connection)? {
                    connection.batch_execute(&format!("CREATE SCHEMA IF NOT EXISTS {SCHEMA}"))?;
                }
                connection.run_pending_migrations(POSTGRES).map(drop)
            }
        };
        outcome.map_err(|error| Error::unavailable(format!("cannot set up the repository: {error}")))?;
        if identity::table.count().get_result::<i64>(self.connection)? == 0 {
            diesel::insert_into(identity::table).values(identity::id.eq(new_identity)).execute(self.connection)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_databases_have_the_same_migrations() {
        let sqlite = MigrationSource::<diesel::sqlite::Sqlite>::migrations(&SQLITE).unwrap();
        let postgres = MigrationSource::<diesel::pg::Pg>::migrations(&POSTGRES).unwrap();
        let sqlite: Vec<String> = sqlite.iter().map(|migration| migration.name().to_string()).collect();
        assert_eq!(sqlite, postgres.iter().map(|migration| migration.name().to_string()).collect::<Vec<_>>());
    }
}
