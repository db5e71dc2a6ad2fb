//! The users who have subscribed to a mart share one route. A delivery's `purpose` is the user's name.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::model::arrival::ArrivalStatus;
use crate::model::error::Result;
use crate::model::event::Event;
use crate::repository::deliveries::NewDelivery;

/// No route of a project can have this name.
pub const ROUTE: &str = "(subscribers)";

pub fn deliveries(context: &Context, event: &Event) -> Result<Vec<NewDelivery>> {
    let (mart, is_routine) = match event {
        Event::MartChanged(news) => (Some(&news.mart), news.status == ArrivalStatus::Arrived && !news.was_delayed),
        Event::Announced { mart, .. } => (mart.as_ref(), false),
        _ => return Ok(Vec::new()),
    };
    let all = context.repository.read(|db| db.subscriptions(event.environment()))?.into_iter();
    let concerned = all.filter(|subscription| {
        mart.is_none_or(|mart| *mart == subscription.mart) && !(is_routine && subscription.only_delays)
    });
    let users: BTreeSet<String> = concerned.map(|subscription| subscription.user).collect();
    Ok(users.into_iter().map(|user| NewDelivery::at_once(ROUTE.to_owned(), user)).collect())
}

/// None once the user has no subscription left, so that unsubscribing also ends what is stuck.
pub fn address(context: &Context, environment: &str, user: &str) -> Result<Option<String>> {
    context.repository.read(|db| {
        let is_subscribed = db.subscriptions(environment)?.iter().any(|subscription| subscription.user == user);
        Ok(db.user(user)?.filter(|_| is_subscribed).and_then(|user| user.email))
    })
}
