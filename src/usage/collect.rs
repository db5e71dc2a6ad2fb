//! Reads what each warehouse holds, how large that is, and its counts of scans.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{Timelike, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::{Action, Context};
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::error::Result;
use crate::model::lineage::name::short_table_name;
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::table::TableName;
use crate::model::usage::counters::Counters;
use crate::model::usage::inventory::Inventory;
use crate::model::usage::record::{Record, Size, Source};
use crate::model::usage::tally::{ALL, Count, Measure, Tally};
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::lineage::runs::UseFilter;
use crate::repository::usage::reading::WarehouseId;
use crate::runs::surroundings::Surroundings;
use crate::warehouse::{inventory, statistics};

const HOUR: Duration = Duration::from_secs(3600);
/// SQLite counts nothing, and reads its whole file to measure it.
const SQLITE_REST: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Serialize, JsonSchema)]
pub struct Collected {
    pub connection: String,
    pub tables: usize,
    pub indexes: usize,
    /// Whether the warehouse counts scans at all.
    pub has_statistics: bool,
    /// Those of tables, by anybody but Backroom. Null for a first reading, from which later ones count.
    pub scans: Option<i64>,
}

struct Reading {
    at: Moment,
    inventory: Inventory,
    sizes: BTreeMap<TableName, (i64, Option<i64>)>,
    counters: Option<Counters>,
    own_scans: BTreeMap<i64, i64>,
}

/// Without a connection, from each that a job writes to.
pub fn collect(context: &Context, environment: &str, connection: Option<&str>) -> Result<Vec<Collected>> {
    context.require(Right::Report, Some(environment))?;
    let project = context.shown(environment)?;
    let from_one = |connection: &str| {
        let known = context.repository.read(|db| db.usage_records(environment))?.remove(connection).unwrap_or_default();
        let reading = read(context, &project, environment, connection, &known)?;
        let action =
            Action { right: Right::Report, name: "usage.collect", object: connection, environment: Some(environment) };
        context.change(action, |change| store(context, change.db, (environment, connection), &known, reading))
    };
    // One that is away keeps no other from being read.
    let all: Vec<_> = connection
        .map_or_else(|| warehouses(&project, environment), |name| vec![name])
        .into_iter()
        .map(from_one)
        .collect();
    all.into_iter().collect()
}

pub fn those_due(context: &Context, project: &Project, environment: &str) -> Result<()> {
    let own = project.environment(environment)?;
    let Some(every) =
        own.usage.collect_every.map(|span| span.0).or(own.scheduled.then_some(HOUR)).filter(|every| !every.is_zero())
    else {
        return Ok(());
    };
    let mut records = context.repository.read(|db| db.usage_records(environment))?;
    let if_due = |connection: &str| {
        let known = records.remove(connection).unwrap_or_default();
        let rest = if known.inventory.is_postgres || own.usage.collect_every.is_some() { every } else { SQLITE_REST };
        if known.collected_at.is_some_and(|last| last.after(rest) > Utc::now().into()) {
            return Ok(());
        }
        let reading = read(context, project, environment, connection, &known)?;
        context.repository.write(|db| store(context, db, (environment, connection), &known, reading)).map(drop)
    };
    warehouses(project, environment).into_iter().map(if_due).collect::<Vec<Result<()>>>().into_iter().collect()
}

/// A source system's database is not ours to watch.
fn warehouses<'a>(project: &'a Project, environment: &str) -> Vec<&'a str> {
    let is_written = |name: &&str| {
        *name == DEFAULT_CONNECTION
            || project
                .facts
                .values()
                .any(|facts| facts.tables.connection.as_deref() == Some(name) && !facts.tables.writes.is_empty())
    };
    project
        .environments
        .items
        .get(environment)
        .into_iter()
        .flat_map(|own| own.connections.databases.keys())
        .map(String::as_str)
        .filter(is_written)
        .collect()
}

fn read(context: &Context, project: &Project, environment: &str, connection: &str, known: &Record) -> Result<Reading> {
    Surroundings::new(context, project, environment)?.in_warehouse(connection, |warehouse, _| {
        let (at, inventory) = (Utc::now().into(), inventory::list(warehouse)?);
        let (sizes, counters) = (inventory::sizes(warehouse)?, statistics::counters(warehouse)?);
        let since = counters.as_ref().zip(known.counters.as_ref());
        let own_scans = since
            .map(|(now, earlier)| statistics::own_scans(warehouse, now.covers_from(earlier), now.at))
            .transpose()?;
        Ok(Reading { at, inventory, sizes, counters, own_scans: own_scans.unwrap_or_default() })
    })
}

fn store(
    context: &Context,
    db: &mut Db<'_>,
    (environment, connection): (&str, &str),
    known: &Record,
    reading: Reading,
) -> Result<Collected> {
    let (Reading { at, inventory, mut sizes, mut counters, own_scans }, zone, mut tally) =
        (reading, context.zone(), Tally::default());
    let tables = inventory.tables.values().filter(|listed| !listed.is_view).count();
    let mut collected = Collected {
        connection: connection.to_owned(),
        tables,
        indexes: inventory.indexes.len(),
        has_statistics: counters.is_some(),
        scans: None,
    };
    sizes.retain(|name, _| inventory.tables.contains_key(name) || inventory.indexes.contains_key(name));
    sizes.insert(ALL.into(), (sizes.values().map(|(bytes, _)| bytes).sum(), None));
    db.change_usage_record(environment, connection, |db, record| {
        // Another process has counted from the same reading.
        if record.collected_at != known.collected_at {
            collected.scans = counters.map(|_| 0);
            return Ok(());
        }
        note_inventory(db, environment, record, inventory, at)?;
        if let Some((now, earlier)) = counters.as_mut().zip(record.counters.take()) {
            let (from, mut gains) = (now.covers_from(&earlier), now.gains(&earlier, &own_scans));
            gains.retain(|name, _| {
                record.inventory.tables.contains_key(name) || record.inventory.indexes.contains_key(name)
            });
            let of_tables = gains
                .iter()
                .filter(|(name, _)| record.inventory.tables.contains_key(*name))
                .map(|(_, scans)| scans)
                .sum();
            gains.extend((of_tables > 0).then(|| (ALL.into(), of_tables)));
            let (span, middle) = (now.at.since(from), from.after(now.at.since(from) / 2).in_zone(zone));
            for (name, scans) in gains {
                tally.add(
                    (name, Measure::Scans, now.at.date_in(zone)),
                    (span <= 2 * HOUR).then(|| middle.hour()),
                    Count::new(scans, now.at),
                );
            }
            for name in now.rebuilt_since(&earlier).into_iter().filter(|name| sizes.contains_key(name)) {
                tally.add((name, Measure::Rebuilds, now.at.date_in(zone)), None, Count::new(1, now.at));
            }
            record.add_period(Source::Statistics, from, now.at.max(from));
            collected.scans = Some(of_tables);
        }
        let earlier = std::mem::take(&mut record.sizes);
        for (name, (bytes, rows)) in sizes {
            tally.add((name.clone(), Measure::Bytes, at.date_in(zone)), None, Count::new(bytes, at));
            record.sizes.insert(
                name.clone(),
                Size { bytes, rows, first: earlier.get(&name).map_or((at, bytes), |size| size.first) },
            );
        }
        (record.counters, record.collected_at) = (counters, Some(at));
        db.add_usage(WarehouseId::of(environment, connection), tally)
    })?;
    Ok(collected)
}

/// What is new has been there since a job first wrote it, or else since now.
pub(super) fn note_inventory(
    db: &mut Db<'_>,
    environment: &str,
    record: &mut Record,
    inventory: Inventory,
    at: Moment,
) -> Result<()> {
    let (old, from) = (std::mem::replace(&mut record.inventory, inventory), record.listed_at.replace(at));
    let tables = record.inventory.tables.keys().filter(|table| !old.tables.contains_key(*table));
    for name in tables
        .chain(record.inventory.indexes.keys().filter(|index| !old.indexes.contains_key(*index)))
        .filter(|_| from.is_some())
    {
        let datasets: Vec<i64> = db
            .datasets_called(environment, short_table_name(name.as_str()).as_str())?
            .iter()
            .map(|node| node.id)
            .collect();
        let first = db.dataset_uses(
            &datasets,
            &UseFilter { is_output: true, from, is_oldest_first: true, ..UseFilter::default() },
            1,
        )?;
        record.there_since.insert(name.clone(), first.first().map_or(at, |write| write.at().min(at)));
    }
    record
        .there_since
        .retain(|name, _| record.inventory.tables.contains_key(name) || record.inventory.indexes.contains_key(name));
    Ok(())
}
