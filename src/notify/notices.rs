//! What people do with notices: read them, acknowledge them, and try a route.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::courier::attempt;
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::name::hint;
use crate::model::notice::{DeliveryState, Details, Notice, NoticeKind};
use crate::model::role::Right;
use crate::repository::deliveries::{DeliveryRow, NewDelivery};
use crate::repository::notices::NoticeRow;
use crate::runs::history::withhold;

#[derive(Debug, Serialize, JsonSchema)]
pub struct FiledNotice {
    pub id: i64,
    #[serde(flatten)]
    pub notice: Notice,
    pub acknowledged_by: Option<String>,
    pub acknowledged_at: Option<Moment>,
    pub deliveries: Vec<Delivery>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Delivery {
    pub route: String,
    /// The support level that it is for.
    pub level: Option<String>,
    pub state: DeliveryState,
    /// The next try, or when it was sent or dropped.
    pub at: Moment,
    pub tries: i32,
    /// Whom it reached, or why it has not.
    pub remark: Option<String>,
}

/// Newest first.
pub fn list(context: &Context, environment: &str, paging: &Paging) -> Result<Page<FiledNotice>> {
    context.repository.read(|db| {
        let page = db.notices(environment, paging)?;
        let mut deliveries = db.deliveries_of_all(page.items.iter().map(|row| row.id))?;
        Ok(page.map(|row| filed(context, deliveries.remove(&row.id).unwrap_or_default(), row)))
    })
}

pub fn show(context: &Context, id: i64) -> Result<FiledNotice> {
    context.repository.read(|db| Ok(filed(context, db.deliveries_of(id)?, db.notice(id)?)))
}

/// Stops the escalation. Whoever takes one failure of a run in hand has the others that it has had so far too.
pub fn acknowledge(context: &Context, id: i64) -> Result<FiledNotice> {
    let Notice { environment, details, .. } = show(context, id)?.notice;
    let (object, by) = (format!("notice {id}"), &context.actor.name);
    context.change(
        Action {
            right: Right::Acknowledge,
            name: "notice.acknowledge",
            object: &object,
            environment: Some(&environment),
        },
        |change| {
            let notices = details.root.map_or(Ok(vec![id]), |root| change.db.notices_about(root))?;
            notices.into_iter().try_for_each(|id| change.db.acknowledge_notice(id, by))
        },
    )?;
    show(context, id)
}

/// Sends a notice along one route, once, and waits for the outcome.
pub fn try_route(context: &Context, environment: &str, route: &str) -> Result<FiledNotice> {
    let project = context.live(environment)?;
    let own = project.environment(environment)?;
    if own.route(route).is_none() {
        return Err(Error::not_found(format!(
            "`{environment}` has no route `{route}`{}",
            hint(route, own.routes().map(|(name, _)| name))
        )));
    }
    let delivery = context.change(
        Action { right: Right::Run, name: "notice.test", object: route, environment: Some(environment) },
        |change| {
            let details = Details {
                note: Some(format!("Sent by {}. Nothing is wrong.", context.actor.name)),
                ..Details::default()
            };
            let subject = format!("a test of the route {route}");
            let notice = Notice {
                kind: NoticeKind::Test,
                subject,
                environment: environment.to_owned(),
                at: change.db.now()?,
                details,
            };
            let id = change.db.insert_notice(&notice)?;
            // The delay keeps a server's courier away from it.
            change.db.insert_delivery(
                id,
                environment,
                &NewDelivery {
                    delay: Duration::from_secs(600),
                    ..NewDelivery::at_once(route.to_owned(), String::new())
                },
            )?;
            Ok(change.db.deliveries_of(id)?.remove(0))
        },
    )?;
    show(context, attempt(context, DeliveryRow { tries: 1, ..delivery })?.notice)
}

fn filed(
    context: &Context,
    deliveries: Vec<DeliveryRow>,
    NoticeRow { id, content, acknowledged_by, acknowledged_at }: NoticeRow,
) -> FiledNotice {
    let mut notice = content.0;
    withhold(context, &notice.environment, &mut notice.details.error);
    let delivery = |DeliveryRow { route, level, state, due_at, tries, mut remark, .. }| {
        if state != DeliveryState::Sent && tries > 0 {
            withhold(context, &notice.environment, &mut remark);
        }
        Delivery { route, level, state, at: due_at, tries, remark }
    };
    let deliveries = deliveries.into_iter().map(delivery).collect();
    FiledNotice { id, notice, acknowledged_by, acknowledged_at, deliveries }
}

impl FiledNotice {
    pub fn is_open(&self) -> bool {
        self.notice.kind.needs_action() && self.acknowledged_by.is_none()
    }

    /// How far its deliveries have got, in a few words.
    pub fn progress(&self) -> String {
        let tally = |words: &str, counts: fn(&Delivery) -> bool| {
            Some(self.deliveries.iter().filter(|delivery| counts(delivery)).count())
                .filter(|count| *count > 0)
                .map(|count| format!("{count} {words}"))
        };
        let parts = [
            tally("sent", |delivery| delivery.state == DeliveryState::Sent),
            tally("stuck", |delivery| delivery.state == DeliveryState::Pending && delivery.remark.is_some()),
            tally("to come", |delivery| delivery.state == DeliveryState::Pending && delivery.remark.is_none()),
            tally("not needed", |delivery| delivery.state == DeliveryState::Dropped && delivery.tries == 0),
            tally("dropped", |delivery| delivery.state == DeliveryState::Dropped && delivery.tries > 0),
            self.deliveries.is_empty().then(|| "no route takes it".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Tabular for FiledNotice {
    const HEADINGS: &[&str] = &["id", "at", "kind", "subject", "deliveries", "acknowledged_by"];

    fn cells(&self) -> Vec<String> {
        let Notice { at, kind, subject, .. } = &self.notice;
        vec![
            self.id.to_string(),
            at.to_string(),
            kind.to_string(),
            subject.clone(),
            self.progress(),
            cell(self.acknowledged_by.as_ref()),
        ]
    }
}
