//! An environment's keys. One is current, and is what everything is encrypted to. The others only open.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::Utc;
use serde::Serialize;
use serde_json::json;

use crate::context::{Action, Context};
use crate::crypto::decrypting::decrypt;
use crate::crypto::digest::sha256;
use crate::crypto::encrypting::encrypt;
use crate::crypto::keyring::Keyring;
use crate::crypto::recipients::Recipients;
use crate::crypto::{key, signing};
use crate::files::impersonation::regain;
use crate::model::definition::settings::STATE_FOLDER;
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::model::words::words;

#[derive(Debug, Serialize)]
pub struct KnownKey {
    pub recipient: String,
    pub state: KeyState,
}

words! {
    pub enum KeyState {
        Current,
        Retired,
        Imported,
    }
}

#[derive(Debug, Serialize)]
pub struct Rotation {
    pub environment: String,
    pub recipient: String,
    pub previous: String,
    /// How many were encrypted anew.
    pub secrets: usize,
}

/// The public half of the current key, which is made when it is first needed. A key that has gone missing is not
/// replaced while secrets depend on it: it may yet be put back.
pub fn recipient(context: &Context, environment: &str) -> Result<String> {
    let _own_rights = regain();
    let path = own_file(context, environment);
    if !path.exists() {
        if !context.repository.read(|db| db.secrets(environment))?.is_empty() {
            return Err(Error::conflict(format!(
                "the key {} is missing; put it back, or unset the secrets of `{environment}` to start again",
                path.display()
            )));
        }
        let servers = context.repository.read(|db| db.servers())?.into_iter().map(|row| row.content.0);
        if let Some(other) = servers.into_iter().find(|server| server.keys.contains_key(environment) && !path.exists())
        {
            return Err(Error::conflict(format!(
                "the key {} is missing; copy it from the server at {}",
                path.display(),
                other.url
            )));
        }
        key::write(&path, &key::generate(Utc::now().into()), false)?;
    }
    let current = own(context, environment)?.recipients.into_iter().next();
    current.ok_or_else(|| Error::unavailable(format!("{} holds no age key", path.display())))
}

/// The public half of each environment's current key. It makes none.
pub fn current(context: &Context) -> BTreeMap<String, String> {
    let first = |name: &String| Some((name.clone(), own(context, name).ok()?.recipients.into_iter().next()?));
    context.settings.hosted_environments().filter_map(first).collect()
}

/// Where they all are.
pub fn folder(context: &Context) -> PathBuf {
    context.folder.join(STATE_FOLDER).join("keys")
}

/// The current key, and those before it.
pub fn own(context: &Context, environment: &str) -> Result<Keyring> {
    let _own_rights = regain();
    let path = own_file(context, environment);
    Keyring::parse(&[key::read(&path)?]).map_err(Error::file("read the key", &path))
}

/// The text of every private key.
pub fn identities(context: &Context, environment: &str) -> Result<Vec<Secret>> {
    let _own_rights = regain();
    let imported = std::fs::read_dir(imported_folder(context, environment))
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path());
    let imported = imported.filter(|path| path.extension().is_some_and(|ending| ending == "key"));
    [own_file(context, environment)].into_iter().chain(imported).map(|path| key::read(&path)).collect()
}

pub fn all(context: &Context, environment: &str) -> Result<Keyring> {
    Keyring::parse(&identities(context, environment)?)
}

pub fn list(context: &Context, environment: &str) -> Result<Vec<KnownKey>> {
    let (current, own) = (recipient(context, environment)?, own(context, environment)?.recipients);
    let known = |recipient: String| {
        let earlier = if own.contains(&recipient) { KeyState::Retired } else { KeyState::Imported };
        KnownKey { state: if recipient == current { KeyState::Current } else { earlier }, recipient }
    };
    Ok(all(context, environment)?.recipients.into_iter().map(known).collect())
}

/// Makes a new current key, and encrypts the secrets to it. The old keys stay, so that old files still open.
pub fn rotate(context: &Context, environment: &str) -> Result<Rotation> {
    context.require(Right::SetSecrets, Some(environment))?;
    recipient(context, environment)?;
    // The repository's one writer is also the key file's.
    context.change(action("key.rotate", environment), |change| {
        let (path, ring) = (own_file(context, environment), own(context, environment)?);
        let new = key::generate(change.db.now()?);
        let recipient = Keyring::parse(std::slice::from_ref(&new))?.recipients.concat();
        let secrets = change.db.secrets(environment)?;
        for secret in &secrets {
            let clear = decrypt(secret.ciphertext.as_bytes(), &ring)
                .map_err(|error| error.within(format!("the secret `{}`", secret.name)))?;
            change.db.reseal_secret(environment, &secret.name, &seal(&clear, &recipient)?)?;
        }
        // Before the commit, or else a crash could leave secrets whose key is nowhere.
        key::write(&path, &format!("{}\n{}", new.expose(), key::read(&path)?.expose()).into(), true)?;
        let previous = ring.recipients.into_iter().next().unwrap_or_default();
        change.detail = json!({ "recipient": recipient, "previous": previous });
        Ok(Rotation { environment: environment.to_owned(), recipient, previous, secrets: secrets.len() })
    })
}

/// Adds an SSH private key or age identities, with which files then open. Gives their public halves.
pub fn import(context: &Context, environment: &str, text: &Secret) -> Result<Vec<String>> {
    context.require(Right::SetSecrets, Some(environment))?;
    let recipients = Keyring::parse(std::slice::from_ref(text))?.recipients;
    if recipients.is_empty() {
        return Err(Error::invalid("standard input holds no private key"));
    }
    let known = list(context, environment)?;
    context.change(action("key.import", environment), |change| {
        change.detail = json!({ "recipients": recipients });
        if recipients.iter().all(|recipient| known.iter().any(|key| key.recipient == *recipient)) {
            return Ok(());
        }
        key::write(
            &imported_folder(context, environment).join(format!("{:.12}.key", sha256(recipients.concat()))),
            text,
            true,
        )
    })?;
    Ok(recipients)
}

/// The key that signs archives and checkpoints, which is made when it is first needed.
pub fn signing_key(context: &Context, environment: &str) -> Result<Secret> {
    signing_key_at(&signing_file(context, environment))
}

/// The installation's own, which signs the releases that it exports. Unlike an environment's, it goes to no runner.
pub fn release_key(context: &Context) -> Result<Secret> {
    signing_key_at(&folder(context).join("releases/signing.key"))
}

fn signing_key_at(path: &Path) -> Result<Secret> {
    let _own_rights = regain();
    if !path.exists() {
        key::write(path, &signing::generate()?, false)?;
    }
    key::read(path)
}

/// That key's public half, if it has been made.
pub fn signer(context: &Context, environment: &str) -> Result<Option<String>> {
    let _own_rights = regain();
    let path = signing_file(context, environment);
    path.exists().then(|| signing::public_half(&key::read(&path)?)).transpose()
}

pub fn seal(clear: &[u8], recipient: &str) -> Result<String> {
    String::from_utf8(encrypt(clear, &Recipients(vec![recipient.to_owned()]), true)?).map_err(Error::internal)
}

pub fn own_file(context: &Context, environment: &str) -> PathBuf {
    folder(context).join(format!("{environment}.key"))
}

fn signing_file(context: &Context, environment: &str) -> PathBuf {
    own_file(context, environment).with_extension("signing")
}

fn imported_folder(context: &Context, environment: &str) -> PathBuf {
    own_file(context, environment).with_extension("imported")
}

fn action<'a>(name: &'a str, environment: &'a str) -> Action<'a> {
    Action { right: Right::SetSecrets, name, object: environment, environment: Some(environment) }
}

impl Tabular for KnownKey {
    const HEADINGS: &[&str] = &["state", "recipient"];

    fn cells(&self) -> Vec<String> {
        vec![self.state.to_string(), self.recipient.clone()]
    }
}
