//! A bag's folder. Only what a listing has found in it is ever opened, so no path in a bag leads out of it.

use std::collections::BTreeMap;
use std::io::Read;

use crate::files::file_path::FilePath;
use crate::files::store::operations::{Entry, Stream};
use crate::model::error::{Error, Result};
use crate::model::wording::{bytes, excerpt};

pub const DECLARATION: &str = "bagit.txt";
pub const INFO: &str = "bag-info.txt";
pub const MANIFEST: &str = "manifest-sha256.txt";
pub const TAG_MANIFEST: &str = "tagmanifest-sha256.txt";
pub const SIGNATURE: &str = "tagmanifest-sha256.txt.sig";
pub const PAYLOAD: &str = "data/";
/// For what is read whole.
const MAX_TAG_BYTES: u64 = 256 << 20;

pub struct Bag {
    pub root: FilePath,
    pub entries: BTreeMap<String, Entry>,
}

impl Bag {
    pub fn at(root: &FilePath) -> Result<Self> {
        // Other servers do not say which of their files are links.
        if !root.is_local() && !root.is_in_s3() {
            return Err(Error::invalid(format!("an archive is on a path or in S3, and {root} is neither")));
        }
        Ok(Self { root: root.clone(), entries: root.contents()? })
    }

    /// With their sizes.
    pub fn files(&self) -> impl Iterator<Item = (&str, u64)> {
        self.entries
            .iter()
            .filter(|(_, entry)| !entry.is_folder)
            .filter_map(|(path, entry)| Some((path.as_str(), entry.bytes?)))
    }

    pub fn size_of(&self, path: &str) -> Option<u64> {
        self.entries.get(path).filter(|entry| !entry.is_folder)?.bytes
    }

    pub fn has(&self, path: &str) -> bool {
        self.size_of(path).is_some()
    }

    pub fn open(&self, path: &str) -> Result<Stream> {
        let size = self
            .size_of(path)
            .ok_or_else(|| Error::unavailable(format!("{} has no file {}", self.root, excerpt(path))))?;
        self.root.below(path).open(0, Some(size))
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.read_through(path, Ok)
    }

    /// `unwrap` may decrypt it.
    pub fn read_through(&self, path: &str, unwrap: impl FnOnce(Stream) -> Result<Stream>) -> Result<Vec<u8>> {
        if self.size_of(path) > Some(MAX_TAG_BYTES) {
            return Err(Error::unavailable(format!("{path} is over {}", bytes(MAX_TAG_BYTES as i64))));
        }
        let mut content = Vec::new();
        unwrap(self.open(path)?)?.read_to_end(&mut content).map_err(self.root.below(path).failure("read"))?;
        Ok(content)
    }
}

/// From its first step on, what is left is no bag.
pub fn remove(root: &FilePath) -> Result<()> {
    Bag::at(root)?;
    root.below(DECLARATION).remove()?;
    root.remove_with_contents()
}
