//! Signatures that `ssh-keygen -Y verify` checks.

use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::model::error::{Error, Result};
use crate::model::secret::Secret;

/// Keeps a signature of an archive from passing for any other kind.
pub const NAMESPACE: &str = "backroom-archive";
pub const AUDIT_NAMESPACE: &str = "backroom-audit";
pub const RELEASE_NAMESPACE: &str = "backroom-release";
/// Whom a file of allowed signers names.
pub const PRINCIPAL: &str = "backroom";

/// An Ed25519 key in OpenSSH's format.
pub fn generate() -> Result<Secret> {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&rand::random()));
    Ok(key.to_openssh(LineEnding::LF).map_err(Error::internal)?.as_str().into())
}

pub fn public_half(key: &Secret) -> Result<String> {
    spelled(private(key)?.public_key().key_data())
}

pub fn sign(namespace: &str, key: &Secret, message: &[u8]) -> Result<String> {
    private(key)?
        .sign(namespace, HashAlg::Sha512, message)
        .and_then(|signature| signature.to_pem(LineEnding::LF))
        .map_err(Error::internal)
}

/// The public key that has signed the message, if the signature is good. It says nothing of whose that is.
pub fn signer(namespace: &str, signature: &[u8], message: &[u8]) -> Option<String> {
    let signature = SshSig::from_pem(signature).ok()?;
    PublicKey::from(signature.public_key().clone()).verify(namespace, message, &signature).ok()?;
    spelled(signature.public_key()).ok()
}

/// Whether it is, to the byte, what [`sign`] writes. A signature stays good with other line ends, or an older version.
pub fn is_as_written(signature: &[u8]) -> bool {
    let anew = |read: SshSig| {
        SshSig::new(read.public_key().clone(), read.namespace(), read.hash_alg(), read.signature().clone())
    };
    SshSig::from_pem(signature)
        .and_then(anew)
        .and_then(|own| own.to_pem(LineEnding::LF))
        .is_ok_and(|own| own.as_bytes() == signature)
}

/// Those in a `.pub` file, or in a file of allowed signers.
pub fn public_keys(text: &str) -> Result<Vec<String>> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    let keys = words.windows(2).filter_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok());
    let keys = keys.map(|key| spelled(key.key_data())).collect::<Result<Vec<_>>>()?;
    if keys.is_empty() {
        Err(Error::invalid("it holds no SSH public key; `backroom key signer` prints one"))
    } else {
        Ok(keys)
    }
}

fn spelled(key: &ssh_key::public::KeyData) -> Result<String> {
    PublicKey::from(key.clone()).to_openssh().map_err(Error::internal)
}

fn private(key: &Secret) -> Result<PrivateKey> {
    PrivateKey::from_openssh(key.expose())
        .map_err(|_| Error::unavailable("the signing key is not an OpenSSH private key"))
}
