//! All of an installation's key files, under a passphrase.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use walkdir::WalkDir;

use crate::crypto::digest::sha256;
use crate::crypto::{key, passphrase};
use crate::model::error::{Error, Result};
use crate::model::secret::Secret;

/// By their paths in the folder of keys.
pub struct Keys(BTreeMap<String, Secret>);

impl Keys {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut all = BTreeMap::new();
        for entry in WalkDir::new(folder).follow_links(true).into_iter().filter(|_| folder.exists()) {
            let entry = entry.map_err(Error::file("read", folder))?;
            // Dots begin the names of half-written files, and of a mounted Secret's own.
            let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
            if entry.file_type().is_file() && !name.split('/').any(|part| part.starts_with('.')) {
                all.insert(name.into_owned(), key::read(entry.path())?);
            }
        }
        Ok(Self(all))
    }

    pub fn seal(&self, passphrase: &Secret) -> Result<Vec<u8>> {
        passphrase::seal(&serde_json::to_string_pretty(&self.0)?.into(), passphrase)
    }

    pub fn open(sealed: &[u8], passphrase: &Secret) -> Result<Self> {
        let all: Option<BTreeMap<String, Secret>> =
            serde_json::from_str(passphrase::open(sealed, passphrase)?.expose()).ok();
        let stays_inside =
            |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        all.filter(|all| all.keys().all(stays_inside))
            .map(Self)
            .ok_or_else(|| Error::invalid("the backup's keys are damaged"))
    }

    /// No key that is there is lost: files may have been encrypted to it since.
    pub fn merge_into(&self, folder: &Path) -> Result<()> {
        for (name, backed_up) in &self.0 {
            let path = folder.join(name);
            match path.exists().then(|| key::read(&path)).transpose()? {
                None => key::write(&path, backed_up, true)?,
                // The same, or rotated since.
                Some(own) if own.expose().contains(backed_up.expose()) => {}
                Some(own) if !name.contains('/') && name.ends_with(".key") => {
                    key::write(&path, &format!("{}\n{}", backed_up.expose(), own.expose()).into(), true)?;
                }
                Some(own) => {
                    key::write(&folder.join(format!("{name}.replaced-{:.8}", sha256(own.expose()))), &own, true)?;
                    key::write(&path, backed_up, true)?;
                }
            }
        }
        Ok(())
    }
}
