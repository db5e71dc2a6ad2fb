//! Whether a release may go to a target, and the start of its move there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::candidate::{Candidate, Rehearse};
use super::document::compose::draft;
use super::document::freezing::note_override;
use super::document::structure::Document;
use super::overview::frozen;
use super::record::{Record, source_of};
use super::{approval, switch};
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::param::check_value;
use crate::model::release::Approver;
use crate::model::release::{MoveKind, OneTimeStep};
use crate::model::role::Right;
use crate::model::version::Version;
use crate::repository::moves::{MoveDetails, MoveRow};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PromoteRequest {
    /// An admin's reason for passing over the scorecard and the approval. It stays on the document.
    pub emergency: Option<String>,
    /// The `binding` of the document that was read. With it, nothing that has changed since is promoted.
    pub binding: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PromotionPlan {
    pub document: Document,
    /// What nobody can pass over.
    pub obstacles: Vec<String>,
    /// What only an emergency override can.
    pub unmet: Vec<String>,
    /// Whether it finishes a move that was cut off, which has been through the gates already.
    pub rolls_forward: bool,
    #[serde(skip)]
    details: MoveDetails,
}

pub fn plan(context: &Context, target: &str, version: &Version) -> Result<PromotionPlan> {
    context.require(Right::Promote, Some(target))?;
    source_of(context, target)?;
    switch::wait_for_silence(context, target)?;
    look(context, target, version, Rehearse::Anew)
}

/// A rehearsal locks tables for a moment, so it is for those who could promote.
pub fn rehearse(context: &Context, target: &str, version: &Version) -> Result<PromotionPlan> {
    context.require(Right::Promote, Some(target))?;
    look(context, target, version, Rehearse::Anew)
}

/// For a page, which anybody may read.
pub fn look(context: &Context, target: &str, version: &Version, rehearse: Rehearse) -> Result<PromotionPlan> {
    let record = Record::read(context)?;
    let (version, open) = (&record.release(version)?.version, record.open(target));
    let forward = |document, details| {
        Ok(PromotionPlan { document, obstacles: Vec::new(), unmet: Vec::new(), rolls_forward: true, details })
    };
    if let Some(open) = open.filter(|open| open.kind == MoveKind::Promotion && open.version.as_ref() == Some(version)) {
        return forward(frozen(context, open)?, open.details.0.clone());
    }
    let is_being_undone = open.is_some_and(|open| {
        open.kind == MoveKind::Rollback && open.version != open.previous && open.previous.as_ref() == Some(version)
    });
    if let Some(promotion) = record.promotion_of(version, target).filter(|_| is_being_undone) {
        return forward(frozen(context, promotion)?, MoveDetails::default());
    }
    let candidate = Candidate::of(context, target, version, rehearse)?;
    let (document, source, mut obstacles) = (draft(&candidate)?, candidate.source, Vec::new());
    obstacles
        .extend(open.map(|open| format!("a {} by {} has not finished, and holds {target}", open.kind, open.actor)));
    obstacles.extend(
        (!context.settings.hosts(target))
            .then(|| format!("{target} is on another installation; export the release, and import it there")),
    );
    if source != context.settings.first_environment()
        && candidate.handover.is_none()
        && !record.has_passed(version, source)
    {
        obstacles.push(format!("environments are passed in order, and it has not passed {source}"));
    }
    for (connection, found) in &candidate.rehearsal.found {
        let has_ddl = !candidate.migrations[connection].apply.is_empty();
        obstacles.extend(
            found
                .failure
                .as_ref()
                .filter(|_| has_ddl)
                .map(|failure| format!("the DDL of `{connection}` cannot be applied: {failure}")),
        );
    }
    let failing = document
        .scorecard
        .checks
        .iter()
        .filter(|check| !check.passed)
        .map(|check| format!("the scorecard fails \"{}\": {}", check.name, check.evidence));
    let unapproved =
        document.approvals.iter().all(|approval| approval.is_void).then(|| match document.approvals.is_empty() {
            true => "no release manager has approved it".to_owned(),
            false => "its approval is void, since the notes or what is live in the target have changed".to_owned(),
        });
    let unmet = failing.chain(unapproved).filter(|_| candidate.gate.is_protected).collect();
    let steps: Vec<OneTimeStep> =
        candidate.steps().into_iter().map(|text| OneTimeStep { text, done_by: None, done_at: None }).collect();
    let paused = if steps.is_empty() { Vec::new() } else { candidate.new_schedules() };
    Ok(PromotionPlan {
        document,
        obstacles,
        unmet,
        rolls_forward: false,
        details: MoveDetails { steps, paused, ..MoveDetails::default() },
    })
}

impl PromotionPlan {
    /// Gives the override's reason, if one is needed.
    pub fn permit(&self, context: &Context, request: &PromoteRequest) -> Result<Option<String>> {
        let Document { version, target, binding, .. } = &self.document;
        let emergency = request.emergency.as_deref().map(str::trim);
        if let Some(reason) = emergency {
            if !context.may(Right::Administer, Some(target)) {
                return Err(Error::forbidden("only an admin may make an emergency override"));
            }
            check_value(reason).and(if reason.is_empty() {
                Err(Error::invalid("an emergency override needs a reason"))
            } else {
                Ok(())
            })?;
        }
        let reasons: Vec<&str> = self
            .obstacles
            .iter()
            .chain(self.unmet.iter().filter(|_| emergency.is_none()))
            .map(String::as_str)
            .collect();
        if !reasons.is_empty() {
            let error =
                Error::conflict(format!("release {version} cannot go to `{target}`:\n- {}", reasons.join("\n- ")));
            context.note_refusal("refusal", &format!("release {version}"), Some(target), None, &error);
            return Err(error);
        } else if request.binding.as_ref().is_some_and(|seen| seen != binding) {
            return Err(changed());
        }
        Ok(emergency.filter(|_| !self.unmet.is_empty()).map(str::to_owned))
    }
}

/// For a promotion whose document did not reach git.
pub fn commit_again(context: &Context, target: &str, version: &Version) -> Result<()> {
    context.require(Right::Promote, Some(target))?;
    let Some(promotion) = Record::read(context)?.promotion_of(version, target).cloned() else { return Ok(()) };
    let document = frozen(context, &promotion)?;
    if promotion.details.0.remark.is_some() || !context.folder.join(document.folder()).exists() {
        switch::commit_document(context, &document)?;
        context.repository.write(|db| db.set_remark_of_move(promotion.id, None))?;
    }
    Ok(())
}

fn changed() -> Error {
    Error::conflict("the notes, or what is live in the target, have changed since the plan was shown; look at it again")
}

/// Holds the target. `switch::carry_out` does the rest.
pub fn begin(context: &Context, plan: &PromotionPlan, request: &PromoteRequest) -> Result<MoveRow> {
    let (PromotionPlan { document, rolls_forward, details, .. }, emergency) = (plan, plan.permit(context, request)?);
    let Document { version, target, .. } = document;
    let name = if emergency.is_some() { "release.override" } else { "release.promote" };
    context.change(Action { right: Right::Promote, name, object: &format!("release {version}"), environment: Some(target) }, |change| {
        let record = Record::of(change.db)?;
        if record.open(target).is_some() != *rolls_forward || (!rolls_forward && approval::binding(&record, version, target)? != document.binding) {
            return Err(changed());
        }
        change.detail = json!({ "replaces": record.live(target), "ddl": document.ddl, "emergency": emergency, "passed_over": plan.unmet, "rolls_forward": rolls_forward });
        // An override stays under the name of whoever made it, not of whoever rolls it forward.
        let mut document = document.clone();
        record.open(target).into_iter().for_each(|cut_off| note_override(&mut document, cut_off, context.zone()));
        let counted = document.approvals.iter().filter(|approval| !approval.is_void);
        let approvers = counted.map(|approval| Approver { name: approval.approver.clone(), at: approval.at }).collect();
        let row = switch::hold(context, change.db, &record, (MoveKind::Promotion, target, Some(version)), MoveDetails { emergency, approvers, remark: None, ..details.clone() })?;
        change.db.set_document_of_move(row.id, &serde_json::to_string(&document)?).map(|()| row)
    })
}
