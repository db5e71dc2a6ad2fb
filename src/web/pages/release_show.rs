use std::sync::Arc;

use askama::Template;

use super::frame::Frame;
use super::release_create::notes_of;
use crate::model::error::{Error, Fault, Result};
use crate::model::role::Right;
use crate::model::secret::url_encoded;
use crate::releases::approval::{self, ApproveRequest};
use crate::releases::candidate::Rehearse;
use crate::releases::document::structure::{Block, Document};
use crate::releases::notes;
use crate::releases::overview::{self, Move, Release};
use crate::releases::promotion::{self, PromoteRequest, PromotionPlan};
use crate::web::api;
use crate::web::reply::Reply;
use crate::web::request::Request;

/// Of a list, a table or a section. The document as a file has them all.
const MOST_SHOWN: usize = 100;

#[derive(Template)]
#[template(path = "release_show.html")]
struct ReleaseShow<'a> {
    frame: Frame<'a>,
    release: Release,
    document: &'a Document,
    /// While it has yet to go there.
    plan: Option<&'a PromotionPlan>,
    /// Once it has.
    promotion: Option<Move>,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (context, release) = (&request.context, overview::release(&request.context, &request.version()?)?);
    if !["", context.settings.first_environment()].contains(&request.asked("env")) {
        return page(request, None);
    }
    let target = release.next.as_ref().or(release.live_in.last()).or(context.settings.environments.get(1));
    let target = target
        .ok_or_else(|| Error::conflict("a release needs a second environment to go to; list one in backroom.toml"))?;
    Ok(Reply::see_other(format!("{}?env={}", request.path, url_encoded(target))))
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, target, version, sent) =
        (&request.context, request.environment()?, request.version()?, request.form());
    let (binding, here) = (sent.filled("binding"), || request.address_with(&[]));
    let next = match sent.get("action") {
        "rehearse" => api::releases::rehearse(request).map(|_| here()),
        "notes" => notes::edit(context, &version, |_| notes_of(&sent)).map(|_| here()),
        "approve" => approval::approve(context, &target, &version, &ApproveRequest { binding }).map(|_| here()),
        action @ ("promote" | "override") => {
            let wanted =
                PromoteRequest { emergency: (action == "override").then(|| sent.get("reason").to_owned()), binding };
            api::releases::promote_with(request, &wanted).map(|_| format!("/releases?env={}", url_encoded(&target)))
        }
        _ => notes::tick(context, &target, &version, sent.get("step").parse().unwrap_or(0)).map(|_| here()),
    };
    next.map_or_else(|problem| page(request, Some(&problem)), |next| Ok(Reply::see_other(next)))
}

fn page(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let (context, target, release) =
        (&request.context, request.environment()?, overview::release(&request.context, &request.version()?)?);
    let (frame, promotion) = (
        Frame::new(request, format!("Release {} for {target}", release.version))?,
        overview::promotion(context, &target, &release.version)?,
    );
    let papers = context.lately(format!("release {} for {target}", release.version), || {
        let plan = match promotion::look(context, &target, &release.version, Rehearse::IfNeeded) {
            // A later release is live there, or this one is.
            Err(error) if error.fault == Fault::Conflict => None,
            plan => Some(plan?),
        };
        let frozen = plan
            .is_none()
            .then(|| overview::document(context, &target, &release.version, false, Rehearse::IfNeeded))
            .transpose()?;
        Ok(Arc::new((plan, frozen)))
    })?;
    let (plan, frozen) = &*papers;
    let document = frozen
        .as_ref()
        .or(plan.as_ref().map(|plan| &plan.document))
        .ok_or_else(|| Error::internal("a release has no document"))?;
    Reply::form(&ReleaseShow { frame, release, document, plan: plan.as_ref(), promotion, problem }, problem)
}

impl ReleaseShow<'_> {
    fn file(&self, format: &str) -> String {
        let is_a_draft = self.plan.is_some_and(|plan| !plan.rolls_forward);
        format!(
            "{}&format={format}{}",
            self.frame.link(&format!("/releases/{}/document", self.release.version)),
            if is_a_draft { "&draft=true" } else { "" }
        )
    }

    fn may_approve(&self) -> bool {
        let actor = &self.frame.request.context.actor;
        self.frame.may(Right::Approve)
            && !self.document.approvals.iter().any(|approval| !approval.is_void && approval.approver == actor.name)
    }

    fn may_override(&self) -> bool {
        self.frame.may(Right::Administer)
    }
}
