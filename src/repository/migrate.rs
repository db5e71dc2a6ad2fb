//! Brings a repository up to this version's format, and refuses one from a later version.

use diesel::backend::Backend;
use diesel::connection::SimpleConnection;
use diesel::migration::MigrationSource;
use diesel::prelude::*;
use diesel::sql_types::{Bool, Text};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::backend::{AnyConnection, SCHEMA};
use super::db::Db;
use super::schema::identity;
use crate::crypto::digest::nonce;
use crate::model::error::{Error, Result};

const SQLITE: EmbeddedMigrations = embed_migrations!("migrations/sqlite");
const POSTGRES: EmbeddedMigrations = embed_migrations!("migrations/postgres");

/// By name, since a schema may have other tables in it.
pub const TABLES: [&str; 58] = [
    "adoptions",
    "alarms",
    "announcements",
    "approvals",
    "archive_batches",
    "archive_copies",
    "archive_events",
    "archives",
    "assays",
    "attempts",
    "audit",
    "audit_head",
    "blobs",
    "corrections",
    "credentials",
    "cursors",
    "deliveries",
    "events",
    "freshness",
    "grants",
    "holds",
    "identity",
    "leases",
    "ledger_marks",
    "lineage_events",
    "lineage_nodes",
    "lineage_progress",
    "lineage_runs",
    "lineage_ties",
    "lineage_uses",
    "lineage_wirings",
    "loads",
    "logs",
    "moves",
    "notices",
    "overrides",
    "promises",
    "receipts",
    "rehearsals",
    "releases",
    "runs",
    "schedules",
    "secrets",
    "servers",
    "sign_in_tries",
    "signals",
    "slots",
    "snapshots",
    "sources",
    "subscriptions",
    "table_uses",
    "transfers",
    "usage_days",
    "usage_readers",
    "usage_statements",
    "usage_unparsed",
    "usage_warehouses",
    "users",
];

impl Db<'_> {
    /// Only reads, so that opening a current repository waits for no writer.
    pub(super) fn is_current(&mut self) -> Result<bool> {
        let applied = self.migrations().unwrap_or_default();
        ensure_known(&applied, "the repository").and_then(|()| Ok(applied.len() == known()?.len()))
    }

    /// Those that it has had, which are its format.
    pub fn migrations(&mut self) -> Result<Vec<String>> {
        Ok(diesel::select(diesel::dsl::sql::<Text>("version FROM __diesel_schema_migrations ORDER BY 1"))
            .load(self.connection)?)
    }

    /// Drops all that it holds, lets `fill` work on empty tables of that format, and then brings them up to date.
    pub fn start_afresh(&mut self, format: &[String], fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let all = TABLES.into_iter().chain(["__diesel_schema_migrations"]);
        match &mut *self.connection {
            AnyConnection::Sqlite(connection) => {
                connection.batch_execute(&all.map(|table| format!("DROP TABLE {table};")).collect::<String>())?;
                migrate_to(connection, SQLITE, format)?;
            }
            AnyConnection::Postgres(connection) => {
                connection.batch_execute(&format!("DROP TABLE {}", Vec::from_iter(all).join(", ")))?;
                migrate_to(connection, POSTGRES, format)?;
                connection.batch_execute("SET CONSTRAINTS ALL DEFERRED")?;
            }
        }
        fill(self)?;
        if let AnyConnection::Postgres(connection) = &mut *self.connection {
            connection.batch_execute(&format!("ANALYZE {}; SET CONSTRAINTS ALL IMMEDIATE", TABLES.join(", ")))?;
        }
        self.migrate(&nonce())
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

fn known() -> Result<Vec<String>> {
    let all = MigrationSource::<diesel::sqlite::Sqlite>::migrations(&SQLITE).map_err(Error::internal)?;
    Ok(all.iter().map(|migration| migration.name().version().to_string()).collect())
}

pub fn ensure_known(format: &[String], what: &str) -> Result<()> {
    let known = known()?;
    format.iter().find(|version| !known.contains(version)).map_or(Ok(()), |later| {
        Err(Error::conflict(format!("{what} is in format {later}, from a later version of Backroom; upgrade this one")))
    })
}

fn migrate_to<B: Backend>(
    connection: &mut impl MigrationHarness<B>,
    all: EmbeddedMigrations,
    format: &[String],
) -> Result<()> {
    let mut wanted = connection.pending_migrations(all).map_err(Error::internal)?;
    wanted.retain(|migration| format.contains(&migration.name().version().to_string()));
    connection.run_migrations(&wanted).map(drop).map_err(Error::internal)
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

    #[test]
    fn the_list_of_tables_is_whole() {
        let mut connection = SqliteConnection::establish(":memory:").unwrap();
        connection.run_pending_migrations(SQLITE).unwrap();
        let own = "name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '__*' ORDER BY 1";
        assert_eq!(diesel::select(diesel::dsl::sql::<Text>(own)).load::<String>(&mut connection).unwrap(), TABLES);
    }
}
