//! Brings an aggregate into line with its facts.
//!
//! Where facts have only been added since the last time, it computes only their groups. Otherwise it computes all of
//! them. Either way it writes only those that differ.

use super::loader::Loader;
use super::residue;
use super::rollup::Rollup;
use super::shape::Shape;
use super::stage::{self, Reject, STAGE};
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::report::Changes;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{id_list, literal, quote, quote_table};
use crate::warehouse::expiry;
use crate::warehouse::writes::{self, INFER, IS_LIVE, Write};

const TOUCHED: &str = "backroom_touched";

pub struct Summary {
    /// The facts that are new, or else all of them.
    pub facts: i64,
    pub note: Option<String>,
}

/// For a back-out, which has no place for rejects.
pub fn recompute(warehouse: &mut dyn Connection, order: &Order, target: &TableTarget) -> Result<Changes> {
    let shape = Shape::fit(warehouse, target, &[])?;
    let mut loader = Loader::new(warehouse, &shape, order);
    apply(&mut loader, true, &mut |reason, _, _, _| Err(reason))?;
    loader.record()
}

pub fn apply(loader: &mut Loader<'_>, in_full: bool, reject: &mut Reject<'_>) -> Result<Summary> {
    let Shape { target, incoming, rollup, .. } = loader.shape;
    let rollup = rollup.as_ref().ok_or_else(|| Error::internal("the target is no aggregate"))?;
    loader.details.facts = loader.warehouse.count(&quote_table(&rollup.facts))?;
    loader.details.aggregate = Some(Box::new((*target).clone()));
    let added = if in_full { None } else { added_since_last_time(loader, rollup)? };
    let (mut of_facts, mut of_residue) = (String::new(), String::new());
    if let Some((is_new, _)) = &added {
        let groups: Vec<String> = rollup.grouping().map(|part| format!(", {} as {}", part.sql, part.name)).collect();
        stage::scratch(
            loader.warehouse,
            TOUCHED,
            &format!("select distinct 1 as one{} from {}", groups.concat(), rollup.source(is_new)),
        )?;
        stage::prepare_for_joins(loader.warehouse, TOUCHED, &[])?;
        for part in rollup.grouping() {
            let has_null = loader.warehouse.any(&format!("{TOUCHED} where {} is null", part.name))?;
            let among = |value: &str| {
                format!(" and ({value} in (select {} from {TOUCHED}) or ({has_null} and {value} is null))", part.name)
            };
            (of_facts, of_residue) = (of_facts + &among(&part.sql), of_residue + &among(&part.name));
        }
    }
    let mut parts = rollup.parts_of(&format!("{} where true{of_facts}", rollup.source("true")));
    let residue = residue::of(loader.warehouse, target, rollup)?;
    if let Some(table) = &residue {
        parts += &format!(" union all select {} from {table} where true{of_residue}", rollup.part_names());
    }
    stage::create(loader.warehouse, incoming, false)?;
    loader.changes.offered = loader.warehouse.run(&format!("insert into {STAGE} {}", rollup.total_of(&parts)))?;
    loader.staged = Some(loader.changes.offered);
    loader.resolve(reject)?;
    loader.apply(added.is_none())?;
    let lost = expiry::horizon(loader.warehouse, &rollup.facts)?
        .filter(|_| residue.is_none() && !loader.shape.indexes.is_empty());
    Ok(Summary {
        facts: added.map_or(loader.details.facts, |(_, rows)| rows),
        note: lost.map(|horizon| {
            format!(
                "the facts before {} were purged before this aggregate was defined, and are not in it",
                horizon.before
            )
        }),
    })
}

/// The condition for the new facts and their number, if nothing else has happened that bears on the aggregate.
fn added_since_last_time(loader: &mut Loader<'_>, rollup: &Rollup) -> Result<Option<(String, i64)>> {
    let Shape { table, target, quoted, .. } = loader.shape;
    let is_alike =
        |last: &Write| serde_json::to_string(&last.details.aggregate).ok() == serde_json::to_string(target).ok();
    let last = writes::latest(loader.warehouse, table, "true")?
        .filter(|last| is_alike(last) && last.details.changes.rejected == 0);
    let Some(last) = last else { return Ok(None) };
    let inputs: Vec<String> = target.reads().iter().chain([table]).map(|table| literal(table.identity())).collect();
    let since = writes::matching(
        loader.warehouse,
        &format!("{IS_LIVE} and sequence > {} and target_table in ({})", last.sequence, inputs.join(", ")),
    )?;
    let (of_facts, others): (Vec<_>, Vec<_>) =
        since.iter().filter(|write| write.changed_rows()).partition(|write| write.table.may_be(&rollup.facts));
    let is_harmless = |write: &&Write| {
        let Write { table, details, .. } = write;
        let keeps_versions = write.mode == INFER
            || (write.mode == "dimension"
                && !details.overwrote
                && details
                    .own
                    .names()
                    .all(|own| rollup.origins.iter().all(|(_, of, used)| *of == rollup.facts || used != own)));
        target.lookups.iter().all(|lookup| !table.may_be(&lookup.dimension.as_str().into()))
            && !table.may_be(&target.table())
            && (keeps_versions || rollup.dimensions.iter().all(|used| !used.may_be(table)))
    };
    let added: i64 = of_facts.iter().map(|write| write.details.changes.inserted).sum();
    // The count shows what others have added or deleted. With nothing new, a run is the way to find what they have changed.
    let only_added = added > 0
        && of_facts.iter().all(|write| write.is_a_load() && !write.details.changes.alters())
        && last.details.facts + added == loader.details.facts;
    if !only_added || !others.iter().all(is_harmless) || !loader.warehouse.any(quoted)? {
        return Ok(None);
    }
    Ok(Some((
        format!(
            "{} in ({})",
            quote(&of_facts[0].details.own.batch_id),
            id_list(of_facts.iter().map(|write| write.batch_id))
        ),
        added,
    )))
}
