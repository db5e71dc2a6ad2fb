//! Connects to a warehouse.

use super::connection::Connection;
use super::postgres::session::Postgres;
use super::sqlite::Sqlite;
use crate::model::connection::Address;
use crate::model::error::{Error, Result};

pub struct Session<'a> {
    /// How the server lists this session, so that it can be found and ended.
    pub label: &'a str,
    pub timezone: &'a str,
    /// Whether to make a SQLite file that is missing. If not, an empty database stands in for it.
    pub create: bool,
}

/// SQLite's temporary tables hold a load's rows, which must be in the clear on no disk but their target's. The setting is
/// the whole process's, so it is only for a runner.
pub fn keep_scratch_beside(address: &Address) -> Result<()> {
    let Address::Sqlite(path) = address else { return Ok(()) };
    let folder = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(path);
    let set =
        rusqlite::Connection::open_in_memory()?.pragma_update(None, "temp_store_directory", folder.to_string_lossy());
    set.map_err(Error::file("write to", folder))
}

pub fn open(address: &Address, session: &Session<'_>) -> Result<Box<dyn Connection>> {
    let connection: Result<Box<dyn Connection>> = match address {
        Address::Sqlite(path) => Sqlite::open(path, session.create).map(|connection| Box::new(connection) as _),
        Address::Postgres(url) => {
            Postgres::open(url, session.label, session.timezone).map(|connection| Box::new(connection) as _)
        }
    };
    connection.map_err(|error| Error::unavailable(format!("cannot connect to {}: {error}", address.location())))
}
