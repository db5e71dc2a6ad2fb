//! Connections to either database, and what differs between them.

use std::os::unix::fs::DirBuilderExt;
use std::time::Duration;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::result::{DatabaseErrorKind, Error as DieselError};

use crate::model::connection::{Address, passwords};
use crate::model::error::{Error, Result};
use crate::model::secret::{Mask, Secret};

/// On PostgreSQL the tables have a schema of their own, so the repository can share a database with a warehouse.
pub const SCHEMA: &str = "backroom_repository";

/// With these, a database whose machine has gone is given up in seconds.
const USUAL_OPTIONS: [(&str, &str); 6] = [
    ("application_name", "backroom"),
    ("connect_timeout", "10"),
    ("keepalives_idle", "5"),
    ("keepalives_interval", "2"),
    ("keepalives_count", "5"),
    ("tcp_user_timeout", "15000"),
];

#[derive(diesel::MultiConnection)]
pub enum AnyConnection {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

/// Pastes a query into both arms, for those that diesel cannot send through the enum.
macro_rules! on_either {
    ($any:expr, |$connection:ident| $query:expr) => {
        match &mut *$any {
            $crate::repository::backend::AnyConnection::Postgres($connection) => $query,
            $crate::repository::backend::AnyConnection::Sqlite($connection) => $query,
        }
    };
}
pub(super) use on_either;

/// The ID at which a search from the cursor stops, among these rows in this order. None if it reaches their end.
macro_rules! end_of_search {
    ($db:ident, $is_a_search:expr, $rows:expr, $id:expr, $order:ident) => {
        match $is_a_search {
            true => $rows
                .select($id)
                .order($id.$order())
                .offset($crate::model::listing::SEARCHED_FOR_A_PAGE)
                .first::<i64>($db.connection)
                .optional()?,
            false => None,
        }
    };
}
pub(super) use end_of_search;

/// Chooses by the address. The derived `establish` would hide a PostgreSQL error and try the URL as a file.
pub fn connect(address: &Address) -> Result<AnyConnection> {
    let connection = match address {
        Address::Sqlite(path) => connect_sqlite(path).map(AnyConnection::Sqlite),
        Address::Postgres(url) => connect_postgres(url.expose()).map(AnyConnection::Postgres).map_err(|error| {
            let passwords: Vec<Secret> = passwords(url.expose()).into_iter().map(Secret::from).collect();
            Mask::new(&passwords).apply(&error.to_string()).into()
        }),
    };
    connection.map_err(|error| {
        let reason = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        Error::unavailable(format!("cannot open the repository {}: {reason}", address.location()))
    })
}

fn connect_sqlite(path: &std::path::Path) -> Result<SqliteConnection, Box<dyn std::error::Error>> {
    if let Some(folder) = path.parent() {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let mut connection = SqliteConnection::establish(&path.to_string_lossy())?;
    connection.batch_execute("PRAGMA busy_timeout = 30000; PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")?;
    // A page that changes in many commits is then copied to the database once for all of them.
    connection.batch_execute("PRAGMA wal_autocheckpoint = 10000; PRAGMA cache_size = -8000")?;
    // Two processes that make the file at once can be refused here without the busy timeout being used.
    let mut tries = 0;
    while let Err(error) = connection.batch_execute("PRAGMA journal_mode = WAL") {
        tries += 1;
        if tries == 100 || !error.to_string().contains("locked") {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(connection)
}

fn connect_postgres(url: &str) -> Result<PgConnection, Box<dyn std::error::Error>> {
    let mut url = url.to_owned();
    let system_roots = url.contains("sslrootcert=system").then(|| openssl_probe::probe().cert_file).flatten();
    if let Some(file) = system_roots {
        // The OpenSSL that is compiled in does not know where this system keeps its certificates.
        url = url.replace("sslrootcert=system", &format!("sslmode=verify-full&sslrootcert={}", file.display()));
    }
    for (option, value) in USUAL_OPTIONS {
        if !url.contains(&format!("{option}=")) {
            url += &format!("{}{option}={value}", if url.contains('?') { '&' } else { '?' });
        }
    }
    let mut connection = PgConnection::establish(&url)?;
    // A frozen process must not keep the writers' turn for ever.
    connection.batch_execute("SET client_min_messages = error; SET idle_in_transaction_session_timeout = '10s'")?;
    if !url.contains("search_path") {
        connection.batch_execute(&format!("SET search_path = {SCHEMA}"))?;
    }
    Ok(connection)
}

impl From<DieselError> for Error {
    fn from(error: DieselError) -> Self {
        match &error {
            // Users' text that the database cannot hold, such as a NUL.
            DieselError::DatabaseError(_, info) if info.message().contains("invalid byte sequence") => {
                Self::invalid(&error)
            }
            DieselError::DatabaseError(DatabaseErrorKind::UniqueViolation, _) => Self::conflict(&error),
            DieselError::DatabaseError(..) | DieselError::BrokenTransactionManager => Self::unavailable(&error),
            _ => Self::internal(&error),
        }
        .within("the repository")
    }
}
