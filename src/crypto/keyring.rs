//! The private keys with which an environment opens files.

#![expect(
    deprecated,
    reason = "the `age` that distributions ship has no post-quantum keys, and partners have SSH keys"
)]

use std::cell::OnceCell;

use age::{DecryptError, Decryptor, Identity};
use age_core::format::{FileKey, Stanza};

use super::payload::{PayloadKey, copy_of};
use crate::model::error::{Error, Result};
use crate::model::secret::Secret;

#[derive(Default)]
pub struct Keyring {
    identities: Vec<Box<dyn Identity + Send + Sync>>,
    /// The public half of each.
    pub recipients: Vec<String>,
}

/// Learns the file key that the crate finds.
struct Observed<'a>(&'a dyn Identity, &'a OnceCell<FileKey>);

impl Keyring {
    /// Each text is an SSH private key, or a file of age identities. An error never quotes one.
    pub fn parse(texts: &[Secret]) -> Result<Self> {
        let mut ring = Self::default();
        for text in texts.iter().map(|text| text.expose().trim_start_matches('\u{feff}').trim()) {
            if text.starts_with("-----BEGIN") {
                ring.add_ssh_key(text)?;
                continue;
            }
            for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
                match (line.parse::<age::x25519::Identity>(), line.parse::<age::pq::Identity>()) {
                    (Ok(key), _) => ring.add(key.to_public(), key),
                    (_, Ok(key)) => ring.add(key.to_public(), key),
                    _ => {
                        return Err(Error::invalid(
                            "a private key is an age identity (AGE-SECRET-KEY-…) or an OpenSSH private key",
                        ));
                    }
                }
            }
        }
        Ok(ring)
    }

    /// `opening` is a file's header and nonce.
    pub(super) fn unlock(&self, opening: &[u8]) -> Result<PayloadKey> {
        let altered = || Error::unavailable("the file has been altered: its age header is damaged");
        let decryptor = Decryptor::new_buffered(opening).map_err(|_| altered())?;
        if decryptor.is_scrypt() {
            return Err(Error::unavailable(
                "wrong key: the file is encrypted with a passphrase, and not to a recipient",
            ));
        }
        if self.identities.is_empty() {
            return Err(Error::unavailable(
                "the job was given no key, since its source does not look encrypted; end a folder with /",
            ));
        }
        let file_key = OnceCell::new();
        let observed: Vec<_> = self.identities.iter().map(|identity| Observed(&**identity, &file_key)).collect();
        match (decryptor.decrypt(observed.iter().map(|one| one as _)).map(drop), file_key.get()) {
            (Ok(()), Some(file_key)) => Ok(PayloadKey::derive(file_key, opening)),
            (Err(DecryptError::NoMatchingKeys), _) => Err(Error::unavailable(
                "wrong key: the file is encrypted to no key of this environment; `backroom key show` prints the recipient to use",
            )),
            _ => Err(altered()),
        }
    }

    fn add(&mut self, recipient: impl ToString, identity: impl Identity + Send + Sync + 'static) {
        self.recipients.push(recipient.to_string());
        self.identities.push(Box::new(identity));
    }

    fn add_ssh_key(&mut self, text: &str) -> Result<()> {
        let unusable =
            || Error::invalid("of SSH private keys, age takes whole Ed25519 and RSA keys in OpenSSH's format");
        let lines = text.replace("\r\n", "\n") + "\n";
        let key = age::ssh::Identity::from_buffer(lines.as_bytes(), None).map_err(|_| unusable())?;
        if matches!(key, age::ssh::Identity::Encrypted(_)) {
            return Err(Error::invalid("the SSH key has a passphrase; take it off a copy with `ssh-keygen -p`"));
        }
        self.add(age::ssh::Recipient::try_from(key.clone()).map_err(|_| unusable())?, key);
        Ok(())
    }
}

impl Identity for Observed<'_> {
    fn unwrap_stanza(&self, stanza: &Stanza) -> Option<Result<FileKey, DecryptError>> {
        self.0.unwrap_stanza(stanza).map(|found| found.inspect(|key| _ = self.1.get_or_init(|| copy_of(key))))
    }
}
