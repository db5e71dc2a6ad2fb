//! The promised times as an iCalendar feed.

use std::collections::HashMap;
use std::time::Duration;

use chrono::Utc;
use ics::components::Property;
use ics::properties::{Description, DtEnd, DtStart, Summary, Transp, URL};
use ics::{Event, ICalendar, escape_text};

use super::reply::Reply;
use super::request::Request;
use crate::arrivals::board::{BoardRequest, board};
use crate::arrivals::timetable::{Fixture, fixtures};
use crate::model::arrival::ArrivalStatus;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::secret::url_encoded;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Calendars draw an event without a length badly.
const EVENT_LENGTH: Duration = Duration::from_secs(15 * 60);

pub fn serve(request: &Request) -> Result<Reply> {
    let question =
        format!("the feed of {} at {}, {:?}", request.environment()?, request.origin(), request.asked("mart"));
    Ok(Reply::bytes("text/calendar; charset=utf-8", request.context.lately(question, || calendar(request))?))
}

/// It has nothing that depends on who asks.
fn calendar(request: &Request) -> Result<String> {
    let (context, environment, now) = (&request.context, request.environment()?, Moment::from(Utc::now()));
    let wanted = BoardRequest { date: None, ..request.filter()? };
    let standing = board(context, &environment, &wanted)?;
    let standing: HashMap<_, _> =
        standing.iter().map(|arrival| ((&arrival.mart, arrival.business_date, arrival.promised_at), arrival)).collect();

    let mut calendar = ICalendar::new("2.0", "-//Backroom//Arrivals//EN");
    calendar.push(Property::new("X-WR-CALNAME", text(&format!("Data arrivals: {}", context.settings.name))));
    calendar.push(Property::new("X-PUBLISHED-TTL", "PT1H"));
    for fixture in fixtures(context, &environment, wanted.mart.as_deref(), (now.before(DAY * 7), now.after(DAY * 35)))?
    {
        let Fixture { mart, title, business_date, part, promised_at: Some(promised_at), arrived_at, .. } = &fixture
        else {
            continue;
        };
        let arrival = standing.get(&(mart, *business_date, Some(*promised_at)));
        let status = arrival
            .map(|arrival| arrival.status)
            .or(fixture.status)
            .filter(|status| *status != ArrivalStatus::Scheduled);
        let about = match (arrived_at, arrival) {
            (Some(at), _) => format!("It arrived at {}.", at.local(context.zone())),
            (None, Some(arrival)) => arrival.waiting_for.clone(),
            (None, None) => String::new(),
        };
        let mut event = Event::new(
            text(&format!("{mart}-{business_date}-{part}@{environment}.{}", context.settings.name)),
            stamp(now),
        );
        event.push(DtStart::new(stamp(*promised_at)));
        event.push(DtEnd::new(stamp(promised_at.after(EVENT_LENGTH))));
        event.push(Summary::new(text(&format!(
            "{title}: {}",
            status.map_or("Due", ArrivalStatus::in_words).to_lowercase()
        ))));
        event.push(Description::new(text(format!("The data for {business_date}. {about}").trim())));
        event.push(URL::new(format!(
            "{}/marts/{}?env={}",
            request.origin(),
            url_encoded(mart),
            url_encoded(&environment)
        )));
        event.push(Transp::transparent());
        calendar.add_event(event);
    }
    Ok(calendar.to_string())
}

fn text(plain: &str) -> String {
    escape_text(plain.replace(char::is_control, " ")).into_owned()
}

fn stamp(at: Moment) -> String {
    at.naive().format("%Y%m%dT%H%M%SZ").to_string()
}
