//! Small age files that open with a passphrase.

use age::DecryptError;
use age::scrypt::{Identity, Recipient};

use crate::model::error::{Error, Result};
use crate::model::secret::Secret;

/// That of the `age` command: 256 MiB, and about a second.
const WORK_FACTOR: u8 = 18;
const MOST_WORK: u8 = 22;

pub fn seal(clear: &Secret, passphrase: &Secret) -> Result<Vec<u8>> {
    let mut recipient = Recipient::new(passphrase.expose().to_owned().into());
    recipient.set_work_factor(WORK_FACTOR);
    age::encrypt(&recipient, clear.expose().as_bytes()).map_err(Error::internal)
}

pub fn open(sealed: &[u8], passphrase: &Secret) -> Result<Secret> {
    let mut identity = Identity::new(passphrase.expose().to_owned().into());
    identity.set_max_work_factor(MOST_WORK);
    let clear = age::decrypt(&identity, sealed).map_err(|error| match error {
        DecryptError::DecryptionFailed | DecryptError::NoMatchingKeys => Error::conflict("the passphrase is wrong"),
        other => Error::invalid(format!("the keys are damaged: {other}")),
    })?;
    Ok(String::from_utf8_lossy(&clear).into())
}
