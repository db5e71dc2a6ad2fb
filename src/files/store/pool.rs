//! The connections to one store. Each operation takes one, and gives it back if it is still in good order.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::ftp::Ftp;
use super::http::Http;
use super::local::Local;
use super::operations::{Sink, Store, Stream};
use super::s3::S3;
use super::server::Server;
use super::sftp::Sftp;
use crate::model::definition::file_server::FileServer;
use crate::model::error::{Error, Result};
use crate::model::file_address::{Host, Scheme, unknown_server};

/// Servers hang up on a connection that rests for long.
const LONGEST_REST: Duration = Duration::from_secs(20);

pub struct Pool {
    /// None for this machine.
    server: Option<Server>,
    idle: Mutex<Vec<(Box<dyn Store>, Instant)>>,
}

/// A stream or a sink, which has its connection until it ends.
struct Borrowing<T> {
    inner: T,
    store: Option<Box<dyn Store>>,
    pool: Arc<Pool>,
}

impl Pool {
    /// It connects when it is first used.
    pub fn to(host: &Host, servers: &BTreeMap<String, FileServer>, project_dir: &Path) -> Result<Self> {
        let settings = match host {
            Host::Local => None,
            Host::Connection(name) => {
                Some(servers.get(name).cloned().ok_or_else(|| unknown_server(name, servers.keys()))?)
            }
            Host::Url(origin) => Some(FileServer { url: origin.clone(), ..FileServer::default() }),
        };
        Ok(Self {
            server: settings.map(|settings| Server::of(&settings, project_dir)).transpose()?,
            idle: Mutex::default(),
        })
    }

    pub fn scheme(&self) -> Option<Scheme> {
        self.server.as_ref().map(|server| server.scheme)
    }

    pub fn resolve(&self, path: &str) -> String {
        self.server.as_ref().map_or_else(|| path.to_owned(), |server| server.resolve(path))
    }

    pub fn shown(&self, path: &str) -> String {
        self.server.as_ref().map_or_else(|| path.to_owned(), |server| server.url_of(path))
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut dyn Store) -> Result<T>) -> Result<T> {
        let mut store = self.take()?;
        work(&mut *store).inspect(|_| self.give_back(Some(store)))
    }

    pub fn open(self: &Arc<Self>, path: &str, offset: u64) -> Result<Stream> {
        let mut store = self.take()?;
        Ok(Box::new(Borrowing { inner: store.open(path, offset)?, store: Some(store), pool: Arc::clone(self) }))
    }

    pub fn create(self: &Arc<Self>, path: &str, offset: u64) -> Result<Box<dyn Sink>> {
        let mut store = self.take()?;
        Ok(Box::new(Borrowing { inner: store.create(path, offset)?, store: Some(store), pool: Arc::clone(self) }))
    }

    fn take(&self) -> Result<Box<dyn Store>> {
        let Some(server) = &self.server else { return Ok(Box::new(Local)) };
        let rested = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        match rested.filter(|(_, since)| since.elapsed() < LONGEST_REST) {
            Some((store, _)) => Ok(store),
            None => connect(server)
                .map_err(|error| Error::unavailable(format!("cannot connect to {}: {error}", server.origin()))),
        }
    }

    fn give_back(&self, store: Option<Box<dyn Store>>) {
        let store = store.filter(|_| self.server.is_some());
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).extend(store.map(|store| (store, Instant::now())));
    }
}

fn connect(server: &Server) -> Result<Box<dyn Store>> {
    Ok(match server.scheme {
        Scheme::Sftp => Box::new(Sftp::connect(server)?),
        Scheme::Ftp | Scheme::Ftps => Box::new(Ftp::connect(server)?),
        Scheme::Http | Scheme::Https => Box::new(Http::new(server)?),
        Scheme::S3 => Box::new(S3::new(server)?),
    })
}

impl Read for Borrowing<Stream> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer).map_err(own)?;
        if length == 0 && !buffer.is_empty() {
            self.inner = Box::new(io::empty());
            self.pool.give_back(self.store.take());
        }
        Ok(length)
    }
}

impl Write for Borrowing<Box<dyn Sink>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).map_err(own)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Sink for Borrowing<Box<dyn Sink>> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let Self { inner, store, pool } = *self;
        inner.finish().map_err(own).map(|()| pool.give_back(store))
    }
}

/// As one of ours, it passes the layers above unchanged, which would take an early end for a damaged file.
fn own(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::Interrupted => error,
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
            io::Error::other(Error::unavailable("the server has been silent for longer than its `timeout`"))
        }
        _ => io::Error::other(Error::unavailable(error)),
    }
}
