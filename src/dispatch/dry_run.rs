//! Tries the loads of a job or a batch and rolls each back. It gives out no batch ID, and records nothing.

use chrono::NaiveDate;
use serde::Serialize;

use super::executor::execute;
use super::hearing::Deaf;
use super::{estimate, preview};
use crate::context::Context;
use crate::crypto::digest::nonce;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::param::Values;
use crate::model::report::{Counts, Preview, Source, Target};
use crate::model::state::{RunKind, RunState};
use crate::runs::orders::{OrderBook, Prepared};
use crate::runs::start::{StartRequest, propose};

const ROWS_IN_A_GLIMPSE: i64 = 1000;

/// Shaped like a run.
#[derive(Serialize)]
pub struct Trial {
    /// Always null.
    id: Option<BatchId>,
    pub name: String,
    pub kind: RunKind,
    pub state: RunState,
    pub business_date: NaiveDate,
    #[serde(flatten)]
    pub counts: Counts,
    pub error: Option<String>,
    pub note: Option<String>,
    pub sources: Vec<Source>,
    pub targets: Vec<Target>,
    pub preview: Option<Preview>,
    pub children: Vec<Trial>,
}

/// What a load makes of the start of its sources.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Glimpse {
    pub rows_read: i64,
    pub rows_rejected: i64,
    /// Its first rows. Null for encrypted data.
    pub preview: Option<Preview>,
    pub error: Option<String>,
}

/// For a book whose plan is one load.
pub fn glimpse(book: &OrderBook<'_>) -> Result<Glimpse> {
    let heard = estimate::try_on_a_sample(book, 0, ROWS_IN_A_GLIMPSE)?;
    let (Counts { rows_read, rows_rejected, .. }, error) =
        (heard.outcome.counts, (!heard.is_done()).then(|| heard.error()));
    Ok(Glimpse { rows_read, rows_rejected, preview: heard.preview, error })
}

pub fn dry_run(context: &Context, request: &StartRequest) -> Result<Trial> {
    Ok(try_node(&propose(context, request)?.book(context), 0))
}

fn try_node(book: &OrderBook<'_>, index: usize) -> Trial {
    let node = &book.plan.nodes[index];
    let mut trial = Trial {
        id: None,
        name: node.name().to_owned(),
        kind: book.project.kind_of(&node.step.run),
        state: RunState::Succeeded,
        business_date: book.business_date,
        counts: Counts::default(),
        error: None,
        note: None,
        sources: Vec::new(),
        targets: Vec::new(),
        preview: None,
        children: node.children.iter().map(|child| try_node(book, *child)).collect(),
    };
    match trial.kind {
        RunKind::Batch => trial.sum_up(),
        RunKind::Load => {
            if let Err(error) = trial.load(book, index) {
                (trial.state, trial.error) = (RunState::Failed, Some(error.message));
            }
        }
        RunKind::Purge => match preview::purge(book, index) {
            Ok((_, note)) => trial.note = note,
            Err(error) => (trial.state, trial.error) = (RunState::Failed, Some(error.message)),
        },
        kind => (trial.state, trial.note) = (RunState::Skipped, Some(format!("a dry run does not run {kind} jobs"))),
    }
    trial
}

impl Trial {
    fn load(&mut self, book: &OrderBook<'_>, node: usize) -> Result<()> {
        let Prepared { mut order, executor, .. } = book.prepare(node, BatchId(0), &nonce(), &Values::new())?;
        order.dry_run = true;
        let heard = execute(&executor, &book.context.folder, &order, &mut Deaf);
        let failure = (!heard.is_done()).then(|| Error::invalid(heard.error()));
        self.state = if heard.outcome.warned { RunState::Warned } else { RunState::Succeeded };
        (self.counts, self.note, self.preview) = (heard.outcome.counts, heard.outcome.note, heard.preview);
        (self.sources, self.targets) = (heard.outcome.sources, heard.outcome.targets);
        failure.map_or(Ok(()), Err)
    }

    fn sum_up(&mut self) {
        for child in &self.children {
            self.counts.rows_read += child.counts.rows_read;
            self.counts.rows_written += child.counts.rows_written;
            self.counts.rows_rejected += child.counts.rows_rejected;
            self.counts.bytes_read += child.counts.bytes_read;
            if let Some(error) = child.error.as_ref().filter(|_| self.error.is_none()) {
                (self.state, self.error) = (RunState::Failed, Some(format!("{}: {error}", child.name)));
            }
        }
    }
}
