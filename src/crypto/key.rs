//! An environment's own age keys: a file in the format of `age-keygen`, whose first key is the current one.

use std::io::{ErrorKind, Write};
use std::path::Path;

use age::secrecy::ExposeSecret;
use age::x25519::Identity;

use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::secret::Secret;

/// A new key's lines in such a file.
pub fn generate(now: Moment) -> Secret {
    #[expect(deprecated, reason = "the `age` that distributions ship cannot read post-quantum keys")]
    let key = Identity::generate();
    format!("# created: {now}\n# public key: {}\n{}\n", key.to_public(), key.to_string().expose_secret()).into()
}

pub fn read(path: &Path) -> Result<Secret> {
    std::fs::read_to_string(path).map(Secret::from).map_err(Error::file("read the key", path))
}

/// The file appears whole, and readable only by its owner. Without `replace`, one that is there already stays.
pub fn write(path: &Path, keys: &Secret, replace: bool) -> Result<()> {
    let create = || {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(keys.expose().as_bytes())?;
        file.as_file().sync_all()?;
        match if replace { file.persist(path) } else { file.persist_noclobber(path) } {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => std::fs::File::open(folder)?.sync_all(),
        }
    };
    create().map_err(Error::file("write the key", path))
}
