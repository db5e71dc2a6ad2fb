//! How a ledger stands to the repository, and the way out when it is ahead or behind.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::aftermath;
use super::history::RunSummary;
use super::orders::location_of;
use super::surroundings::Surroundings;
use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::connection::Address;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::retention::HeldRows;
use crate::model::role::Right;
use crate::project::contents::Project;
use crate::repository::holds::Hold;
use crate::repository::runs::RunRow;
use crate::warehouse::connection::Connection;
use crate::warehouse::{commits, holds, ledger};

pub const RESTORER: &str = "backroom:restore";

#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub environment: &'a str,
    pub connection: &'a str,
}

#[derive(Default)]
pub struct Comparison {
    pub location: String,
    /// Its highest batch ID.
    pub head: Option<BatchId>,
    /// A commit that the repository saw there.
    pub lacks: Option<BatchId>,
    /// Those in force that the warehouse does not have.
    pub lost_holds: Vec<Hold>,
    pub found_holds: Vec<FoundHold>,
}

/// One that only the warehouse has.
#[derive(Serialize)]
pub struct FoundHold {
    #[serde(flatten)]
    pub hold: Hold,
    /// The record may have another hold of that name.
    #[serde(skip)]
    name_there: String,
}

#[derive(Serialize)]
pub struct Accepted {
    pub connection: String,
    pub highest_batch_id: Option<BatchId>,
    /// The runs whose work the warehouse no longer has.
    pub lost: Vec<RunSummary>,
    pub holds_placed_again: Vec<String>,
    pub holds_found: Vec<String>,
}

/// Those that jobs work in, and so may have a ledger.
pub fn connections(project: &Project) -> BTreeSet<&str> {
    project.jobs.items.values().filter_map(|job| project.connection_of(job)).collect()
}

impl Ledger<'_> {
    /// `more` is not called for a SQLite file that has not been made yet.
    pub fn compare<T: Default>(&self, more: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<(Comparison, T)> {
        let Self { context, project, environment, connection } = *self;
        let address = self.address()?;
        let location = location_of(&address);
        let (last_commit, in_force) = context.repository.read(|db| {
            Ok((db.expected_commit(&location, environment, connection)?, db.holds_in(environment, connection)?))
        })?;
        let mut found = Comparison { location, lacks: last_commit, ..Comparison::default() };
        if matches!(address, Address::Sqlite(path) if !path.exists()) {
            return Ok((found, T::default()));
        }
        let (on_record, now) = (self.holds_at(&found.location)?, context.repository.read(|db| db.now())?);
        Surroundings::new(context, project, environment)?.in_warehouse(connection, |warehouse, _| {
            found.head = ledger::head(warehouse)?;
            if last_commit.map(|id| commits::has(warehouse, id)).transpose()? == Some(true) {
                found.lacks = None;
            }
            for hold in in_force {
                found.lost_holds.extend(holds::is_lost(warehouse, &hold.name, &hold.rows())?.then_some(hold));
            }
            for (name_there, rows) in holds::all(warehouse)? {
                let name = match on_record.iter().find(|hold| hold.name == name_there) {
                    Some(known) if known.rows() == rows => continue,
                    Some(_) => format!("{name_there}-found-{}", now.naive().format("%Y%m%d%H%M%S")),
                    None => name_there.clone(),
                };
                found.found_holds.push(FoundHold { hold: found_hold(name, connection, rows, now), name_there });
            }
            Ok((found, more(warehouse)?))
        })
    }

    fn address(&self) -> Result<Address> {
        let mut surroundings = Surroundings::new(self.context, self.project, self.environment)?;
        Address::parse(&surroundings.connection(self.connection)?, &self.context.folder)
    }

    /// Environments and connections may share a warehouse.
    fn holds_at(&self, location: &str) -> Result<Vec<Hold>> {
        let (context, mut all) = (self.context, Vec::new());
        for environment in &context.settings.environments {
            let mut own = context.repository.read(|db| db.holds_in_force(environment))?;
            let is_there = |hold: &Hold| {
                let address = |project: Arc<Project>| {
                    Ledger { context, project: &project, environment, connection: &hold.connection }.address()
                };
                (environment, &*hold.connection) == (&self.environment.to_owned(), self.connection)
                    || context
                        .shown(environment)
                        .and_then(address)
                        .is_ok_and(|address| location_of(&address) == location)
            };
            own.retain(is_there);
            all.extend(own);
        }
        Ok(all)
    }

    /// Gives the warehouse the holds that it has lost, and takes none of its own away.
    pub fn mend_holds(&self, lost: &[Hold], found: &[FoundHold]) -> Result<()> {
        for FoundHold { hold, name_there } in found.iter().filter(|one| one.name_there != one.hold.name) {
            Surroundings::new(self.context, self.project, self.environment)?
                .in_warehouse(self.connection, |warehouse, _| holds::rename(warehouse, name_there, &hold.name))?;
        }
        lost.iter().try_for_each(|Hold { name, table, condition, .. }| {
            Surroundings::new(self.context, self.project, self.environment)?
                .in_warehouse(self.connection, |warehouse, _| {
                    holds::place(warehouse, name, table, condition.as_deref()).map(drop)
                })
                .map_err(|error| error.within(format!("cannot place the hold `{name}` again")))
        })
    }

    pub fn behind(&self, lacks: BatchId) -> Error {
        let Self { environment, connection, .. } = self;
        Error::conflict(format!(
            "the ledger lacks batch ID {lacks}, which was committed there, so the warehouse has been restored or replaced, or its address is wrong. \
             If that is as it should be, run `backroom ledger accept {connection} --env {environment}`"
        ))
    }

    /// For a ledger that is behind. One that is empty has been replaced, and nothing says by what.
    fn lost_runs(&self, head: Option<BatchId>) -> Result<Vec<RunRow>> {
        let Self { context, environment, connection, .. } = *self;
        let Some(last) = head.and_then(|id| context.repository.read(|db| db.run(id)).ok()) else {
            return Ok(Vec::new());
        };
        let later = context.repository.read(|db| db.writers_since(environment, connection, last.queued_at))?;
        let (_, lost) = self.compare(|warehouse| {
            later
                .into_iter()
                .filter_map(|run| commits::has(warehouse, run.id).map(|has| (!has).then_some(run)).transpose())
                .collect()
        })?;
        Ok(lost)
    }
}

fn found_hold(name: String, connection: &str, HeldRows { table, condition }: HeldRows, now: Moment) -> Hold {
    Hold {
        name,
        connection: connection.to_owned(),
        table,
        condition,
        reason: "Found in the warehouse after a restore. Who placed it, and why, is not known.".to_owned(),
        placed_by: RESTORER.to_owned(),
        placed_at: now,
        lifted_by: None,
        lifted_at: None,
    }
}

/// Takes the ledger as it is, and gives out only higher batch IDs from now on.
pub fn accept(context: &Context, environment: &str, connection: &str) -> Result<Accepted> {
    context.require(Right::Administer, Some(environment))?;
    let project = context.live_or_valid(environment)?;
    let ledger = Ledger { context, project: &project, environment, connection };
    let (Comparison { location, head, lacks, lost_holds, found_holds }, ()) = ledger.compare(|_| Ok(()))?;
    ledger.mend_holds(&lost_holds, &found_holds)?;
    let mut lost = if lacks.is_some() { ledger.lost_runs(head)? } else { Vec::new() };

    context.change(
        Action { right: Right::Administer, name: "ledger.accept", object: connection, environment: Some(environment) },
        |change| {
            let holds_placed_again: Vec<String> = lost_holds.into_iter().map(|hold| hold.name).collect();
            let ids: Vec<BatchId> = lost.iter().map(|run| run.id).collect();
            found_holds.iter().try_for_each(|found| change.db.insert_hold(environment, &found.hold))?;
            let holds_found: Vec<String> = found_holds.into_iter().map(|found| found.hold.name).collect();
            change.detail = json!({ "highest_batch_id": head, "lost": ids, "holds_placed_again": holds_placed_again, "holds_found": holds_found });
            let through = head.unwrap_or(BatchId(0));
            change.db.skip_batch_ids_through(through)?;
            change.db.set_ledger_mark(&location, head, through)?;
            for run in &mut lost {
                run.note = Some("its work is gone: the warehouse has been restored to a time before it".to_owned());
                change.db.save_run(run)?;
                aftermath::withdraw(change.db, &project, run)?;
            }
            let lost = lost.into_iter().map(RunSummary::from).collect();
            Ok(Accepted { connection: connection.to_owned(), highest_batch_id: head, lost, holds_placed_again, holds_found })
        },
    )
}
