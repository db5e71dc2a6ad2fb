//! A file, a folder or a pattern, in whichever store it is.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::io::{self};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::paths;
use super::store::local;
use super::store::operations::{Entry, Sink, Store, Stream, join, of_known_size, rename_over};
use super::store::pool::Pool;
use crate::model::definition::file_server::FileServer;
use crate::model::error::{Error, Result};
use crate::model::file_address::{FileAddress, Host, Scheme, check_file_name, has_wildcard};
use crate::model::secret::url_encoded;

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

impl<'a> Locator<'a> {
    pub fn new(servers: &'a BTreeMap<String, FileServer>, project_dir: &'a Path) -> Self {
        Self { servers, project_dir, pools: HashMap::new() }
    }

    pub fn locate(&mut self, text: &str) -> Result<FilePath> {
        let address = absolute(text, self.project_dir)?;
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
        self.at(&format!("{}{}", &path[..path.rfind('/').map_or(0, |slash| slash + 1)], self.query()))
    }

    /// Whatever the name, it stays inside this folder.
    pub fn file(&self, name: &str) -> Result<Self> {
        check_file_name(name)?;
        Ok(self
            .at(&(join(self.without_query(), &if self.is_on_the_web() { url_encoded(name) } else { name.to_owned() })
                + self.query())))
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

    /// The file, or those that match, in name order. A file that really has a `?` in its name wins.
    pub fn existing(&self) -> Result<Vec<(Self, Entry)>> {
        let mut found = if self.is_pattern() {
            self.search()?
        } else {
            Vec::from_iter(self.entry()?.map(|entry| (self.clone(), entry)))
        };
        found.retain(|(_, entry)| !entry.is_folder);
        if let Some(exact) =
            found.iter().position(|(path, _)| path.address == self.address && !path.address.path.contains('*'))
        {
            found = vec![found.swap_remove(exact)];
        }
        Ok(found)
    }

    /// The same, where none is an error.
    pub fn matching(&self) -> Result<Vec<(Self, Entry)>> {
        match self.existing()? {
            files if files.len() > 1 && files.iter().any(|(path, _)| path.address == self.address) => {
                Err(Error::unavailable(format!(
                    "{self} is both one file's name and a pattern that matches others; rename that file"
                )))
            }
            files if !files.is_empty() => Ok(files),
            _ if self.is_a_folder()? => {
                Err(Error::invalid(format!("{self} is a folder; name a file, or a pattern such as *.csv"))
                    .quoting_nothing())
            }
            _ => Err(self.missing()),
        }
    }

    /// A path inside this folder, whose parts are joined with slashes.
    pub fn below(&self, path: &str) -> Self {
        self.at(&join(&self.address.path, path))
    }

    /// Everything in this folder, however deep, by its path from here. A link is not followed, and has no size.
    pub fn contents(&self) -> Result<BTreeMap<String, Entry>> {
        if self.is_local() {
            return local::contents(&self.address.path).map_err(self.failure("list"));
        }
        let (mut found, mut open) = (BTreeMap::new(), vec![String::new()]);
        while let Some(folder) = open.pop() {
            for pattern in ["*", ".*"] {
                for (name, entry) in self.below(&folder).try_to("list", |store, path| store.list(path, pattern))? {
                    let (path, is_folder) = (format!("{folder}{name}"), entry.is_folder);
                    let is_plain = !matches!(&*name, "" | "." | "..") && !name.contains('/');
                    if is_plain && found.insert(path.clone(), entry).is_none() && is_folder {
                        open.push(path + "/");
                    }
                }
            }
        }
        Ok(found)
    }

    /// So that reading a local folder's files reads them from their medium, as far as the system lets us ask for that.
    pub fn forget_cached_contents(&self) {
        for path in self
            .is_local()
            .then(|| self.contents())
            .into_iter()
            .flatten()
            .flatten()
            .filter(|(_, entry)| entry.bytes.is_some())
            .map(|(path, _)| path)
        {
            local::forget_cached(&self.below(&path).address.path);
        }
    }

    /// A server keeps the empty folders.
    pub fn remove_with_contents(&self) -> Result<()> {
        let contents = self.contents()?;
        if self.is_local() && Path::new(&self.address.path).exists() {
            return std::fs::remove_dir_all(&self.address.path).map_err(self.failure("delete"));
        }
        contents.iter().filter(|(_, entry)| !entry.is_folder).try_for_each(|(path, _)| self.below(path).remove())
    }

    /// Whether one of the two folders is the other, or is inside it. Local links are followed.
    pub fn overlaps(&self, other: &Self) -> bool {
        let real = |folder: &Self| {
            let path = Path::new(&folder.address.path);
            let resolved = |there: &Path| Some(there.canonicalize().ok()?.join(path.strip_prefix(there).ok()?));
            path.ancestors()
                .filter(|_| folder.is_local())
                .find_map(resolved)
                .unwrap_or_else(|| folder.to_string().into())
        };
        real(self).starts_with(real(other)) || real(other).starts_with(real(self))
    }

    pub fn is_in_s3(&self) -> bool {
        self.pool.scheme() == Some(Scheme::S3)
    }

    /// Whether the two are surely one file. On a server, other spellings may be too.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let real = |path: &Self| {
            Path::new(&path.folder().address.path)
                .canonicalize()
                .ok()
                .filter(|_| path.is_local())
                .map(|folder| folder.join(path.name()))
        };
        self.address == other.address
            || (self.is_on_the_web() && self.to_string() == other.to_string())
            || (real(self).is_some() && real(self) == real(other))
    }

    pub fn missing(&self) -> Error {
        let path = self.without_query();
        let advice = match self.pool.scheme() {
            _ if path.contains("**") || path.contains('{') || (self.is_pattern() && path.contains('[')) => {
                "; only * and ? are wildcards, each within one folder"
            }
            None if path.split('/').any(|part| part.contains('@') && part.contains(':')) => {
                "; a file on a server is written sftp://USER@HOST/PATH"
            }
            Some(Scheme::Ftp | Scheme::Ftps) => ", as far as this login may see",
            _ => "",
        };
        Error::unavailable(if self.is_pattern() {
            format!("no file matches {self}{advice}")
        } else {
            format!("the file {self} does not exist{advice}")
        })
    }

    /// `size` is that of the whole file. Errors in reading give only their cause.
    pub fn open(&self, offset: u64, size: Option<u64>) -> Result<Stream> {
        if offset > 0 && Some(offset) == size {
            return Ok(Box::new(io::empty()));
        }
        let stream = self.pool.open(&self.resolved(), offset).map_err(self.failure("read"))?;
        // A web server may make the file anew for each request, so its store sees to the size.
        Ok(match size.filter(|_| offset > 0 || !self.is_on_the_web()) {
            Some(expected) => of_known_size(stream, offset, expected),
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
        self.try_to("rename", |store, path| rename_over(store, path, &to.resolved()))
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
                        && !name.contains('/')
                });
                entries.sort_by(|a, b| (&a.0, a.1.is_folder).cmp(&(&b.0, b.1.is_folder)));
                // A folder that changes while it is listed may give a name twice.
                entries.dedup_by(|a, b| (&a.0, a.1.is_folder) == (&b.0, b.1.is_folder));
                found.extend(
                    entries.into_iter().map(|(name, entry)| (self.at(&join(&folder.address.path, &name)), entry)),
                );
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

    /// With its question mark.
    fn query(&self) -> &str {
        &self.address.path[self.without_query().len()..]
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

/// The local files at an address. One on a server has none.
pub fn local_files(address: &str, project_dir: &Path) -> Vec<Entry> {
    let path = Locator::new(&BTreeMap::new(), project_dir).locate(address).ok().filter(FilePath::is_local);
    path.and_then(|path| path.existing().ok()).into_iter().flatten().map(|(_, entry)| entry).collect()
}

/// Makes a local path absolute.
pub fn absolute(text: &str, project_dir: &Path) -> Result<FileAddress> {
    let mut address = FileAddress::parse(text);
    if address.host == Host::Local {
        // It would be the project's own folder.
        if text.trim().is_empty() {
            return Err(Error::invalid("a path is empty").quoting_nothing());
        }
        let whole = local::path_of(&address.path, project_dir).components().collect::<PathBuf>().display().to_string();
        address.path = if text.ends_with('/') { join(&whole, "") } else { whole };
    }
    Ok(address)
}
