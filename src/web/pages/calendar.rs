use askama::Template;
use chrono::{Datelike, Months, NaiveDate};

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::schedule::calendar::{self, CalendarRequest, Entry};
use crate::web::reply::Reply;
use crate::web::request::Request;

const ENTRIES_IN_A_CELL: usize = 6;

#[derive(Template)]
#[template(path = "calendar.html")]
struct Calendar<'a> {
    frame: Frame<'a>,
    days: Vec<Day>,
    /// For a month, the cells before its first day. None for a single day.
    blanks: Option<u32>,
    /// The labels and addresses of other months.
    neighbours: Vec<(String, String)>,
    pager: Pager,
}

struct Day {
    date: NaiveDate,
    is_today: bool,
    href: String,
    entries: Vec<Entry>,
    more: usize,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (wanted, today): (CalendarRequest, _) = (request.filter()?, request.context.today());
    let dates = wanted.dates(today)?;
    let (first, is_month) = (dates[0], wanted.date.is_none());
    let frame = Frame::new(request, first.format(if is_month { "%B %Y" } else { "%A, %-d %B %Y" }).to_string())?;
    let (all, paging): (_, Paging) =
        (calendar::entries(&request.context, &frame.environment, &wanted)?, request.filter()?);
    // A month is not paged: a day that has too much links to its own list.
    let page = match is_month {
        true => Page { items: all.iter().filter(|entry| paging.finds(entry)).collect(), next: None },
        false => paging.slice(all.iter())?,
    };
    let (pager, entries) = (Pager::new(request, &page), page.items);
    let day = |date: NaiveDate| {
        let own = &entries[entries.partition_point(|entry| entry.business_date < date)
            ..entries.partition_point(|entry| entry.business_date <= date)];
        let shown: Vec<Entry> =
            own.iter().copied().take(if is_month { ENTRIES_IN_A_CELL } else { usize::MAX }).cloned().collect();
        let href = request.address_with(&[("month", ""), ("date", &date.to_string())]);
        Day { date, is_today: date == today, href, more: own.len() - shown.len(), entries: shown }
    };
    let months = if is_month { vec![first - Months::new(1), first + Months::new(1)] } else { vec![first] };
    let neighbour = |day: NaiveDate| {
        (
            day.format("%B").to_string(),
            request.address_with(&[("date", ""), ("cursor", ""), ("month", &day.format("%Y-%m").to_string())]),
        )
    };
    let blanks = is_month.then(|| first.weekday().num_days_from_monday());
    Reply::page(&Calendar {
        frame,
        days: dates.into_iter().map(day).collect(),
        blanks,
        neighbours: months.into_iter().map(neighbour).collect(),
        pager,
    })
}

impl Calendar<'_> {
    fn href(&self, entry: &Entry) -> String {
        match (entry.run, entry.count) {
            (Some(run), 1) => format!("/runs/{run}"),
            (Some(_), _) => format!("{}&date={}", self.frame.link_by_name("/runs", &entry.name), entry.business_date),
            (None, _) => self.frame.schedule(&entry.name, ""),
        }
    }

    /// With the weekday where that is not the business date's.
    fn start(&self, entry: &Entry, at: &Moment) -> String {
        let local = at.in_zone(self.frame.request.context.zone());
        local.format(if local.date_naive() == entry.business_date { "%H:%M" } else { "%a %H:%M" }).to_string()
    }
}
