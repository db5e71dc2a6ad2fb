//! Those to whom a file is encrypted.

#![expect(
    deprecated,
    reason = "the `age` that distributions ship has no post-quantum keys, and partners have SSH keys"
)]

use std::cell::OnceCell;
use std::collections::HashSet;

use age::ssh::ParseRecipientKeyError;
use age::{EncryptError, Encryptor, Recipient};
use age_core::format::{FileKey, Stanza};

use super::payload::{PayloadKey, copy_of};
use crate::model::definition::transfer::OWN_KEY;
use crate::model::error::{Error, Result};
use crate::model::wording::{distinct, excerpt};

/// Public keys, each valid and in its plainest spelling.
#[derive(Clone, Debug, Default)]
pub struct Recipients(pub Vec<String>);

/// Learns the file key that the crate draws.
struct Observed<'a>(Box<dyn Recipient>, &'a OnceCell<FileKey>);

impl Recipients {
    /// Each text may hold several, one on a line, as a file of recipients does. `own` is the environment's.
    pub fn parse<S: AsRef<str>>(texts: &[S], own: Option<&str>) -> Result<Self> {
        let mut keys = Vec::new();
        for text in texts {
            let lines = text.as_ref().trim_start_matches('\u{feff}').lines().map(str::trim);
            let before = keys.len();
            for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
                keys.push(read(own.filter(|_| line == OWN_KEY).unwrap_or(line))?.0);
            }
            // A parameter that is empty by mistake must not turn the encryption off.
            if keys.len() == before {
                return Err(Error::invalid("a recipient is empty"));
            }
        }
        let recipients = Self(distinct(keys.into_iter()));
        if !recipients.0.is_empty() {
            recipients.opening()?;
        }
        Ok(recipients)
    }

    /// A new file's header and nonce, and the key of its chunks.
    pub(super) fn opening(&self) -> Result<(Vec<u8>, PayloadKey)> {
        let file_key = OnceCell::new();
        let all = self.0.iter().map(|text| Ok(Observed(read(text)?.1, &file_key))).collect::<Result<Vec<_>>>()?;
        let encryptor = Encryptor::with_recipients(all.iter().map(|one| one as _)).map_err(|error| match error {
            EncryptError::IncompatibleRecipients { .. } => {
                Error::invalid("post-quantum recipients cannot be mixed with others")
            }
            other => Error::invalid(other),
        })?;
        let mut opening = Vec::new();
        drop(encryptor.wrap_output(&mut opening).map_err(Error::internal)?);
        let key = PayloadKey::derive(file_key.get().ok_or_else(|| Error::internal("age drew no file key"))?, &opening);
        Ok((opening, key))
    }
}

impl Recipient for Observed<'_> {
    fn wrap_file_key(&self, file_key: &FileKey) -> Result<(Vec<Stanza>, HashSet<String>), EncryptError> {
        self.1.get_or_init(|| copy_of(file_key));
        self.0.wrap_file_key(file_key)
    }
}

fn read(text: &str) -> Result<(String, Box<dyn Recipient>)> {
    fn spelled(key: impl Recipient + ToString + 'static) -> (String, Box<dyn Recipient>) {
        (key.to_string(), Box::new(key))
    }
    if text.to_uppercase().starts_with("AGE-SECRET-KEY-") || text.starts_with("-----BEGIN") {
        return Err(Error::invalid("a recipient is a public key, and this is a private one"));
    }
    let native = text
        .parse::<age::x25519::Recipient>()
        .map(spelled)
        .or_else(|_| text.parse::<age::pq::Recipient>().map(spelled));
    native.or_else(|_| text.parse::<age::ssh::Recipient>().map(spelled)).map_err(|error| {
        let why = match error {
            ParseRecipientKeyError::RsaModulusTooSmall | ParseRecipientKeyError::RsaModulusTooLarge => {
                "age takes no RSA key of this size".to_owned()
            }
            ParseRecipientKeyError::Ignore | ParseRecipientKeyError::Unsupported(_) => {
                "of SSH keys, age takes only ssh-ed25519 and ssh-rsa".to_owned()
            }
            _ if text.starts_with("age1") => "a letter in it is wrong or missing".to_owned(),
            _ => format!("write an age key (age1…), an SSH public key, or `{OWN_KEY}`"),
        };
        Error::invalid(format!("`{}` is not a recipient: {why}", excerpt(text)))
    })
}
