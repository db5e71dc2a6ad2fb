//! Which jobs make which tables from which, ours and other tools'.

use std::collections::{BTreeMap, BTreeSet};

use super::interpreter::Interpreter;
use crate::context::Context;
use crate::lineage::catalog::Entry;
use crate::model::definition::job::Task;
use crate::model::definition::signal::Signal;
use crate::model::definition::target::{FactJoin, Mode};
use crate::model::error::Result;
use crate::model::lineage::name::{Name, NodeKind, own_namespace, short_table_name};
use crate::model::table::TableName;
use crate::model::template::is_template;
use crate::model::usage::inventory::{Finder, Inventory};
use crate::model::usage::tally::ALL;
use crate::project::contents::Project;
use crate::project::facts::sql_text;
use crate::sql::lineage::reads::Reads;
use crate::sql::rollup::{Grouping, Measure};
use crate::sql::shape::{shape, words};
use crate::sql::tables::touched;
use crate::warehouse::dialect::quote_table;

/// One job, as far as it concerns one warehouse.
#[derive(Default)]
pub struct Feed {
    /// With the columns that it needs.
    pub inputs: Reads,
    pub outputs: BTreeSet<TableName>,
    /// Whether its work also goes where its use cannot be seen: to a file, or to another database.
    pub leaves: bool,
    /// The outputs that it empties and fills anew.
    pub replaced: BTreeSet<TableName>,
    /// The outputs that it makes with `group by`.
    pub summed: BTreeSet<TableName>,
    /// Whether it is only the definition of a materialized view.
    pub is_a_view: bool,
}

/// By job. A signal's query counts as one. Another tool's name has its namespace in it.
pub fn feeds(
    context: &Context,
    project: &Project,
    (environment, connection): (&str, &str),
    inventory: &Inventory,
) -> Result<BTreeMap<String, Feed>> {
    let (finder, mut interpreter, mut all) =
        (Finder::new(inventory), Interpreter::new(inventory), BTreeMap::<String, Feed>::new());
    for (name, facts) in
        project.facts.iter().filter(|(_, facts)| facts.tables.connection.as_ref().is_none_or(|own| own == connection))
    {
        let (job, feed) = (&project.jobs.items[name], all.entry(name.clone()).or_default());
        feed.outputs = facts
            .tables
            .writes
            .iter()
            .filter(|table| !is_template(table.as_str()))
            .map(|table| finder.find(table))
            .collect();
        match job.task() {
            Some(Task::Sql(sql)) => {
                let text = shape(sql_text(sql, &project.snapshot).unwrap_or_default());
                feed.need(&mut interpreter, &text);
                feed.summed.extend(
                    touched(text.split(';').filter(|statement| is_grouped(statement)))
                        .writes
                        .iter()
                        .map(|table| finder.find(table)),
                );
            }
            Some(Task::Load(load)) => load.tables().iter().map(|target| project.completed(target)).for_each(|target| {
                let mut need = |table: &str, columns: Vec<String>| {
                    feed.inputs.entry(finder.find(&table.into())).or_default().extend(columns)
                };
                target
                    .lookups
                    .iter()
                    .for_each(|lookup| need(&lookup.dimension, lookup.on.values().map(ToString::to_string).collect()));
                let grouped: Vec<Grouping> = target.by.iter().flat_map(|text| Grouping::parse(text)).collect();
                let measured =
                    target.measures.iter().flat_map(|text| Measure::parse(text)).flat_map(|measure| measure.columns());
                let used: Vec<String> = grouped
                    .iter()
                    .map(|grouping| grouping.column.clone())
                    .chain(measured)
                    .chain(target.joins.iter().map(|join| join.column.to_string()))
                    .collect();
                let is_used = |join: &&FactJoin| {
                    grouped.iter().any(|grouping| grouping.dimension.as_ref().is_none_or(|name| join.is_called(name)))
                };
                target
                    .of
                    .iter()
                    .chain(target.joins.iter().filter(is_used).map(|join| &join.dimension))
                    .for_each(|table| need(table, used.clone()));
                feed.replaced.extend((target.mode == Mode::Replace).then(|| finder.find(&target.table())));
                let is_summed = target.mode == Mode::Aggregate
                    || load.query.iter().chain(&target.query).any(|query| is_grouped(&shape(query)));
                feed.summed.extend(is_summed.then(|| finder.find(&target.table())));
            }),
            _ => {}
        }
        job.reads.iter().for_each(|table| feed.need_all(&mut interpreter, table));
        feed.leaves = feed.outputs.is_empty();
    }
    for name in project.runnable() {
        for Signal { query, .. } in project.wait_of(name).into_iter().chain(project.trigger_of(name)) {
            let feed = || Feed { leaves: true, ..Feed::default() };
            query.iter().for_each(|query| {
                all.entry(format!("the signal of {name}")).or_insert_with(feed).need(&mut interpreter, query)
            });
        }
    }
    for (view, listed) in inventory.tables.iter().filter(|(_, listed)| !listed.is_view) {
        let feed = || Feed { outputs: [view.clone()].into(), is_a_view: true, ..Feed::default() };
        listed.definition.iter().for_each(|sql| {
            all.entry(format!("the definition of {view}")).or_insert_with(feed).need(&mut interpreter, sql)
        });
    }
    add_the_graph(context, environment, &finder, &mut interpreter, &mut all).map(|()| all)
}

/// It knows other tools' jobs, and what ours did with the names that their parameters gave them.
fn add_the_graph(
    context: &Context,
    environment: &str,
    finder: &Finder<'_>,
    interpreter: &mut Interpreter<'_>,
    all: &mut BTreeMap<String, Feed>,
) -> Result<()> {
    let (wirings, jobs) = context.repository.read(|db| {
        let names: Vec<String> =
            finder.inventory.tables.keys().map(|table| short_table_name(table.as_str()).to_string()).collect();
        let datasets = db.dataset_ids(environment, &names)?;
        let ties = [db.ties(datasets.iter().copied(), false)?, db.ties(datasets, true)?].concat();
        let jobs: BTreeSet<i64> = ties.iter().map(|tie| tie.job_id).collect();
        Ok((db.wirings_in_force(jobs.iter().copied(), None)?, db.nodes(jobs)?))
    })?;
    let own = own_namespace(&context.settings.name, environment);
    let listed = |dataset: &Name| {
        dataset.table().map(|table| finder.find(&table)).filter(|table| finder.inventory.tables.contains_key(table))
    };
    for (job, wired) in jobs
        .iter()
        .filter(|job| job.kind == NodeKind::Job)
        .filter_map(|job| Some((Entry::from(job), wirings.get(&job.id)?)))
    {
        let feed = match job.own.filter(|_| job.name.namespace == own) {
            Some(name) if let Some(feed) = all.get_mut(&name) => feed,
            Some(_) => continue,
            None => all.entry(job.name.to_string()).or_default(),
        };
        for table in wired.wiring.inputs.iter().filter_map(listed) {
            if !feed.inputs.contains_key(&table) {
                feed.need_all(interpreter, &table);
            }
        }
        // A table that a script makes and then drops or renames is no output.
        feed.outputs.retain(|table| {
            finder.inventory.tables.contains_key(table)
                || wired.wiring.outputs.iter().any(|output| output.table().as_ref() == Some(table))
        });
        feed.outputs.extend(wired.wiring.outputs.iter().filter_map(listed));
        feed.replaced.extend(wired.wiring.replaced.iter().filter_map(listed));
        feed.leaves = feed.outputs.is_empty() || wired.wiring.outputs.iter().any(|output| listed(output).is_none());
    }
    Ok(())
}

pub fn is_grouped(shape: &str) -> bool {
    words(shape).zip(words(shape).skip(1)).any(|pair| pair == ("group", "by"))
}

impl Feed {
    fn need(&mut self, interpreter: &mut Interpreter<'_>, sql: &str) {
        let meaning = interpreter.meaning(sql);
        meaning
            .reads
            .iter()
            .for_each(|(table, columns)| self.inputs.entry(table.clone()).or_default().extend(columns.iter().cloned()));
        for table in &meaning.doubtful {
            self.inputs.entry(table.clone()).or_default().insert(ALL.to_owned());
        }
    }

    fn need_all(&mut self, interpreter: &mut Interpreter<'_>, table: &TableName) {
        match interpreter.plain_table(table) {
            Some(table) => _ = self.inputs.entry(table).or_default().insert(ALL.to_owned()),
            None => self.need(interpreter, &format!("select * from {}", quote_table(table))),
        }
    }
}
