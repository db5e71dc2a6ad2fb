//! The audit log, in which each entry holds the hash of the one before.

use std::collections::BTreeMap;

use diesel::prelude::*;

use super::backend::{AnyConnection, end_of_search};
use super::columns::{ESCAPE, contains, escaped, lower, planned_anew};
use super::db::Db;
use super::id_lists::by_ids;
use super::schema::{audit, audit_head};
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

/// Its texts are in lower case, and both ends of its period count.
pub struct Selection {
    pub actor: Option<String>,
    pub action: Option<String>,
    pub object: Option<String>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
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
        let (last, own_hash) = head.optional()?.unwrap_or((0, GENESIS.to_owned()));
        // It follows the recorded head, so that what was done to the log's end still shows afterwards.
        let (recorded, previous_hash) = self.audit_head()?.unwrap_or((last, own_hash));
        let entry = AuditRow {
            id: last.max(recorded) + 1,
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
        diesel::delete(audit_head::table).execute(self.connection)?;
        diesel::insert_into(audit_head::table)
            .values((audit_head::id.eq(entry.id), audit_head::hash.eq(entry.computed_hash())))
            .execute(self.connection)?;
        Ok(())
    }

    /// The number and the hash of the last entry that was added.
    pub fn audit_head(&mut self) -> Result<Option<(i64, String)>> {
        Ok(audit_head::table.first(self.connection).optional()?)
    }

    pub fn last_audit_time(&mut self) -> Result<Option<Moment>> {
        Ok(audit::table.select(audit::at).order(audit::id.desc()).first(self.connection).optional()?)
    }

    pub fn audit_hashes(&mut self, ids: impl IntoIterator<Item = i64>) -> Result<BTreeMap<i64, String>> {
        Ok(by_ids!(self, ids, |ids| audit::table.filter(audit::id.eq_any(ids)).select((audit::id, audit::hash)))?
            .into_iter()
            .collect())
    }

    pub fn audit_entry_with(&mut self, hash: &str) -> Result<Option<i64>> {
        Ok(audit::table
            .filter(audit::hash.eq(hash))
            .select(audit::id)
            .order(audit::id)
            .first(self.connection)
            .optional()?)
    }

    /// The entries that say they follow this hash.
    pub fn audit_successors(&mut self, hash: &str) -> Result<Vec<i64>> {
        Ok(audit::table.filter(audit::previous_hash.eq(hash)).select(audit::id).load(self.connection)?)
    }

    /// Newest first.
    pub fn audit_entries(&mut self, selection: &Selection, paging: &Paging) -> Result<Page<AuditRow>> {
        let indexed = || {
            let mut query = audit::table.filter(audit::id.lt(paging.cursor.unwrap_or(i64::MAX))).into_boxed();
            if let Some(actor) = &selection.actor {
                query = query.filter(lower(audit::actor).eq(actor)).filter(planned_anew());
            }
            if let Some(from) = selection.from {
                query = query.filter(audit::at.ge(from.naive()));
            }
            if let Some(to) = selection.to {
                query = query.filter(audit::at.le(to.naive()));
            }
            query
        };
        let is_a_search = selection.action.is_some() || selection.object.is_some() || paging.search().is_some();
        let end = end_of_search!(self, is_a_search, indexed(), audit::id, desc);
        let mut query = indexed().filter(audit::id.ge(end.unwrap_or(i64::MIN)));
        if let Some(action) = &selection.action {
            query = query.filter(audit::action.concat(".").like(format!("{}.%", escaped(action))).escape(ESCAPE));
        }
        if let Some(object) = &selection.object {
            let spaced = " ".into_sql::<diesel::sql_types::Text>().concat(lower(audit::object)).concat(" ");
            query = query.filter(contains!(spaced, &format!(" {object} ")));
        }
        if let Some(text) = paging.search() {
            let searched = audit::actor
                .concat(" ")
                .concat(audit::action)
                .concat(" ")
                .concat(audit::object)
                .concat(" ")
                .concat(audit::detail);
            query = query.filter(contains!(lower(searched), &text));
        }
        let rows = query.order(audit::id.desc()).limit(paging.size()? + 1).load(self.connection)?;
        Ok(paging.page_of(rows, |entry: &AuditRow| entry.id)?.searched_to(end))
    }

    /// SQLite lets a value be stored in a form that reads the same, and that a filter would not find.
    pub fn first_respelled_audit_entry(&mut self) -> Result<Option<i64>> {
        let AnyConnection::Sqlite(connection) = &mut *self.connection else { return Ok(None) };
        let is_respelled = "typeof(at) || typeof(actor) || typeof(action) || typeof(object) <> 'texttexttexttext' \
    OR datetime(substr(at, 1, 19)) IS NOT rtrim(substr(at, 1, 19) || substr(at, 21), '0123456789') || substr(at, 18, 2)";
        let found = audit::table.filter(diesel::dsl::sql::<diesel::sql_types::Bool>(is_respelled));
        Ok(found.select(diesel::dsl::min(audit::id)).first(connection)?)
    }

    /// Oldest first.
    pub fn audit_entries_after(&mut self, id: i64, limit: i64) -> Result<Vec<AuditRow>> {
        Ok(audit::table.filter(audit::id.gt(id)).order(audit::id).limit(limit).load(self.connection)?)
    }
}
