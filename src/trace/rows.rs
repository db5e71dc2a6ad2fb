//! Reads the rows that a condition picks, and finds the runs that have written them and the rows that they point to.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::step::{Lead, Step, Steps};
use super::upstream::{Chain, MOST_STEPS, follow, writers};
use crate::context::Action;
use crate::model::batch_id::BatchId;
use crate::model::definition::target::OwnColumns;
use crate::model::error::{Error, Result};
use crate::model::lineage::name::{Name, NodeKind};
use crate::model::lineage::wiring::Origin;
use crate::model::role::Right;
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::model::usage::inventory::is_internal;
use crate::project::contents::Project;
use crate::runs::surroundings::Surroundings;
use crate::sql::lineage::statements::of_query;
use crate::sql::lineage::tracer::Described;
use crate::sql::row_filter;
use crate::warehouse::connection::{Connection, Row};
use crate::warehouse::dialect::{literal, quote, quote_table};
use crate::warehouse::{catalog, inquiry};

pub const MOST_ROWS: usize = 100;
const LONGEST_VALUE: usize = 1000;
/// Of dimensions that point to dimensions.
const DEEPEST: usize = 4;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "TracedRows")]
pub struct Rows {
    pub table: TableName,
    pub columns: Vec<String>,
    /// At most 100 rows, as text of at most 1,000 characters.
    pub values: Vec<Row>,
    /// Whether more rows fit the condition.
    pub has_more: bool,
    #[serde(skip)]
    own: OwnColumns,
}

struct Search<'a, 'b> {
    steps: &'a Steps<'b>,
    warehouse: &'a mut dyn Connection,
    leads: Vec<Lead>,
    settled: HashSet<(i64, Name)>,
    notes: Vec<String>,
}

/// Also gives what could not be followed, in words.
pub fn trace(
    steps: &Steps<'_>,
    table: &TableName,
    condition: &str,
    connection: Option<&str>,
) -> Result<(Rows, Chain, Vec<String>)> {
    let Steps { context, environment, .. } = *steps;
    context.change(
        Action {
            right: Right::ReadRows,
            name: "rows.read",
            object: &format!("{:.200}", table.as_str()),
            environment: Some(environment),
        },
        |change| {
            change.detail = json!({ "where": format!("{condition:.4000}"), "connection": connection });
            Ok(())
        },
    )?;
    let project = context.shown(environment)?;
    let connection = connection.unwrap_or(project.connection_of_table(table));
    let (rows, leads, settled, notes) =
        Surroundings::new(context, &project, environment)?.in_warehouse(connection, |warehouse, address| {
            let (described, _) = catalog::describe(warehouse, table)?;
            let name = Name::of_table(address, &described.name, &context.folder);
            let is_in_graph = !steps.ask(|db| db.nodes([name.key(environment, NodeKind::Dataset)]))?.is_empty();
            check_table(&project, table, &described.columns, is_in_graph)?;
            let columns: Vec<&str> = described.columns.iter().map(String::as_str).collect();
            let checked =
                row_filter::check(condition, table, &columns).map_err(|error| error.within("the condition"))?;
            let mut search = Search { steps, warehouse, leads: Vec::new(), settled: HashSet::new(), notes: Vec::new() };
            let rows = search.read(&described.name, described.columns, &checked);
            let rows =
                rows.map_err(|error| error.within("the rows that fit the condition, in the warehouse's own SQL"))?;
            search.follow(&name, &rows, 0)?;
            if described.view.is_some() && !rows.values.is_empty() {
                let mut describe = |table: &TableName| {
                    catalog::describe(search.warehouse, table)
                        .map_or(Described { name: table.clone(), columns: Vec::new(), view: None }, |found| found.0)
                };
                let (behind, _) =
                    of_query(&format!("select * from {}", quote_table(&described.name)), &"".into(), &mut describe);
                for table in behind.inputs.iter().filter(|table| **table != described.name) {
                    let link = format!("wrote {table}, which the view {} reads", described.name);
                    let found = writers(steps, &Name::of_table(address, table, &context.folder))?;
                    search.leads.extend(found.runs.into_iter().map(|run| Lead {
                        run,
                        depth: 0,
                        link: link.clone(),
                        is_certain: false,
                    }));
                }
            }
            Ok((rows, search.leads, search.settled, search.notes))
        })?;
    Ok((rows, follow(steps, Vec::new(), leads, &settled, MOST_STEPS)?, notes))
}

/// A database also holds its own catalog, and may hold the repository.
fn check_table(project: &Project, table: &TableName, columns: &[String], is_in_graph: bool) -> Result<()> {
    let of_marts = project.marts.items.values().flat_map(|mart| &mart.tables);
    let mut named = project.facts.values().flat_map(|facts| &facts.tables.writes).chain(of_marts);

    if columns.is_empty() {
        Err(Error::not_found(format!("the table {table} does not exist")))
    } else if !is_internal(table)
        && (is_in_graph
            || named.any(|own| own.identity() == table.identity())
            || columns.iter().any(|column| column == "batch_id"))
    {
        Ok(())
    } else {
        Err(Error::forbidden(format!(
            "{table} cannot be traced: only the tables of marts and jobs can, and those with a column `batch_id`"
        )))
    }
}

impl Rows {
    pub fn batch_ids(&self) -> BTreeSet<BatchId> {
        self.own.stamps().iter().flat_map(|column| self.column(column)).filter_map(|id| id.parse().ok()).collect()
    }

    fn column(&self, name: &str) -> BTreeSet<&str> {
        let place = self.columns.iter().position(|own| own.eq_ignore_ascii_case(name));
        self.values.iter().filter_map(|row| row[place?].as_deref()).collect()
    }
}

impl Search<'_, '_> {
    fn read(&mut self, table: &TableName, columns: Vec<String>, condition: &str) -> Result<Rows> {
        let mut values = inquiry::sample(self.warehouse, table, &columns, condition, (MOST_ROWS + 1, LONGEST_VALUE))?;
        let has_more = values.len() > MOST_ROWS;
        values.truncate(MOST_ROWS);
        let project = self.steps.context.shown(self.steps.environment)?;
        let target =
            project.jobs.items.values().flat_map(|job| job.tables()).find(|target| target.table().may_be(table));
        Ok(Rows {
            table: table.clone(),
            columns,
            values,
            has_more,
            own: target.map(|target| target.own_columns.clone()).unwrap_or_default(),
        })
    }

    fn follow(&mut self, dataset: &Name, rows: &Rows, depth: usize) -> Result<()> {
        let (table, mut lookups, mut is_explained) = (&rows.table, BTreeMap::<_, Vec<i64>>::new(), true);
        let whose =
            if depth == 0 { format!("the row of {table}") } else { format!("the row of {table} that it points to") };
        let (environment, mut stamped) = (self.steps.environment, Vec::new());
        let known = self.steps.ask(|db| db.runs_by_id(rows.batch_ids()))?;
        for (column, verb) in rows.own.stamps().into_iter().zip(["wrote", "last changed"]) {
            for text in rows.column(column) {
                match text.parse().ok().and_then(|id| known.get(&id)).filter(|run| run.environment == environment) {
                    Some(run) => stamped.push((run.id, verb)),
                    None => self
                        .notes
                        .push(format!("The batch ID {text} in {table} is not that of a run in {environment}.")),
                }
            }
        }
        let ids: BTreeSet<BatchId> = stamped.iter().map(|(id, _)| *id).collect();
        let steps = self.steps.read_all(ids.iter().map(|id| Lead::first(*id, "")).collect())?;
        let steps: BTreeMap<BatchId, Step> = ids.into_iter().zip(steps).collect();
        for (id, verb) in stamped {
            let step = &steps[&id];
            let is_its_writer = step.writes.contains(dataset);
            let link = if is_its_writer {
                format!("{verb} {whose}")
            } else {
                format!("is the batch ID in {whose}, and did not write that table itself")
            };
            self.leads.push(Lead { run: id.0, depth, link, is_certain: is_its_writer });
            is_explained &= is_its_writer;
            let is_its_load = is_its_writer && step.own.as_ref().is_some_and(|own| own.kind == RunKind::Load);
            for (_, column, origin) in step.wiring.links.iter().filter(|_| is_its_load).cloned() {
                if let Origin::Column(dimension, key) = origin
                    && dimension.table().is_some()
                {
                    lookups.entry((dimension, key, column)).or_default().push(id.0);
                }
            }
        }
        if !rows.values.is_empty() {
            self.add_unstamped_writers(dataset, rows, is_explained, depth)?;
        }
        for ((dimension, key, column), runs) in lookups.into_iter().filter(|_| depth < DEEPEST) {
            let (described, _) = catalog::describe(self.warehouse, &dimension.table().unwrap_or(table.clone()))?;
            let keys: Vec<String> = rows.column(&column).into_iter().map(literal).collect();
            if !keys.is_empty() && described.columns.contains(&key) {
                let members = self.read(
                    &described.name,
                    described.columns,
                    &format!("{} in ({})", quote(&key), keys.join(", ")),
                )?;
                self.settled.extend(
                    runs.into_iter().filter(|_| members.values.len() >= keys.len()).map(|run| (run, dimension.clone())),
                );
                self.follow(&dimension, &members, depth + 1)?;
            }
        }
        Ok(())
    }

    /// Only loads put their batch ID on each row that they touch.
    fn add_unstamped_writers(&mut self, dataset: &Name, rows: &Rows, is_explained: bool, depth: usize) -> Result<()> {
        let stamp = rows.columns.iter().position(|column| column.eq_ignore_ascii_case(&rows.own.batch_id));
        let is_stamped = stamp.is_some_and(|place| rows.values.iter().all(|row| row[place].is_some()));
        if !is_stamped {
            self.notes.push(format!("Not every row of {} has a batch ID, so each run that has succeeded in writing the table since it was last replaced is shown.", rows.table));
        }
        let oldest = self
            .steps
            .ask(|db| db.observed_runs(rows.batch_ids().into_iter().map(|id| id.0)))?
            .iter()
            .filter_map(|run| run.content.0.ended_at())
            .min();
        let (filter, stamps) = (oldest.filter(|_| is_stamped && is_explained), rows.batch_ids());
        let found = writers(self.steps, dataset)?;
        let ends: BTreeMap<i64, _> = self
            .steps
            .ask(|db| db.observed_runs(found.runs.iter().copied()))?
            .into_iter()
            .map(|run| (run.id, run.content.0))
            .collect();
        let is_late_enough = |run: &i64| ends.get(run).and_then(|run| run.ended_at()) >= filter;
        if found.has_more && found.runs.last().is_some_and(is_late_enough) {
            self.notes.push(format!("Only the last {} writers of {} were looked at.", found.runs.len(), rows.table));
        }
        for run in found.runs.into_iter().filter(|run| !stamps.contains(&BatchId(*run))) {
            let is_a_load = run > 0 && ends.get(&run).is_some_and(|run| !run.rows_written.is_empty());
            if !(is_stamped && is_a_load) && is_late_enough(&run) {
                self.leads.push(Lead { run, depth, link: format!("wrote {}", rows.table), is_certain: false });
            }
        }
        Ok(())
    }
}
