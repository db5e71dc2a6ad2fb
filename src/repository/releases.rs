//! Releases, their approvals and their rehearsals.

use std::collections::BTreeMap;

use diesel::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::Json;
use super::db::Db;
use super::schema::{approvals, rehearsals, releases};
use crate::model::ddl::Description;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::release::{Commit, Notes, Origin};
use crate::model::version::{ChangeType, Version};

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = releases)]
pub struct ReleaseRow {
    pub version: Version,
    pub tag: String,
    #[diesel(column_name = commit_id)]
    pub commit: String,
    #[diesel(column_name = snapshot_id)]
    pub snapshot: String,
    /// Against its parents, as are the change requests and the commits.
    pub change_type: ChangeType,
    pub change_requests: Json<Vec<String>>,
    pub commits: Json<Vec<Commit>>,
    /// The nearest earlier releases in its git history.
    pub parents: Json<Vec<Version>>,
    pub notes: Json<Notes>,
    pub created_by: String,
    pub created_at: Moment,
    pub modified_at: Moment,
    pub origin: Option<Json<Origin>>,
}

impl ReleaseRow {
    /// None for one that was created here.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref().map(|origin| &origin.0)
    }

    pub fn was_created_by(&self, name: &str) -> bool {
        self.created_by == name
            || self.origin().is_some_and(|origin| origin.creators.iter().any(|(_, own)| own == name))
    }
}

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = approvals)]
pub struct ApprovalRow {
    pub binding: String,
    pub approver: String,
    pub issued_by: String,
    pub git_emails: Json<Vec<String>>,
    pub at: Moment,
}

impl Db<'_> {
    pub fn insert_release(&mut self, row: &ReleaseRow, loads: &BTreeMap<String, Description>) -> Result<()> {
        let values = (
            releases::version.eq(row.version.as_str()),
            releases::tag.eq(&row.tag),
            releases::commit_id.eq(&row.commit),
            releases::snapshot_id.eq(&row.snapshot),
            releases::change_type.eq(row.change_type.to_string()),
            releases::change_requests.eq(serde_json::to_string(&row.change_requests.0)?),
            releases::commits.eq(serde_json::to_string(&row.commits.0)?),
            releases::parents.eq(serde_json::to_string(&row.parents.0)?),
            releases::notes.eq(serde_json::to_string(&row.notes.0)?),
            releases::created_by.eq(&row.created_by),
            releases::created_at.eq(row.created_at.naive()),
            releases::modified_at.eq(row.modified_at.naive()),
            releases::loads.eq(serde_json::to_string(loads)?),
        );
        diesel::insert_into(releases::table).values(values).execute(self.connection)?;
        Ok(())
    }

    /// Oldest first.
    pub fn releases(&mut self) -> Result<Vec<ReleaseRow>> {
        let mut all = releases::table.select(ReleaseRow::as_select()).load(self.connection)?;
        all.sort_by(|a, b| a.version.cmp(&b.version));
        Ok(all)
    }

    pub fn loads_of_release(&mut self, version: &Version) -> Result<BTreeMap<String, Description>> {
        Ok(releases::table.find(version.as_str()).select(releases::loads).first::<Json<_>>(self.connection)?.0)
    }

    pub fn set_notes(&mut self, version: &Version, notes: &Notes) -> Result<()> {
        let change = (releases::notes.eq(serde_json::to_string(notes)?), releases::modified_at.eq(self.now()?.naive()));
        diesel::update(releases::table.find(version.as_str())).set(change).execute(self.connection)?;
        Ok(())
    }

    /// Its rehearsals go, since they have what the origin said.
    pub fn set_origin(&mut self, version: &Version, origin: Option<&Origin>) -> Result<()> {
        let text = origin.map(serde_json::to_string).transpose()?;
        diesel::update(releases::table.find(version.as_str()))
            .set(releases::origin.eq(text))
            .execute(self.connection)?;
        diesel::delete(rehearsals::table.filter(rehearsals::version.eq(version.as_str()))).execute(self.connection)?;
        Ok(())
    }

    pub fn insert_approval(&mut self, version: &Version, environment: &str, row: &ApprovalRow) -> Result<()> {
        let values = (
            approvals::version.eq(version.as_str()),
            approvals::environment.eq(environment),
            approvals::binding.eq(&row.binding),
            approvals::approver.eq(&row.approver),
            approvals::issued_by.eq(&row.issued_by),
            approvals::git_emails.eq(serde_json::to_string(&row.git_emails.0)?),
            approvals::at.eq(row.at.naive()),
        );
        diesel::insert_into(approvals::table).values(values).execute(self.connection)?;
        Ok(())
    }

    /// Oldest first, void or not.
    pub fn approvals(&mut self, version: &Version, environment: &str) -> Result<Vec<ApprovalRow>> {
        let own = approvals::table
            .filter(approvals::version.eq(version.as_str()).and(approvals::environment.eq(environment)));
        Ok(own.order(approvals::id).select(ApprovalRow::as_select()).load(self.connection)?)
    }

    pub fn rehearsal<T: DeserializeOwned + 'static>(
        &mut self,
        version: &Version,
        environment: &str,
    ) -> Result<Option<T>> {
        let stored = rehearsals::table.find((version.as_str(), environment)).select(rehearsals::content);
        // One from another version of Backroom is simply made again.
        Ok(stored.first::<String>(self.connection).optional()?.and_then(|text| serde_json::from_str(&text).ok()))
    }

    pub fn save_rehearsal(&mut self, version: &Version, environment: &str, content: &impl Serialize) -> Result<()> {
        diesel::delete(rehearsals::table.find((version.as_str(), environment))).execute(self.connection)?;
        let values = (
            rehearsals::version.eq(version.as_str()),
            rehearsals::environment.eq(environment),
            rehearsals::content.eq(serde_json::to_string(content)?),
        );
        diesel::insert_into(rehearsals::table).values(values).execute(self.connection)?;
        Ok(())
    }
}
