//! A file, a folder or a pattern, in whichever store it is.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::paths;
use super::store::operations::{Entry, Sink, Store, Stream, join};
use super::store::pool::Pool;
use crate::model::definition::file_server::FileServer;
use crate::model::error::{Error, Result};
use crate::model::file_address::{FileAddress, Host, Scheme, check_file_name, has_wildcard};
use crate::model::secret::url_encoded;
use crate::model::wording::number;

/// It shows as a path or a URL, with no password.
#[derive(Clone)]
pub struct FilePath {
    pool: Arc<Pool>,
    /// A local one is absolute.
    pub address: FileAddress,
}

/// Gives the paths on one server the same connections.
pub struct Locator<'a> {
    servers: &'a BTreeMap<String, FileServer>,
    project_dir: &'a Path,
    pools: HashMap<Host, Arc<Pool>>,
}

/// Fails where it would end at another size than the store has given.
struct OfKnownSize {
    stream: Stream,
    position: u64,
    expected: u64,
}

impl<'a> Locator<'a> {
    pub fn new(servers: &'a BTreeMap<String, FileServer>, project_dir: &'a Path) -> Self {
        Self { servers, project_dir, pools: HashMap::new() }
    }

    pub fn locate(&mut self, text: &str) -> Result<FilePath> {
        let mut address = FileAddress::parse(text);
        if address.host == Host::Local {
            let whole: PathBuf = self.project_dir.join(&address.path).components().collect();
            let whole = whole.to_string_lossy();
            address.path = if text.ends_with('/') { join(&whole, "") } else { whole.into_owned() };
        }
        if !self.pools.contains_key(&address.host) {
            self.pools.insert(address.host.clone(), Pool::to(&address.host, self.servers, self.project_dir)?.into());
        }
        Ok(FilePath { pool: Arc::clone(&self.pools[&address.host]), address })
    }
}

impl FilePath {
    pub fn is_local(&self) -> bool {
        self.address.host == Host::Local
    }

    pub fn is_on_the_web(&self) -> bool {
        self.pool.scheme().is_some_and(Scheme::is_web)
    }

    /// S3 and the web have only names with slashes in them.
    pub fn is_a_folder(&self) -> Result<bool> {
        let has_folders = !self.is_on_the_web() && self.pool.scheme() != Some(Scheme::S3);
        Ok(self.name().is_empty()
            || (has_folders && !self.is_pattern() && self.entry()?.is_some_and(|entry| entry.is_folder)))
    }

    /// Empty where it is written as a folder.
    pub fn name(&self) -> String {
        let name = self.without_query().rsplit('/').next().unwrap_or_default();
        if self.is_on_the_web() { percent_decode_str(name).decode_utf8_lossy().into_owned() } else { name.to_owned() }
    }

    pub fn is_pattern(&self) -> bool {
        has_wildcard(self.without_query())
    }

    /// The folder that it is in, or itself where it is written as one.
    pub fn folder(&self) -> Self {
        let path = self.without_query();
        self.at(&path[..path.rfind('/').map_or(0, |slash| slash + 1)])
    }

    /// Whatever the name, it stays inside this folder.
    pub fn file(&self, name: &str) -> Result<Self> {
        check_file_name(name)?;
        Ok(self.at(&join(&self.address.path, &if self.is_on_the_web() { url_encoded(name) } else { name.to_owned() })))
    }

    /// Another path in the same store.
    pub fn at(&self, path: &str) -> Self {
        Self {
            pool: Arc::clone(&self.pool),
            address: FileAddress { host: self.address.host.clone(), path: path.to_owned() },
        }
    }

    pub fn entry(&self) -> Result<Option<Entry>> {
        self.try_to("look for", |store, path| store.entry(path))
    }

    /// The file, or those that match, in name order. A file that really has a wildcard in its name wins.
    pub fn existing(&self) -> Result<Vec<(Self, Entry)>> {
        let mut found = if self.is_local() {
            let paths = paths::existing(Path::new(&self.address.path))?
                .into_iter()
                .map(|path| self.at(&path.to_string_lossy()));
            paths
                .filter_map(|path| path.entry().map(|entry| Some((path, entry?))).transpose())
                .collect::<Result<_>>()?
        } else if self.is_pattern() {
            self.search()?
        } else {
            Vec::from_iter(self.entry()?.map(|entry| (self.clone(), entry)))
        };
        found.retain(|(_, entry)| !entry.is_folder);
        if let Some(exact) = found.iter().position(|(path, _)| path.address == self.address) {
            found = vec![found.swap_remove(exact)];
        }
        Ok(found)
    }

    /// The same, where none is an error.
    pub fn matching(&self) -> Result<Vec<(Self, Entry)>> {
        match self.existing()? {
            files if !files.is_empty() => Ok(files),

            _ if self.is_a_folder()? => {
                Err(Error::invalid(format!("{self} is a folder; name a file, or a pattern such as *.csv"))
                    .quoting_nothing())
            }
            _ => Err(self.missing()),
        }
    }

    pub fn missing(&self) -> Error {
        Error::unavailable(if self.is_pattern() {
            format!("no file matches {self}")
        } else {
            format!("the file {self} does not exist")
        })
    }

    /// `size` is that of the whole file. Errors in reading give only their cause.
    pub fn open(&self, offset: u64, size: Option<u64>) -> Result<Stream> {
        if offset > 0 && Some(offset) == size {
            return Ok(Box::new(io::empty()));
        }
        let stream = self.pool.open(&self.resolved(), offset).map_err(self.failure("read"))?;
        // A web server may make the file anew for each request, and its protocol marks the end.
        Ok(match size.filter(|_| offset > 0 || !self.is_on_the_web()) {
            Some(expected) => Box::new(OfKnownSize { stream, position: offset, expected }),
            None => stream,
        })
    }

    pub fn create(&self, offset: u64) -> Result<Box<dyn Sink>> {
        self.pool.create(&self.resolved(), offset)
    }

    pub fn written(&self) -> Result<u64> {
        self.try_to("look for", |store, path| store.written(path))
    }

    /// `to` is in the same store.
    pub fn rename(&self, to: &Self) -> Result<()> {
        self.try_to("rename", |store, path| store.rename(path, &to.resolved()))
    }

    pub fn remove(&self) -> Result<()> {
        self.try_to("delete", |store, path| store.remove(path))
    }

    pub fn make_folder(&self) -> Result<()> {
        self.try_to("make the folder", |store, path| store.make_folder(path.trim_end_matches('/')))
    }

    /// For `map_err`: "cannot {verb} {path}: {cause}".
    pub fn failure<E: Display>(&self, verb: &str) -> impl Fn(E) -> Error {
        move |cause| Error::unavailable(format!("cannot {verb} {self}: {cause}"))
    }

    /// One folder at a time, from the first that has a wildcard.
    fn search(&self) -> Result<Vec<(Self, Entry)>> {
        let path = &self.address.path;
        let fixed = path[..path.find(['*', '?']).unwrap_or(0)].rfind('/').map_or(0, |slash| slash + 1);
        let mut found = vec![(self.at(&path[..fixed]), Entry::folder())];
        for pattern in path[fixed..].split('/').filter(|pattern| !pattern.is_empty()) {
            for (folder, _) in std::mem::take(&mut found).into_iter().filter(|(_, entry)| entry.is_folder) {
                let mut entries = folder.try_to("list", |store, path| store.list(path, pattern))?;
                entries.retain(|(name, _)| {
                    paths::is_match(pattern.as_ref(), name.as_ref())
                        && !paths::is_lock_file(name.as_ref())
                        && !matches!(&**name, "" | "." | "..")
                });
                entries.sort_by(|a, b| (&a.0, a.1.is_folder).cmp(&(&b.0, b.1.is_folder)));
                // A folder that changes while it is listed may give a name twice.
                entries.dedup_by(|a, b| (&a.0, a.1.is_folder) == (&b.0, b.1.is_folder));
                for (name, entry) in entries {
                    found.push((folder.file(&name).map_err(folder.failure("list"))?, entry));
                }
            }
        }
        Ok(found)
    }

    fn try_to<T>(&self, verb: &str, work: impl FnOnce(&mut dyn Store, &str) -> Result<T>) -> Result<T> {
        self.pool.with(|store| work(store, &self.resolved()).map_err(self.failure(verb)))
    }

    fn resolved(&self) -> String {
        self.pool.resolve(&self.address.path)
    }

    fn without_query(&self) -> &str {
        let path = &self.address.path;
        path.split_once('?').filter(|_| self.is_on_the_web()).map_or(path, |(path, _)| path)
    }
}

impl Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pool.shown(&self.address.path))
    }
}

impl Read for OfKnownSize {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.position += length as u64;
        if length == 0 && !buffer.is_empty() && self.position != self.expected {
            let [got, expected] = [self.position, self.expected].map(|bytes| number(bytes as i64));
            return Err(io::Error::other(Error::unavailable(format!(
                "it has ended after {got} bytes, and not {expected}; it was cut off, or is being written"
            ))));
        }
        Ok(length)
    }
}
