//! What is published of each mart table: how long its rows are kept, and what is due next.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{NaiveDate, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::period::Period;
use crate::model::table::TableName;
use crate::model::timetable::Slot;
use crate::project::contents::Project;
use crate::schedule::overview::{self, ScheduleState};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TablePolicy {
    pub table: TableName,
    pub marts: Vec<String>,
    /// Null where the table has none, and then so is the rest.
    pub policy: Option<String>,
    pub keep: Option<Period>,
    pub date_column: Option<String>,
    pub reason: Option<String>,
    /// How long the archives are kept. Null where rows are deleted without one.
    pub archives_kept: Option<Period>,
    /// The next scheduled purge.
    pub next_at: Option<Moment>,
    /// The rows dated before this are due then, or with no schedule are due today.
    pub due_before: Option<NaiveDate>,
    pub last_purge: Option<LastPurge>,
    pub holds: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LastPurge {
    pub batch_id: BatchId,
    pub at: Moment,
    pub rows: i64,
}

pub fn list(context: &Context, environment: &str) -> Result<Vec<TablePolicy>> {
    context.lately(format!("the policies of {environment}"), || work_out(context, environment))
}

fn work_out(context: &Context, environment: &str) -> Result<Vec<TablePolicy>> {
    let project = context.shown(environment)?;
    let (next, holds) =
        (next_purges(context, &project, environment)?, context.repository.read(|db| db.holds_in_force(environment))?);
    let named = project
        .marts
        .items
        .values()
        .flat_map(|mart| &mart.tables)
        .chain(project.policies.items.values().flat_map(|policy| &policy.tables));
    let describe = |table: TableName| {
        let is_it = |other: &TableName| other.identity() == table.identity();
        let (name, policy) = project.policy_of(&table).unzip();
        let slot = name.and_then(|name| next.get(name));
        let last =
            name.map(|name| context.repository.read(|db| db.last_purge(environment, name))).transpose()?.flatten();
        let day = slot.map_or(context.today(), |slot| slot.business_date.min(slot.at.date_in(context.zone())));
        Ok(TablePolicy {
            marts: project
                .marts
                .items
                .iter()
                .filter(|(_, mart)| mart.tables.iter().any(is_it))
                .map(|(name, _)| name.clone())
                .collect(),
            policy: name.cloned(),
            keep: policy.map(|policy| policy.keep),
            date_column: policy.and_then(|policy| policy.date_column.clone()),
            reason: policy.and_then(|policy| policy.reason.clone()),
            archives_kept: policy.and_then(|policy| Some(policy.archive.as_ref()?.keep)),
            next_at: slot.map(|slot| slot.at),
            due_before: policy.and_then(|policy| policy.keep.before(day)),
            last_purge: last.map(|(batch_id, at, receipt)| LastPurge {
                batch_id,
                at,
                rows: receipt.0.tables.iter().filter(|own| is_it(&own.table)).map(|own| own.rows).sum(),
            }),
            holds: holds.iter().filter(|hold| hold.table.may_be(&table)).count(),
            table,
        })
    };
    named.map(|table| TableName::from(table.identity())).collect::<BTreeSet<_>>().into_iter().map(describe).collect()
}

/// By policy.
fn next_purges(context: &Context, project: &Project, environment: &str) -> Result<BTreeMap<String, Slot>> {
    let mut next = BTreeMap::<String, Slot>::new();
    for (name, timetable) in project.batches.items.keys().filter_map(|name| Some((name, project.timetable(name)?))) {
        let Ok(plan) = project.kept_plan(name) else { continue };
        let purges: Vec<_> =
            plan.nodes.iter().filter_map(|node| project.jobs.items.get(&node.step.run)?.purge.as_ref()).collect();
        if purges.is_empty() || overview::show(context, environment, name)?.state != ScheduleState::Active {
            continue;
        }
        let Some(slot) = timetable.starts_after(Utc::now().into()).flatten().next() else { continue };
        for purge in purges {
            next.entry(purge.policy.clone())
                .and_modify(|known| *known = std::cmp::min_by_key(*known, slot, |slot| slot.at))
                .or_insert(slot);
        }
    }
    Ok(next)
}

impl TablePolicy {
    pub fn fate(&self) -> String {
        match (self.due_before, self.archives_kept) {
            (None, _) => String::new(),
            (_, None) => "deleted".into(),
            (_, Some(Period::Forever)) => "archived forever".into(),
            (_, Some(period)) => format!("archived for {period}"),
        }
    }

    pub fn in_words(&self) -> String {
        let then = Some(self.fate()).filter(|fate| !fate.is_empty()).map(|fate| format!(", then {fate}"));
        format!("{}: kept {}{}", cell(self.policy.as_ref()), cell(self.keep), cell(then))
    }

    pub fn due(&self) -> String {
        cell(self.due_before.zip(self.date_column.as_ref()).map(|(day, column)| format!("{column} before {day}")))
    }
}

impl Tabular for TablePolicy {
    const HEADINGS: &[&str] = &["table", "policy", "keep", "then", "due", "next_at", "holds"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.table.to_string(),
            self.policy.clone().unwrap_or("none".into()),
            cell(self.keep),
            self.fate(),
            self.due(),
            cell(self.next_at),
            self.holds.to_string(),
        ]
    }
}
