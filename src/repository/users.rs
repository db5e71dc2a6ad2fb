//! Users, and the hashes of their sessions, tokens and links.

use std::time::Duration;

use diesel::prelude::*;

use super::columns::Json;
use super::db::Db;
use super::schema::{credentials, users};
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::role::Role;

#[derive(Clone, Debug, Queryable)]
pub struct UserRow {
    pub name: String,
    pub role: Role,
    pub email: Option<String>,
    pub password_hash: Option<String>,
    pub created_by: String,
    pub created_at: Moment,
    /// In lower case. Only an admin changes them, since they decide what the user may approve.
    pub git_emails: Json<Vec<String>>,
    /// Who they are to the OpenID provider.
    pub subject: Option<String>,
    pub is_disabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum CredentialKind {
    Session,
    Token,
    /// Sets a password, once. Without a user, it creates the first admin.
    Invitation,
    /// Signs in without a password. Only the demo makes these.
    Link,
    /// Reads the arrival board and its calendar feed, and nothing else.
    Feed,
    /// Writes to one inbox, and nothing else.
    Inbox,
}

#[derive(Clone, Debug, Queryable, Selectable)]
pub struct Credential {
    pub hash: String,
    #[diesel(column_name = user_name)]
    pub user: Option<String>,
    pub created_at: Moment,
    pub expires_at: Option<Moment>,
    pub scope: Option<String>,
}

impl Db<'_> {
    pub fn user(&mut self, name: &str) -> Result<Option<UserRow>> {
        Ok(users::table.find(name).first(self.connection).optional()?)
    }

    pub fn user_by_subject(&mut self, subject: &str) -> Result<Option<UserRow>> {
        Ok(users::table.filter(users::subject.eq(subject)).first(self.connection).optional()?)
    }

    pub fn set_subject(&mut self, name: &str, subject: &str) -> Result<()> {
        diesel::update(users::table.find(name)).set(users::subject.eq(subject)).execute(self.connection)?;
        Ok(())
    }

    pub fn set_disabled(&mut self, name: &str, is_disabled: bool) -> Result<()> {
        diesel::update(users::table.find(name)).set(users::is_disabled.eq(is_disabled)).execute(self.connection)?;
        Ok(())
    }

    pub fn users(&mut self) -> Result<Vec<UserRow>> {
        Ok(users::table.order(users::name).load(self.connection)?)
    }

    pub fn insert_user(&mut self, name: &str, role: Role, email: Option<&str>, by: &str) -> Result<()> {
        let who = (users::name.eq(name), users::role.eq(role.to_string()), users::email.eq(email));
        let row = (who, users::created_by.eq(by), users::created_at.eq(self.now()?.naive()));
        diesel::insert_into(users::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn set_role(&mut self, name: &str, role: Role) -> Result<()> {
        diesel::update(users::table.find(name)).set(users::role.eq(role.to_string())).execute(self.connection)?;
        Ok(())
    }

    pub fn set_email(&mut self, name: &str, email: &str) -> Result<()> {
        diesel::update(users::table.find(name)).set(users::email.eq(email)).execute(self.connection)?;
        Ok(())
    }

    pub fn set_git_emails(&mut self, name: &str, emails: &[String]) -> Result<()> {
        diesel::update(users::table.find(name))
            .set(users::git_emails.eq(serde_json::to_string(emails)?))
            .execute(self.connection)?;
        Ok(())
    }

    pub fn set_password_hash(&mut self, name: &str, hash: Option<&str>) -> Result<()> {
        diesel::update(users::table.find(name)).set(users::password_hash.eq(hash)).execute(self.connection)?;
        Ok(())
    }

    /// Also clears out those that have expired.
    pub fn insert_credential(
        &mut self,
        kind: CredentialKind,
        hash: &str,
        user: Option<&str>,
        life: Option<Duration>,
    ) -> Result<()> {
        let now = self.now()?;
        diesel::delete(credentials::table.filter(credentials::expires_at.le(now.naive()))).execute(self.connection)?;
        let row = (
            credentials::hash.eq(hash),
            credentials::kind.eq(<&str>::from(kind)),
            credentials::user_name.eq(user),
            credentials::created_at.eq(now.naive()),
            credentials::expires_at.eq(life.map(|life| now.after(life).naive())),
        );
        diesel::insert_into(credentials::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// Those that are still good, oldest first.
    pub fn credentials(&mut self, kind: CredentialKind) -> Result<Vec<Credential>> {
        let own = credentials::table.filter(credentials::kind.eq(<&str>::from(kind))).order(credentials::created_at);
        let found = own.select(Credential::as_select()).load(self.connection)?;
        self.still_good(found)
    }

    /// If it is still good. Every request asks this, so its statement is one that stays prepared.
    pub fn credential(&mut self, kind: CredentialKind, hash: &str) -> Result<Option<Credential>> {
        let own = credentials::table.find(hash).filter(credentials::kind.eq(<&str>::from(kind)));
        let found = own.select(Credential::as_select()).load(self.connection)?;
        Ok(self.still_good(found)?.pop())
    }

    fn still_good(&mut self, mut found: Vec<Credential>) -> Result<Vec<Credential>> {
        let now = self.now()?;
        found.retain(|credential| credential.expires_at.is_none_or(|end| end > now));
        Ok(found)
    }

    pub fn set_scope(&mut self, hash: &str, scope: &str) -> Result<()> {
        diesel::update(credentials::table.find(hash)).set(credentials::scope.eq(scope)).execute(self.connection)?;
        Ok(())
    }

    pub fn remove_credential(&mut self, hash: &str) -> Result<()> {
        diesel::delete(credentials::table.find(hash)).execute(self.connection)?;
        Ok(())
    }

    pub fn remove_credentials_of(&mut self, kind: CredentialKind, user: Option<&str>) -> Result<()> {
        for credential in self.credentials(kind)?.iter().filter(|credential| credential.user.as_deref() == user) {
            self.remove_credential(&credential.hash)?;
        }
        Ok(())
    }
}
