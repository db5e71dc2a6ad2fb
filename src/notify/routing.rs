//! Turns the outbox's events into notices, and gives each its deliveries.

use std::collections::BTreeMap;

use super::occasions::occasion;
use super::subscribers;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::definition::environment::Environment;
use crate::model::definition::mart::Mart;
use crate::model::definition::notify::{Concern, mailboxes};
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::listing::Paging;
use crate::model::notice::{Notice, NoticeKind};
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::deliveries::NewDelivery;
use crate::repository::events::PublishedEvent;

const CONSUMER: &str = "notify";
const EVENTS_AT_ONCE: i64 = 500;

enum Consequence {
    Tell(Box<Notice>, Vec<NewDelivery>),
    /// If the run has notices, this is a restart, and so somebody has taken it in hand.
    Queued(BatchId),
}

/// Handles every event that is there.
pub fn route_events(context: &Context) -> Result<()> {
    loop {
        let (cursor, events) = context.repository.read(|db| {
            let cursor = db.cursor(CONSUMER)?;
            Ok((cursor, db.events(&Paging { cursor: Some(cursor), ..Paging::first(EVENTS_AT_ONCE) })?))
        })?;
        let Some(last) = events.items.last() else { return Ok(()) };
        let (mut projects, mut consequences) = (BTreeMap::new(), Vec::new());
        for published in &events.items {
            let environment = published.event.environment();
            if !projects.contains_key(environment) {
                projects.insert(environment, context.in_force(environment)?);
            }
            if let Some(project) = &projects[environment] {
                consequences.extend(consequence(context, project, published)?);
            }
        }
        context.repository.write(|db| match db.cursor(CONSUMER)? == cursor {
            true => consequences
                .iter()
                .try_for_each(|consequence| record(db, consequence))
                .and_then(|()| db.move_cursor(CONSUMER, last.id)),
            false => Ok(()),
        })?;
        if events.next.is_none() {
            return Ok(());
        }
    }
}

fn consequence(context: &Context, project: &Project, published: &PublishedEvent) -> Result<Option<Consequence>> {
    if let Event::RunQueued { batch_id, .. } = published.event {
        return Ok(Some(Consequence::Queued(batch_id)));
    }
    let Some((notice, concern)) = occasion(context, project, published)? else { return Ok(None) };
    let mut deliveries = project
        .environments
        .items
        .get(&notice.environment)
        .map(|own| deliveries(project, own, notice.kind, &concern))
        .unwrap_or_default();
    deliveries.extend(subscribers::deliveries(context, &published.event)?);
    let is_kept = !deliveries.is_empty() || (concern.is_headline && notice.kind.is_always_kept());
    Ok(is_kept.then(|| Consequence::Tell(notice.into(), deliveries)))
}

fn record(db: &mut Db<'_>, consequence: &Consequence) -> Result<()> {
    match consequence {
        Consequence::Tell(notice, deliveries) => {
            if let Some(promise) = notice.details.promise.as_ref().filter(|_| notice.kind == NoticeKind::Arrived) {
                db.notices_about_promise(promise)?
                    .into_iter()
                    .try_for_each(|earlier| db.acknowledge_notice(earlier, "the data's arrival"))?;
            }
            let id = db.insert_notice(notice)?;
            deliveries.iter().try_for_each(|delivery| db.insert_delivery(id, &notice.environment, delivery))
        }
        Consequence::Queued(run) => {
            db.notices_about(*run)?.into_iter().try_for_each(|notice| db.acknowledge_notice(notice, "a restart"))
        }
    }
}

/// No route gets a notice twice, even if it serves several marts.
fn deliveries(project: &Project, environment: &Environment, kind: NoticeKind, concern: &Concern) -> Vec<NewDelivery> {
    let direct =
        environment.routes().filter(|(_, route)| route.level.is_none() && route.takes(kind) && route.covers(concern));
    let mut all: Vec<NewDelivery> = direct.map(|(name, route)| NewDelivery::at_once(name, route.purpose())).collect();
    all.extend(
        concern
            .marts
            .iter()
            .filter(|_| concern.is_headline)
            .flat_map(|mart| ladder(&project.marts.items[mart], environment, kind, concern)),
    );
    all.sort_by(|a, b| (&a.route, a.delay).cmp(&(&b.route, b.delay)));
    all.dedup_by(|a, b| a.route == b.route);
    all.sort_by_key(|delivery| delivery.delay);
    all
}

/// A level that no route serves is passed over, and costs no time.
fn ladder(mart: &Mart, environment: &Environment, kind: NoticeKind, concern: &Concern) -> Vec<NewDelivery> {
    let routes_of = |level: &String| -> Vec<NewDelivery> {
        let serving: Vec<_> = environment.routes().filter(|(_, route)| route.level.as_ref() == Some(level)).collect();
        if serving.is_empty() && kind.needs_action() && environment.smtp.is_some() && mailboxes(level).is_ok() {
            return vec![NewDelivery::at_once(level.clone(), String::new())];
        }
        serving
            .into_iter()
            .filter(|(_, route)| route.takes(kind) && route.covers(concern))
            .map(|(name, route)| NewDelivery::at_once(name, route.purpose()))
            .collect()
    };
    let served = mart.support.iter().map(|level| (level, routes_of(level))).filter(|(_, routes)| !routes.is_empty());
    let rungs = (0..).zip(served).take(if kind.needs_action() { usize::MAX } else { 1 });
    let deliveries = rungs.flat_map(|(rung, (level, routes)): (u32, _)| {
        routes.into_iter().map(move |route| NewDelivery {
            level: Some(level.clone()),
            delay: mart.escalate_after() * rung,
            escalation: rung > 0,
            ..route
        })
    });
    deliveries.collect()
}
