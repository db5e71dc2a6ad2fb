//! Who reads the tables and the columns that a release changes or drops.

use std::collections::{BTreeMap, BTreeSet};

use super::structure::{Block, Section};
use crate::model::error::Result;
use crate::model::table::TableName;
use crate::model::usage::inventory::Finder;
use crate::model::usage::record::{Observed, Source};
use crate::model::usage::tally::ALL;
use crate::model::wording::count;
use crate::releases::candidate::Candidate;
use crate::releases::diff::{How, Kind};
use crate::usage::picture::{Filter, Picture, Status, pictures};

const READERS_NAMED: usize = 25;

/// By table, and column if it is of one alone.
type Changes = BTreeMap<(TableName, Option<String>), BTreeSet<String>>;

pub fn readers(candidate: &Candidate<'_>) -> Result<Section> {
    let (changes, zone) = (changes(candidate), candidate.context.zone());
    let pictures = if changes.is_empty() {
        Vec::new()
    } else {
        pictures(candidate.context, candidate.target, &Filter::default())?
    };
    let finders: Vec<_> = pictures.iter().map(|picture| (picture, Finder::new(&picture.record.inventory))).collect();
    let mut rows = Vec::new();
    for ((table, column), what) in changes {
        let known = finders
            .iter()
            .map(|(picture, finder)| (*picture, finder.find(&table)))
            .find(|(picture, table)| picture.status(table) != Status::Unknown);
        let who = known.map(|(picture, table)| who_reads(picture, &table, column.as_deref())).transpose()?;
        let name = column.map_or(table.to_string(), |column| format!("{table}.{column}"));
        rows.push([name, Vec::from_iter(what).join("\n"), who.unwrap_or("Not known".to_owned())]);
    }
    let observed = Observed::of(pictures.iter().flat_map(|picture| picture.record.periods_from(None)));
    let lead = (!rows.is_empty()).then(|| Block::Text(observed.in_words(zone)));
    Ok(Section::new(
        "Readers affected",
        lead.into_iter().chain(Block::table(["Table or column", "Change", "Read by"], rows)),
        "No existing table changes.",
    ))
}

fn who_reads(picture: &Picture<'_>, table: &TableName, column: Option<&str>) -> Result<String> {
    let (zone, readers) = (picture.context.zone(), picture.readers(table, None)?);
    let named = readers.iter().filter_map(|row| {
        let last =
            column.map_or(Some(&row.count.last_at), |column| row.columns.0.get(column).max(row.columns.0.get(ALL)))?;
        Some(format!("{} (last on {})", row.reader, last.date_in(zone)))
    });
    let mut named: Vec<String> = named.collect();
    if let Some(more) = named.len().checked_sub(READERS_NAMED + 1) {
        named.splice(READERS_NAMED.., [format!("and {}", count(more as i64 + 1, "other"))]);
    }
    let is_logged = picture.record.observed(&[Source::QueryLog], None).is_some();
    Ok(match picture.status(table) {
        _ if !named.is_empty() => named.join(", "),
        Status::Used if readers.is_empty() || !is_logged => {
            "Somebody: it is scanned, and no query log names its readers".to_owned()
        }
        _ => "Nobody was seen".to_owned(),
    })
}

fn changes(candidate: &Candidate<'_>) -> Changes {
    let mut all = Changes::new();
    let mut add = |table: &TableName, column: Option<&String>, what: String| {
        all.entry((table.identity().into(), column.cloned())).or_default().insert(what)
    };
    for found in candidate.rehearsal.found.values().filter(|found| found.failure.is_none()) {
        for (table, before) in &found.before {
            let Some(after) = found.after.get(table) else {
                add(table, None, "It is dropped".to_owned());
                continue;
            };
            for column in before.keys().chain(after.keys()) {
                match (before.get(column), after.get(column)) {
                    (Some(_), None) if after.keys().any(|new| !before.contains_key(new)) => {
                        add(table, Some(column), "It is dropped or renamed".to_owned())
                    }
                    (Some(_), None) => add(table, Some(column), "It is dropped".to_owned()),
                    (None, _) => add(table, None, format!("It gets the column {column}")),
                    (Some(old), Some(new)) => {
                        old != new && add(table, Some(column), format!("Its type goes from {old} to {new}"))
                    }
                };
            }
        }
        for loss in found.losses.iter().filter(|loss| !found.before.contains_key(&loss.table)) {
            add(&loss.table, loss.column.as_ref(), "It is dropped".to_owned());
        }
    }
    for change in candidate.changes.iter().filter(|change| change.kind == Kind::Job && change.how == How::Removed) {
        for table in candidate
            .old()
            .and_then(|old| old.facts.get(&change.name))
            .into_iter()
            .flat_map(|facts| &facts.tables.writes)
        {
            add(table, None, format!("Its job {} is removed", change.name));
        }
    }
    for (job, why) in &candidate.affected {
        for table in
            candidate.old().and_then(|old| old.facts.get(job)).into_iter().flat_map(|facts| &facts.tables.writes)
        {
            add(table, None, format!("Its job {job} is affected, because {why}"));
        }
    }
    all
}
