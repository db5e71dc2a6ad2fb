//! `run`, `backfill`, `restart` and `cancel`. Each embeds a dispatcher that takes only its own run.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::arguments::runs::{Backfill, Restart, Run};
use super::invocation::{Invocation, Verdict};
use super::progress::Progress;
use super::run_text;
use super::terminal::note;
use crate::context::Context;
use crate::dispatch::{dispatcher, dry_run};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::param::Values;
use crate::model::state::RunState;
use crate::model::wording::count;
use crate::repository::leases::Lease;
use crate::runs::backfill::BackfillRequest;
use crate::runs::restart::RestartRequest;
use crate::runs::start::{Proposal, StartRequest, start, start_proposed};
use crate::runs::{self, history};
use crate::service::watch;

const REDRAW: Duration = Duration::from_millis(200);

pub fn run(call: &Invocation, arguments: Run) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let params = values_of(arguments.params)?;
    let request = StartRequest {
        name: arguments.name,
        environment: Some(environment),
        business_date: arguments.date,
        params,
        from_extract: arguments.from_extract,
        reload: arguments.reload,
    };
    if arguments.dry_run {
        let trial = dry_run::dry_run(&context, &request)?;
        call.answer(&trial, run_text::trial)?;
        trial.error.iter().for_each(|error| note(format!("error: {error}")));
        return Ok(Verdict::done_if(trial.state != RunState::Failed));
    }
    let interrupted = catch_interrupts()?;
    let lease = start(&context, &request, Some(&dispatcher::name()))?;
    see_through(&context, &lease, &interrupted)?;
    conclude(call, &context, lease.run)
}

pub fn backfill(
    call: &Invocation,
    Backfill { name, first, last, params, again, no_wait }: Backfill,
) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let (request, holder) =
        (BackfillRequest { name, first, last, params: values_of(params)?, again }, dispatcher::name());
    let interrupted = catch_interrupts()?;
    let (planned, lease) = runs::backfill::backfill(&context, &environment, &request, (!no_wait).then_some(&holder))?;
    if !planned.done.is_empty() {
        note(format!("Already done, and left out without --again: {}.", count(planned.done.len() as i64, "date")));
    }
    let ids = match lease {
        Some(lease) if no_wait => vec![lease.run],
        Some(lease) => see_all_through(&context, lease, &interrupted)?,
        None => Vec::new(),
    };
    let runs = ids.iter().map(|id| history::show(&context, *id)).collect::<Result<Vec<_>>>()?;
    call.answer(&runs, |runs| match runs.is_empty() {
        true => "There is nothing to run.".to_owned(),
        false => run_text::list(&runs.iter().map(|run| run.summary.clone()).collect::<Vec<_>>(), context.zone()),
    })?;
    runs.last().filter(|_| !no_wait).map_or(Ok(Verdict::Done), |last| judge(&context, last, false))
}

/// For a run that no job defines. `answer` is for one that is done.
pub fn run_errand(
    call: &Invocation,
    context: &Context,
    proposal: &Proposal,
    answer: impl FnOnce(&history::Run) -> Result<Verdict>,
) -> Result<Verdict> {
    let run = run_proposed(context, proposal, &*catch_interrupts()?)?;
    if run.state.is_done() {
        answer(&run).and_then(|_| judge(context, &run, false))
    } else {
        conclude(call, context, run.id)
    }
}

pub fn run_proposed(context: &Context, proposal: &Proposal, interrupted: &AtomicBool) -> Result<history::Run> {
    let lease = start_proposed(context, proposal, Some(&dispatcher::name()))?;
    see_through(context, &lease, interrupted)?;
    history::show(context, lease.run)
}

pub fn values_of(assignments: Vec<(String, String)>) -> Result<Values> {
    let mut params = Values::new();
    for (name, value) in assignments {
        if params.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(Error::invalid(format!("--param gives `{name}` two values")));
        }
    }
    Ok(params)
}

pub fn restart(call: &Invocation, Restart { id, mended, skip, reason }: Restart) -> Result<Verdict> {
    let (context, _) = call.open()?;
    let root = history::show(&context, id)?.root;
    // After a crash this waits for the lease to run out. A holder that is alive makes the restart refuse.
    dispatcher::has_live_holder(&context, root)?;
    let interrupted = catch_interrupts()?;
    let Some(lease) =
        runs::restart::restart(&context, id, &RestartRequest { mended, skip, reason }, Some(&dispatcher::name()))?
    else {
        note(format!("Run {root} is done, so there is nothing to restart."));
        return conclude(call, &context, root);
    };
    conclude(call, &context, see_all_through(&context, lease, &interrupted)?.pop().unwrap_or(root))
}

pub fn cancel(call: &Invocation, id: BatchId) -> Result<Verdict> {
    let (context, _) = call.open()?;
    runs::cancel::cancel(&context, id)?;
    loop {
        let run = history::show(&context, id)?;
        if run.state.is_finished() {
            return call.answer(&run, |run| run_text::run(run, context.zone())).inspect(|_| tell_people(&context));
        }
        // With no dispatcher left to end the run, this command does. One step is left to whoever runs the others.
        if run.root == id {
            dispatcher::take(&context, id)?.map(|lease| dispatcher::drive(&context, &lease)).transpose()?;
        } else if !dispatcher::has_live_holder(&context, run.root)? && !history::show(&context, id)?.state.is_finished()
        {
            let root = run.root;
            return Err(Error::conflict(format!(
                "nothing is running run {root}; step {id} is cancelled when a server takes the run over, or cancel {root} itself"
            )));
        }
        std::thread::sleep(REDRAW / 4);
    }
}

/// The first Ctrl-C sets the flag. A second ends the process.
pub fn catch_interrupts() -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, Verdict::Failed as i32, Arc::clone(&interrupted))
            .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&interrupted)))
            .map_err(Error::internal)?;
    }
    Ok(interrupted)
}

/// The run, and those that follow it in a backfill.
fn see_all_through(context: &Context, first: Lease, interrupted: &AtomicBool) -> Result<Vec<BatchId>> {
    let (mut next, mut ids) = (Some(first), Vec::new());
    while let Some(lease) = next {
        ids.push(lease.run);
        if interrupted.load(Ordering::Relaxed) {
            runs::cancel::cancel(context, lease.run)?;
        }
        next = see_through(context, &lease, interrupted)?;
    }
    Ok(ids)
}

fn see_through(context: &Context, lease: &Lease, interrupted: &AtomicBool) -> Result<Option<Lease>> {
    let mut progress = Progress::begin(&history::show(context, lease.run)?);
    let (sender, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let driver = scope.spawn(move || {
            let _dropped_at_the_end = sender;
            dispatcher::drive(context, lease)
        });
        let mut cancelling = false;
        let (mut is_going, mut pause) = (true, REDRAW);
        while is_going {
            is_going = ended.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout);
            if is_going && !cancelling && interrupted.load(Ordering::Relaxed) {
                cancelling = runs::cancel::cancel(context, lease.run).is_ok();
                progress.say("Cancelling. Press Ctrl-C again to leave at once.");
            }
            let began = Instant::now();
            // The driver is the one to report a repository that is away.
            if let Ok(run) = history::show(context, lease.run) {
                progress.show(&run);
            }
            // A run of thousands of jobs takes a while to read.
            pause = (began.elapsed() * 10).clamp(REDRAW, REDRAW * 10);
        }
        driver.join().unwrap_or_else(|_| Err(Error::internal("the dispatcher crashed")))
    })
}

pub fn conclude(call: &Invocation, context: &Context, id: BatchId) -> Result<Verdict> {
    let run = history::show(context, id)?;
    call.answer(&run, |run| run_text::run(run, context.zone()))?;
    judge(context, &run, !call.0.json && std::io::stdout().is_terminal())
}

fn judge(context: &Context, run: &history::Run, is_cause_on_screen: bool) -> Result<Verdict> {
    let id = run.id;
    if !run.state.is_done() {
        let is_told = is_cause_on_screen && run.walk().iter().any(|(_, step)| step.has_own_remark());
        let cause = if is_told { String::new() } else { format!(": {}", run.remark()) };
        note(format!("error: run {id} {}{cause}", run_text::ending(run.state)));
        let rest = if run.later_dates.is_empty() {
            String::new()
        } else {
            format!(", through {} more", count(run.later_dates.len() as i64, "date"))
        };
        note(format!(
            "`backroom history log {id}` shows its log, and `backroom restart {id}` goes on from there{rest}."
        ));
        if context.live(&run.environment).is_ok_and(|now| now.snapshot.id != run.snapshot) {
            note("The definitions have changed since it began; add --mended to use them.");
        }
    }
    if run.state.is_done()
        && let Some(next) = run.later_dates.first()
    {
        note(format!(
            "error: the backfill has stopped before {next}, since `{}` is held; start it again afterwards",
            run.environment
        ));
    }
    tell_people(context);
    Ok(Verdict::done_if(run.state.is_done() && run.later_dates.is_empty()))
}

/// Trouble with notices is not the run's, and loses none.
pub fn tell_people(context: &Context) {
    if let Err(error) = watch::once_if_no_server_does(context) {
        note(format!("warning: notices will be sent later, because {error}"));
    }
}
