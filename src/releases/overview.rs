//! Releases as people and programs read them.

use schemars::JsonSchema;
use serde::Serialize;

use super::candidate::{Candidate, Rehearse};
use super::document::compose::draft;
use super::document::structure::Document;
use super::record::{Record, source_of};
use super::scorecard::card::Scorecard;
use super::scorecard::of_release;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::release::{MoveKind, MoveState, Notes, OneTimeStep};
use crate::model::version::{ChangeType, Version};
use crate::repository::moves::MoveRow;
use crate::repository::releases::ReleaseRow;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Release {
    pub version: Version,
    pub tag: String,
    pub commit: String,
    pub snapshot: String,
    /// Against the release before it.
    pub change_type: ChangeType,
    pub change_requests: Vec<String>,
    pub notes: Notes,
    pub created_by: String,
    pub created_at: Moment,
    /// The key that has signed it, if it was imported.
    pub signer: Option<String>,
    pub live_in: Vec<String>,
    /// The first environment that it has yet to pass, unless a later release is live there.
    pub next: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "EnvironmentStatus")]
pub struct Standing {
    pub environment: String,
    pub protected: bool,
    /// False where it is on another installation.
    pub hosted: bool,
    /// Null in the first, which runs the working folder.
    pub live: Option<Version>,
    pub since: Option<Moment>,
    /// The promotion or rollback that holds it.
    pub held_by: Option<Move>,
    /// The releases there that have one-time steps left.
    pub steps_left: Vec<Version>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Move {
    pub id: i64,
    pub environment: String,
    pub kind: MoveKind,
    pub state: MoveState,
    /// It is open, and nothing is carrying it out.
    pub is_cut_off: bool,
    pub version: Option<Version>,
    pub previous: Option<Version>,
    /// The release whose promotion would roll it forward, if it were cut off.
    #[serde(skip)]
    pub forward: Option<Version>,
    pub by: String,
    pub started_at: Moment,
    pub finished_at: Option<Moment>,
    pub emergency: Option<String>,
    pub reason: Option<String>,
    pub remark: Option<String>,
    /// The runs of its DDL.
    pub runs: Vec<BatchId>,
    pub steps: Vec<OneTimeStep>,
    /// The schedules that wait for those steps.
    pub paused: Vec<String>,
}

/// Newest first.
pub fn releases(context: &Context) -> Result<Vec<Release>> {
    let record = Record::read(context)?;
    Ok(record.releases.iter().rev().map(|row| described(context, &record, row)).collect())
}

pub fn release(context: &Context, version: &Version) -> Result<Release> {
    let record = Record::read(context)?;
    Ok(described(context, &record, record.release(version)?))
}

pub fn environments(context: &Context) -> Result<Vec<Standing>> {
    let (record, now) = context.repository.read(|db| Ok((Record::of(db)?, db.now()?)))?;
    let has_steps_left = |version: &&Version, name: &str| {
        record
            .promotion_of(version, name)
            .is_some_and(|row| row.details.0.steps.iter().any(|step| step.done_by.is_none()))
            && record.has_passed(version, name)
    };
    let standing = |name: &String| Standing {
        environment: name.clone(),
        protected: context.settings.is_protected(name),
        hosted: context.settings.hosts(name),
        live: record.live(name).cloned(),
        since: record.last_done(name).and_then(|row| row.finished_at),
        held_by: record.open(name).map(|row| Move::of(row.clone(), now)),
        steps_left: record
            .releases
            .iter()
            .map(|release| &release.version)
            .filter(|version| has_steps_left(version, name))
            .cloned()
            .collect(),
    };
    Ok(context.settings.environments.iter().map(standing).collect())
}

/// Of all environments, newest first.
pub fn history(context: &Context) -> Result<Vec<Move>> {
    context
        .repository
        .read(|db| db.now().and_then(|now| Ok(db.moves()?.into_iter().rev().map(|row| Move::of(row, now)).collect())))
}

pub fn hold(context: &Context, environment: &str) -> Result<Option<Move>> {
    context.repository.read(|db| db.now().and_then(|now| Ok(db.open_move(environment)?.map(|row| Move::of(row, now)))))
}

pub fn one_move(context: &Context, id: i64) -> Result<Move> {
    history(context)?
        .into_iter()
        .find(|one| one.id == id)
        .ok_or_else(|| Error::not_found(format!("there is no promotion or rollback {id}")))
}

/// The one that last put it there, unless it has been rolled back.
pub fn promotion(context: &Context, target: &str, version: &Version) -> Result<Option<Move>> {
    let (record, now) = context.repository.read(|db| Ok((Record::of(db)?, db.now()?)))?;
    Ok(record
        .promotion_of(version, target)
        .filter(|_| record.has_passed(version, target))
        .map(|row| Move::of(row.clone(), now)))
}

/// The frozen one if it has ever been promoted there, unless a draft is wanted.
pub fn document(
    context: &Context,
    target: &str,
    version: &Version,
    wants_draft: bool,
    rehearse: Rehearse,
) -> Result<Document> {
    source_of(context, target)?;
    let record = Record::read(context)?;
    match record.promotion_of(&record.release(version)?.version, target).filter(|_| !wants_draft) {
        Some(promotion) => frozen(context, promotion),
        None => draft(&Candidate::of(context, target, version, rehearse)?),
    }
}

/// As it was at its promotion, if that stands.
pub fn scorecard(context: &Context, target: &str, version: &Version, rehearse: Rehearse) -> Result<Scorecard> {
    match promotion(context, target, version)? {
        Some(_) => Ok(document(context, target, version, false, rehearse)?.scorecard),
        None => of_release::scorecard(&Candidate::of(context, target, version, rehearse)?),
    }
}

pub(super) fn frozen(context: &Context, promotion: &MoveRow) -> Result<Document> {
    let text = context.repository.read(|db| db.document_of_move(promotion.id))?;
    Ok(serde_json::from_str(&text.ok_or_else(|| Error::internal("a promotion has lost its document"))?)?)
}

fn described(context: &Context, record: &Record, row: &ReleaseRow) -> Release {
    let ReleaseRow {
        version, tag, commit, snapshot, change_type, change_requests, notes, created_by, created_at, ..
    } = row.clone();
    let targets = || context.settings.environments.iter().skip(1);
    let live_in = targets().filter(|name| record.live(name) == Some(&version)).cloned().collect();
    let next = targets()
        .skip_while(|name| row.origin().is_some_and(|origin| origin.handover.target != **name))
        .find(|name| !record.has_passed(&version, name))
        .filter(|name| record.live(name) < Some(&version))
        .cloned();
    Release {
        version,
        tag,
        commit,
        snapshot,
        change_type,
        change_requests: change_requests.0,
        notes: notes.0,
        created_by,
        created_at,
        signer: row.origin().map(|origin| origin.signer.clone()),
        live_in,
        next,
    }
}

impl Move {
    pub fn of(
        MoveRow {
            id,
            environment,
            kind,
            state,
            version,
            previous,
            actor,
            started_at,
            finished_at,
            alive_until,
            details,
        }: MoveRow,
        now: Moment,
    ) -> Self {
        let (is_cut_off, details) = (state == MoveState::Open && alive_until <= now, details.0);
        Self {
            id,
            environment,
            kind,
            state,
            is_cut_off,
            forward: details.undoes.or(version.clone()),
            version,
            previous,
            by: actor,
            started_at,
            finished_at,
            emergency: details.emergency,
            reason: details.reason,
            remark: details.remark,
            runs: details.runs,
            steps: details.steps,
            paused: details.paused,
        }
    }

    pub fn outcome(&self) -> &'static str {
        match self.state {
            MoveState::Open if self.is_cut_off => "cut off",
            MoveState::Open => "under way",
            MoveState::Done => "done",
            MoveState::Abandoned => "abandoned",
        }
    }

    pub fn note(&self) -> String {
        let emergency = self.emergency.as_ref().map(|reason| format!("Emergency override: {reason}"));
        [
            self.forward
                .as_ref()
                .filter(|_| self.kind == MoveKind::Rollback && self.version == self.previous)
                .map(|version| format!("It took back the unfinished promotion of {version}.")),
            emergency,
            self.reason.clone(),
            self.remark.clone(),
        ]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n")
    }
}

impl Tabular for Release {
    const HEADINGS: &[&str] = &["version", "change_type", "change_requests", "created_by", "commit", "live_in", "next"];

    fn cells(&self) -> Vec<String> {
        let (requests, commit) = (self.change_requests.join(" "), format!("{:.12}", self.commit));
        vec![
            self.version.to_string(),
            self.change_type.to_string(),
            requests,
            self.created_by.clone(),
            commit,
            self.live_in.join(" "),
            cell(self.next.as_ref()),
        ]
    }
}

impl Tabular for Standing {
    const HEADINGS: &[&str] = &["environment", "live", "held", "steps_left_in"];

    fn cells(&self) -> Vec<String> {
        let held = self.held_by.as_ref().map(|open| format!("{} {}", open.kind, open.outcome()));
        vec![
            self.environment.clone(),
            if self.hosted { cell(self.live.as_ref()) } else { "(on another installation)".to_owned() },
            cell(held),
            self.steps_left.iter().map(Version::as_str).collect::<Vec<_>>().join(" "),
        ]
    }
}

impl Tabular for Move {
    const HEADINGS: &[&str] = &["started_at", "environment", "kind", "from", "to", "by", "outcome", "note"];

    fn cells(&self) -> Vec<String> {
        let (from, to) = (cell(self.previous.as_ref()), cell(self.version.as_ref()));
        vec![
            self.started_at.to_string(),
            self.environment.clone(),
            self.kind.to_string(),
            from,
            to,
            self.by.clone(),
            self.outcome().to_owned(),
            self.note(),
        ]
    }
}
