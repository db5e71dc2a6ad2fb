//! Reaches an environment's archives and warehouses from this process.

use std::collections::BTreeMap;

use crate::context::Context;
use crate::files::file_path::{FilePath, Locator};
use crate::model::connection::Address;
use crate::model::error::Result;
use crate::model::file_address::FileAddress;
use crate::runs::surroundings::Surroundings;
use crate::warehouse::connection::Connection;
use crate::warehouse::open::{Session, open};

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
    let mut surroundings = Surroundings::new(context, &project, environment)?;
    let address = Address::parse(&surroundings.connection(connection)?, &context.folder)?;
    let session = Session { label: "backroom holds", timezone: context.zone().name(), create: false };
    open(&address, &session).and_then(|mut warehouse| work(&mut *warehouse)).map_err(|error| surroundings.masked(error))
}
