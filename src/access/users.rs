//! Accounts.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use strum::VariantArray;

use super::credentials::action;
use crate::context::Context;
use crate::crypto::password;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::name::hint;
use crate::model::param::check_value;
use crate::model::role::{Right, Role};
use crate::model::secret::Secret;
use crate::model::wording::excerpt;
use crate::repository::db::Db;
use crate::repository::users::{CredentialKind, UserRow};

pub const SHORTEST_PASSWORD: usize = 10;
const LONGEST_PASSWORD: usize = 1024;

#[derive(Debug, Serialize, JsonSchema)]
pub struct User {
    pub name: String,
    pub role: Role,
    pub email: Option<String>,
    /// The addresses under which the user commits.
    pub git_emails: Vec<String>,
    pub has_password: bool,
    /// For an account that signs in through the provider: the issuer, a space, and its identifier for the user.
    pub subject: Option<String>,
    pub is_disabled: bool,
    pub created_by: String,
    pub created_at: Moment,
}

pub fn create(
    context: &Context,
    name: &str,
    role: Role,
    email: Option<&str>,
    password: Option<&Secret>,
) -> Result<User> {
    let name = valid_name(name)?;
    let email = email.map(valid_email).transpose()?;
    let email = email.as_deref();
    let hash = password.map(hash_of_valid).transpose()?;
    context.change(action(Right::Administer, "user.create", &name), |change| {
        change.detail = json!({ "role": role, "email": email });
        insert(change.db, &name, role, email, &context.actor.name)?;
        hash.iter().try_for_each(|hash| change.db.set_password_hash(&name, Some(hash)))?;
        Ok(existing(change.db, &name)?.into())
    })
}

pub fn set_role(context: &Context, name: &str, role: Role) -> Result<User> {
    context.change(action(Right::Administer, "user.role", name), |change| {
        let user = existing(change.db, name)?;
        refuse_own(context, &user.name)?;
        if user.subject.is_some() {
            return Err(Error::conflict(format!(
                "{} gets their role from the provider's groups; change those, or grant a further role",
                user.name
            )));
        }
        change.detail = json!({ "from": user.role, "to": role });
        change.db.set_role(&user.name, role)?;
        Ok(UserRow { role, ..user }.into())
    })
}

/// Git takes any text for an address.
pub fn set_git_emails(context: &Context, name: &str, emails: &[String]) -> Result<User> {
    let emails: Vec<String> = emails.iter().map(|email| email.trim().trim_matches(['<', '>']).to_lowercase()).collect();
    context.change(action(Right::Administer, "user.git_email", name), |change| {
        let user = existing(change.db, name)?;
        change.detail = json!({ "from": user.git_emails.0, "to": emails });
        change.db.set_git_emails(&user.name, &emails)?;
        Ok(existing(change.db, name)?.into())
    })
}

/// The account stays, so that its name in the audit log is never somebody else's.
pub fn disable(context: &Context, name: &str) -> Result<User> {
    context.change(action(Right::Administer, "user.disable", name), |change| {
        let user = existing(change.db, name)?;
        refuse_own(context, &user.name)?;
        change.db.set_disabled(&user.name, true)?;
        change.db.set_password_hash(&user.name, None)?;
        change.db.grants(Some(&user.name))?.iter().try_for_each(|grant| change.db.remove_grant(grant.id))?;
        change.db.remove_subscriptions_of(&user.name)?;
        CredentialKind::VARIANTS
            .iter()
            .try_for_each(|kind| change.db.remove_credentials_of(*kind, Some(&user.name)))?;
        Ok(existing(change.db, name)?.into())
    })
}

/// It has no password until its owner has been invited again.
pub fn enable(context: &Context, name: &str) -> Result<User> {
    context.change(action(Right::Administer, "user.enable", name), |change| {
        let user = existing(change.db, name)?;
        change.db.set_disabled(&user.name, false)?;
        Ok(existing(change.db, name)?.into())
    })
}

/// Hands an account over to the provider, which knows its owner as `subject`. Its password ends.
pub fn link(context: &Context, name: &str, subject: &str) -> Result<User> {
    context.change(action(Right::Administer, "user.link", name), |change| {
        check_value(subject)?;
        let settings = context.settings.oidc.as_ref().ok_or_else(|| Error::conflict("backroom.toml has no [oidc]"))?;
        let (user, subject) = (existing(change.db, name)?, settings.subject(subject.trim()));
        if let Some(other) = change.db.user_by_subject(&subject)?.filter(|other| other.name != user.name) {
            return Err(Error::conflict(format!("that subject is {}'s", other.name)));
        }
        change.detail = json!({ "from": user.subject, "to": subject });
        change.db.set_subject(&user.name, &subject)?;
        change.db.set_password_hash(&user.name, None)?;
        change.db.remove_credentials_of(CredentialKind::Invitation, Some(&user.name))?;
        Ok(existing(change.db, name)?.into())
    })
}

pub fn show(context: &Context, name: &str) -> Result<User> {
    require_reading(context)?;
    Ok(context.repository.read(|db| existing(db, name))?.into())
}

/// Who has which role is a question for auditors too.
pub fn require_reading(context: &Context) -> Result<()> {
    context.require(Right::ReadAudit, None).or_else(|_| context.require(Right::Administer, None))
}

/// So that nobody widens or prolongs their own access, or locks themselves out.
pub(super) fn refuse_own(context: &Context, name: &str) -> Result<()> {
    let refusal =
        || Error::conflict("nobody changes their own access; ask another admin, or use the command on the server");
    (context.actor.name != name).then_some(()).ok_or_else(refusal)
}

pub(super) fn enabled(db: &mut Db<'_>, name: &str) -> Result<UserRow> {
    let user = existing(db, name)?;
    if user.is_disabled { Err(Error::conflict(format!("the account `{}` is disabled", user.name))) } else { Ok(user) }
}

/// The address on the commits that Backroom makes for a user.
pub fn commit_address(user: &UserRow) -> String {
    user.git_emails.0.first().cloned().unwrap_or_else(|| stand_in_address(&user.name))
}

pub fn stand_in_address(name: &str) -> String {
    format!("{}@backroom.invalid", name.replace(['@', ':'], "."))
}

pub fn list(context: &Context) -> Result<Vec<User>> {
    require_reading(context)?;
    Ok(context.repository.read(|db| db.users())?.into_iter().map(User::from).collect())
}

pub(super) fn insert(db: &mut Db<'_>, name: &str, role: Role, email: Option<&str>, by: &str) -> Result<()> {
    if db.user(name)?.is_some() {
        return Err(Error::conflict(format!("there is already a user `{name}`")));
    }
    db.insert_user(name, role, email, by)?;
    db.set_git_emails(name, &Vec::from_iter(email.map(str::to_lowercase)))
}

pub fn existing(db: &mut Db<'_>, name: &str) -> Result<UserRow> {
    match db.user(&name.trim().to_lowercase())? {
        Some(user) => Ok(user),
        None => Err(Error::not_found(format!(
            "unknown user `{name}`{}",
            hint(name, db.users()?.iter().map(|user| &user.name))
        ))),
    }
}

/// In lower case, so that two accounts cannot differ by case alone.
pub(super) fn valid_name(name: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    let allowed = |c: char| c.is_alphanumeric() || "._-@+".contains(c);
    if name.len() > 100 || !name.starts_with(char::is_alphanumeric) || !name.chars().all(allowed) {
        return Err(Error::invalid(
            "a user's name has up to 100 letters, digits and `._-@+`, and starts with a letter or a digit",
        ));
    }
    Ok(name)
}

pub fn valid_email(text: &str) -> Result<String> {
    let address = text.trim().parse::<lettre::Address>().map(|address| address.to_string());
    address.map_err(|_| Error::invalid(format!("`{}` is not an e-mail address", excerpt(text))))
}

pub fn own_email(context: &Context) -> Result<Option<String>> {
    Ok(context.repository.read(|db| db.user(&context.actor.name))?.and_then(|user| user.email))
}

pub(super) fn hash_of_valid(password: &Secret) -> Result<String> {
    if !(SHORTEST_PASSWORD..=LONGEST_PASSWORD).contains(&password.expose().chars().count()) {
        return Err(Error::invalid(format!("a password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")));
    }
    password::hash(password)
}

impl From<UserRow> for User {
    fn from(
        UserRow { name, role, email, password_hash, created_by, created_at, git_emails, subject, is_disabled }: UserRow,
    ) -> Self {
        Self {
            name,
            role,
            email,
            git_emails: git_emails.0,
            has_password: password_hash.is_some(),
            subject,
            is_disabled,
            created_by,
            created_at,
        }
    }
}

impl User {
    pub fn signs_in(&self) -> &'static str {
        match self {
            Self { is_disabled: true, .. } => "disabled",
            Self { subject: Some(_), .. } => "through the provider",
            Self { has_password: true, .. } => "by password",
            _ => "no password yet",
        }
    }
}

impl Tabular for User {
    const HEADINGS: &[&str] = &["name", "role", "email", "git_emails", "signs_in", "created_by"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.role.to_string(),
            cell(self.email.as_ref()),
            self.git_emails.join(" "),
            self.signs_in().to_owned(),
            self.created_by.clone(),
        ]
    }
}
