//! Each place where a job runs, and what its parameters come to there with nothing set from outside.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::NaiveDate;

use super::contents::Project;
use crate::model::batch_id::BatchId;

use crate::model::error::Result;
use crate::model::param::{Params, Values, built_in};
use crate::model::plan::{Plan, Point};
use crate::model::scope::{Inputs, Scope};
use crate::model::window::Window;

#[derive(Clone)]
pub struct Placement {
    pub plan: Arc<Plan>,
    pub node: usize,
}

/// The run that is imagined.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub environment: &'a str,
    pub date: NaiveDate,
    pub project_dir: &'a std::path::Path,
    /// For what only a signal or an earlier step gives. What is not here either is empty.
    pub stand_ins: &'a Values,
}

impl Project {
    /// The plans of what starts by itself, and of what is a step of nothing.
    pub fn outermost(&self) -> Result<Vec<Arc<Plan>>> {
        let find = || {
            let steps: HashSet<&String> =
                self.batches.items.values().flat_map(|batch| &batch.steps).map(|step| &step.run).collect();
            self.runnable().filter(|name| self.starts_by_itself(name) || !steps.contains(name)).cloned().collect()
        };
        self.outermost.get_or_init(find).iter().map(|name| self.kept_plan(name)).collect()
    }

    /// Within a plan, in an order in which they can run.
    pub fn placements(&self) -> Result<Vec<Placement>> {
        let mut placements = Vec::new();
        for plan in self.outermost()? {
            let ends =
                plan.order.iter().filter_map(|point| if let Point::End(node) = point { Some(*node) } else { None });
            placements.extend(
                ends.filter(|node| !plan.nodes[*node].is_batch).map(|node| Placement { plan: Arc::clone(&plan), node }),
            );
        }
        Ok(placements)
    }
}

impl Placement {
    pub fn job(&self) -> &str {
        &self.plan.nodes[self.node].step.run
    }

    /// A secret stands for itself, as `{{ secret.name }}`.
    pub fn with_scope<T>(&self, project: &Project, occasion: Occasion<'_>, work: impl FnOnce(&Scope<'_>) -> T) -> T {
        let Occasion { environment, date, project_dir, stand_ins } = occasion;
        let (built_in, none) = (built_in(environment, date, Window::of(date), BatchId(0), project_dir), Values::new());
        let levels = project.levels(environment, &self.plan, self.node);
        let is_given = |name: &&String| {
            !built_in.contains_key(*name) && levels.iter().all(|level| !level.params.contains_key(*name))
        };
        let signal = crate::model::definition::signal::SIGNAL_PARAM.to_owned();
        let used = project.facts.get(self.job()).into_iter().flat_map(|facts| &facts.uses).map(|used| &used.name);
        let outputs = used
            .chain(stand_ins.keys())
            .chain([&signal])
            .filter(is_given)
            .map(|name| (name.clone(), stand_ins.get(name).cloned().unwrap_or_default()))
            .collect();
        let secret = |name: &str| Ok(format!("{{{{ secret.{name} }}}}").into());
        work(&Scope {
            inputs: Inputs { built_in: &built_in, given: &none, overrides: &none, outputs: &outputs, secret: &secret },
            levels,
        })
    }

    /// The parameters that the job uses.
    pub fn params(&self, project: &Project, scope: &Scope<'_>) -> Params {
        let used = project.facts.get(self.job()).into_iter().flat_map(|facts| &facts.uses);
        used.filter_map(|used| Some((used.name.clone(), scope.resolve(&used.name).ok()?.param))).collect()
    }
}
