//! From some runs, or from a file, on to the tables, marts and archives that their data has reached.
//!
//! Data is in a dataset from the end of the run that wrote it until the dataset is next replaced, and passes to every
//! run that read it in between.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use schemars::JsonSchema;
use serde::Serialize;

use super::step::{Lead, Steps};
use super::upstream::{Chain, MOST_STEPS};
use crate::lineage::catalog;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::lineage::name::{Name, NodeId, NodeKind, short_table_name};
use crate::model::lineage::wiring::{Origin, Wiring};
use crate::model::listing::{MAX_PAGE_SIZE, Paging};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::repository::archives::ArchiveFilter;
use crate::repository::lineage::runs::{ObservedRun, UseFilter, batch_id_of};
use crate::retention::archives::{self, RecordedArchive};
use crate::transfers::history::RecordedTransfer;

/// Of the readings that are looked at.
const MOST_USES: usize = 100_000;
const MOST_COPIES: usize = 1000;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Reach {
    pub datasets: Vec<Reached>,
    /// Those with a table that holds it.
    pub marts: Vec<String>,
    pub archives: Vec<RecordedArchive>,
    /// Of the file that was asked about, and of its copies.
    pub transfers: Vec<RecordedTransfer>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Reached {
    pub id: NodeId,
    #[serde(flatten)]
    pub name: Name,
    pub table: Option<TableName>,
    /// Whether one of the first runs wrote it. Any other may have been made from other rows alone.
    pub is_direct: bool,
    pub since: Moment,
    /// When the data was replaced or backed out. Null while it holds it.
    pub until: Option<Moment>,
}

/// What is left to look at of one dataset.
struct History {
    replaced_at: Vec<Moment>,
    /// Oldest first.
    readers: VecDeque<ObservedRun>,
}

struct Spread<'a, 'b> {
    steps: &'a Steps<'b>,
    taken_back: HashMap<i64, Moment>,
    /// When a dataset was written, and by which of `leads`.
    open: BinaryHeap<Reverse<(Moment, Name, usize)>>,
    leads: Vec<Lead>,
    seen: HashSet<i64>,
    wirings: HashMap<i64, Rc<Wiring>>,
    histories: HashMap<i64, History>,
    reached: BTreeMap<Name, Reached>,
    uses_left: usize,
}

/// The loads of a file or of its copies, and the transfers that made those.
pub fn readers_of(steps: &Steps<'_>, hash: &str) -> Result<(Vec<Lead>, Vec<RecordedTransfer>)> {
    let hash = hash.trim().to_lowercase();
    if hash.len() != 64 || hex::decode(&hash).is_err() {
        return Err(Error::invalid("a SHA-256 is 64 hexadecimal digits, as `sha256sum` prints it"));
    }
    let (mut open, mut seen, mut leads, mut transfers) =
        (vec![hash.clone()], HashSet::from([hash]), Vec::new(), BTreeMap::new());
    while let Some(hash) = open.pop().filter(|_| seen.len() < MOST_COPIES) {
        let (loads, copies) = steps.ask(|db| {
            Ok((db.readers_of_file(steps.environment, &hash)?, db.transfers_of_file(steps.environment, &hash)?))
        })?;
        leads.extend(loads.into_iter().map(|(run, file)| Lead::first(run, format!("read {file}"))));
        open.extend(
            copies.iter().filter_map(|copy| copy.content.0.to.sha256.clone()).filter(|hash| seen.insert(hash.clone())),
        );
        transfers.extend(copies.into_iter().map(|row| (row.id, RecordedTransfer::shown_to(steps.context, row))));
    }
    Ok((leads, transfers.into_values().collect()))
}

/// `copies` are of the file that was asked about, which other tools may have read.
pub fn follow(steps: &Steps<'_>, first: Vec<Lead>, copies: &[RecordedTransfer]) -> Result<(Chain, Reach)> {
    let (open, leads, seen, wirings, histories, reached) = Default::default();
    let taken_back = steps.ask(|db| db.taken_back(first.iter().map(|lead| lead.run)))?;
    let mut spread = Spread { steps, taken_back, open, leads, seen, wirings, histories, reached, uses_left: MOST_USES };
    let most = first.len() + MOST_STEPS;
    let carriers = copies.iter().filter_map(|copy| {
        Some((
            Lead::first(copy.batch_id?, format!("copied {}", copy.file.from.name)),
            Some(Name::of_file(&copy.file.from.name)),
        ))
    });
    for (lead, input) in first.into_iter().map(|lead| (lead, None)).chain(carriers) {
        let run = steps.ask(|db| db.observed_runs([lead.run]))?.pop();
        spread.enter(lead, run.as_ref(), input.as_ref())?;
    }
    while let Some(Reverse((at, dataset, lead))) = spread.open.pop() {
        spread.pass_on(at, dataset, lead)?;
    }
    let (reach, Spread { leads, uses_left, .. }) = (spread.reach()?, spread);
    let is_cut_short = leads.len() > most || uses_left == 0;
    Ok((Chain { runs: steps.read_all(leads.into_iter().take(most).collect())?, is_cut_short }, reach))
}

impl Spread<'_, '_> {
    /// `input` is the dataset from which it has the data.
    fn enter(&mut self, lead: Lead, run: Option<&ObservedRun>, input: Option<&Name>) -> Result<()> {
        let is_new = self.seen.insert(lead.run);
        let place = if is_new {
            self.leads.len()
        } else {
            self.leads.iter().rposition(|known| known.run == lead.run).unwrap_or_default()
        };
        self.leads.extend(is_new.then_some(lead));
        let done = run
            .filter(|run| run.content.0.state().is_done())
            .and_then(|run| run.wiring_id.zip(run.content.0.ended_at()));
        let Some((id, at)) = done else { return Ok(()) };
        let wiring = match self.wirings.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(
                self.steps.ask(|db| db.wirings([id]))?.remove(&id).map(|wired| wired.wiring).unwrap_or_default().into(),
            ),
        };
        // Each of a transfer's copies has its own original.
        if is_new || !wiring.copies.is_empty() {
            let outputs = input.map_or_else(|| wiring.outputs.iter().collect(), |input| wiring.across(input, false));
            self.open.extend(outputs.into_iter().map(|output| Reverse((at, output.clone(), place))));
        }
        Ok(())
    }

    fn pass_on(&mut self, at: Moment, dataset: Name, lead: usize) -> Result<()> {
        let (id, depth) = (dataset.key(self.steps.environment, NodeKind::Dataset), self.leads[lead].depth);
        let mut history = self.histories.remove(&id).map_or_else(|| self.history(id, at), Ok)?;
        let replaced = history.replaced_at.get(history.replaced_at.partition_point(|replaced| *replaced <= at));
        let until = replaced.into_iter().chain(self.taken_back.get(&self.leads[lead].run)).min().copied();
        while let Some(reader) =
            history.readers.pop_front_if(|reader| until.is_none_or(|until| reader.content.0.started_at < until))
        {
            if reader.content.0.ended_at() >= Some(at) {
                let lead = Lead {
                    run: reader.id,
                    depth: depth + 1,
                    link: format!("read {}", dataset.short()),
                    is_certain: false,
                };
                self.enter(lead, Some(&reader), Some(&dataset))?;
            }
        }
        self.histories.insert(id, history);
        let reached = self.reached.entry(dataset.clone()).or_insert(Reached {
            id: NodeId(id),
            table: None,
            name: dataset,
            is_direct: false,
            since: at,
            until,
        });
        reached.until = reached.until.zip(until).map(|(earlier, until)| earlier.max(until));
        reached.is_direct |= depth == 0;
        Ok(())
    }

    fn history(&mut self, dataset: i64, from: Moment) -> Result<History> {
        let reads = UseFilter { from: Some(from), is_oldest_first: true, ..UseFilter::default() };
        self.steps.ask(|db| {
            let replacing =
                db.dataset_uses(&[dataset], &UseFilter { is_output: true, only_replacing: true, ..reads }, MOST_USES)?;
            let mut readers = db
                .dataset_uses(&[dataset], &reads, self.uses_left)
                .and_then(|uses| db.observed_runs(uses.iter().map(|used| used.run_id)))?;
            readers.sort_by_key(|run| run.content.0.started_at);
            self.uses_left -= readers.len();
            self.taken_back.extend(db.taken_back(readers.iter().map(|run| run.id))?);
            Ok(History { replaced_at: replacing.iter().map(|used| used.at()).collect(), readers: readers.into() })
        })
    }

    /// A view holds what its tables hold, whenever it was made.
    fn add_views(&mut self) -> Result<()> {
        let environment = self.steps.environment;
        let wirings = self.steps.ask(|db| {
            db.ties(self.reached.values().map(|reached| reached.id.0), false)
                .and_then(|ties| db.wirings_in_force(ties.iter().map(|tie| tie.job_id), None))
        })?;
        let made =
            wirings.values().flat_map(|wired| &wired.wiring.links).filter_map(|(output, _, origin)| match origin {
                Origin::Column(input, _) => self
                    .reached
                    .get(input)
                    .map(|from| (output.key(environment, NodeKind::Dataset), (from.since, from.until))),
                _ => None,
            });
        let mut made: Vec<_> = made.collect();
        made.sort_by_key(|(_, (_, until))| (until.is_none(), *until));
        let made: HashMap<_, _> = made.into_iter().collect();
        for view in self.steps.ask(|db| db.nodes(made.keys().copied()))?.iter().filter(|node| node.details().is_view) {
            let (since, until) = made[&view.id];
            self.reached.insert(
                view.name(),
                Reached { id: NodeId(view.id), name: view.name(), table: None, is_direct: false, since, until },
            );
        }
        Ok(())
    }

    fn reach(&mut self) -> Result<Reach> {
        self.add_views()?;
        let Steps { context, environment, .. } = *self.steps;
        let mut datasets: Vec<Reached> = std::mem::take(&mut self.reached).into_values().collect();
        let nodes = self.steps.ask(|db| db.nodes(datasets.iter().map(|reached| reached.id.0)))?;
        let tables: HashMap<i64, _> = nodes.iter().map(|node| (node.id, catalog::Entry::from(node).table)).collect();
        datasets.iter_mut().for_each(|reached| reached.table = tables.get(&reached.id.0).cloned().flatten());
        datasets.sort_by_key(|reached| reached.since);

        let holding: HashSet<&TableName> =
            datasets.iter().filter(|reached| reached.until.is_none()).flat_map(|reached| &reached.table).collect();
        let project = context.shown(environment)?;
        let marts =
            project.marts.items.iter().filter(|(_, mart)| {
                mart.tables.iter().any(|table| holding.contains(&short_table_name(table.as_str())))
            });

        let own: Vec<BatchId> = self.leads.iter().filter_map(|lead| batch_id_of(lead.run)).collect();
        let mut ids: BTreeSet<i64> = self.steps.ask(|db| db.archives_of_batches(&own))?.into_iter().collect();
        for Reached { table, since, until, .. } in datasets.iter().filter(|reached| reached.table.is_some()) {
            let taken = archives::list(
                context,
                environment,
                &ArchiveFilter { table: table.clone(), ..ArchiveFilter::default() },
                &Paging::first(MAX_PAGE_SIZE),
            )?
            .items;
            // An archive of rows that carry no batch ID has whatever its table had.
            let is_unstamped = |archive: &&RecordedArchive| {
                archive.deposit.batch_ids.is_empty()
                    && archive.deposit.rows > 0
                    && archive.created_at >= *since
                    && until.is_none_or(|until| archive.created_at <= until)
            };

            ids.extend(taken.iter().filter(is_unstamped).map(|archive| archive.id));
        }
        let archives = ids.into_iter().map(|id| Ok(archives::show(context, id)?.archive)).collect::<Result<_>>()?;
        Ok(Reach { marts: marts.map(|(name, _)| name.clone()).collect(), datasets, archives, transfers: Vec::new() })
    }
}

impl Reached {
    pub fn label(&self) -> String {
        self.table.as_ref().map_or_else(|| self.name.to_string(), TableName::to_string)
    }

    pub fn standing(&self) -> &'static str {
        match (self.until, self.is_direct) {
            (Some(_), _) => "no longer has it",
            (None, true) => "was given it",
            (None, false) => "may have it",
        }
    }
}
