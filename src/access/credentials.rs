//! Sessions, tokens and links are random text, of which the repository keeps only the hash.

use std::time::Duration;

use crate::context::Action;
use crate::crypto::digest::{sha256, token};
use crate::model::error::Result;
use crate::model::role::{Actor, Right};
use crate::model::secret::Secret;
use crate::repository::db::Db;
use crate::repository::grants::Grant;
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
    find(db, kind, text)?.map_or(Ok(None), |found| holder(db, &found))
}

pub fn holder(db: &mut Db<'_>, credential: &Credential) -> Result<Option<Actor>> {
    let user = credential.user.as_deref().map(|name| db.user(name)).transpose()?.flatten();
    let Some(user) = user.filter(|user| !user.is_disabled) else { return Ok(None) };
    let grants = db.grants(Some(&user.name))?.iter().map(Grant::assignment).collect();
    Ok(Some(Actor { grants, ..Actor::new(user.name, user.role) }))
}

pub fn action<'a>(right: Right, name: &'a str, user: &'a str) -> Action<'a> {
    Action { right, name, object: user, environment: None }
}
