//! A batch as boxes and arrows. A batch inside it is a box around its own steps.

use super::layers::{Rect, arrange};
use super::layers::{path, width_of};
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::runs::catalog::PlannedStep;

/// Beyond this a drawing helps nobody, and the page lists the steps alone.
const MOST_STEPS: usize = 400;

const JOB_HEIGHT: i32 = 46;
const PADDING: i32 = 10;
const BATCH_HEAD: i32 = 42;
const MARGIN: i32 = 2;

#[derive(Default)]
pub struct Graph<'a> {
    pub width: i32,
    pub height: i32,
    /// Each before those that lie on top of it.
    pub nodes: Vec<Node<'a>>,
    pub edges: Vec<Edge<'a>>,
}

pub struct Node<'a> {
    pub step: &'a PlannedStep,
    pub label: &'a str,
    pub caption: String,
    pub rect: Rect,
}

pub struct Edge<'a> {
    /// The table that it was inferred from.
    pub table: Option<&'a TableName>,
    stretches: Vec<(i32, i32, i32)>,
}

impl<'a> Graph<'a> {
    pub fn of(plan: &'a [PlannedStep]) -> Option<Self> {
        (1..=MOST_STEPS).contains(&plan.len()).then(|| {
            let inner = Self::inside("", plan);
            let mut whole =
                Self { width: inner.width + 2 * MARGIN, height: inner.height + 2 * MARGIN, ..Self::default() };
            whole.take_in(inner, MARGIN, MARGIN);
            whole
        })
    }

    /// The steps whose paths are `prefix` and one more name.
    fn inside(prefix: &str, plan: &'a [PlannedStep]) -> Self {
        let name_here = |path: &'a str| path.strip_prefix(prefix)?.split('/').next();
        let is_own = |step: &&'a PlannedStep| step.path.strip_prefix(prefix).is_some_and(|rest| !rest.contains('/'));
        let steps: Vec<&PlannedStep> = plan.iter().filter(is_own).collect();
        let holder = |path: &'a str| steps.iter().position(|step| name_here(&step.path) == name_here(path));

        // A dependency between jobs deep inside two steps is drawn between those steps. Declared ones go first.
        let needs = plan.iter().flat_map(|step| step.waits_for.iter().map(move |need| (step, need)));
        let lifted =
            needs.filter_map(|(step, need)| Some(((holder(&need.path)?, holder(&step.path)?), need.table.as_ref())));
        let mut lifted: Vec<_> = lifted.collect();
        lifted.sort_by_key(|(_, table)| table.is_some());

        let parts: Vec<_> = steps.iter().map(|step| Node::with_contents(step, plan)).collect();
        let sizes: Vec<_> = parts.iter().map(|(node, _)| (node.rect.width, node.rect.height)).collect();
        let layers = arrange(&sizes, &lifted.iter().map(|(pair, _)| *pair).collect::<Vec<_>>());
        let edges =
            layers.arrows.into_iter().map(|arrow| Edge { table: lifted[arrow.edge].1, stretches: arrow.stretches });
        let mut graph = Self { width: layers.width, height: layers.height, nodes: Vec::new(), edges: edges.collect() };
        for ((node, contents), rect) in parts.into_iter().zip(layers.boxes) {
            graph.nodes.push(Node { rect, ..node });
            graph.take_in(contents, rect.x + PADDING, rect.y + BATCH_HEAD);
        }
        graph
    }

    fn take_in(&mut self, other: Self, x: i32, y: i32) {
        let moved = |rect: Rect| Rect { x: rect.x + x, y: rect.y + y, ..rect };
        self.nodes.extend(other.nodes.into_iter().map(|node| Node { rect: moved(node.rect), ..node }));
        for mut edge in other.edges {
            edge.stretches.iter_mut().for_each(|stretch| *stretch = (stretch.0 + x, stretch.1 + x, stretch.2 + y));
            self.edges.push(edge);
        }
    }
}

impl<'a> Node<'a> {
    fn with_contents(step: &'a PlannedStep, plan: &'a [PlannedStep]) -> (Self, Graph<'a>) {
        let label = step.path.rsplit('/').next().unwrap_or_default();
        let flags = [(step.always, ", always"), (step.warns_on_failure, ", may fail")];
        let caption: String =
            flags.iter().filter(|(set, _)| *set).fold(step.kind.to_string(), |text, (_, flag)| text + flag);
        let is_batch = step.kind == RunKind::Batch;
        let contents = if is_batch { Graph::inside(&format!("{}/", step.path), plan) } else { Graph::default() };
        let width = width_of(label).max(width_of(&caption)).max(contents.width) + 2 * PADDING;
        let height = if is_batch { BATCH_HEAD + contents.height + PADDING } else { JOB_HEIGHT };
        (Self { step, label, caption, rect: Rect { width, height, ..Rect::default() } }, contents)
    }
}

impl Edge<'_> {
    pub fn path(&self) -> String {
        path(&self.stretches)
    }
}
