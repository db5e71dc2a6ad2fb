//! Walks the graph up and down from one place, a level at a time, so that each level takes a few queries.
//!
//! A job has the wiring of its last run that succeeded by then. Where no job has a dataset any more, the last that had it
//! is shown as past.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::catalog::{Entry, find};
use super::graph::{Edge, Graph, Kind, Node};
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::lineage::name::{NodeId, NodeKind, own_namespace};
use crate::model::lineage::wiring::{Origin, is_same_column};
use crate::model::moment::Moment;
use crate::model::name::hint;
use crate::model::wording::excerpt;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::lineage::graph::{MOST_TIES, Tie, Wired};
use crate::repository::lineage::runs::UseFilter;

const USUAL_LEVELS: u32 = 20;
const USUAL_NODES: usize = 5000;
const MOST_NODES: usize = 50_000;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Question {
    /// Tells apart datasets of one name.
    pub namespace: Option<String>,
    /// Follows this column.
    pub column: Option<String>,
    /// A time, or the end of a date.
    pub as_of: Option<String>,
    /// As of this run's end.
    pub batch_id: Option<BatchId>,
    /// How many jobs to go upstream: 20 by default.
    pub up: Option<u32>,
    /// The same, downstream.
    pub down: Option<u32>,
    /// The most nodes: 5,000 by default, 50,000 at most.
    pub limit: Option<usize>,
    /// The IDs of nodes from which to go one level further, parted by commas.
    pub expand: Option<String>,
}

struct Walk<'a, 'b> {
    db: &'a mut Db<'b>,
    environment: &'a str,
    own_jobs: Option<(String, &'a Project)>,
    graph: Graph,
    limit: usize,
    expanded: HashSet<NodeId>,
    unfinished: HashSet<NodeId>,
    /// By job.
    wirings: HashMap<i64, Option<Rc<Wired>>>,
}

/// A job beside a dataset, and whether that is past.
type Neighbour = (Rc<Wired>, bool);

/// `name` is that of a dataset or a job, or its ID.
pub fn graph(context: &Context, environment: &str, name: &str, question: &Question) -> Result<Graph> {
    let (as_of, project) = (moment_of(context, environment, question)?, context.in_force(environment).ok().flatten());
    let limit = question.limit.unwrap_or(USUAL_NODES);
    if !(1..=MOST_NODES).contains(&limit) {
        return Err(Error::invalid(format!("`limit` must be between 1 and {MOST_NODES}")));
    }
    context.repository.read(|db| {
        let entry = find(db, environment, name, question.namespace.as_deref())?;
        let mut walk = Walk {
            db,
            environment,
            own_jobs: project.as_deref().map(|project| (own_namespace(&context.settings.name, environment), project)),
            graph: Graph::new(root(environment, &entry, question.column.as_deref())?, as_of),
            limit,
            expanded: question.expand.iter().flat_map(|ids| ids.split(',')).filter_map(NodeId::parse).collect(),
            unfinished: HashSet::new(),
            wirings: HashMap::new(),
        };
        walk.go([question.up, question.down].map(|levels| levels.unwrap_or(USUAL_LEVELS)))?;
        let Walk { mut graph, unfinished, .. } = walk;
        graph.nodes.iter_mut().for_each(|node| node.has_more = unfinished.contains(&node.id));
        graph.is_cut_short |= !unfinished.is_empty();
        check_column(&entry, &graph).map(|()| graph)
    })
}

fn moment_of(context: &Context, environment: &str, question: &Question) -> Result<Option<Moment>> {
    match (question.as_of.as_deref(), question.batch_id) {
        (Some(_), Some(_)) => Err(Error::invalid("ask as of a time or as of a batch ID, not both")),
        (Some(text), None) => Moment::parse_end(text, context.zone()).map(Some),
        (None, Some(id)) => match context.repository.read(|db| db.run(id))? {
            run if run.environment == environment => Ok(run.finished_at),
            run => Err(Error::invalid(format!(
                "batch {id} ran in {}, and this is the graph of {environment}",
                run.environment
            ))),
        },
        (None, None) => Ok(None),
    }
}

fn root(environment: &str, entry: &Entry, column: Option<&str>) -> Result<Node> {
    match (entry.kind, column) {
        (NodeKind::Dataset, None) => Ok(Node::dataset(environment, &entry.name)),
        (NodeKind::Dataset, Some(column)) => Ok(Node::column(environment, &entry.name, column)),
        (NodeKind::Job, None) => {
            Ok(Node::job(environment, &Wired { job: entry.name.clone(), version: None, wiring: Default::default() }))
        }
        (NodeKind::Job, Some(_)) => Err(Error::invalid(format!("{} is a job, and has no columns", entry.name))),
    }
}

/// One that the dataset has lost may still have lineage.
fn check_column(entry: &Entry, graph: &Graph) -> Result<()> {
    let Some(column) = &graph.nodes[0].column else { return Ok(()) };
    let is_known = entry.columns.iter().any(|field| is_same_column(&field.name, column))
        || graph.nodes[1..].iter().any(|node| node.kind != Kind::Unknown);
    if is_known || entry.columns.is_empty() {
        return Ok(());
    }
    Err(Error::not_found(format!(
        "{} has no column `{}`{}",
        entry.label(),
        excerpt(column),
        hint(column, entry.columns.iter().map(|field| &field.name))
    )))
}

impl Walk<'_, '_> {
    /// The two directions take turns, so that neither uses up the limit.
    fn go(&mut self, levels: [u32; 2]) -> Result<()> {
        let root = self.graph.nodes[0].clone();
        let (mut frontiers, mut seen) =
            ([vec![root.clone()], vec![root.clone()]], [HashSet::from([root.id]), HashSet::from([root.id])]);
        if root.kind == Kind::Job {
            self.load_wirings([root.id.0])?;
            let wired = self.wirings[&root.id.0].clone();
            frontiers = [true, false].map(|is_upstream| {
                let ends =
                    wired.iter().flat_map(|wired| wired.wiring.side(!is_upstream).iter().map(move |end| (wired, end)));
                let ends: Vec<_> =
                    ends.map(|(wired, end)| (wired.clone(), Node::dataset(self.environment, end))).collect();
                ends.into_iter()
                    .filter_map(|(wired, end)| self.attach(&root, end, &(wired, false), is_upstream))
                    .collect()
            });
            wired.inspect(|wired| self.graph.nodes[0] = Node::job(self.environment, wired));
        }
        while frontiers.iter().any(|frontier| !frontier.is_empty()) {
            for (side, is_upstream) in [true, false].into_iter().enumerate() {
                let mut next = self.step(std::mem::take(&mut frontiers[side]), is_upstream, levels[side])?;
                next.retain(|node| matches!(node.kind, Kind::Dataset | Kind::Column) && seen[side].insert(node.id));
                frontiers[side] = next;
            }
        }
        Ok(())
    }

    fn step(&mut self, frontier: Vec<Node>, is_upstream: bool, levels: u32) -> Result<Vec<Node>> {
        let (environment, as_of) = (self.environment, self.graph.as_of);
        let found =
            self.db.ties(frontier.iter().map(|node| node.owner(environment).0).collect::<HashSet<_>>(), is_upstream)?;
        self.graph.is_cut_short |= found.len() >= MOST_TIES;
        let mut ties: HashMap<i64, Vec<Tie>> = HashMap::new();
        for tie in found.into_iter().filter(|tie| as_of.is_none_or(|as_of| tie.period().0 <= as_of)) {
            ties.entry(tie.dataset_id).or_default().push(tie);
        }
        let tied = frontier.into_iter().filter_map(|node| Some((ties.get(&node.owner(environment).0)?, node)));
        let has_room = self.graph.nodes.len() < self.limit;
        let (open, last): (Vec<_>, Vec<_>) = tied.partition(|(_, node)| {
            has_room && (node.level.unsigned_abs() < levels || self.expanded.contains(&node.id))
        });
        self.unfinished.extend(last.into_iter().filter(|_| levels > 0).map(|(_, node)| node.id));
        self.load_wirings(
            open.iter().flat_map(|(ties, _)| ties.iter().take(self.limit)).map(|tie| tie.job_id).collect::<Vec<_>>(),
        )?;
        let mut next = Vec::new();
        for (ties, node) in open {
            self.unfinished.extend((ties.len() > self.limit).then_some(node.id));
            for neighbour in self.neighbours(&node, ties, is_upstream)? {
                if node.kind == Kind::Column {
                    let columns = self.columns_beyond(&node, &neighbour.0, is_upstream);
                    next.extend(
                        columns.into_iter().filter_map(|column| self.attach(&node, column, &neighbour, is_upstream)),
                    );
                } else if let Some(job) =
                    self.attach(&node, Node::job(environment, &neighbour.0), &neighbour, is_upstream)
                {
                    let datasets = neighbour
                        .0
                        .wiring
                        .across(&node.name, is_upstream)
                        .into_iter()
                        .map(|name| Node::dataset(environment, name));
                    next.extend(datasets.filter_map(|dataset| self.attach(&job, dataset, &neighbour, is_upstream)));
                }
            }
        }
        Ok(next)
    }

    /// None where there is no room for it.
    fn attach(&mut self, near: &Node, mut far: Node, (wired, is_past): &Neighbour, is_upstream: bool) -> Option<Node> {
        let is_a_level_on = near.kind != Kind::Job || near.level == 0;
        far.level = near.level + i32::from(is_a_level_on) * if is_upstream { -1 } else { 1 };
        if !self.graph.known.contains(&far.id) {
            if self.graph.nodes.len() >= self.limit {
                self.unfinished.insert(near.id);
                return None;
            }
            self.graph.known.insert(far.id);
            self.graph.nodes.push(far.clone());
        }
        let (from, to) = if is_upstream { (far.id, near.id) } else { (near.id, far.id) };
        self.graph.edges.insert(Edge { from, to, job: wired.job.name.clone(), is_past: *is_past });
        Some(far)
    }

    fn load_wirings(&mut self, jobs: impl IntoIterator<Item = i64>) -> Result<()> {
        let wanted: HashSet<i64> = jobs.into_iter().filter(|job| !self.wirings.contains_key(job)).collect();
        let mut found = self.db.wirings_in_force(wanted.iter().copied(), self.graph.as_of)?;
        self.wirings.extend(wanted.into_iter().map(|job| (job, found.remove(&job).map(Rc::new))));
        Ok(())
    }

    fn neighbours(&mut self, node: &Node, ties: &[Tie], is_upstream: bool) -> Result<Vec<Neighbour>> {
        let in_force = |tie: &Tie| {
            let wired = self
                .wirings
                .get(&tie.job_id)?
                .as_ref()
                .filter(|wired| wired.wiring.side(is_upstream).contains(&node.name))?;
            (!self.is_retired(wired, tie)).then(|| (&wired.job, (wired.clone(), false)))
        };
        let current: BTreeMap<_, _> = ties.iter().filter_map(in_force).collect();
        // A table that is no longer read has no reader, but yesterday's file has.
        if !current.is_empty() || (!is_upstream && node.name.table().is_some()) {
            return Ok(current.into_values().collect());
        }
        let last = match self.graph.as_of.filter(|as_of| ties[0].period().1 > *as_of) {
            None => Some(ties[0].wiring_id),
            to => {
                let last = self.db.dataset_uses(
                    &[ties[0].dataset_id],
                    &UseFilter { is_output: is_upstream, to, ..UseFilter::default() },
                    1,
                )?;
                self.db.observed_runs(last.iter().map(|used| used.run_id))?.pop().and_then(|run| run.wiring_id)
            }
        };
        Ok(self.db.wirings(last)?.into_values().map(|wired| (Rc::new(wired), true)).collect())
    }

    /// A job that has been taken out of the project counts until its last run.
    fn is_retired(&self, Wired { job, .. }: &Wired, tie: &Tie) -> bool {
        let Some((_, project)) = self.own_jobs.as_ref().filter(|(namespace, _)| *namespace == job.namespace) else {
            return false;
        };
        let mut definitions = job.name.match_indices('.').map(|(end, _)| &job.name[..end]).chain([job.name.as_str()]);
        !definitions.any(|name| project.jobs.files.contains_key(name))
            && self.graph.as_of.is_none_or(|as_of| as_of.since(tie.period().1) > Duration::from_secs(24 * 3600))
    }

    fn columns_beyond(&self, node: &Node, wired: &Wired, is_upstream: bool) -> Vec<Node> {
        let (environment, wiring, column) =
            (self.environment, &wired.wiring, node.column.as_deref().unwrap_or_default());
        if is_upstream {
            let origin = |origin| match origin {
                Origin::Column(dataset, column) => Node::column(environment, &dataset, &column),
                Origin::Job => Node::job(environment, wired),
                Origin::Unknown => Node::unknown(environment, wired, true),
            };
            return wiring.origins(&node.name, column).into_iter().map(origin).collect();
        }
        let copies = wiring
            .copies
            .iter()
            .filter(|(original, _)| *original == node.name)
            .map(|(_, copy)| Node::column(environment, copy, column));
        let is_it = |origin: &Origin| matches!(origin, Origin::Column(dataset, own) if *dataset == node.name && is_same_column(own, column));
        let made = wiring
            .links
            .iter()
            .filter(|(_, _, origin)| is_it(origin))
            .map(|(output, own, _)| Node::column(environment, output, own));
        copies
            .chain(made)
            .chain(wiring.has_unknown_columns().then(|| Node::unknown(environment, wired, false)))
            .collect()
    }
}
