//! `trace`.

use super::arguments::trace::Trace;
use super::invocation::{Invocation, Verdict};
use super::run_text::{self, paragraphs};
use super::terminal::{print_bytes, table};
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::wording::excerpt;
use crate::trace::evidence::{self, Evidence, Inquiry};
use crate::trace::step::Step;
use crate::trace::{batch, report};

pub fn trace(
    call: &Invocation,
    Trace { id, forward, table, condition, connection, sha256, format }: Trace,
) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    if let Some(id) = id.filter(|_| !forward && format.is_none()) {
        return call.answer(&batch::trace(&context, id)?, |trace| run_text::trace(trace, context.zone()));
    }
    let found = evidence::gather(
        &context,
        &environment,
        &Inquiry { id, forward, table: table.map(Into::into), condition, connection, sha256 },
    )?;
    match format {
        Some(format) => print_bytes(&report::render(&found, format, &context.url()?)?).map(|()| Verdict::Done),
        None => call.answer(&found, in_words),
    }
}

fn in_words(evidence: &Evidence) -> String {
    let rows = evidence.rows.iter().filter(|rows| !rows.values.is_empty()).map(|rows| {
        table(
            &rows.columns,
            rows.values
                .iter()
                .map(|row| row.iter().map(|value| value.as_deref().map_or("NULL".to_owned(), excerpt)).collect()),
        )
    });
    let reach = evidence.reach.iter().map(|reach| {
        let datasets = reach.datasets.iter().map(|reached| format!("{}: {}", reached.label(), reached.standing()));
        let marts = reach.marts.iter().map(|mart| format!("Mart {mart}"));
        let lines = datasets
            .chain(marts)
            .chain(reach.archives.iter().map(run_text::archive))
            .chain(reach.transfers.iter().map(run_text::transfer));
        lines.collect::<Vec<_>>().join("\n")
    });
    let steps = evidence.chain.runs.iter().map(|step| step_in_words(evidence, step));
    paragraphs(
        [evidence.question.clone()]
            .into_iter()
            .chain(rows)
            .chain(reach)
            .chain(steps)
            .chain([evidence.notes.join("\n")]),
    )
}

fn step_in_words(evidence: &Evidence, step: &Step) -> String {
    let (ended, version) = (
        step.finished_at.map(|at| format!(" at {}", evidence.time(&at))),
        step.job_version.as_ref().map(|own| format!(", job version {own}")),
    );
    let mut lines = vec![format!("It {}{}{}", run_text::ending(step.state), cell(ended), cell(version))];
    if let Some((own, id)) = step.own.as_ref().zip(step.batch_id) {
        lines.push(format!("Started by {} for {}", own.started_by, own.business_date));
        lines.extend(own.release.iter().map(|release| format!("Release {}, {}", release.version, release.in_words())));
        lines.extend(
            own.sources
                .iter()
                .map(|file| run_text::source(file, id))
                .chain(own.transfers.iter().map(run_text::transfer)),
        );
        lines.extend(
            own.extract
                .iter()
                .map(|extract| format!("Extract {}", extract.in_words()))
                .chain(own.archives.iter().map(run_text::archive)),
        );
    }
    format!("{} {}\n  {}", step.title(), step.link_in_words(), lines.join("\n").replace('\n', "\n  "))
}
