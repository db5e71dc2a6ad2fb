//! Plans a back-out from the record of writes, and carries it out.
//!
//! A load can be undone by itself if no later one rests on it. An aggregate never stands in the way: its loads are wound
//! back with the facts where they took in nothing else, and otherwise it is computed again.

use std::collections::{BTreeMap, BTreeSet};

use super::connection::Connection;
use super::dialect::{id_list, quote, quote_table};
use super::inputs;
use super::load::own::Own;
use super::load::{aggregate, residue, undo};
use super::writes::{self, INFER, IS_LIVE, Write};
use crate::model::backout::{Dependent, Reversal, Undoing};
use crate::model::batch_id::BatchId;
use crate::model::definition::target::{Mode, TableTarget};
use crate::model::error::Result;
use crate::model::order::Order;
use crate::model::state::RunKind;
use crate::model::table::TableName;

#[derive(Default)]
pub struct Plan {
    /// From the first that is asked for, and oldest first: those that stand, and those that could come back.
    writes: Vec<Write>,
    chosen: BTreeSet<BatchId>,
    /// The tables that no longer exist.
    missing: BTreeSet<TableName>,
    /// The aggregates' writes, by their places, that are left to a recomputation.
    unwound: BTreeSet<usize>,
    recomputed: Vec<TableTarget>,
    /// For a dimension's write, by its place, the loads whose rows point to its members.
    pointing: BTreeMap<usize, BTreeSet<BatchId>>,
    pub reversal: Reversal,
}

impl Plan {
    pub fn make(warehouse: &mut dyn Connection, asked: &[BatchId]) -> Result<Self> {
        let first = format!(
            "(select min(sequence) from backroom_writes where {IS_LIVE} and batch_id in ({}))",
            id_list(asked.iter().copied())
        );
        let mut writes = writes::matching(warehouse, &format!("{IS_LIVE} and sequence >= {first}"))?;
        let mut place = 0;
        while let Some(Write { table, details, lost, .. }) = writes.get(place) {
            let replaced = format!(
                "{} and sequence >= {first} and batch_id in ({})",
                writes::on(table),
                id_list(details.replaces.clone())
            );
            if lost.is_none() && !details.replaces.is_empty() {
                writes.extend(writes::matching(warehouse, &replaced)?);
            }
            place += 1;
        }
        writes.sort_by_key(|write| write.sequence);
        let mut missing = BTreeSet::new();
        for table in BTreeSet::from_iter(writes.iter().map(|write| &write.table)) {
            missing.extend((!warehouse.has(table)?).then(|| table.clone()));
        }
        let mut plan = Self { writes, missing, chosen: asked.iter().copied().collect(), ..Self::default() };
        plan.add_dependents(warehouse)?;
        for (last, target) in residue::aggregates(warehouse)? {
            plan.correct(warehouse, &last, target)?;
        }
        plan.describe();
        Ok(plan)
    }

    pub fn carry_out(&self, warehouse: &mut dyn Connection, order: &Order) -> Result<()> {
        for (place, write) in self.undone().rev() {
            let Write { table, batch_id, details, .. } = write;
            if !self.unwound.contains(&place)
                && (write.changed_rows() || write.load_mode().is_some_and(Mode::has_surrogate))
            {
                let together = self.writes.iter().filter(|other| (other.batch_id, &other.table) == (*batch_id, table));
                let added = together
                    .map(|write| {
                        write.details.changes.inserted + i64::from(write.load_mode().is_some_and(Mode::has_surrogate))
                    })
                    .sum();
                undo::reverse(warehouse, write, added)
                    .map_err(|error| error.within(format!("batch {batch_id}, in {table}")))?;
            }
            writes::set_backed_out(warehouse, table, &[*batch_id], Some(order.batch_id))?;
            writes::set_backed_out(warehouse, table, &details.replaces, None)?;
        }
        for target in &self.recomputed {
            aggregate::recompute(warehouse, order, target)
                .map_err(|error| error.within(format!("the aggregate {}", target.table())))?;
        }
        Ok(())
    }

    fn undone(&self) -> impl DoubleEndedIterator<Item = (usize, &Write)> {
        self.writes.iter().enumerate().filter(|(_, write)| write.is_a_load() && self.chosen.contains(&write.batch_id))
    }

    /// Whether that write of an aggregate has taken in rows that are to go.
    fn is_tainted(&self, write: &Write) -> bool {
        let inputs = write.details.aggregate.iter().flat_map(|target| target.reads());
        inputs.into_iter().any(|input| {
            self.recomputed.iter().any(|target| target.table().may_be(&input))
                || self.undone().any(|(_, earlier)| {
                    earlier.sequence < write.sequence && earlier.changed_rows() && earlier.table.may_be(&input)
                })
        })
    }

    fn add_dependents(&mut self, warehouse: &mut dyn Connection) -> Result<()> {
        for place in 0..self.writes.len() {
            let later = self.writes[place].clone();
            if !later.is_a_load() || self.chosen.contains(&later.batch_id) || self.is_tainted(&later) {
                continue;
            }
            let before: Vec<usize> = self
                .undone()
                .filter(|(_, earlier)| earlier.sequence < later.sequence)
                .map(|(place, _)| place)
                .collect();
            for earlier in before {
                let Some(reason) = self.reason(warehouse, &later, earlier)? else { continue };
                self.chosen.insert(later.batch_id);
                // One that has changed nothing goes along unasked: it only vouches for what is being taken back.
                if self.writes.iter().any(|write| write.batch_id == later.batch_id && write.changed_rows()) {
                    self.reversal.dependents.push(Dependent {
                        batch_id: later.batch_id,
                        job: later.job.clone(),
                        business_date: later.business_date,
                        reason,
                    });
                }
                break;
            }
        }
        Ok(())
    }

    /// Why the later write cannot stay without the one in that place.
    fn reason(&mut self, warehouse: &mut dyn Connection, later: &Write, place: usize) -> Result<Option<String>> {
        let earlier = self.writes[place].clone();
        let Write { table, batch_id, details, .. } = &earlier;
        let (is_same_table, points) =
            (later.table == *table, later.details.pointers.iter().any(|pointer| pointer.dimension.may_be(table)));
        if !(is_same_table || points) || self.missing.contains(table) {
            return Ok(None);
        }
        let own = Own::new(warehouse.dialect(), &details.own, Vec::new());
        let is_filled_in =
            format!("{} where {} = {batch_id} and {} is not null", quote_table(table), own.batch, own.updated);
        if is_same_table && (earlier.mode != INFER || warehouse.any(&is_filled_in)?) && builds_on(later, &earlier) {
            return Ok(Some(format!("has loaded {table} on top of batch {batch_id}")));
        }
        if is_same_table
            && !details.replaces.is_empty()
            && inputs::are_shared(warehouse, table, &details.replaces, later.batch_id)?
        {
            return Ok(Some(format!(
                "has loaded an input into {table} that would come back with what batch {batch_id} replaced"
            )));
        }
        if points && !self.pointing.contains_key(&place) {
            let found = self.pointing_to(warehouse, &earlier)?;
            self.pointing.insert(place, found);
        }
        // Its rows that have been overwritten since could come back, and would then point to nothing.
        let is_hidden = |over: &Write| {
            over.table == later.table
                && over.sequence > later.sequence
                && over.details.changes.alters()
                && over.lost.is_none()
                && over.load_mode().is_some_and(|mode| !mode.keeps_history())
                && builds_on(over, later)
        };
        let depends = points
            && (self.pointing[&place].contains(&later.batch_id)
                || (details.changes.inserted > 0 && later.changed_rows() && self.writes.iter().any(is_hidden)));
        Ok(depends.then(|| {
            format!("has rows in {} that point to members which batch {batch_id} added to {table}", later.table)
        }))
    }

    fn pointing_to(&self, warehouse: &mut dyn Connection, dimension: &Write) -> Result<BTreeSet<BatchId>> {
        let (mut found, mut tried) = (BTreeSet::new(), BTreeSet::new());
        let members = format!(
            "from {} where {} = {}",
            quote_table(&dimension.table),
            quote(&dimension.details.own.batch_id),
            dimension.batch_id
        );
        let has_members = warehouse.any(members.trim_start_matches("from "))?;
        for Write { table, details, .. } in
            self.writes.iter().filter(|write| has_members && write.sequence > dimension.sequence)
        {
            for pointer in details
                .pointers
                .iter()
                .filter(|pointer| pointer.dimension.may_be(&dimension.table) && tried.insert((table, *pointer)))
            {
                let own = Own::new(warehouse.dialect(), &details.own, warehouse.columns(table)?);
                for stamp in own.names.stamps().into_iter().filter(|stamp| own.has(stamp) && own.has(&pointer.column)) {
                    let [stamp, column, surrogate] = [stamp, &pointer.column, &pointer.surrogate].map(quote);
                    let sql = format!(
                        "select distinct cast({stamp} as text) from {} where {column} in (select {surrogate} {members})",
                        quote_table(table)
                    );
                    found.extend(warehouse.batch_ids(&sql, &[])?);
                }
            }
        }
        Ok(found)
    }

    /// Winds an aggregate back for as long as its writes have taken in only what is to go.
    fn correct(&mut self, warehouse: &mut dyn Connection, last: &Write, target: TableTarget) -> Result<()> {
        let own = (0..self.writes.len())
            .rev()
            .filter(|place| self.writes[*place].table == last.table && self.is_tainted(&self.writes[*place]));
        let (tainted, inputs): (Vec<usize>, _) = (own.collect(), target.reads());
        let mut is_winding =
            !self.recomputed.iter().any(|other| inputs.iter().any(|input| other.table().may_be(input)));

        for place in tainted.iter().copied() {
            let write = &self.writes[place];
            let previous = writes::latest(warehouse, &write.table, &format!("sequence < {}", write.sequence))?
                .map_or(0, |previous| previous.sequence);
            let mut taken_in = Vec::new();
            for input in &inputs {
                let between = format!(
                    "{} and {IS_LIVE} and sequence > {previous} and sequence < {}",
                    writes::on(input),
                    write.sequence
                );
                taken_in
                    .extend(writes::matching(warehouse, &between)?.into_iter().filter(|input| input.changed_rows()));
            }
            let is_alone =
                self.writes.iter().all(|other| other.batch_id != write.batch_id || other.sequence == write.sequence);
            is_winding &= write.lost.is_none()
                && RunKind::of_chore(&write.job).is_none()
                && (is_alone || self.chosen.contains(&write.batch_id))
                && (!taken_in.is_empty() || !write.changed_rows())
                && taken_in.iter().all(|input| input.is_a_load() && self.chosen.contains(&input.batch_id));
            if is_winding {
                self.chosen.insert(write.batch_id);
            } else {
                self.unwound.insert(place);
            }
        }
        // What a purge has kept for it is not wound back.
        let is_purged = self
            .writes
            .iter()
            .any(|write| write.mode == "purge" && inputs.iter().any(|input| input.may_be(&write.table)));
        if is_winding && is_purged && !tainted.is_empty() {
            self.recomputed.push(target);
        } else if !is_winding {
            self.unwound.extend(
                (0..self.writes.len())
                    .filter(|place| self.writes[*place].table == last.table && !tainted.contains(place)),
            );
            self.recomputed.push(target);
        }
        Ok(())
    }

    fn describe(&mut self) {
        let mut reversal = std::mem::take(&mut self.reversal);
        for (place, write) in self.undone().rev() {
            let Write { table, batch_id, job, business_date, details, lost, .. } = write;
            let changes = if self.unwound.contains(&place) { Default::default() } else { details.changes };
            let gone = self.missing.contains(table).then(|| "the table no longer exists".to_owned());
            let why = gone.or(lost.clone().filter(|_| !self.unwound.contains(&place)));
            reversal.obstacles.extend(
                why.map(|why| {
                    format!("batch {batch_id} ({job} for {business_date}) cannot be undone in {table}: {why}")
                }),
            );
            let others = self.writes.iter().filter(|other| {
                other.table == *table
                    && other.sequence > write.sequence
                    && ["sql", "restore"].contains(&other.mode.as_str())
            });
            let caveats = others.filter(|_| write.changed_rows()).map(|other| {
                format!(
                    "batch {} ({}) has written {table} since, so the table will not be as it was; rows that are restored lose those changes",
                    other.batch_id, other.job
                )
            });
            reversal.caveats.extend(caveats.filter(|caveat| !reversal.caveats.contains(caveat)).collect::<Vec<_>>());
            reversal.steps.push(Undoing {
                batch_id: *batch_id,
                job: job.clone(),
                business_date: *business_date,
                table: table.clone(),
                removed: changes.inserted,
                reopened: changes.closed,
                restored: changes.updated + changes.deleted.max(if changes.closed > 0 { 0 } else { changes.removed }),
                revived: details.replaces.clone(),
            });
        }
        reversal.aggregates = self.recomputed.iter().map(TableTarget::table).collect();
        reversal.reads = self.recomputed.iter().flat_map(TableTarget::reads).collect();
        self.reversal = reversal;
    }
}

/// For two writes of one table.
fn builds_on(later: &Write, earlier: &Write) -> bool {
    let (ours, theirs) = (&later.details, &earlier.details);
    let would_come_back = theirs.changes.deleted > 0;
    ours.rests_on.contains(&earlier.batch_id)
        || ours.replaces.contains(&earlier.batch_id)
        || match later.load_mode().filter(|_| earlier.changed_rows()) {
            None => false,
            Some(Mode::Append | Mode::Fact | Mode::Merge) => would_come_back && !ours.identity.is_empty(),
            // Slices by one condition with other values are taken to be apart.
            Some(Mode::Replace) => ours.slice.as_ref().is_none_or(|(condition, values)| {
                would_come_back && theirs.slice.as_ref().is_none_or(|other| other.0 != *condition || other.1 == *values)
            }),
            Some(_) => true,
        }
}
