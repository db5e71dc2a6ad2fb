//! Plans laid out as one network of tasks, in which they share the environment's pools.
//!
//! Each step is two tasks: its gate, which opens when it may start, and its end. A job's work is in its end.

use std::collections::BTreeMap;

use crate::model::error::Result;
use crate::model::forecast::network::{Network, Task};
use crate::model::plan::Plan;
use crate::project::contents::Project;

pub struct Scene<'a> {
    project: &'a Project,
    environment: &'a str,
    pub network: Network,
    /// The lane of each pool that is used.
    pub pools: BTreeMap<&'a str, usize>,
    files: BTreeMap<&'a str, usize>,
}

/// Where one plan's tasks are.
#[derive(Clone, Copy)]
pub struct Placing(usize);

impl Placing {
    pub fn gate(self, node: usize) -> usize {
        self.0 + 2 * node
    }

    pub fn end(self, node: usize) -> usize {
        self.gate(node) + 1
    }
}

impl<'a> Scene<'a> {
    pub fn new(project: &'a Project, environment: &'a str) -> Self {
        Self { project, environment, network: Network::default(), pools: BTreeMap::new(), files: BTreeMap::new() }
    }

    pub fn add(&mut self, plan: &Plan) -> Result<Placing> {
        let at = Placing(self.network.tasks.len());
        self.network.tasks.resize(at.gate(plan.nodes.len()), Task::default());
        for (index, node) in plan.nodes.iter().enumerate() {
            let inside = node
                .parent
                .into_iter()
                .flat_map(|parent| [(at.gate(parent), at.gate(index)), (at.end(index), at.end(parent))]);
            let needs = node.needs.iter().map(|need| (at.end(need.node), at.gate(index)));
            for (before, after) in inside.chain(needs).chain([(at.gate(index), at.end(index))]) {
                self.network.tasks[before].next.push(after);
            }
            if !node.is_batch {
                self.network.tasks[at.end(index)].lanes = self.lanes_of(&node.step.run)?;
            }
        }
        Ok(at)
    }

    fn lanes_of(&mut self, job: &str) -> Result<Vec<usize>> {
        let ((job, _), own) = (self.project.job(job)?, self.project.environment(self.environment)?);
        let lanes = &mut self.network.lanes;
        let mut open = |slots| {
            lanes.push(slots);
            lanes.len() - 1
        };
        let pool = *self.pools.entry(job.pool()).or_insert_with(|| open(own.slots(job.pool()).unwrap_or(1)));
        let file = job
            .connection()
            .and_then(|name| own.connections.databases.get(name))
            .filter(|text| text.trim().starts_with("sqlite:"));
        Ok([pool].into_iter().chain(file.map(|file| *self.files.entry(file).or_insert_with(|| open(1)))).collect())
    }
}
