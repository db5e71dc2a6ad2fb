//! Reaches an environment's archives and warehouses from this process.

use std::collections::BTreeMap;

use crate::context::Context;
use crate::files::file_path::{FilePath, Locator};
use crate::model::error::Result;
use crate::model::file_address::FileAddress;
use crate::runs::surroundings::Surroundings;
use crate::warehouse::connection::Connection;

pub fn locate(context: &Context, environment: &str, text: &str) -> Result<FilePath> {
    let mut servers = BTreeMap::new();
    if let Some(name) = FileAddress::parse(text).connection() {
        let project = context.shown(environment)?;
        servers.extend(
            Surroundings::new(context, &project, environment)?
                .file_server(name)?
                .map(|server| (name.to_owned(), server)),
        );
    }
    Locator::new(&servers, &context.folder).locate(text)
}

pub fn in_warehouse<T>(
    context: &Context,
    environment: &str,
    connection: &str,
    work: impl FnOnce(&mut dyn Connection) -> Result<T>,
) -> Result<T> {
    let project = context.shown(environment)?;
    Surroundings::new(context, &project, environment)?.in_warehouse(connection, |warehouse, _| work(warehouse))
}
