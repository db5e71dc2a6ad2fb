//! A load's watermarks: where they stand as it begins, and where it moves them in its transaction.

use std::collections::BTreeSet;

use super::gathering::Marks;
use super::source::Source;
use crate::model::column::column_name;
use crate::model::definition::load::Load;
use crate::model::definition::signal::SIGNAL_PARAM;
use crate::model::definition::source::{LoadSource, WATERMARK_PARAM};
use crate::model::error::{Error, Result};
use crate::model::param::BUILT_IN;
use crate::runner::attempt::Attempt;
use crate::sql::script::split;
use crate::warehouse::connection::Connection;
use crate::warehouse::watermarks::{self, BETWEEN, Mark};

/// Those that have moved from their start.
pub fn standing(warehouse: &mut dyn Connection, attempt: &Attempt, load: &Load) -> Result<Marks> {
    let (order, mut marks) = (&attempt.order, Marks::new());
    if !load.has_a_watermark() {
        return Ok(marks);
    } else if order.intake.reload {
        return Err(Error::conflict(
            "a load with a watermark has no occasion to reload; use `backroom backout`, or `backroom watermark set`",
        ));
    }
    let all = watermarks::of_job(warehouse, &order.job)?;
    for (name, source) in &load.from {
        let Some(ours) = mark_of(attempt, load, (name, source), String::new()) else { continue };
        let found = all.iter().rfind(|mark| mark.source == *name && mark.serves(&ours.place));
        let is_for_other_values = |mark: &&Mark| mark.source == *name && mark.serves(table_in(&ours.place));
        if let Some(other) = all.iter().rfind(is_for_other_values)
            && found.is_none()
            && source.watermark.as_ref().is_some_and(|watermark| watermark.per.is_none())
        {
            return Err(Error::conflict(format!(
                "the watermark of `{name}` was kept for {}, and this run is for {}; list in its `per` the parameters whose values each have their own rows, or set `per = []`",
                other.place, ours.place
            )));
        }
        match found.filter(|mark| !mark.value.is_empty()) {
            Some(mark) if mark.column != ours.column => {
                return Err(Error::conflict(format!(
                    "the watermark of `{name}` was kept for `{}`, and is now on `{}`; give it a value with `backroom watermark set {}`",
                    mark.column, ours.column, order.job
                )));
            }
            found => marks.extend(found.map(|mark| (name.clone(), mark.clone()))),
        }
    }
    Ok(marks)
}

pub fn advance(warehouse: &mut dyn Connection, attempt: &Attempt, load: &Load, sources: &[Source]) -> Result<()> {
    for ((name, settings), source) in load.from.iter().zip(sources) {
        if let Some(mark) =
            source.highest().and_then(|value| mark_of(attempt, load, (name, settings), value.to_owned()))
        {
            watermarks::record(warehouse, &attempt.order.job, &mark)?;
            attempt.reporter.log(format!("the watermark of `{name}` moves to {} with the commit", mark.value));
        }
    }
    Ok(())
}

fn mark_of(attempt: &Attempt, load: &Load, (name, source): (&str, &LoadSource), value: String) -> Option<Mark> {
    let (order, watermark) = (&attempt.order, source.watermark.as_ref()?);
    let queries = source.query.iter().chain(&load.query).chain(load.tables().iter().flat_map(|target| &target.query));
    let statements: Vec<_> = queries.flat_map(|text| split(text).unwrap_or_default()).collect();
    let used = statements.iter().flat_map(|statement| statement.params());
    let names: BTreeSet<&str> = match &watermark.per {
        Some(names) => names.iter().map(String::as_str).collect(),
        None => {
            used.filter(|name| !BUILT_IN.contains(name) && ![SIGNAL_PARAM, WATERMARK_PARAM].contains(name)).collect()
        }
    };
    let part = |name: &str| format!("{BETWEEN}{name}={}", order.params.get(name).map_or("", |param| &param.value));
    let place = load.tables().first()?.table().identity().to_owned() + &String::from_iter(names.into_iter().map(part));
    let column = column_name(&watermark.column);
    Some(Mark {
        source: name.to_owned(),
        place: attempt.reporter.mask.apply(&place),
        column,
        value,
        batch_id: Some(order.batch_id),
    })
}

fn table_in(place: &str) -> &str {
    place.split(BETWEEN).next().unwrap_or_default()
}
