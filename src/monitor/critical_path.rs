//! What decides how long a batch takes, when each job takes its usual time and has the pools to itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::precedents::Precedents;
use super::scene::{Placing, Scene};
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::forecast::network::{Network, Timing};
use crate::model::forecast::statistics::median;
use crate::model::name::hint;
use crate::model::plan::Plan;
use crate::model::state::RunKind;

const RUNS_COUNTED: usize = 14;
const HOT_SPOTS: usize = 5;
/// Each candidate for a hot spot costs one play of the batch.
const CANDIDATES: usize = 30;
const NO_TIME: f64 = 1e-6;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct WhatIf {
    /// A job, or a step's path, that is made faster.
    pub job: Option<String>,
    /// How much of its time is saved: 50 by default.
    pub percent: Option<f64>,
    /// A pool that gets another size.
    pub pool: Option<String>,
    /// By default one more than it has.
    pub slots: Option<u32>,
}

/// All times are seconds from the start of the batch.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CriticalPath {
    pub name: String,
    /// With the changes that were asked about, as is all the rest.
    pub finish: f64,
    pub finish_unchanged: f64,
    /// The jobs and the waits for signals, by their start.
    pub steps: Vec<Stretch>,
    /// The jobs that it would help most to make twice as fast.
    pub hot_spots: Vec<HotSpot>,
    pub pools: Vec<PoolEffect>,
    /// The jobs that have never been done, and are counted as taking no time.
    pub without_history: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Stretch {
    pub path: String,
    /// The job or batch.
    pub run: String,
    pub kind: RunKind,
    /// Whether this is the wait for its signal.
    pub is_wait: bool,
    pub start: f64,
    pub seconds: f64,
    /// How long it waits for a slot before it starts.
    pub queued: f64,
    /// How much later it could end without the batch ending later.
    pub slack: f64,
    pub is_critical: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HotSpot {
    pub path: String,
    pub seconds: f64,
    pub saved_if_halved: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PoolEffect {
    pub name: String,
    pub slots: u32,
    pub saved_by_one_more: f64,
}

struct Model<'a> {
    plan: &'a Plan,
    scene: Scene<'a>,
    at: Placing,
    timings: Vec<Timing>,
}

pub fn critical_path(context: &Context, environment: &str, name: &str, what_if: &WhatIf) -> Result<CriticalPath> {
    let project = context.shown(environment)?;
    let (plan, mut scene) = (project.kept_plan(name)?, Scene::new(&project, environment));
    let at = scene.add(&plan)?;
    let mut model = Model { plan: &plan, at, timings: vec![Timing::default(); scene.network.tasks.len()], scene };
    let (mut precedents, mut without_history) = (Precedents::open(context, environment)?, Vec::new());
    for (index, node) in plan.nodes.iter().enumerate() {
        let past = precedents.of(&node.step)?;
        let recent = || past.iter().take(RUNS_COUNTED);
        model.timings[at.end(index)].seconds = median(recent().filter_map(|run| Some(run.sample?.seconds)));
        if project.wait_of(&node.step.run).is_some() {
            model.timings[at.gate(index)].not_before = median(recent().filter_map(|run| run.signal_after));
        }
        without_history.extend((past.is_empty() && !node.is_batch).then(|| model.path(index)));
    }
    drop(precedents);
    let finish_unchanged = model.finish();
    model.change(what_if)?;
    let (finish, steps) = (model.finish(), model.stretches(|run| project.kind_of(run)));
    let hot_spots = model.hot_spots(finish);
    Ok(CriticalPath {
        name: name.to_owned(),
        finish,
        finish_unchanged,
        steps,
        hot_spots,
        pools: model.pools(finish),
        without_history,
    })
}

impl Model<'_> {
    fn finish(&self) -> f64 {
        self.scene.network.play(&self.timings).end()
    }

    fn path(&self, node: usize) -> String {
        if node == 0 { self.plan.nodes[0].name() } else { &self.plan.nodes[node].path }.to_owned()
    }

    fn jobs(&self) -> impl Iterator<Item = usize> {
        (0..self.plan.nodes.len()).filter(|node| !self.plan.nodes[*node].is_batch)
    }

    fn change(&mut self, WhatIf { job, percent, pool, slots }: &WhatIf) -> Result<()> {
        if let Some(job) = job {
            let kept = 1.0 - percent.unwrap_or(50.0) / 100.0;
            if !(0.0..=1.0).contains(&kept) {
                return Err(Error::invalid("the share of a job's time that is saved is from 0 to 100 percent"));
            }
            let names = |node: usize| {
                [&self.plan.nodes[node].path, &self.plan.nodes[node].step.run, self.plan.nodes[node].name()]
            };
            let meant: Vec<usize> = self.jobs().filter(|node| names(*node).contains(&job.as_str())).collect();
            if meant.is_empty() {
                return Err(Error::not_found(format!(
                    "`{}` has no job `{job}`{}",
                    self.path(0),
                    hint(job, self.jobs().map(|node| self.path(node)))
                )));
            }
            meant.into_iter().for_each(|node| self.timings[self.at.end(node)].seconds *= kept);
        }
        if let Some(pool) = pool {
            let unused = || {
                Error::not_found(format!(
                    "no job of `{}` is in a pool `{pool}`{}",
                    self.path(0),
                    hint(pool, self.scene.pools.keys())
                ))
            };
            let lane = *self.scene.pools.get(pool.as_str()).ok_or_else(unused)?;
            let size = &mut self.scene.network.lanes[lane];
            *size = Some(slots.unwrap_or(size.saturating_add(1)))
                .filter(|slots| *slots > 0)
                .ok_or_else(|| Error::invalid("a pool has at least one slot"))?;
        }
        Ok(())
    }

    fn stretches(&self, kind_of: impl Fn(&str) -> RunKind) -> Vec<Stretch> {
        let (at, play) = (self.at, self.scene.network.play(&self.timings));
        let (slack, mut stretches) = (play.slack(&self.scene.network), Vec::new());
        for (index, node) in self.plan.nodes.iter().enumerate() {
            let (gate, work) = (play.tasks[at.gate(index)], play.tasks[at.end(index)]);
            let stretch = |task: usize, start, end: f64, queued| Stretch {
                path: self.path(index),
                run: node.step.run.clone(),
                kind: kind_of(&node.step.run),
                is_wait: task == at.gate(index),
                start,
                seconds: end - start,
                queued,
                slack: slack[task],
                is_critical: slack[task] < NO_TIME && end > start,
            };
            let before =
                node.needs.iter().map(|need| at.end(need.node)).chain(node.parent.map(|parent| at.gate(parent)));
            let ready = before.map(|task| play.tasks[task].end).fold(0.0, f64::max);
            stretches.extend((gate.end > ready).then(|| stretch(at.gate(index), ready, gate.end, 0.0)));
            stretches
                .extend((!node.is_batch).then(|| stretch(at.end(index), work.start, work.end, work.start - gate.end)));
        }
        stretches.sort_by(|a, b| a.start.total_cmp(&b.start));
        stretches
    }

    fn hot_spots(&self, finish: f64) -> Vec<HotSpot> {
        let (network, seconds) = (&self.scene.network, |node: usize| self.timings[self.at.end(node)].seconds);
        let slack = network.play(&self.timings).slack(network);
        let mut critical: Vec<usize> = self.jobs().filter(|node| slack[self.at.end(*node)] < NO_TIME).collect();
        critical.sort_by(|a, b| seconds(*b).total_cmp(&seconds(*a)));
        let halved = |node: usize| {
            let mut timings = self.timings.clone();
            timings[self.at.end(node)].seconds /= 2.0;
            HotSpot {
                path: self.path(node),
                seconds: seconds(node),
                saved_if_halved: finish - network.play(&timings).end(),
            }
        };
        let mut spots: Vec<HotSpot> =
            critical.into_iter().take(CANDIDATES).map(halved).filter(|spot| spot.saved_if_halved > NO_TIME).collect();
        spots.sort_by(|a, b| b.saved_if_halved.total_cmp(&a.saved_if_halved));
        spots.truncate(HOT_SPOTS);
        spots
    }

    fn pools(&self, finish: f64) -> Vec<PoolEffect> {
        let effect = |(name, lane): (&&str, &usize)| {
            let mut larger: Network = self.scene.network.clone();
            let slots = larger.lanes[*lane];
            larger.lanes[*lane] = slots.saturating_add(1);
            PoolEffect {
                name: (*name).to_owned(),
                slots,
                saved_by_one_more: (finish - larger.play(&self.timings).end()).max(0.0),
            }
        };
        self.scene.pools.iter().map(effect).collect()
    }
}
