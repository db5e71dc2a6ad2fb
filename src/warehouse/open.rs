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

pub fn open(address: &Address, session: &Session<'_>) -> Result<Box<dyn Connection>> {
    let connection: Result<Box<dyn Connection>> = match address {
        Address::Sqlite(path) => Sqlite::open(path, session.create).map(|connection| Box::new(connection) as _),
        Address::Postgres(url) => {
            Postgres::open(url, session.label, session.timezone).map(|connection| Box::new(connection) as _)
        }
    };
    connection.map_err(|error| Error::unavailable(format!("cannot connect to {}: {error}", address.location())))
}
