//! Makes a release of the last commit.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::diff::{self, Change};
use super::record::Record;
use super::{migrations, notes};
use crate::access::users;
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::release::{Commit, Notes};
use crate::model::role::Right;
use crate::model::version::{ChangeType, Version};
use crate::model::wording::distinct;
use crate::project::check::checked;
use crate::project::contents::Project;
use crate::project::git::local::{Git, Signer};
use crate::repository::columns::Json;
use crate::repository::releases::ReleaseRow;

const LONGEST_REQUEST: usize = 100;
/// What looks like a ticket and is the name of a standard.
const STANDARDS: [&str; 10] = ["UTF", "ISO", "SHA", "RFC", "AES", "TPC", "UTC", "GMT", "CP", "UCS"];

static TICKETS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\b([A-Z][A-Z0-9]{1,9})-\d+\b|\b(?:CHG|CRQ|CR|RITM|INC|REQ|PRB)\d{3,}\b|\B#\d+\b|(?im:^change(?:[- ]request)?:[ \t]*(\S+)[ \t\r]*$)").ok()
});

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateRequest {
    pub version: String,
    /// Change requests, besides those that the commits name.
    #[serde(default)]
    pub changes: Vec<String>,
    #[serde(default)]
    pub notes: Notes,
}

/// What a release of the last commit would be, against the last release in its git history.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Proposal {
    pub commit: String,
    pub previous: Option<Version>,
    /// The nearest releases in its git history, newest first.
    pub parents: Vec<Version>,
    pub change_type: ChangeType,
    pub proposed_version: Version,
    pub change_requests: Vec<String>,
    pub commits: Vec<Commit>,
    pub changes: Vec<Change>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Created {
    pub version: Version,
    pub tag: String,
    pub snapshot: String,
    #[serde(flatten)]
    pub proposal: Proposal,
}

pub fn propose(context: &Context) -> Result<Proposal> {
    look(context, &context.git()?).map(|(proposal, _)| proposal)
}

pub fn create(context: &Context, request: &CreateRequest) -> Result<Created> {
    context.require(Right::Release, None)?;
    let (version, notes): (Version, _) = (request.version.parse()?, notes::tidied(&request.notes)?);
    let given = request
        .changes
        .iter()
        .flat_map(|text| text.split(','))
        .map(|text| text.trim().replace(char::is_control, " "))
        .filter(|text| !text.is_empty());
    if given.clone().any(|text| text.chars().count() > LONGEST_REQUEST) {
        return Err(Error::invalid(format!("a change request's number has at most {LONGEST_REQUEST} characters")));
    }
    context.working()?.ensure_valid()?;
    let git = context.git()?;
    let (mut proposal, project) = look(context, &git)?;
    let refusal = |last: &Version| {
        Error::conflict(format!(
            "{version} does not rise above the last release, {last}; the change calls for {}",
            Version::after(Some(last), proposal.change_type)
        ))
    };
    proposal.previous.as_ref().filter(|last| **last >= version).map_or(Ok(()), |last| Err(refusal(last)))?;
    let change_requests = distinct(given.chain(proposal.change_requests.clone()));

    let (loads, tag, signer) = (migrations::describe(context, &project)?, git.tag_name(&version), signer(context)?);
    context.change(
        Action {
            right: Right::Release,
            name: "release.create",
            object: &format!("release {version}"),
            environment: None,
        },
        |change| {
            if let Some(last) =
                change.db.releases()?.pop().filter(|last| Some(&last.version) != proposal.previous.as_ref())
            {
                return Err(Error::conflict(format!(
                    "release {} has just been created by {}",
                    last.version, last.created_by
                )));
            }
            let now = change.db.now()?;
            let row = ReleaseRow {
                version: version.clone(),
                tag: tag.clone(),
                commit: proposal.commit.clone(),
                snapshot: project.snapshot.id.clone(),
                change_type: proposal.change_type,
                change_requests: Json(change_requests.clone()),
                commits: Json(proposal.commits.clone()),
                parents: Json(proposal.parents.clone()),
                notes: Json(notes),
                created_by: context.actor.name.clone(),
                created_at: now,
                modified_at: now,
                origin: None,
            };
            change.db.store_snapshot(&project.snapshot)?;
            change.db.insert_release(&row, &loads)?;
            change.detail =
                json!({ "commit": row.commit, "snapshot": row.snapshot, "change_requests": change_requests });
            // Last, so that a refusal leaves no tag. A tag that a crash leaves is taken up by the next try.
            git.tag(&tag, &row.commit, &signer)
        },
    )?;
    proposal.change_requests = change_requests;
    Ok(Created { version, tag, snapshot: project.snapshot.id.clone(), proposal })
}

pub fn signer(context: &Context) -> Result<Signer<'_>> {
    Ok(Signer { name: &context.actor.name, email: users::own_email(context)? })
}

fn look(context: &Context, git: &Git) -> Result<(Proposal, Arc<Project>)> {
    let (working, record) = (context.working()?, Record::read(context)?);
    let (commit, snapshot) = git.committed(&working.snapshot)?;
    let project = if snapshot.id == working.snapshot.id { working } else { Arc::new(checked(snapshot)) };
    project.ensure_valid()?;
    let (last, mut parents, mut contained) = (record.releases.last(), Vec::new(), BTreeSet::new());
    for release in record.releases.iter().rev() {
        if !contained.contains(&release.version) && git.leads_to(&release.commit, &commit) {
            contained.extend(record.contained(&release.version));
            parents.push(release);
        }
    }
    let old = parents.first().copied().or(last).map(|earlier| context.stored(&earlier.snapshot)).transpose()?;
    let mut changes = diff::changes(old.as_deref(), &project, "");
    for environment in &project.settings.environments {
        changes.extend(diff::of_environment(old.as_deref(), &project, environment));
    }
    let (change_type, previous) =
        (diff::change_type(&changes, old.as_deref(), &project), last.map(|last| last.version.clone()));
    let (commits, messages): (Vec<Commit>, Vec<String>) =
        git.commits(&commit, parents.iter().map(|parent| parent.commit.as_str()))?.into_iter().unzip();
    let change_requests = distinct(messages.iter().rev().flat_map(|message| tickets(message)));
    let proposed_version = Version::after(previous.as_ref(), change_type);
    let parents = parents.into_iter().map(|parent| parent.version.clone()).collect();
    Ok((
        Proposal { commit, previous, parents, change_type, proposed_version, change_requests, commits, changes },
        project,
    ))
}

fn tickets(message: &str) -> Vec<String> {
    let found = TICKETS.iter().flat_map(|pattern| pattern.captures_iter(message));
    let real = found.filter(|found| found.get(1).is_none_or(|prefix| !STANDARDS.contains(&prefix.as_str())));
    real.map(|found| found.get(2).unwrap_or(found.get_match()).as_str().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn tickets_are_told_from_standards() {
        let message = "CR-12: read UTF-8 (#7, CHG0012345), not a#1\r\n\r\nChange-Request: 2024/17\r\n";
        assert_eq!(super::tickets(message), ["CR-12", "#7", "CHG0012345", "2024/17"]);
    }
}
