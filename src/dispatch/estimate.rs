//! Projects how long loads will take, from a dry run on the first rows of their sources.

use serde::Serialize;

use super::executor::execute;
use super::hearing::{Deaf, Heard};
use crate::context::Context;
use crate::crypto::digest::nonce;
use crate::model::batch_id::BatchId;

use crate::model::error::{Error, Result};
use crate::model::order::Work;
use crate::model::param::Values;
use crate::model::plan::Point;
use crate::model::state::RunKind;
use crate::runs::orders::{OrderBook, Prepared};
use crate::runs::start::{StartRequest, propose};

/// A sample is held in memory.
pub const MOST_SAMPLE_ROWS: i64 = 5_000_000;

#[derive(Debug, Default, Serialize)]
pub struct Estimate {
    pub name: String,
    pub sample_rows: i64,
    /// Projected, as are the times.
    pub rows: i64,
    pub bytes: i64,
    pub query_response_seconds: f64,
    pub retrieval_seconds: f64,
    pub transformation_seconds: f64,
    pub load_seconds: f64,
    /// Less than the sum of the parts, since a load retrieves while it writes.
    pub total_seconds: f64,
    pub note: Option<String>,
    /// The loads of a batch, which are counted one after the other.
    pub children: Vec<Estimate>,
}

pub fn estimate(context: &Context, request: &StartRequest, sample_rows: i64) -> Result<Estimate> {
    let proposal = propose(context, request)?;
    let book = proposal.book(context);
    let in_order = book.plan.order.iter().filter_map(|point| match point {
        Point::Start(node) => Some(*node),
        Point::End(_) => None,
    });
    let jobs = in_order.filter(|node| !book.plan.nodes[*node].is_batch);
    let (loads, others): (Vec<usize>, Vec<usize>) =
        jobs.partition(|node| book.project.kind_of(&book.plan.nodes[*node].step.run) == RunKind::Load);
    let estimated =
        |node: usize| of_load(&book, node, sample_rows).map_err(|error| error.within(book.plan.nodes[node].name()));
    match loads[..] {
        [] => Err(Error::invalid(format!("`{}` has no load, and only a load can be tried on a sample", request.name))),
        [0] => estimated(0),
        _ => {
            let left_out: Vec<&str> = others.iter().map(|node| book.plan.nodes[*node].name()).collect();
            let note =
                (!left_out.is_empty()).then(|| format!("without the jobs that are no loads: {}", left_out.join(", ")));
            let whole = Estimate { name: request.name.clone(), note, ..Estimate::default() };
            loads.into_iter().try_fold(whole, |whole, node| Ok(whole.with(estimated(node)?)))
        }
    }
}

pub(super) fn try_on_a_sample(book: &OrderBook<'_>, node: usize, sample_rows: i64) -> Result<Heard> {
    let Prepared { mut order, executor, .. } = book.prepare(node, BatchId(0), &nonce(), &Values::new())?;
    (order.dry_run, order.sample_rows) = (true, Some(sample_rows));
    if let Work::Load(load) = &mut order.work {
        // A sample lacks most members.
        load.tables_mut().iter_mut().for_each(|target| target.close_missing = false);
    }
    Ok(execute(&executor, &book.context.folder, &order, &mut Deaf))
}

fn of_load(book: &OrderBook<'_>, node: usize, sample_rows: i64) -> Result<Estimate> {
    let heard = try_on_a_sample(book, node, sample_rows)?;
    let phases = heard.phases.filter(|_| heard.is_done()).ok_or_else(|| Error::conflict(heard.error()))?;
    let counts = heard.outcome.counts;
    let was_written = heard.outcome.targets.iter().any(|target| target.changes.is_some());
    Ok(Estimate {
        name: book.plan.nodes[node].name().to_owned(),
        sample_rows: counts.rows_read,
        rows: (counts.rows_read as f64 * counts.bytes_to_read as f64 / counts.bytes_read.max(1) as f64).round() as i64,
        bytes: counts.bytes_to_read,
        query_response_seconds: phases.response,
        retrieval_seconds: phases.retrieval,
        transformation_seconds: phases.transformation,
        load_seconds: phases.sending + phases.applying,
        total_seconds: phases.response + phases.retrieval.max(phases.transformation + phases.sending) + phases.applying,
        note: (!was_written).then(|| {
            "its target is a file, or its dimensions are not loaded yet, so the time for the load is left out"
                .to_owned()
        }),
        children: Vec::new(),
    })
}

impl Estimate {
    fn with(mut self, load: Self) -> Self {
        self.sample_rows += load.sample_rows;
        self.rows += load.rows;
        self.bytes += load.bytes;
        self.query_response_seconds += load.query_response_seconds;
        self.retrieval_seconds += load.retrieval_seconds;
        self.transformation_seconds += load.transformation_seconds;
        self.load_seconds += load.load_seconds;
        self.total_seconds += load.total_seconds;
        self.children.push(load);
        self
    }
}
