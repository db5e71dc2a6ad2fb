//! One try at one delivery, along its route as that is now: a mended address, or an override, counts at once.

use super::{command, mail, subscribers, webhook};
use crate::context::Context;
use crate::model::definition::environment::Environment;
use crate::model::definition::notify::{Notify, mailboxes};
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::notice::{DeliveryState, Letter, Notice};
use crate::model::overrides::{NOBODY, OverrideKind};
use crate::model::secret::url_encoded;
use crate::repository::deliveries::DeliveryRow;
use crate::runs::surroundings::Surroundings;

pub enum Sent {
    To(String),
    /// With the reason.
    Nowhere(String),
}

pub fn send(context: &Context, notice: &Notice, delivery: &mut DeliveryRow) -> Result<Sent> {
    let Some(project) = context.in_force(&notice.environment)? else {
        return Ok(Sent::Nowhere("nothing is live here".into()));
    };
    let mut surroundings = Surroundings::new(context, &project, &notice.environment)?;
    let own = project.environment(&notice.environment)?;
    if delivery.route == subscribers::ROUTE {
        return to_subscriber(&mut surroundings, notice, delivery);
    }
    let Some(name) = present_name(own, notice, delivery) else {
        return Ok(Sent::Nowhere(format!("there is no longer a route `{}` that takes it", delivery.route)));
    };
    let redirect = surroundings.overrides.get(OverrideKind::Route, &name).cloned();
    let target = redirect.as_ref().map_or(name, |set| set.value.clone());
    let by_override = cell(redirect.map(|set| format!(", by an override of {}", set.set_by)));
    let route = match own.route(&target) {
        Some(route) => route.clone(),
        None if target.contains('@') => Notify { email: vec![target], ..Notify::default() },
        None if target == NOBODY => return Ok(Sent::Nowhere(format!("sent to nobody{by_override}"))),
        None => return Ok(Sent::Nowhere(format!("there is no longer a route `{target}`"))),
    };
    let level = delivery.level.clone();
    let letter = letter(context, notice, delivery, level.as_deref())?;
    let sent = match (&route.webhook, &route.command) {
        (Some(url), _) => webhook::post(&mut surroundings, url, route.signing_key.as_deref(), &letter),
        (_, Some(text)) => command::run(&mut surroundings, text, &route.secrets, &letter),
        _ => mail::send(&mut surroundings, &route.email, &letter, &mut delivery.reached.0),
    };
    sent.map(|whom| Sent::To(format!("{}{by_override}", surroundings.mask().apply(&whom))))
        .map_err(|error| surroundings.masked(error))
}

fn to_subscriber(surroundings: &mut Surroundings<'_>, notice: &Notice, delivery: &mut DeliveryRow) -> Result<Sent> {
    let Surroundings { context, project, environment, .. } = *surroundings;
    let Some(address) = subscribers::address(context, environment, &delivery.purpose)? else {
        return Ok(Sent::Nowhere(format!("{} is no longer subscribed", delivery.purpose)));
    };
    if project.environment(environment)?.smtp.is_none() {
        return Ok(Sent::Nowhere(format!("environments/{environment}.toml has no [smtp]")));
    }
    let page = match &notice.details.marts[..] {
        [mart] => format!("marts/{}", url_encoded(mart)),
        _ => "arrivals".to_owned(),
    };
    let link = format!("{}/{page}?env={}", context.url()?, url_encoded(environment));
    let letter = Letter { link, is_for_subscriber: true, ..letter(context, notice, delivery, None)? };
    // The address is a user's own text, so it is not filled in as a route's is.
    let sent = mail::send_to(surroundings, &mailboxes(&address)?, &letter, &mut delivery.reached.0);
    sent.map(|_| Sent::To(format!("mailed to {}", delivery.purpose))).map_err(|error| surroundings.masked(error))
}

/// An edit may have given the route's default name to another.
fn present_name(environment: &Environment, notice: &Notice, delivery: &DeliveryRow) -> Option<String> {
    let named = environment.route(&delivery.route);
    if delivery.purpose.is_empty()
        || named.is_some_and(|route| route.name.is_some() || route.purpose() == delivery.purpose)
    {
        return Some(delivery.route.clone());
    }
    let moved = environment.routes().find(|(_, route)| route.purpose() == delivery.purpose).map(|(name, _)| name);
    moved.or_else(|| {
        named.filter(|route| route.takes(notice.kind) && route.level == delivery.level).map(|_| delivery.route.clone())
    })
}

fn letter<'a>(
    context: &'a Context,
    notice: &'a Notice,
    delivery: &DeliveryRow,
    level: Option<&'a str>,
) -> Result<Letter<'a>> {
    let (repository, siblings) =
        context.repository.read(|db| Ok((db.identity()?, db.deliveries_of(delivery.notice)?)))?;
    let base = context.url()?;
    let own_page = format!("{base}/notices/{}", delivery.notice);
    let goes_further = siblings
        .iter()
        .any(|other| other.escalation && other.id != delivery.id && other.state == DeliveryState::Pending);
    Ok(Letter {
        id: delivery.notice,
        delivery: format!("{repository:.12}-{}", delivery.id),
        project: &context.settings.name,
        notice,
        level,
        link: notice.details.batch_id.map_or(own_page.clone(), |run| format!("{base}/runs/{run}")),
        acknowledge: goes_further.then_some(own_page),
        is_for_subscriber: false,
    })
}
