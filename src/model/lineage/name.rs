//! Jobs and datasets are named as OpenLineage names them, so that every tool's events make one graph.

use std::fmt::{self, Display};
use std::path::Path;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::connection::{Address, UrlParts};
use crate::model::file_address::{FileAddress, Host};
use crate::model::table::TableName;
use crate::model::words::words;

/// The schemes of namespaces whose datasets are no tables.
const STORES: [&str; 15] = [
    "file", "s3", "s3a", "gs", "hdfs", "abfss", "wasbs", "dbfs", "sftp", "ftp", "ftps", "http", "https", "kafka",
    "pubsub",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LineageName")]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

words! {
    #[derive(PartialOrd, Ord, Hash)]
    pub enum NodeKind { Dataset, Job }
}

impl Name {
    pub fn new(namespace: impl ToString, name: impl ToString) -> Self {
        Self { namespace: namespace.to_string(), name: name.to_string() }
    }

    /// From an absolute path, or a URL.
    pub fn of_file(text: &str) -> Self {
        let FileAddress { host, path } = FileAddress::parse(text);
        match host {
            Host::Url(origin) if origin.starts_with("s3:") => Self::new(origin, path.trim_start_matches('/')),
            Host::Url(origin) => Self::new(origin, path),
            Host::Local | Host::Connection(_) => Self::new("file", text),
        }
    }

    /// OpenLineage has no rule for SQLite. Its path starts at the project, which can then move.
    pub fn of_table(address: &Address, table: &TableName, project_dir: &Path) -> Self {
        let url = match address {
            Address::Sqlite(path) => {
                return Self::new(
                    format!("sqlite:{}", path.strip_prefix(project_dir).unwrap_or(path).display()),
                    table.identity(),
                );
            }
            Address::Postgres(url) => UrlParts::of(url.expose()),
        };
        let (hosts, database) = url.place.split_once('/').unwrap_or((url.place, ""));
        let first = hosts.split(',').next().unwrap_or_default();
        let (host, port) = first.rsplit_once(':').filter(|_| !first.ends_with(']')).unwrap_or((first, ""));
        let setting = |key: &str, written: &str, usual: &str| {
            let text = url.options().find_map(|option| option.strip_prefix(key)).unwrap_or(written);
            percent_decode_str(if text.is_empty() { usual } else { text }).decode_utf8_lossy().into_owned()
        };
        Self::new(
            format!("postgres://{}:{}", setting("host=", host, "localhost"), setting("port=", port, "5432")),
            format!(
                "{}.{}.{}",
                setting("dbname=", database, address.user()),
                table.schema().unwrap_or("public"),
                table.bare()
            ),
        )
    }

    /// How a mart or a person would name it, if it is a table.
    pub fn table(&self) -> Option<TableName> {
        let scheme = self.namespace.split(':').next().unwrap_or_default();
        (!STORES.contains(&scheme) && !self.name.contains('/')).then(|| short_table_name(&self.name))
    }

    /// A table without its database, or the end of a path.
    pub fn short(&self) -> String {
        let last = || {
            self.name
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .filter(|last| !last.is_empty())
                .unwrap_or(&self.name)
                .to_owned()
        };
        self.table().map_or_else(last, |table| table.to_string())
    }

    pub fn key(&self, environment: &str, kind: NodeKind) -> i64 {
        key_of(&[environment, kind.into(), &self.namespace, &self.name])
    }
}

/// Without quotes, a database or a default schema.
pub fn short_table_name(name: &str) -> TableName {
    let plain = name.replace(['"', '`', '[', ']'], "").to_lowercase();
    match plain.rsplit('.').collect::<Vec<_>>()[..] {
        [table, "public" | "main" | "dbo" | "default", ..] => table.into(),
        [table, schema, ..] => format!("{schema}.{table}").into(),
        _ => plain.into(),
    }
}

/// A row's ID follows from what it is about, so nothing has to be looked up to refer to it. It is below zero, and so
/// no batch ID.
pub fn key_of(parts: &[&str]) -> i64 {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
    i64::from_be_bytes(hash.first_chunk().copied().unwrap_or_default()) | i64::MIN
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.name, self.namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_and_files_are_named_as_openlineage_has_it() {
        let table = |url: &str, table: &str| {
            Name::of_table(&Address::parse(url, Path::new("/p")).unwrap(), &table.into(), Path::new("/p")).to_string()
        };
        assert_eq!(
            table("postgresql://etl:secret@db/dw?sslmode=require", "sales"),
            "dw.public.sales in postgres://db:5432"
        );
        assert_eq!(table("postgres://etl@[::1]:6432,spare", "mart.sales"), "etl.mart.sales in postgres://[::1]:6432");
        assert_eq!(table("postgres:///?host=db&dbname=d%77", "sales"), "dw.public.sales in postgres://db:5432");
        assert_eq!(table("sqlite:data/dw.db", "main.sales"), "sales in sqlite:data/dw.db");
        assert_eq!(Name::of_file("s3://landing/a/b.csv"), Name::new("s3://landing", "a/b.csv"));
        assert_eq!(
            (Name::of_file("/in/b.csv").namespace.as_str(), Name::of_file("s3://landing/b.csv").table()),
            ("file", None)
        );
    }
}

/// A job's or a dataset's ID, as pages and programs get it. JavaScript would round the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String", rename = "LineageId")]
pub struct NodeId(pub i64);

impl NodeId {
    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16).map(|id| Self(id.cast_signed()))
    }
}

impl Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for NodeId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// OpenLineage wants a UUID for each run.
pub fn uuid_of(text: &str) -> String {
    uuid::Builder::from_custom_bytes(Sha256::digest(text).first_chunk().copied().unwrap_or_default())
        .into_uuid()
        .to_string()
}

/// That of a project's own jobs.
pub fn own_namespace(project: &str, environment: &str) -> String {
    format!("backroom://{project}/{environment}")
}
