//! Sentinel files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use crate::crypto::digest::sha256;
use crate::files::file_path::FilePath;
use crate::files::store::local::FilesBeingWritten;
use crate::files::store::operations::Entry;
use crate::model::error::Result;
use crate::model::file_address::{FileAddress, Host, is_unfinished};
use crate::model::listing::cell;
use crate::model::moment::Moment;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignalFile {
    pub address: FileAddress,
    pub modified: Moment,
    /// When it was last written, moved or copied. A copy can keep `modified`, but not this.
    pub arrived: Moment,
    /// Changes when the file is written again.
    version: String,
}

/// Oldest first.
pub fn list(pattern: &FilePath) -> Result<Vec<SignalFile>> {
    let found = pattern.existing()?.into_iter().filter(|(path, _)| !is_unfinished(&path.name(), &pattern.name()));
    let signal = |(path, entry): (FilePath, Entry)| {
        // A web server may not say how old a file is.
        let (modified, version) =
            (entry.modified.unwrap_or(Utc::now().into()), entry.version().unwrap_or(cell(entry.bytes)));
        if path.is_local() {
            SignalFile::local(path.address)
        } else {
            Some(SignalFile { address: path.address, modified, arrived: modified, version })
        }
    };
    let mut files: Vec<_> = found.filter_map(signal).collect();
    files.sort_by_key(|file| file.modified);
    Ok(files)
}

impl SignalFile {
    fn local(address: FileAddress) -> Option<Self> {
        let file = fs::metadata(&address.path).ok()?;
        let (modified, arrived) =
            (Moment::from(DateTime::<Utc>::from(file.modified().ok()?)), DateTime::from_timestamp(file.ctime(), 0)?);
        Some(Self { address, modified, arrived: arrived.into(), version: format!("{modified} {}", file.len()) })
    }

    /// A file that is written again is a new signal. Moving the project makes none.
    pub fn identity(&self, project_dir: &Path) -> String {
        let text = PathBuf::from(self.address.text());
        sha256(format!("{} {}", self.version, text.strip_prefix(project_dir).unwrap_or(&text).display()))
    }

    /// In this order, or else a writer could finish between the two looks. On a server, only its settling can tell.
    pub fn is_whole(&self) -> bool {
        self.address.host != Host::Local
            || (!FilesBeingWritten::now().has(&self.address.path)
                && Self::local(self.address.clone()).as_ref() == Some(self))
    }
}
