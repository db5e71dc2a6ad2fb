//! The kept extracts on this machine.

use std::path::Path;

use chrono::NaiveDate;

use crate::model::error::{Error, Result};
use crate::model::extract::{Extract, FORMAT, INDEX};

/// None if the folder has no whole one.
pub fn read(folder: &Path) -> Result<Option<Extract>> {
    let path = folder.join(INDEX);
    if !path.exists() {
        return Ok(None);
    }
    let extract: Extract = serde_json::from_slice(&std::fs::read(&path).map_err(Error::file("read", &path))?)
        .map_err(Error::file("read", &path))?;
    if extract.format > FORMAT {
        Err(Error::conflict(format!("{} is from a later version of Backroom", path.display())))
    } else {
        Ok(Some(extract))
    }
}

/// Gives their number.
pub fn remove_expired(shelf: &Path, today: NaiveDate) -> i64 {
    let folders = std::fs::read_dir(shelf).into_iter().flatten().flatten().map(|entry| entry.path());
    let has_expired = |folder: &Path| {
        read(folder).ok().flatten().and_then(|extract| extract.kept_until).is_some_and(|last| last < today)
    };
    folders.filter(|folder| has_expired(folder) && std::fs::remove_dir_all(folder).is_ok()).count() as i64
}
