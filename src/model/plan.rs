//! A plan: a job or a batch unfolded into the tree of its runs, with what each one waits for.
//!
//! Building a plan validates it. Dependencies are declared between the steps of one batch, and inferred between
//! jobs at any depth from the tables that they read and write. A declared order wins over an inferred one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use petgraph::algo::{astar, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::Dfs;

use super::definition::batch::{Batch, Step};
use super::table::{TableName, TableUse};

pub const MAX_DEPTH: usize = 32;
pub const MAX_RUNS: usize = 100_000;

#[derive(Debug)]
pub struct Plan {
    /// Parents come before their children. The first is the outermost run.
    pub nodes: Vec<Node>,
    /// The start and the end of every node, each after all that it waits for.
    pub order: Vec<Point>,
}

#[derive(Debug)]
pub struct Node {
    /// The names of the steps from the outermost run down to this one, joined with `/`.
    pub path: String,
    pub step: Step,
    pub is_batch: bool,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub needs: Vec<Need>,
}

#[derive(Debug)]
pub struct Need {
    pub node: usize,
    /// The table that the need was inferred from.
    pub table: Option<TableName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    Start(usize),
    End(usize),
}

/// Why a batch cannot be planned, and which of its steps shows it.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    pub batch: String,
    pub step: String,
    pub message: String,
}

impl Node {
    pub fn name(&self) -> &str {
        self.step.name()
    }

    pub fn tolerates_failure(&self) -> bool {
        self.step.tolerates_failure()
    }
}

impl Plan {
    /// A name that is no batch is taken for a job, and an `after` that names no step is passed over.
    pub fn build<'a>(
        name: &str,
        batches: &BTreeMap<String, Batch>,
        tables: impl Fn(&str) -> Option<&'a TableUse>,
    ) -> Result<Self, Vec<Flaw>> {
        let mut plan = Self { nodes: Vec::new(), order: Vec::new() };
        plan.unfold(Step { run: name.to_owned(), ..Step::default() }, None, batches).map_err(|flaw| vec![flaw])?;
        plan.infer_needs(tables);
        let graph = plan.graph();
        let order = toposort(&graph, None).map_err(|_| plan.cycles(&graph))?;
        plan.order = order.into_iter().map(|vertex| graph[vertex]).collect();
        Ok(plan)
    }

    /// The node itself, then each batch around it.
    pub fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| self.nodes[*node].parent)
    }

    /// The node and everything in it.
    pub fn subtree(&self, node: usize) -> std::ops::Range<usize> {
        let last = std::iter::successors(Some(node), |node| self.nodes[*node].children.last().copied()).last();
        node..last.unwrap_or(node) + 1
    }

    /// Every node that has ended by the time that this one starts.
    pub fn earlier(&self, node: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut visited = BTreeSet::new();
        let mut open = vec![node];
        while let Some(next) = open.pop() {
            for holder in self.lineage(next).filter(|holder| visited.insert(*holder)) {
                let needed = self.nodes[holder].needs.iter().flat_map(|need| self.subtree(need.node));
                open.extend(needed.filter(|earlier| found.insert(*earlier)));
            }
        }
        found
    }

    fn unfold(&mut self, step: Step, parent: Option<usize>, batches: &BTreeMap<String, Batch>) -> Result<usize, Flaw> {
        let batch = batches.get(&step.run);
        if let Some(parent) = parent {
            self.check_nesting(&step, parent)?;
        }
        let index = self.nodes.len();
        let path = match parent {
            None => String::new(),
            Some(0) => step.name().to_owned(),
            Some(parent) => format!("{}/{}", self.nodes[parent].path, step.name()),
        };
        self.nodes.push(Node {
            path,
            step,
            is_batch: batch.is_some(),
            parent,
            children: Vec::new(),
            needs: Vec::new(),
        });
        let Some(batch) = batch else { return Ok(index) };

        let children = batch.steps.iter().map(|step| self.unfold(step.clone(), Some(index), batches));
        let children = children.collect::<Result<Vec<_>, _>>()?;
        let by_name: HashMap<&str, usize> = batch.steps.iter().map(Step::name).zip(children.iter().copied()).collect();
        for (position, step) in batch.steps.iter().enumerate() {
            let previous = position.checked_sub(1).filter(|_| batch.sequential).map(|previous| children[previous]);
            let declared = step.after.iter().filter_map(|name| by_name.get(name.as_str()).copied());
            let needed: BTreeSet<usize> = declared.chain(previous).collect();
            self.nodes[children[position]].needs = needed.into_iter().map(|node| Need { node, table: None }).collect();
        }
        self.nodes[index].children = children;
        Ok(index)
    }

    fn check_nesting(&self, step: &Step, parent: usize) -> Result<(), Flaw> {
        let mut around: Vec<&str> = self.lineage(parent).map(|node| self.nodes[node].step.run.as_str()).collect();
        around.reverse();
        let message = if let Some(first) = around.iter().position(|name| *name == step.run) {
            format!("a batch cannot contain itself; the cycle is {} → {}", around[first..].join(" → "), step.run)
        } else if around.len() > MAX_DEPTH {
            format!("batches nest more than {MAX_DEPTH} deep")
        } else if self.nodes.len() >= MAX_RUNS {
            format!("`{}` unfolds into more than {MAX_RUNS} runs", around[0])
        } else {
            return Ok(());
        };
        Err(Flaw { batch: self.nodes[parent].step.run.clone(), step: step.name().to_owned(), message })
    }

    fn infer_needs<'a>(&mut self, tables: impl Fn(&str) -> Option<&'a TableUse>) {
        let jobs = self.nodes.iter().enumerate().filter(|(_, node)| !node.is_batch);
        let uses: Vec<(usize, &TableUse)> =
            jobs.filter_map(|(index, node)| Some((index, tables(&node.step.run)?))).collect();
        let mut writers: HashMap<&str, Vec<(usize, &TableUse)>> = HashMap::new();
        for &(index, used) in &uses {
            for table in &used.writes {
                writers.entry(table.identity()).or_default().push((index, used));
            }
        }
        let has =
            |tables: &[TableName], table: &TableName| tables.iter().any(|other| other.identity() == table.identity());
        let declared = self.graph();
        for &(reader, used) in uses.iter().filter(|(_, used)| !used.reads.is_empty()) {
            let mut later = Dfs::new(&declared, vertex(Point::Start(reader)));
            while later.next(&declared).is_some() {}
            for table in &used.reads {
                for &(writer, other) in writers.get(table.identity()).into_iter().flatten() {
                    let same_warehouse =
                        used.connection.is_none() || other.connection.is_none() || used.connection == other.connection;
                    // Two jobs that both read and write a table have no natural order; its lock makes them take turns.
                    let mutual = has(&used.writes, table) && has(&other.reads, table);
                    let declared_later = later.discovered.contains(vertex(Point::Start(writer)).index());
                    let needs = &mut self.nodes[reader].needs;
                    if same_warehouse && !mutual && !declared_later && !needs.iter().any(|need| need.node == writer) {
                        needs.push(Need { node: writer, table: Some(table.clone()) });
                    }
                }
            }
        }
    }

    fn graph(&self) -> DiGraph<Point, ()> {
        let mut graph = DiGraph::new();
        for index in 0..self.nodes.len() {
            graph.add_node(Point::Start(index));
            graph.add_node(Point::End(index));
        }
        for (index, node) in self.nodes.iter().enumerate() {
            let (start, end) = (Point::Start(index), Point::End(index));
            let inside =
                node.parent.into_iter().flat_map(|parent| [(Point::Start(parent), start), (end, Point::End(parent))]);
            let needs = node.needs.iter().map(|need| (Point::End(need.node), start));
            for (before, after) in inside.chain(needs).chain([(start, end)]) {
                graph.add_edge(vertex(before), vertex(after), ());
            }
        }
        graph
    }

    fn cycles(&self, graph: &DiGraph<Point, ()>) -> Vec<Flaw> {
        let knots = kosaraju_scc(graph).into_iter().filter(|knot| knot.len() > 1);
        let circles = knots.filter_map(|knot| {
            let first = *knot.iter().min()?;
            let ways_back = graph.neighbors(first).filter_map(|next| astar(graph, next, |v| v == first, |_| 1, |_| 0));
            Some([vec![first], ways_back.min_by_key(|(length, _)| *length)?.1].concat())
        });
        circles
            .filter_map(|circle| self.describe(circle.into_iter().rev().map(|vertex| graph[vertex]).collect()))
            .collect()
    }

    /// `circle` runs from each waiting point to the one that it waits for.
    fn describe(&self, circle: Vec<Point>) -> Option<Flaw> {
        let waits: Vec<(usize, &Need)> = (circle.windows(2))
            .filter_map(|pair| match *pair {
                [Point::Start(waiter), Point::End(needed)] => {
                    Some((waiter, self.nodes[waiter].needs.iter().find(|need| need.node == needed)?))
                }
                _ => None,
            })
            .collect();
        let involved: Vec<usize> = waits.iter().flat_map(|(waiter, need)| [*waiter, need.node]).collect();
        let holds_all =
            |batch: &usize| involved.iter().all(|node| node != batch && self.subtree(*batch).contains(node));
        let batch = self.lineage(*involved.first()?).find(holds_all)?;
        let name = |node: usize| self.nodes[node].path[self.nodes[batch].path.len()..].trim_start_matches('/');
        let reasons: Vec<String> = (waits.iter())
            .map(|(waiter, need)| match &need.table {
                Some(table) => format!("`{}` reads {table}, which `{}` writes", name(*waiter), name(need.node)),
                None => format!("`{}` runs after `{}`", name(*waiter), name(need.node)),
            })
            .collect();
        let mut names: Vec<&str> = involved.iter().chain(involved.first()).map(|node| name(*node)).collect();
        let step = names[0].split('/').next()?.to_owned();
        names.dedup_by(|a, b| a == b && involved.len() > 2);
        names.truncate(if involved.len() == 2 { 2 } else { names.len() });
        let way_out =
            if waits.iter().any(|(_, need)| need.table.is_some()) { "; say which goes first with `after`" } else { "" };
        let message = format!("dependency cycle {}: {}{way_out}", names.join(" → "), reasons.join(", and "));
        Some(Flaw { batch: self.nodes[batch].step.run.clone(), step, message })
    }
}

fn vertex(point: Point) -> NodeIndex {
    NodeIndex::new(match point {
        Point::Start(node) => 2 * node,
        Point::End(node) => 2 * node + 1,
    })
}
