//! An environment's age key, in the file format of `age-keygen`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use age::secrecy::ExposeSecret;
use age::x25519::Identity;

use crate::model::error::{Error, Result};

pub struct Key(Identity);

impl Key {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(Error::file("read the key", path))?;
        let identity = text.lines().find_map(|line| line.trim().parse().ok());
        identity.map(Self).ok_or_else(|| Error::unavailable(format!("{} holds no age key", path.display())))
    }

    /// The file appears whole, readable only by its owner, and never replaces another.
    pub fn read_or_create(path: &Path) -> Result<Self> {
        if !path.exists() {
            let create = || {
                #[expect(deprecated, reason = "the `age` that distributions ship cannot read post-quantum keys")]
                let key = Identity::generate();
                let folder = path.parent().unwrap_or(path);
                std::fs::create_dir_all(folder)?;
                let mut file = tempfile::NamedTempFile::new_in(folder)?;
                writeln!(file, "# public key: {}\n{}", key.to_public(), key.to_string().expose_secret())?;
                file.as_file().sync_all()?;
                match file.persist_noclobber(path) {
                    Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
                    _ => std::fs::File::open(folder)?.sync_all(),
                }
            };
            create().map_err(Error::file("write the key", path))?;
        }
        Self::read(path)
    }

    pub fn recipient(&self) -> String {
        self.0.to_public().to_string()
    }

    pub fn encrypt(&self, clear: &[u8]) -> Result<String> {
        age::encrypt_and_armor(&self.0.to_public(), clear).map_err(Error::internal)
    }

    pub fn decrypt(&self, armored: &str) -> Result<Vec<u8>> {
        age::decrypt(&self.0, armored.as_bytes()).map_err(Error::unavailable)
    }
}
