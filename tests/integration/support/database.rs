//! A test's own databases, read without going through the product.

use std::path::PathBuf;

use rusqlite::types::ValueRef;
use tokio_postgres::{NoTls, SimpleQueryMessage};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Sqlite,
    Postgres,
}

pub enum Database {
    Sqlite(PathBuf),
    Postgres { url: String, schema: &'static str },
}

/// A database on the test server, dropped with this value.
pub struct Scratch {
    name: String,
    pub url: String,
}

impl Scratch {
    pub fn create() -> Self {
        let name = format!("backroom_test_{:016x}", rand::random::<u64>());
        Self::server().rows(&format!("create database {name}"));
        let mut url = url::Url::parse(&Self::server_url()).unwrap();
        url.set_path(&name);
        Self { name, url: url.into() }
    }

    fn server_url() -> String {
        std::env::var("BACKROOM_TEST_POSTGRES").unwrap()
    }

    fn server() -> Database {
        Database::Postgres { url: Self::server_url(), schema: "public" }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = Self::server().try_rows(&format!("drop database {} with (force)", self.name));
    }
}

impl Database {
    /// Each row as `a|b|c`, spelled the same for both databases: NULL, 1 and 0, and no trailing zeros.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        self.rows(sql).join("\n")
    }

    pub fn has_table(&self, table: &str) -> bool {
        self.try_rows(&format!("select 1 from {table} limit 1")).is_ok()
    }

    /// Keeps writers out of the table, and lets readers go on. What this gives runs a statement, and then commits.
    pub fn lock(&self, table: &str) -> Box<dyn FnOnce(&str)> {
        match self {
            Self::Sqlite(path) => {
                let connection = rusqlite::Connection::open(path).unwrap();
                connection.execute_batch("begin immediate").unwrap();
                Box::new(move |sql| connection.execute_batch(&format!("{sql}; commit")).unwrap())
            }
            Self::Postgres { url, .. } => {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                let (client, connection) = runtime.block_on(tokio_postgres::connect(url, NoTls)).unwrap();
                runtime.spawn(connection);
                runtime
                    .block_on(client.batch_execute(&format!("begin; lock table {table} in row exclusive mode")))
                    .unwrap();
                Box::new(move |sql| runtime.block_on(client.batch_execute(&format!("{sql}; commit"))).unwrap())
            }
        }
    }

    fn try_rows(&self, sql: &str) -> Result<Vec<String>, String> {
        let rows = match self {
            Self::Sqlite(path) => from_sqlite(path, sql).map_err(|error| error.to_string()),
            Self::Postgres { url, schema } => from_postgres(url, schema, sql).map_err(|error| format!("{error:?}")),
        };
        Ok(rows?.into_iter().map(|row| row.into_iter().map(spelled).collect::<Vec<_>>().join("|")).collect())
    }
}

type Rows = Vec<Vec<Option<String>>>;

fn from_sqlite(path: &PathBuf, sql: &str) -> rusqlite::Result<Rows> {
    let connection = rusqlite::Connection::open(path)?;
    let mut statement = connection.prepare(sql)?;
    let width = statement.column_count();
    let text = |value: ValueRef<'_>| match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    };
    statement.query_map([], |row| (0..width).map(|index| row.get_ref(index).map(text)).collect())?.collect()
}

fn from_postgres(url: &str, schema: &str, sql: &str) -> Result<Rows, tokio_postgres::Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        client.batch_execute(&format!("set search_path = {schema}; set timezone = 'UTC'")).await?;
        let rows = client.simple_query(sql).await?.into_iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect())
            }
            _ => None,
        });
        Ok(rows.collect())
    })
}

fn spelled(value: Option<String>) -> String {
    match value.as_deref() {
        None => "NULL",
        Some("t") => "1",
        Some("f") => "0",
        Some(text) if text.contains('.') && text.parse::<f64>().is_ok() => {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        Some(text) => text,
    }
    .to_owned()
}
