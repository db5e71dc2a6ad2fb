//! API tokens. A token has the roles that its owner has at the time of each request, as far as it reaches.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::credentials::{self, action, id_of};
use super::{inbox_tokens, users};
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::param::check_value;
use crate::model::role::{Actor, Reach, Right, TokenScope};
use crate::model::secret::Secret;
use crate::repository::db::Db;
use crate::repository::users::CredentialKind::Token as TOKEN;
use crate::repository::users::{Credential, CredentialKind};

/// For a token that users make for themselves, which would otherwise outlast their place in the team.
pub const LONGEST_OWN_DAYS: u64 = 90;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TokenRequest {
    /// By default whoever asks. Only an admin names another.
    pub user: Option<String>,
    /// What it is for.
    pub label: Option<String>,
    /// By default all.
    pub scopes: Vec<TokenScope>,
    /// By default all.
    pub environments: Vec<String>,
    /// A length of time such as "30 days", or a date and a time.
    pub expires: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Token {
    pub id: String,
    /// Or the inbox to which it may write.
    pub user: String,
    #[serde(flatten)]
    pub terms: Terms,
    pub created_at: Moment,
    pub expires_at: Option<Moment>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TokenTerms")]
pub struct Terms {
    pub label: Option<String>,
    #[serde(flatten)]
    pub reach: Reach,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NewToken {
    #[serde(flatten)]
    pub about: Token,
    /// It cannot be shown again.
    pub token: String,
}

pub fn create(context: &Context, request: &TokenRequest) -> Result<NewToken> {
    let TokenRequest { user, label, scopes, environments, expires } = request;
    let (user, is_admin) = (user.as_deref().unwrap_or(&context.actor.name), context.may(Right::Administer, None));
    // Or else a token could make one that reaches further, or lasts longer.
    let is_own = user.trim().to_lowercase() == context.actor.name && context.actor.reach.is_none();
    let right = if is_own { Right::OwnAccount } else { Right::Administer };
    context.change(action(right, "token.create", user), |change| {
        label.as_deref().map(check_value).transpose()?;
        environments.iter().try_for_each(|name| context.settings.environment(Some(name)).map(drop))?;
        let (user, now) = (users::enabled(change.db, user)?, change.db.now()?);
        let latest = (!is_admin).then(|| now.after(Duration::from_secs(LONGEST_OWN_DAYS * 24 * 3600)));
        let end = expires.as_deref().map(|text| now.expiry(text, context.zone())).transpose()?.or(latest);
        if latest.is_some() && end > latest {
            return Err(Error::invalid(format!(
                "a token of your own lasts at most {LONGEST_OWN_DAYS} days; an admin can make one that lasts longer"
            )));
        }
        let reach = Reach { scopes: scopes.clone(), environments: environments.clone() };
        let terms = Terms { label: label.clone(), reach };
        let token = credentials::issue(change.db, TOKEN, Some(&user.name), end.map(|end| end.since(now)))?;
        let hash = sha256(token.expose());
        change.db.set_scope(&hash, &serde_json::to_string(&terms)?)?;
        let about = Token { id: id_of(&hash), user: user.name, terms, created_at: now, expires_at: end };
        change.detail = json!(about);
        Ok(NewToken { about, token: token.expose().to_owned() })
    })
}

/// For an admin all, and otherwise their own.
pub fn list(context: &Context) -> Result<Vec<Token>> {
    context.require(Right::OwnAccount, None)?;
    context.repository.read(|db| within_reach(context, db))?.iter().map(described).collect()
}

pub fn revoke(context: &Context, id: &str) -> Result<Token> {
    context.change(action(Right::OwnAccount, "token.revoke", id), |change| {
        let found = within_reach(context, change.db)?.into_iter().find(|token| id_of(&token.hash) == *id);
        let found = found.ok_or_else(|| Error::not_found("no token has that ID; `backroom token list` shows them"))?;
        let token = described(&found)?;
        (change.object, change.detail) = (token.user.clone(), json!({ "id": id }));
        change.db.remove_credential(&found.hash).map(|()| token)
    })
}

/// The context of the token's owner.
pub fn authenticate(context: &Context, token: &Secret) -> Result<Context> {
    let actor = context.repository.read(|db| {
        let Some(found) = credentials::find(db, TOKEN, token)? else { return Ok(None) };
        let reach = Some(terms_of(&found)?.reach);
        Ok(credentials::holder(db, &found)?.map(|actor| Actor { reach, ..actor }))
    })?;
    let refusal = || Error::unauthenticated("the token is not valid, has expired, or has been revoked");
    Ok(context.acting_as(actor.ok_or_else(refusal)?))
}

fn within_reach(context: &Context, db: &mut Db<'_>) -> Result<Vec<Credential>> {
    let mut all = [db.credentials(TOKEN)?, db.credentials(CredentialKind::Inbox)?].concat();
    all.retain(|token| context.may(Right::Administer, None) || token.user.as_ref() == Some(&context.actor.name));
    Ok(all)
}

fn terms_of(token: &Credential) -> Result<Terms> {
    let stored = token.scope.as_deref().filter(|_| token.user.is_some());
    Ok(stored.map(serde_json::from_str).transpose()?.unwrap_or_default())
}

fn described(token: &Credential) -> Result<Token> {
    let inbox = || format!("{}{}", inbox_tokens::PREFIX, cell(token.scope.as_ref()));
    Ok(Token {
        id: id_of(&token.hash),
        user: token.user.clone().unwrap_or_else(inbox),
        terms: terms_of(token)?,
        created_at: token.created_at,
        expires_at: token.expires_at,
    })
}

impl Token {
    pub fn scopes(&self) -> String {
        or_all(self.terms.reach.scopes.iter().map(TokenScope::to_string).collect())
    }

    pub fn environments(&self) -> String {
        or_all(self.terms.reach.environments.clone())
    }
}

fn or_all(words: Vec<String>) -> String {
    if words.is_empty() { "(all)".to_owned() } else { words.join(" ") }
}

impl Tabular for Token {
    const HEADINGS: &[&str] = &["id", "user", "label", "scopes", "environments", "created_at", "expires_at"];

    fn cells(&self) -> Vec<String> {
        let (label, times) = (cell(self.terms.label.as_ref()), [Some(self.created_at), self.expires_at].map(cell));
        [[self.id.clone(), self.user.clone(), label, self.scopes(), self.environments()].to_vec(), times.to_vec()]
            .concat()
    }
}
