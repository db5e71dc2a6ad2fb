//! The audit log, in which each entry holds the hash of the one before.

use diesel::prelude::*;

use super::columns::{ESCAPE, containing, lower};
use super::db::Db;
use super::schema::audit;
use crate::crypto::digest::sha256;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;

/// What the first entry holds in place of an earlier one's hash.
pub const GENESIS: &str = "0000000000000000000000000000000000000000000000000000000000000000";

#[derive(Clone, Debug, Queryable)]
pub struct AuditRow {
    pub id: i64,
    pub at: Moment,
    pub actor: String,
    pub action: String,
    pub object: String,
    pub environment: Option<String>,
    /// JSON, kept as the very text that was hashed.
    pub detail: String,
    pub previous_hash: String,
    pub hash: String,
}

impl AuditRow {
    /// The SHA-256 of a JSON array that starts with the version of this rule.
    pub fn computed_hash(&self) -> String {
        let Self { id, at, actor, action, object, environment, detail, previous_hash, hash: _ } = self;
        sha256(
            serde_json::json!([1, id, at.to_string(), actor, action, object, environment, detail, previous_hash])
                .to_string(),
        )
    }
}

impl Db<'_> {
    pub fn append_audit(
        &mut self,
        actor: &str,
        action: &str,
        object: &str,
        environment: Option<&str>,
        detail: &serde_json::Value,
    ) -> Result<()> {
        let head = audit::table
            .select((audit::id, audit::hash))
            .order(audit::id.desc())
            .first::<(i64, String)>(self.connection);
        let (last, previous_hash) = head.optional()?.unwrap_or((0, GENESIS.to_owned()));
        let entry = AuditRow {
            id: last + 1,
            at: self.now()?,
            actor: actor.to_owned(),
            action: action.to_owned(),
            object: object.to_owned(),
            environment: environment.map(str::to_owned),
            detail: detail.to_string(),
            previous_hash,
            hash: String::new(),
        };
        let row = (
            audit::id.eq(entry.id),
            audit::at.eq(entry.at.naive()),
            audit::actor.eq(actor),
            audit::action.eq(action),
            audit::object.eq(object),
            audit::environment.eq(environment),
            audit::detail.eq(&entry.detail),
            audit::previous_hash.eq(&entry.previous_hash),
            audit::hash.eq(entry.computed_hash()),
        );
        diesel::insert_into(audit::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// Newest first.
    pub fn audit_entries(&mut self, paging: &Paging) -> Result<Page<AuditRow>> {
        let mut query = audit::table.filter(audit::id.lt(paging.cursor.unwrap_or(i64::MAX))).into_boxed();
        if let Some(text) = paging.search() {
            let searched = audit::actor
                .concat(" ")
                .concat(audit::action)
                .concat(" ")
                .concat(audit::object)
                .concat(" ")
                .concat(audit::detail);
            query = query.filter(lower(searched).like(containing(&text)).escape(ESCAPE));
        }
        paging.page_of(
            query.order(audit::id.desc()).limit(paging.size()? + 1).load(self.connection)?,
            |entry: &AuditRow| entry.id,
        )
    }

    /// Oldest first.
    pub fn audit_entries_after(&mut self, id: i64, limit: i64) -> Result<Vec<AuditRow>> {
        Ok(audit::table.filter(audit::id.gt(id)).order(audit::id).limit(limit).load(self.connection)?)
    }
}
