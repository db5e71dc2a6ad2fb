use std::sync::Arc;

use askama::Template;

use super::frame::{Frame, Tab};
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::model::role::Right;
use crate::model::secret::url_encoded;
use crate::model::table::TableName;
use crate::usage::collect;
use crate::usage::picture::{Filter, Picture, Status, pictures};
use crate::usage::reports::line::{Line, Report, readable, report};
use crate::usage::reports::{advice, dormancy, structures, tables, volumes};
use crate::web::drawing::usage::{Chart, of_queries, of_sizes};
use crate::web::reply::Reply;
use crate::web::request::Request;

const TABS: [(&str, &str); 9] = [
    tab::<tables::TableUsage>(),
    tab::<advice::Advice>(),
    tab::<dormancy::DormantTable>(),
    tab::<dormancy::DormantColumn>(),
    tab::<structures::AggregateUsage>(),
    tab::<structures::IndexUsage>(),
    tab::<volumes::Volume>(),
    tab::<tables::Reader>(),
    tab::<tables::Unparsed>(),
];
const BAR_WIDTH: f64 = 60.0;

#[derive(Template)]
#[template(path = "usage.html")]
struct Usage<'a> {
    frame: Frame<'a>,
    about: &'a str,
    tabs: Vec<Tab>,
    /// The part of the query that goes with it to another report.
    kept: String,
    charts: &'a [Chart],
    sheet: Sheet,
    pager: Pager,
    may_collect: bool,
}

/// Some rows of a report, as people read them.
pub struct Sheet {
    pub name: &'static str,
    /// Each with whether it heads numbers.
    pub headings: Vec<(String, bool)>,
    pub rows: Vec<Vec<Cell>>,
    pub observed: String,
    pub is_observed: bool,
}

pub struct Cell {
    pub text: String,
    pub link: Option<String>,
    pub status: Option<Status>,
    pub bar: Option<f64>,
}

/// For a table's own page.
pub struct OfATable {
    pub charts: Vec<Chart>,
    pub sheets: Vec<(&'static str, Sheet)>,
}

const fn tab<T: Line>() -> (&'static str, &'static str) {
    (T::NAME, T::TITLE)
}

pub fn list<T: Line>(request: &Request, paging: &Paging) -> Result<Page<T>> {
    let (context, environment, filter): (_, _, Filter) = (&request.context, request.environment()?, request.filter()?);
    let question = format!("the usage report {} of {environment}, {filter:?}", T::NAME);
    let found = context.lately(question, || report::<T>(context, &environment, &filter).map(Arc::new))?;
    Ok(paging.slice(&found.lines)?.cloned())
}

pub fn show<T: Line>(request: &Request) -> Result<Reply> {
    let (frame, paging) = (Frame::new(request, format!("Usage: {}", T::TITLE))?, request.filter::<Paging>()?);
    let (context, environment, filter): (_, _, Filter) = (&request.context, &frame.environment, request.filter()?);
    let drawn = context.lately(format!("the usage page {} of {environment}, {filter:?}", T::NAME), || {
        let all = pictures(context, environment, &filter)?;
        let charts = match T::NAME {
            volumes::Volume::NAME => of_sizes(&all)?,
            "tables" | "days" | "hours" => of_queries(&all)?,
            _ => Vec::new(),
        };
        Ok(Arc::new((Report::<T>::of(&all)?, charts)))
    })?;
    let (found, charts) = &*drawn;
    let page = paging.slice(&found.lines)?;
    let kept: String = ["table", "since"]
        .iter()
        .filter(|key| !request.asked(key).is_empty())
        .map(|key| format!("&{key}={}", url_encoded(request.asked(key))))
        .collect();
    let tabs = TABS
        .iter()
        .map(|(name, title)| Tab {
            label: (*title).to_owned(),
            href: frame.link(&format!("/usage/{name}")) + &kept,
            is_current: *name == T::NAME,
        })
        .collect();
    let (sheet, pager, may_collect) =
        (Sheet::of(&frame, found, &page.items), Pager::new(request, &page), frame.may(Right::Report));
    Reply::page(&Usage { frame, about: T::ABOUT, tabs, kept, charts, sheet, pager, may_collect })
}

pub fn collect_now(request: &Request) -> Result<Reply> {
    collect::collect(&request.context, &request.environment()?, None)?;
    Ok(Reply::see_other(Frame::new(request, "")?.link("/usage")))
}

pub fn of_a_table(frame: &Frame<'_>, table: &TableName) -> Result<Arc<OfATable>> {
    let question = format!("the usage of {table} in {}", frame.environment);
    frame.request.context.lately(question, || work_out(frame, table).map(Arc::new))
}

fn work_out(frame: &Frame<'_>, table: &TableName) -> Result<OfATable> {
    fn titled<T: Line>(frame: &Frame<'_>, all: &[Picture<'_>]) -> Result<(&'static str, Sheet)> {
        let found = Report::<T>::of(all)?;
        Ok((T::TITLE, Sheet::of(frame, &found, &found.lines.iter().take(20).collect::<Vec<_>>())))
    }
    let all =
        pictures(&frame.request.context, &frame.environment, &Filter { table: Some(table.clone()), since: None })?;
    let mut sheets = vec![titled::<tables::TableUsage>(frame, &all)?];
    let further = [titled::<tables::Reader>, titled::<dormancy::DormantColumn>, titled::<volumes::Volume>]
        .map(|sheet| sheet(frame, &all));
    sheets.extend(
        further.into_iter().collect::<Result<Vec<_>>>()?.into_iter().filter(|(_, sheet)| !sheet.rows.is_empty()),
    );
    Ok(OfATable { charts: of_queries(&all)?, sheets })
}

impl Sheet {
    fn of<T: Line>(frame: &Frame<'_>, report: &Report<T>, lines: &[&T]) -> Self {
        let (zone, shown, rows) =
            (frame.request.context.zone(), report.shown(), lines.iter().map(|line| line.cells()).collect::<Vec<_>>());
        let is_numeric = |at: usize| T::HEADINGS[at] != "user" && rows.iter().any(|row| row[at].parse::<f64>().is_ok());
        let most = |at: usize| rows.iter().filter_map(|row| row[at].parse::<f64>().ok()).fold(1.0, f64::max);
        let mosts: Vec<f64> = (0..T::HEADINGS.len()).map(most).collect();
        let cell = |at: usize, value: &str| Cell {
            text: readable(T::HEADINGS[at], value, zone),
            link: (T::HEADINGS[at] == "table")
                .then(|| format!("{}&table={}", frame.link("/usage"), url_encoded(value))),
            status: value.parse().ok().filter(|_| T::HEADINGS[at] == "status"),
            bar: value
                .parse::<f64>()
                .ok()
                .filter(|_| T::HEADINGS[at] == T::DRAWN && rows.len() > 1)
                .map(|value| (value / mosts[at] * BAR_WIDTH).ceil()),
        };
        let heading = |at: &usize| {
            (
                T::HEADINGS[*at]
                    .replace("_seconds", "")
                    .replace("bytes_", "")
                    .replace("bytes", "size")
                    .replace('_', " "),
                is_numeric(*at),
            )
        };
        Self {
            name: T::NAME,
            headings: shown.iter().map(heading).collect(),
            rows: rows.iter().map(|row| shown.iter().map(|at| cell(*at, &row[*at])).collect()).collect(),
            observed: report.observed.in_words(zone),
            is_observed: report.observed.is_some(),
        }
    }
}
