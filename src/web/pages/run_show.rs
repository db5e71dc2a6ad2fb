use askama::Template;
use chrono::Utc;

use super::frame::Frame;
use super::pager::Pager;
use super::run_log::Tail;
use super::shapes::Shaped;
use crate::backout::{self, Stale};
use crate::model::backout::Undoing;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging, Tabular};
use crate::model::role::Right;
use crate::model::state::{RunKind, RunState};
use crate::runs::history::{self, Run, RunSummary};
use crate::runs::{cancel, recovery};
use crate::transfers;
use crate::transfers::history::{RecordedTransfer, TransferFilter};
use crate::web::drawing::timeline::Timeline;
use crate::web::reply::Reply;
use crate::web::request::Request;

const STEPS_ON_A_PAGE: i64 = 250;
/// The style sheet indents no further.
const DEEPEST_INDENT: usize = 6;

#[derive(Template)]
#[template(path = "run_show.html")]
struct RunShow<'a> {
    frame: Frame<'a>,
    run: &'a Run,
    part_of: &'a [RunSummary],
    steps: Vec<Step<'a>>,
    pager: Pager,
    timeline: Timeline,
    /// Whether the outermost run has stopped with something left to do.
    can_restart: bool,
    can_back_out: bool,
    recovery: Option<String>,
    stale: Vec<Stale>,
    transfers: Page<RecordedTransfer>,
    log: Option<Tail<'a>>,
}

struct Step<'a> {
    indent: usize,
    run: &'a Run,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (part_of, run) = history::show_in_place(&request.context, request.batch_id()?)?;
    let frame = Frame::bound(request, format!("Run {}: {}", run.id, run.name), &run.environment);
    let paging: Paging = request.filter()?;
    let steps = run.walk().into_iter().map(|(depth, run)| Step { indent: depth.min(DEEPEST_INDENT), run });
    let page = Paging { limit: paging.limit.or(Some(STEPS_ON_A_PAGE)), ..paging }.slice(steps)?;
    let has_stopped = part_of.first().unwrap_or(&run).state.is_finished();
    let is_undone = |(_, step): &(usize, &Run)| matches!(step.state, RunState::Failed | RunState::Cancelled);
    // The part that polls leaves the log out, which follows by itself.
    let shows_log = frame.may(Right::ReadLogs) && request.header("hx-request").is_none();
    Reply::page(&RunShow {
        pager: Pager::new(request, &page),
        steps: page.items,
        timeline: Timeline::of(&run, Utc::now().into()),
        can_restart: has_stopped && run.walk().iter().any(is_undone),
        can_back_out: run.state.is_finished()
            && run
                .walk()
                .iter()
                .any(|(_, step)| step.kind == RunKind::Load && step.state.is_done() && step.fate.is_none()),
        stale: run
            .reversal
            .as_ref()
            .map_or(Ok(Vec::new()), |_| backout::still_stale(&request.context, &run.environment, run.id))?,
        recovery: recovery::of(&request.context, run.id)?,
        log: shows_log.then(|| Tail::latest(request, &run)).transpose()?,
        transfers: transfers::history::list(
            &request.context,
            &run.environment,
            &TransferFilter { batch_id: Some(run.id) },
            &Paging::default(),
        )?,
        frame,
        run: &run,
        part_of: &part_of,
    })
}

pub fn cancel(request: &Request) -> Result<Reply> {
    let id = request.batch_id()?;
    cancel::cancel(&request.context, id)?;
    Ok(Reply::see_other(format!("/runs/{id}")))
}

impl RunShow<'_> {
    /// The loads that it has taken back, oldest first, each with the form that starts it again.
    fn to_load_again(&self) -> Vec<(String, String)> {
        let steps = self
            .run
            .reversal
            .iter()
            .filter(|_| self.run.kind == RunKind::Backout)
            .flat_map(|taken| taken.steps.iter().rev());
        let form = |step: &Undoing| {
            let start = self.frame.link_by_name("/runs/new", &step.job);
            (format!("{} for {}", step.job, step.business_date), format!("{start}&date={}", step.business_date))
        };
        let mut forms: Vec<_> = steps.map(form).collect();
        forms.dedup();
        forms
    }
}

impl Tabular for Step<'_> {
    const HEADINGS: &'static [&'static str] = RunSummary::HEADINGS;

    fn cells(&self) -> Vec<String> {
        self.run.cells()
    }
}
