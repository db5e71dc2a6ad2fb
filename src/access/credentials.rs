//! Sessions, tokens and links are random text, of which the repository keeps only the hash.

use std::time::Duration;

use crate::context::Action;
use crate::crypto::digest::{sha256, token};
use crate::model::error::Result;
use crate::model::role::{Actor, Right};
use crate::model::secret::Secret;
use crate::repository::db::Db;
use crate::repository::users::{Credential, CredentialKind};

pub fn issue(db: &mut Db<'_>, kind: CredentialKind, user: Option<&str>, life: Option<Duration>) -> Result<Secret> {
    // The prefix lets scanners for leaked secrets recognise a token.
    let text = format!(
        "{}{}",
        if matches!(kind, CredentialKind::Token | CredentialKind::Inbox) { "brt_" } else { "" },
        token()
    );
    db.insert_credential(kind, &sha256(&text), user, life)?;
    Ok(text.into())
}

/// Names a token by the start of its hash, which gives nothing away.
pub fn id_of(hash: &str) -> String {
    format!("{hash:.12}")
}

pub fn find(db: &mut Db<'_>, kind: CredentialKind, text: &Secret) -> Result<Option<Credential>> {
    db.credential(kind, &sha256(text.expose().trim()))
}

pub fn owner(db: &mut Db<'_>, kind: CredentialKind, text: &Secret) -> Result<Option<Actor>> {
    let Some(name) = find(db, kind, text)?.and_then(|credential| credential.user) else { return Ok(None) };
    Ok(db.user(&name)?.map(|user| Actor { name: user.name, role: user.role }))
}

pub fn action<'a>(right: Right, name: &'a str, user: &'a str) -> Action<'a> {
    Action { right, name, object: user, environment: None }
}
