//! What every kind of store can do. An error gives only its cause: the caller knows which file it was.

use std::io::{self, BufWriter, Read, Write};

use crate::model::error::Result;
use crate::model::moment::Moment;

/// What a store says of a file or a folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub is_folder: bool,
    pub bytes: Option<u64>,
    pub modified: Option<Moment>,
    /// Anything else that changes with the content, such as an ETag.
    pub tag: Option<String>,
}

/// A file that is being written. Only `finish` says that all of it has arrived.
pub trait Sink: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

pub type Stream = Box<dyn Read + Send>;

/// One connection. It does one thing at a time, so a stream or a sink must have ended before the next.
pub trait Store: Send {
    /// By name, at least those that match the pattern. A folder that is missing has none.
    fn list(&mut self, folder: &str, pattern: &str) -> Result<Vec<(String, Entry)>>;

    fn entry(&mut self, path: &str) -> Result<Option<Entry>>;

    fn open(&mut self, path: &str, offset: u64) -> Result<Stream>;

    /// Keeps the first `offset` bytes of what was written before.
    fn create(&mut self, path: &str, offset: u64) -> Result<Box<dyn Sink>>;

    /// The offset at which an interrupted `create` can go on.
    fn written(&mut self, path: &str) -> Result<u64> {
        Ok(self.entry(path)?.and_then(|entry| entry.bytes).unwrap_or(0))
    }

    /// Replaces a file that has the new name.
    fn rename(&mut self, from: &str, to: &str) -> Result<()>;

    /// A file that is not there is no failure.
    fn remove(&mut self, path: &str) -> Result<()>;

    /// With the folders above it.
    fn make_folder(&mut self, _path: &str) -> Result<()> {
        Ok(())
    }
}

impl Entry {
    pub fn folder() -> Self {
        Self { is_folder: true, ..Self::default() }
    }

    /// Changes when the file does. None if the store says too little for that.
    pub fn version(&self) -> Option<String> {
        (self.modified.is_some() || self.tag.is_some())
            .then(|| serde_json::json!([self.bytes, self.modified, self.tag]).to_string())
    }
}

impl<S: Sink> Sink for BufWriter<S> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Box::new(self.into_inner().map_err(io::IntoInnerError::into_error)?).finish()
    }
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || folder.ends_with('/') { format!("{folder}{name}") } else { format!("{folder}/{name}") }
}

/// `a`, `a/b`, `a/b/c`.
pub fn folders_down_to(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/')
        .map(|(slash, _)| &path[..slash])
        .chain([path])
        .filter(|folder| !folder.is_empty() && !folder.ends_with('/'))
}
