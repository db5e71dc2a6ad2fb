use std::collections::HashMap;

use askama::Template;
use chrono::{NaiveDate, TimeDelta};

use super::clock::Clock;
use super::frame::Frame;
use super::shapes::Shaped;
use crate::access::feed_keys;
use crate::arrivals::board::is_public;
use crate::arrivals::marts::{self, MartSummary};
use crate::arrivals::timetable::{Fixture, WeekRequest, week};
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::model::secret::Secret;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "timetable.html")]
struct Timetable<'a> {
    frame: Frame<'a>,
    clock: Clock,
    days: Vec<NaiveDate>,
    /// Each mart, with its promises on each day.
    rows: Vec<(MartSummary, Vec<Vec<Fixture>>)>,
    /// The addresses of the week before and the week after.
    neighbours: [String; 2],
    is_public: bool,
    /// A new key, which cannot be shown again.
    key: Option<&'a str>,
}

pub fn show(request: &Request) -> Result<Reply> {
    page(request, None)
}

pub fn make_key(request: &Request) -> Result<Reply> {
    let key = feed_keys::create(&request.context)?;
    let mut request = request.clone();
    "/timetable".clone_into(&mut request.path);
    page(&request, Some(&key))
}

fn page(request: &Request, key: Option<&Secret>) -> Result<Reply> {
    let (context, frame, clock) = (&request.context, Frame::new(request, "Timetable")?, Clock::of(request)?);
    let (wanted, paging): (WeekRequest, Paging) = (request.filter()?, request.filter()?);
    let (days, fixtures) = week(context, &frame.environment, &wanted, clock.zone)?;
    let mut by_day: HashMap<(String, NaiveDate), Vec<Fixture>> = HashMap::new();
    for fixture in fixtures {
        by_day.entry((fixture.mart.clone(), fixture.listed_at.date_in(clock.zone))).or_default().push(fixture);
    }
    let mut marts = marts::list(context, &frame.environment)?;
    marts.retain(|mart| paging.finds(mart) && wanted.mart.as_ref().is_none_or(|name| *name == mart.name));
    let row = |mart: MartSummary| {
        let cells = days.iter().map(|day| by_day.remove(&(mart.name.clone(), *day)).unwrap_or_default()).collect();
        (mart, cells)
    };
    let rows = marts.into_iter().map(row).collect();
    let neighbours =
        [-7, 7].map(|shift| request.address_with(&[("from", &(days[0] + TimeDelta::days(shift)).to_string())]));
    let is_public = is_public(context, &frame.environment);
    Reply::page(&Timetable { frame, clock, days, rows, neighbours, is_public, key: key.map(Secret::expose) })
}
