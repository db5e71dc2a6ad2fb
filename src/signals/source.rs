//! Where a signal is to be found, with every parameter filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::NaiveDate;

use super::files::SignalFile;
use crate::files::file_path::absolute;
use crate::model::batch_id::BatchId;
use crate::model::connection::{Address, passwords};
use crate::model::definition::file_server::FileServer;
use crate::model::definition::signal::Signal;
use crate::model::error::{Error, Result};
use crate::model::file_address::{FileAddress, Scheme};
use crate::model::param::{Params, Values};
use crate::model::scope::Scope;
use crate::model::secret::Secret;
use crate::runs::orders::OrderBook;
use crate::sql::script::{Statement, split};

pub enum Source {
    Files(Files),
    Rows(Box<Query>),
}

#[derive(Clone)]
pub struct Files {
    /// A path or a pattern. A local one is absolute.
    pub address: FileAddress,
    /// The one that it names, if any.
    pub servers: BTreeMap<String, FileServer>,
    pub hidden: Vec<Secret>,
}

pub struct Query {
    pub address: Address,
    pub statement: Statement,
    pub params: Params,
    pub hidden: Vec<Secret>,
    /// The business date, if the query asks about it.
    pub date: Option<NaiveDate>,
}

/// A signal that is there.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// The same for as long as it is the same signal.
    pub identity: String,
    /// What jobs get as `signal`.
    pub value: String,
    pub file: Option<SignalFile>,
    /// The business date that a row names, or that its query asked about.
    pub date: Option<NaiveDate>,
}

impl Sighting {
    pub fn is_whole(&self) -> bool {
        self.file.as_ref().is_none_or(SignalFile::is_whole)
    }
}

impl Source {
    pub fn of(book: &OrderBook<'_>, node: usize, batch_id: BatchId, outputs: &Values, signal: &Signal) -> Result<Self> {
        book.with_scope(node, batch_id, outputs, |scope| {
            let Some(address) = address_in(book, scope, signal)? else {
                return Ok(Self::Rows(query(book, scope, signal)?.into()));
            };
            let declared = &book.project.environment(book.environment)?.connections.file_servers;
            let mut files = Files { address, servers: BTreeMap::new(), hidden: Vec::new() };
            if let Some((name, server)) = files.address.connection().and_then(|name| declared.get_key_value(name)) {
                let (filled, hidden) = scope.render_file_server(server)?;
                (files.servers, files.hidden) = ([(name.clone(), filled)].into(), hidden);
            }
            Ok(Self::Files(files))
        })
    }

    /// Only the path, which is quick: it opens no secret.
    pub fn path_of(
        book: &OrderBook<'_>,
        node: usize,
        batch_id: BatchId,
        outputs: &Values,
        signal: &Signal,
    ) -> Option<PathBuf> {
        Some(book.with_scope(node, batch_id, outputs, |scope| address_in(book, scope, signal)).ok()??.path.into())
    }
}

impl Files {
    pub fn is_on_the_web(&self) -> bool {
        let url = self.servers.values().next().map_or(self.address.text(), |server| server.url.clone());
        Scheme::of(&url).is_ok_and(Scheme::is_web)
    }
}

fn address_in(book: &OrderBook<'_>, scope: &Scope<'_>, signal: &Signal) -> Result<Option<FileAddress>> {
    let Some(path) = signal.file.as_deref().map(|path| scope.render(path)).transpose()? else { return Ok(None) };
    if !path.secrets.is_empty() || !passwords(&path.param.value).is_empty() {
        return Err(Error::invalid("a signal's path is shown to everyone, so it cannot hold a secret"));
    }
    absolute(&path.param.value, &book.context.folder).map(Some)
}

fn query(book: &OrderBook<'_>, scope: &Scope<'_>, signal: &Signal) -> Result<Query> {
    let statement = split(signal.query.as_deref().unwrap_or_default()).ok().and_then(|mut statements| statements.pop());
    let statement = statement.ok_or_else(|| Error::invalid("a signal's query is one `select`"))?;
    let url = scope.render_connection(book.connection(signal.connection())?)?;
    let mut hidden: Vec<Secret> =
        url.secrets.into_values().chain(passwords(&url.param.value).into_iter().map(Secret::from)).collect();
    let mut params = Params::new();
    for name in statement.params() {
        let resolved = scope.resolve(name)?;
        hidden.extend(resolved.secrets.into_values());
        params.insert(name.to_owned(), resolved.param);
    }
    let date = ["business_date", "window_start", "window_end"]
        .iter()
        .any(|name| params.contains_key(*name))
        .then_some(book.business_date);
    Ok(Query { date, address: Address::parse(&url.param.value, &book.context.folder)?, statement, params, hidden })
}
