//! Decides, before a row is read, what a load may take: no input twice, and for an occasion that has been loaded
//! nothing but a reload.
//!
//! An occasion is a business date, or a slot in it, with the parameters that tell a job's runs of that date apart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::mending;
use super::source::Source;
use crate::crypto::digest::sha256;
use crate::model::batch_id::BatchId;
use crate::model::definition::load::Load;
use crate::model::definition::target::{Mode, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::table::TableName;
use crate::model::wording::count;
use crate::sql::script::split;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::literal;
use crate::warehouse::inputs::{self, LoadedFile};
use crate::warehouse::writes::{self, IS_LIVE, Terms, Write, on};

/// They have no bearing on the rows that a load adds.
const INCIDENTAL: [&str; 16] = [
    "confidential",
    "file",
    "whole",
    "max_rejects",
    "memory_mb",
    "keep_extract",
    "undo_days",
    "max_expansion",
    "control",
    "parallel",
    "secrets",
    "rebuild",
    "partition",
    "swap",
    "analyze",
    "copybook",
];
const BATCHES_NAMED: usize = 5;

#[derive(Default)]
pub struct Admission {
    pub terms: Terms,
    /// The loads whose rows a reload takes out.
    pub replaced: BTreeMap<TableName, Vec<Write>>,
    /// The loads that have taken some of this input already.
    pub repeats: BTreeSet<BatchId>,
    pub is_nothing_new: bool,
    pub note: Option<String>,
    pub warning: Option<String>,
}

pub fn decide(warehouse: &mut dyn Connection, order: &Order, load: &Load, sources: &[Source]) -> Result<Admission> {
    let mut admission = Admission { terms: terms_of(order, load)?, ..Admission::default() };
    order.intake.mends.map_or(Ok(()), |of| mending::ensure_nothing_is_newer(warehouse, load, of))?;
    if let Some(resubmission) = &order.intake.resubmission {
        admission.terms = mending::terms_of(warehouse, load, resubmission.of)?;
        admission.repeats.insert(resubmission.of);
        return Ok(admission);
    }
    // A watermark sees to it that no row comes twice.
    let (mut is_judged, adds) = (order.sample_rows.is_some() || load.has_a_watermark(), |target: &&TableTarget| {
        matches!(target.mode, Mode::Append | Mode::Fact) && !target.changes_rows()
    });
    for target in load.tables().iter().filter(adds) {
        let (table, Terms { definition, parameters, .. }) = (target.table(), admission.terms.clone());
        let exists = warehouse.has(&table)?;
        let earlier = if exists { admission.loads_of_its_occasion(warehouse, order, &table)? } else { Vec::new() };
        if target.only_adds() && !std::mem::replace(&mut is_judged, true) {
            let known = if exists {
                inputs::loaded(warehouse, &table, [&order.job, &definition, &parameters])?
            } else {
                Vec::new()
            };
            admission.judge((order, load), sources, &earlier, known)?;
        }
        if order.intake.reload && !earlier.is_empty() {
            ensure_none_rests_on(warehouse, &table, &earlier)?;
            admission.replaced.insert(table, earlier);
        }
    }
    Ok(admission)
}

impl Admission {
    /// A run by hand has no slot and no signal. It stands for the last load that it could be.
    fn loads_of_its_occasion(
        &mut self,
        warehouse: &mut dyn Connection,
        order: &Order,
        table: &TableName,
    ) -> Result<Vec<Write>> {
        let date = warehouse.dialect().date(order.business_date);
        let mut loads = writes::matching(
            warehouse,
            &format!("{} and {IS_LIVE} and job = {} and business_date = {date}", on(table), literal(&order.job)),
        )?;
        let others = loads.iter().rfind(|load| !load.details.terms.definition.is_empty()).map(|load| load.batch_id);
        loads.retain(|load| could_be(&self.terms, &load.details.terms));
        self.warning = others.filter(|_| order.intake.reload && loads.is_empty()).map(|id| {
            format!("replaced nothing: batch {id} has loaded this date too, but with other parameters, another signal or for another slot")
        });
        if let Some(Terms { values, parts, scheduled_at, .. }) = loads.last().map(|last| last.details.terms.clone()) {
            self.terms.values = values.into_iter().chain(std::mem::take(&mut self.terms.values)).collect();
            self.terms.parts.extend(parts);
            self.terms.scheduled_at = scheduled_at;
        }
        loads.retain(|load| could_be(&self.terms, &load.details.terms));
        Ok(loads)
    }

    fn judge(
        &mut self,
        (order, load): (&Order, &Load),
        sources: &[Source],
        earlier: &[Write],
        mut known: Vec<LoadedFile>,
    ) -> Result<()> {
        let is_earlier = |id: BatchId| earlier.iter().any(|load| load.batch_id == id);
        let refusal = |id: BatchId, what: &str| {
            let occasion = earlier
                .iter()
                .find_map(|load| load.details.terms.scheduled_at.clone())
                .unwrap_or(order.business_date.to_string());
            Err(Error::conflict(format!(
                "batch {id} has already loaded {occasion}, and {what} has changed since; run it with --reload to replace that load"
            )))
        };
        let standing = if order.intake.reload { &[] } else { earlier };
        let replaced: Vec<LoadedFile> =
            known.extract_if(.., |file| order.intake.reload && is_earlier(file.batch_id)).collect();
        if let Some(load) = standing.iter().rfind(|load| load.details.terms.definition != self.terms.definition) {
            return refusal(load.batch_id, "the job or one of its mappings");
        } else if let Some(load) = standing.iter().rfind(|load| load.details.terms.parameters != self.terms.parameters)
        {
            return refusal(load.batch_id, "a parameter of its query");
        }
        let openings: BTreeSet<&str> = known.iter().chain(&replaced).map(|file| file.opening.as_str()).collect();
        let loaded_by: BTreeMap<&str, BatchId> =
            known.iter().map(|file| (file.sha256.as_str(), file.batch_id)).collect();
        let identify = |source| Source::identify(source, |opening| openings.contains(opening));
        let (patterns, whole): (Vec<&Source>, Vec<&Source>) =
            deciding(sources).partition(|source| source.takes_new_files_only());
        if patterns.is_empty() {
            let files = whole.into_iter().map(identify).collect::<Result<Vec<_>>>()?.concat();
            let hashes: Option<BTreeSet<&String>> = files.iter().map(|(_, hash)| hash.as_ref()).collect();
            let mut loads = known.chunk_by(|a, b| a.batch_id == b.batch_id);
            let same = loads.find(|files| {
                hashes.as_ref().is_some_and(|hashes| *hashes == files.iter().map(|file| &file.sha256).collect())
            });
            let is_new =
                |(_, hash): &&(&str, Option<String>)| hash.as_deref().is_none_or(|hash| !loaded_by.contains_key(hash));
            match (same, standing.last()) {
                (Some(files), None) if !earlier.is_empty() => {
                    return Err(Error::conflict(format!(
                        "batch {} has loaded this input for another occasion, so it cannot replace batch {}",
                        files[0].batch_id, earlier[0].batch_id
                    )));
                }
                (Some(files), _) => {
                    (self.repeats, self.is_nothing_new) = ([files[0].batch_id].into(), true);
                    self.note = Some(format!("nothing new: batch {} has loaded the same input", files[0].batch_id));
                }
                (None, Some(load)) => {
                    return refusal(load.batch_id, files.iter().find(is_new).map_or("its input", |(name, _)| name));
                }
                (None, None) => {}
            }
            return Ok(());
        }
        let is_a_union =
            load.query.iter().flat_map(|text| split(text).unwrap_or_default()).any(|query| query.has_word("union"));
        let (mut taken, mut left, mut gone, mut dry) = (0, 0, Vec::from_iter(&replaced), None);
        gone.retain(|file| whole.iter().all(|source| source.origins().all(|name| name != file.name)));
        for source in patterns {
            let (mut out, mut seen, before) = (BTreeSet::new(), BTreeSet::new(), taken);
            for (place, (name, hash)) in identify(source)?.into_iter().enumerate() {
                gone.retain(|file| file.name != name && Some(&file.sha256) != hash.as_ref());
                let by = hash.as_deref().and_then(|hash| loaded_by.get(hash)).copied();
                if by.is_some() || hash.is_some_and(|hash| !seen.insert(hash)) {
                    self.repeats.extend(by);
                    out.insert(place);
                } else if let Some(file) = known.iter().find(|file| file.name == name && is_earlier(file.batch_id)) {
                    return refusal(file.batch_id, name);
                } else {
                    taken += 1;
                }
            }
            left += out.len() as i64;
            source.leave_out(out);
            dry = dry.or((taken == before).then_some(source.name()));
        }
        if let Some(LoadedFile { name, batch_id, .. }) = gone.first() {
            return Err(Error::conflict(format!(
                "batch {batch_id} has loaded {name}, which is no longer there, so a reload would lose its rows; put it back, or take that load out with `backroom backout {batch_id}`"
            )));
        } else if let Some(name) = dry.filter(|_| taken > 0 && !is_a_union) {
            return Err(Error::conflict(format!(
                "the source `{name}` has no new file to join the others' to; wait for one, or set `whole = true` if its files are reference data"
            )));
        }
        let latest: Vec<String> =
            self.repeats.iter().rev().take(BATCHES_NAMED).rev().map(ToString::to_string).collect();
        let by = match self.repeats.len() {
            0 => "with the content of another".to_owned(),
            1 => format!("that batch {} has loaded", latest[0]),
            2..=BATCHES_NAMED => format!("that batches {} have loaded", latest.join(", ")),
            _ => format!("that batches {} and earlier ones have loaded", latest.join(", ")),
        };
        self.is_nothing_new = taken == 0;
        self.note = (left > 0)
            .then(|| format!("{}left out {} {by}", if taken == 0 { "nothing new: " } else { "" }, count(left, "file")));
        Ok(())
    }
}

/// The sources that say whether a load's input is new: not its reference data, unless it has nothing else.
pub fn deciding(sources: &[Source]) -> impl Iterator<Item = &Source> {
    let has_others = sources.iter().any(|source| !source.is_reference_data());
    sources.iter().filter(move |source| !(has_others && source.is_reference_data()))
}

/// Whether an earlier load of the same job and date was for our occasion.
fn could_be(ours: &Terms, theirs: &Terms) -> bool {
    let agrees = |name: &String| ours.values.get(name).zip(theirs.values.get(name)).is_none_or(|(a, b)| a == b);
    !theirs.definition.is_empty()
        && (ours.scheduled_at.is_none() || ours.scheduled_at == theirs.scheduled_at)
        && ours.parts.union(&theirs.parts).all(agrees)
}

fn terms_of(order: &Order, load: &Load) -> Result<Terms> {
    let adding = load.tables().iter().filter(|target| target.only_adds());
    let queries = load
        .query
        .iter()
        .chain(adding.clone().flat_map(|target| &target.query))
        .chain(load.from.values().flat_map(|source| &source.query));
    let statements: Vec<_> = queries.flat_map(|text| split(text).unwrap_or_default()).collect();
    let values: BTreeMap<String, String> = order
        .params
        .iter()
        .filter(|(name, _)| *name != "batch_id")
        .map(|(name, param)| (name.clone(), format!("{:.16}", sha256(&param.value))))
        .collect();
    let used: BTreeMap<&str, &String> = statements
        .iter()
        .flat_map(|statement| statement.params())
        .filter_map(|name| Some((name, values.get(name)?)))
        .collect();
    let mut definition = serde_json::to_value(load)?;
    definition["into"] = serde_json::to_value(
        adding.map(|target| TableTarget { checks: Vec::new(), ..target.clone() }).collect::<Vec<_>>(),
    )?;
    let words = |text: &String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    definition["query"] = load.query.as_ref().map(words).into();
    // A slot has its own window, and a run by hand the whole day's. The slot tells them apart.
    let is_a_part = |name: &&String| used.contains_key(name.as_str()) && !name.starts_with("window_");
    let parts = order.intake.given.iter().filter(is_a_part).chain(&order.intake.parts).cloned().collect();
    Ok(Terms {
        definition: sha256(essence(definition).to_string()),
        parameters: sha256(serde_json::to_string(&used)?),
        parts,
        values,
        scheduled_at: order.intake.scheduled_at.clone(),
    })
}

/// Without what is not set, so that a later version of Backroom, which has more settings, finds the same.
fn essence(value: Value) -> Value {
    let is_set = |value: &Value| {
        !matches!(value, Value::Null | Value::Bool(false)) && value.as_array().is_none_or(|items| !items.is_empty())
    };
    match value {
        Value::Array(items) => items.into_iter().map(essence).collect(),
        Value::Object(settings) => {
            let bears = |(key, value): &(String, Value)| {
                (value.is_object() && !["control", "parallel", "partition"].contains(&key.as_str()))
                    || (!INCIDENTAL.contains(&key.as_str()) && (is_set(value) || key == "header" && !value.is_null()))
            };
            let sorted: BTreeMap<String, Value> = settings.into_iter().filter(bears).collect();
            sorted
                .into_iter()
                .map(|(key, value)| if key == "codes" { (key, value) } else { (key, essence(value)) })
                .collect()
        }
        plain => plain,
    }
}

/// A later load that has found its rows there has not added them, and a reload could take them out.
fn ensure_none_rests_on(warehouse: &mut dyn Connection, table: &TableName, earlier: &[Write]) -> Result<()> {
    let is_earlier = |id: &BatchId| earlier.iter().any(|load| load.batch_id == *id);
    let later =
        writes::matching(warehouse, &format!("{} and {IS_LIVE} and sequence > {}", on(table), earlier[0].sequence))?;
    let rests = |load: &&Write| {
        !is_earlier(&load.batch_id)
            && !load.details.identity.is_empty()
            && load.changed_rows()
            && load.details.rests_on.iter().any(is_earlier)
    };
    later.iter().find(rests).map_or(Ok(()), |Write { batch_id, business_date, .. }| {
        Err(Error::conflict(format!(
            "batch {batch_id}, for {business_date}, has left out rows that batch {0} had loaded, so that one cannot be replaced by itself; \
             use `backroom backout {0} --cascade`, and run the dates again",
            earlier[0].batch_id
        )))
    })
}
