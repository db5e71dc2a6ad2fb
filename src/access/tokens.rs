//! API tokens. A token has the role of its owner.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::credentials::{self, action};
use super::users;
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::repository::users::CredentialKind::Token as TOKEN;

const ID_LENGTH: usize = 12;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Token {
    pub id: String,
    pub user: String,
    pub created_at: Moment,
}

/// Gives the token's ID and the token, which cannot be shown again.
pub fn create(context: &Context, user: &str) -> Result<(String, Secret)> {
    context.change(action(Right::Administer, "token.create", user), |change| {
        let user = users::existing(change.db, user)?;
        let token = credentials::issue(change.db, TOKEN, Some(&user.name), None)?;
        let id = sha256(token.expose())[..ID_LENGTH].to_owned();
        change.detail = json!({ "id": id });
        Ok((id, token))
    })
}

pub fn list(context: &Context) -> Result<Vec<Token>> {
    context.require(Right::Administer, None)?;
    let stored = context.repository.read(|db| db.credentials(TOKEN, None))?.into_iter();
    Ok(stored
        .map(|token| Token {
            id: token.hash[..ID_LENGTH].to_owned(),
            user: token.user.unwrap_or_default(),
            created_at: token.created_at,
        })
        .collect())
}

pub fn revoke(context: &Context, id: &str) -> Result<()> {
    context.change(action(Right::Administer, "token.revoke", id), |change| {
        let token = change.db.credentials(TOKEN, None)?.into_iter().find(|token| token.hash[..ID_LENGTH] == *id);
        let token = token.ok_or_else(|| Error::not_found("no token has that ID; `backroom token list` shows them"))?;
        (change.object, change.detail) = (token.user.unwrap_or_default(), json!({ "id": id }));
        change.db.remove_credential(&token.hash)
    })
}

/// The context of the token's owner.
pub fn authenticate(context: &Context, token: &Secret) -> Result<Context> {
    let owner = context.repository.read(|db| credentials::owner(db, TOKEN, token))?;
    Ok(context.acting_as(owner.ok_or_else(|| Error::unauthenticated("the token is not valid, or has been revoked"))?))
}

impl Tabular for Token {
    const HEADINGS: &[&str] = &["id", "user", "created_at"];

    fn cells(&self) -> Vec<String> {
        vec![self.id.clone(), self.user.clone(), self.created_at.to_string()]
    }
}
