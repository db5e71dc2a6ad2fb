use askama::Template;

use super::clock::Clock;
use super::frame::Frame;
use super::shapes::Shaped;
use crate::access::users;
use crate::arrivals::announcements::{self, Announcement};
use crate::arrivals::board::{Arrival, BoardRequest, board};
use crate::arrivals::marts::{self, MartInFull, MartSummary};
use crate::arrivals::subscriptions::{self, Subscription, SubscriptionRequest};
use crate::model::error::{Error, Result};
use crate::model::state::RunKind;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "mart_show.html")]
struct MartShow<'a> {
    frame: Frame<'a>,
    clock: Clock,
    full: &'a MartInFull,
    mart: &'a MartSummary,
    carrier_kind: RunKind,
    arrivals: Vec<Arrival>,
    announcements: Vec<(Option<String>, Announcement)>,
    subscription: Option<Subscription>,
    email: String,
    can_be_mailed: bool,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    page(request, None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, environment, name, sent) =
        (&request.context, request.environment()?, request.segment("name"), request.form());
    let wanted = SubscriptionRequest {
        user: None,
        email: sent.filled("email"),
        only_delays: sent.filled("only_delays").is_some(),
    };
    let changed = match sent.filled("end") {
        Some(_) => subscriptions::unsubscribe(context, &environment, name, None).map(drop),
        None => subscriptions::subscribe(context, &environment, name, &wanted).map(drop),
    };
    changed.map_or_else(
        |problem| page(request, Some(&problem)),
        |()| Ok(Reply::see_other(Frame::new(request, "")?.mart(name, ""))),
    )
}

fn page(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let (context, environment, name) = (&request.context, request.environment()?, request.segment("name"));
    let full = marts::show(context, &environment, name)?;
    let mut announcements = announcements::titled(context, &environment)?;
    announcements.retain(|(_, announcement)| announcement.mart.as_ref().is_none_or(|mart| mart == name));
    let is_own = |subscription: &Subscription| subscription.mart == name && subscription.user == context.actor.name;
    let carrier = full.internals.as_ref().and_then(|internals| internals.batch.as_deref());
    let page = MartShow {
        frame: Frame::new(request, &full.summary.title)?,
        clock: Clock::of(request)?,
        full: &full,
        mart: &full.summary,
        carrier_kind: context
            .in_force(&environment)?
            .zip(carrier)
            .map_or(RunKind::Batch, |(project, name)| project.kind_of(name)),
        arrivals: board(context, &environment, &BoardRequest { date: None, mart: Some(name.to_owned()) })?,
        announcements,
        subscription: subscriptions::list(context, &environment)?.into_iter().find(is_own),
        email: request.form().filled("email").or(users::own_email(context)?).unwrap_or_default(),
        can_be_mailed: subscriptions::can_be_mailed(context, &environment)?,
        problem,
    };
    Reply::form(&page, problem)
}
