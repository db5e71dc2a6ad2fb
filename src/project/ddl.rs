//! The files `ddl/CONNECTION/0001_name.sql`, and their down scripts.

use std::collections::BTreeMap;

use crate::crypto::digest::sha256;
use crate::model::ddl::Script;
use crate::model::snapshot::Snapshot;
use crate::sql::script::meaning;

pub const DOWN: &str = ".down.sql";

/// The connection, the name and the number of an up script or a down script.
pub fn parts(path: &str) -> Option<(&str, &str, u64)> {
    let (connection, file) = path.strip_prefix("ddl/")?.split_once('/')?;
    let name = file.strip_suffix(DOWN).or(file.strip_suffix(".sql")).filter(|name| !name.contains('/'))?;
    Some((connection, name, name.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?))
}

pub fn path(connection: &str, name: &str) -> String {
    format!("ddl/{connection}/{name}.sql")
}

/// The path of an up script's way back.
pub fn down_of(up: &str) -> String {
    format!("{}{DOWN}", up.strip_suffix(".sql").unwrap_or(up))
}

/// By connection, and in the order of their numbers.
pub fn scripts(snapshot: &Snapshot) -> BTreeMap<String, Vec<Script>> {
    let mut ups: Vec<_> =
        snapshot.files.keys().filter(|path| !path.ends_with(DOWN)).filter_map(|path| parts(path)).collect();
    ups.sort_by_key(|(_, name, number)| (*number, *name));
    let mut scripts: BTreeMap<String, Vec<Script>> = BTreeMap::new();
    for (connection, name, _) in ups {
        let up = snapshot.text(&path(connection, name)).unwrap_or_default().to_owned();
        let down = snapshot.text(&down_of(&path(connection, name))).map(str::to_owned);
        scripts.entry(connection.to_owned()).or_default().push(Script {
            name: name.to_owned(),
            sha256: sha256(meaning(&up)),
            up,
            down,
        });
    }
    scripts
}
