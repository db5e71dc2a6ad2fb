//! API tokens. A token has the role of its owner.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::credentials::{self, action, id_of};
use super::{inbox_tokens, users};
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::repository::db::Db;
use crate::repository::users::CredentialKind::Token as TOKEN;
use crate::repository::users::{Credential, CredentialKind};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Token {
    pub id: String,
    /// Or the inbox to which it may write.
    pub user: String,
    pub created_at: Moment,
}

/// Gives the token's ID and the token, which cannot be shown again.
pub fn create(context: &Context, user: &str) -> Result<(String, Secret)> {
    context.change(action(Right::Administer, "token.create", user), |change| {
        let user = users::existing(change.db, user)?;
        let token = credentials::issue(change.db, TOKEN, Some(&user.name), None)?;
        let id = id_of(&sha256(token.expose()));
        change.detail = json!({ "id": id });
        Ok((id, token))
    })
}

pub fn list(context: &Context) -> Result<Vec<Token>> {
    context.require(Right::Administer, None)?;
    let stored = context.repository.read(all)?.into_iter();
    Ok(stored
        .map(|token| Token { id: id_of(&token.hash), user: holder(&token), created_at: token.created_at })
        .collect())
}

pub fn revoke(context: &Context, id: &str) -> Result<()> {
    context.change(action(Right::Administer, "token.revoke", id), |change| {
        let token = all(change.db)?.into_iter().find(|token| id_of(&token.hash) == *id);
        let token = token.ok_or_else(|| Error::not_found("no token has that ID; `backroom token list` shows them"))?;
        (change.object, change.detail) = (holder(&token), json!({ "id": id }));
        change.db.remove_credential(&token.hash)
    })
}

/// The context of the token's owner.
pub fn authenticate(context: &Context, token: &Secret) -> Result<Context> {
    let owner = context.repository.read(|db| credentials::owner(db, TOKEN, token))?;
    Ok(context.acting_as(owner.ok_or_else(|| Error::unauthenticated("the token is not valid, or has been revoked"))?))
}

fn all(db: &mut Db<'_>) -> Result<Vec<Credential>> {
    Ok([db.credentials(TOKEN)?, db.credentials(CredentialKind::Inbox)?].concat())
}

fn holder(token: &Credential) -> String {
    token
        .user
        .clone()
        .unwrap_or_else(|| format!("{}{}", inbox_tokens::PREFIX, token.scope.as_deref().unwrap_or_default()))
}

impl Tabular for Token {
    const HEADINGS: &[&str] = &["id", "user", "created_at"];

    fn cells(&self) -> Vec<String> {
        vec![self.id.clone(), self.user.clone(), self.created_at.to_string()]
    }
}
