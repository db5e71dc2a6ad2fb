//! What follows in the repository when loads are taken back: their fates, stale jobs, and withdrawn arrivals.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::backout::{Fate, Fated, Reversal};
use crate::model::batch_id::BatchId;
use crate::model::error::{Fault, Result};
use crate::model::event::Event;
use crate::model::moment::Moment;
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::runs::RunRow;

/// Those of them that this repository knows. A ledger may have been accepted from another.
fn runs_of(db: &mut Db<'_>, environment: &str, ids: impl IntoIterator<Item = BatchId>) -> Result<Vec<RunRow>> {
    let found = ids
        .into_iter()
        .map(|id| db.run(id))
        .filter(|run| !run.as_ref().is_err_and(|error| error.fault == Fault::NotFound));
    Ok(found.collect::<Result<Vec<_>>>()?.into_iter().filter(|run| run.environment == environment).collect())
}

/// The `sql` and `shell` jobs that have used the rows that go, or what such a job has made of them. In the order in which they ended.
pub fn stale(db: &mut Db<'_>, environment: &str, reversal: &Reversal) -> Result<Vec<RunRow>> {
    let mut open: Vec<(TableName, Moment)> = Vec::new();
    for run in runs_of(db, environment, reversal.batch_ids())? {
        let own =
            reversal.steps.iter().filter(|step| step.batch_id == run.id && step.changes_rows()).map(|step| &step.table);
        open.extend(
            own.chain(&reversal.aggregates).map(|table| (table.clone(), run.finished_at.unwrap_or(run.queued_at))),
        );
    }
    let (mut followed, mut found) = (BTreeMap::new(), BTreeMap::new());
    open.sort_by_key(|(_, since)| std::cmp::Reverse(*since));
    while let Some((table, since)) = open.pop() {
        if followed.get(&table).is_some_and(|earlier| *earlier <= since) {
            continue;
        }
        for run in db.scripts_since(environment, &table, since)? {
            let at = run.finished_at.unwrap_or(since);
            open.extend(db.lineage(run.id)?.targets.into_iter().map(|target| (target.table, at)));
            found.insert((at, run.id), run);
        }
        followed.insert(table, since);
    }
    Ok(found.into_values().collect())
}

/// `run` is the back-out or the reload.
pub fn record(db: &mut Db<'_>, project: &Project, run: &RunRow, reversal: &Reversal) -> Result<()> {
    let (environment, fated) = (&run.environment, |fate| Some(Fated { fate, by: run.id }));
    let (stale, undone) = (stale(db, environment, reversal)?, runs_of(db, environment, reversal.batch_ids())?);
    stale.iter().try_for_each(|script| db.set_fate(script.id, fated(Fate::Stale)))?;
    if run.kind != RunKind::Backout {
        return undone.iter().try_for_each(|load| db.set_fate(load.id, fated(Fate::Replaced)));
    }
    let revived = runs_of(db, environment, reversal.steps.iter().flat_map(|step| step.revived.clone()))?;
    revived.iter().try_for_each(|load| db.set_fate(load.id, None))?;
    let dates: BTreeSet<_> = undone.iter().map(|load| load.business_date).collect();
    for load in &undone {
        db.set_fate(load.id, fated(Fate::BackedOut))?;
        withdraw(db, project, load)?;
    }
    stale
        .iter()
        .filter(|script| dates.contains(&script.business_date))
        .try_for_each(|script| withdraw(db, project, script))?;
    for root in undone.iter().map(|load| load.root).collect::<BTreeSet<_>>() {
        let tree = db.run_tree(root)?;
        if tree
            .iter()
            .filter(|step| step.kind == RunKind::Load && step.state.is_done())
            .all(|step| step.fate.0.is_some())
        {
            db.set_fate(root, fated(Fate::BackedOut))?;
        }
    }
    Ok(())
}

/// As if the run had loaded nothing, which those who waited for it are told.
pub fn withdraw(db: &mut Db<'_>, project: &Project, run: &RunRow) -> Result<()> {
    let RunRow { environment, business_date, .. } = run;
    for (table, at) in db.withdraw_loads(run)? {
        for (name, _) in
            project.marts.items.iter().filter(|(_, mart)| mart.tables.iter().any(|own| own.identity() == table))
        {
            if db.withdraw_arrivals(environment, name, *business_date, at)? {
                let text = format!(
                    "The data of {} for {business_date} has been withdrawn, and is to be loaded again.",
                    project.title_of(name)
                );
                db.publish(&Event::Announced { environment: environment.clone(), mart: Some(name.clone()), text })?;
            }
        }
    }
    Ok(())
}
