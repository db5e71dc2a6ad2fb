//! What every kind of store can do. An error gives only its cause: the caller knows which file it was.

use std::io::{self, BufWriter, Read, Write};

use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::wording::number;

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

    fn rename(&mut self, from: &str, to: &str) -> Result<()>;

    fn renames_over_files(&self) -> bool {
        true
    }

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

/// Where a store cannot rename over a file, the old one steps aside until the new one has its name.
pub fn rename_over(store: &mut dyn Store, from: &str, to: &str) -> Result<()> {
    let Err(refusal) = store.rename(from, to) else { return Ok(()) };
    let aside = format!("{from}.old.part");
    if store.renames_over_files()
        || store.entry(to)?.is_none_or(|old| old.is_folder)
        || store.rename(to, &aside).is_err()
    {
        return Err(refusal);
    }
    store.rename(from, to).inspect_err(|_| drop(store.rename(&aside, to)))?;
    store.remove(&aside)
}

pub fn of_known_size(stream: Stream, position: u64, expected: u64) -> Stream {
    Box::new(OfKnownSize { stream, position, expected })
}

/// Fails where it would end at another size than the store has given.
struct OfKnownSize {
    stream: Stream,
    position: u64,
    expected: u64,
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

/// OpenSSL's own words name its source files.
pub fn tls_failure(cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string();
    match cause.split_once("certificate verify failed") {
        Some((_, rest)) => {
            let why = rest.rsplit(':').next().unwrap_or_default().trim().trim_matches(['(', ')']);
            Error::unavailable(format!(
                "the server's certificate is not trusted ({why}); is its name the URL's, and does it need a `ca_file`?"
            ))
        }
        None => Error::unavailable(format!("TLS has failed: {}", cause.trim_start_matches("Secure error: "))),
    }
}
