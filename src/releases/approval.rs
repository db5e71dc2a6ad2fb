//! A release manager's approval of one release for one target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::record::{Record, source_of};
use crate::access::users;
use crate::context::{Action, Context};
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::version::Version;
use crate::repository::columns::Json;
use crate::repository::db::Db;
use crate::repository::releases::ApprovalRow;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub approver: String,
    pub at: Moment,
    /// Who made the approver's account.
    pub issued_by: String,
    pub git_emails: Vec<String>,
    /// The notes, or what is live in the target, have changed since.
    pub is_void: bool,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApproveRequest {
    /// The `binding` of the document that was read. With it, nothing that has changed since is approved.
    pub binding: Option<String>,
}

/// What gates a target. A stricter rule counts at once, and a looser one only when it is live there.
pub struct Gate {
    pub is_protected: bool,
    authors_may_approve: bool,
}

impl Gate {
    pub fn of(context: &Context, record: &Record, version: &Version, target: &str) -> Result<Self> {
        let stored = |version| context.stored(&record.release(version)?.snapshot);
        let released = record.live(target).into_iter().chain([version]).map(stored).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            is_protected: context.settings.is_protected(target)
                || released.iter().any(|project| project.settings.is_protected(target)),
            authors_may_approve: context.settings.releases.authors_may_approve
                && released.iter().all(|project| project.settings.releases.authors_may_approve),
        })
    }

    pub fn in_words(&self, target: &str) -> String {
        let authors = if self.authors_may_approve {
            "; one who wrote a commit in it may approve"
        } else {
            " and wrote no commit in it"
        };
        match self.is_protected {
            false => format!("{target} is not protected, so it needs no approval, and the scorecard does not gate it."),
            true => format!(
                "{target} is protected. It needs a perfect scorecard, and the approval of a release manager who did not create the release{authors}."
            ),
        }
    }
}

/// A hash of the snapshot, the notes, the target and what is live there.
pub(super) fn binding(record: &Record, version: &Version, target: &str) -> Result<String> {
    let notes: Vec<_> = record.span(version, target).iter().map(|release| &release.notes.0).collect();
    Ok(sha256(
        json!([record.release(version)?.snapshot, notes, target, record.live(target), record.basis(target)])
            .to_string(),
    ))
}

/// Oldest first.
pub(super) fn approvals(db: &mut Db<'_>, record: &Record, version: &Version, target: &str) -> Result<Vec<Approval>> {
    let (now, rows) = (binding(record, version, target)?, db.approvals(&record.release(version)?.version, target)?);
    let approval = |ApprovalRow { binding, approver, issued_by, git_emails, at }| Approval {
        approver,
        at,
        issued_by,
        git_emails: git_emails.0,
        is_void: binding != now,
    };
    Ok(rows.into_iter().map(approval).collect())
}

pub fn approve(context: &Context, target: &str, version: &Version, request: &ApproveRequest) -> Result<Approval> {
    source_of(context, target)?;
    let (gate, basis) = Record::read(context)
        .and_then(|record| Ok((Gate::of(context, &record, version, target)?, record.basis(target))))?;
    context.change(Action { right: Right::Approve, name: "release.approve", object: &format!("release {version}"), environment: Some(target) }, |change| {
        let (record, user) = (Record::of(change.db)?, users::existing(change.db, &context.actor.name)?);
        let (version, binding, span) = (&record.release(version)?.version, binding(&record, version, target)?, record.span(version, target));
        let is_theirs = |email: &String| *email == users::stand_in_address(&user.name) || user.git_emails.0.contains(email) || user.email.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(email));
        let written = span.iter().flat_map(|release| &release.commits.0).find(|commit| commit.emails.iter().any(is_theirs));
        if record.live(target) >= Some(version) {
            return Err(Error::conflict(format!("`{target}` is past release {version}, so there is nothing to approve")));
        } else if let Some(own) = span.iter().find(|release| release.was_created_by(&user.name)) {
            return Err(Error::forbidden(format!("{} created release {}, so another release manager must approve", user.name, own.version)));
        } else if let Some(commit) = written.filter(|_| !gate.authors_may_approve) {
            return Err(Error::forbidden(format!("{} wrote the commit {:.12} in this release, so another release manager must approve", user.name, commit.id)));
        } else if basis != record.basis(target) || request.binding.as_ref().is_some_and(|seen| *seen != binding) {
            return Err(Error::conflict("the notes, or what is live in the target, have changed since you read the document; read it again"));
        }
        let row = ApprovalRow { binding, approver: user.name, issued_by: user.created_by, git_emails: Json(user.git_emails.0), at: change.db.now()? };
        change.detail = json!({ "binding": row.binding, "snapshot": record.release(version)?.snapshot, "live": record.live(target) });
        change.db.insert_approval(version, target, &row)?;
        Ok(Approval { approver: row.approver, at: row.at, issued_by: row.issued_by, git_emails: row.git_emails.0, is_void: false })
    })
}
