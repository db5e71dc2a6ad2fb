//! `job create` and `job import`.

use super::arguments::import::{Import, Job, Sample};
use super::invocation::{Invocation, Verdict};
use crate::import::draft::Imported;
use crate::import::sample::{self, Proposal};
use crate::import::{crontab, sheet};
use crate::model::definition::source::LoadSource;
use crate::model::error::Result;
use crate::model::wording::count;

pub fn job(call: &Invocation, command: Job) -> Result<Verdict> {
    match command {
        Job::Create(sample) => create(call, sample),
        Job::Import(from) => import(call, from),
    }
}

fn create(
    call: &Invocation,
    Sample { name, sample, mode, key, copybook, encoding, sheet, record }: Sample,
) -> Result<Verdict> {
    let known = LoadSource { encoding, sheet, record, ..LoadSource::default() };
    let proposal = sample::create(call.folder(), &name, (&sample, copybook.as_deref()), known, (mode, &key))?;
    call.answer(&proposal, |Proposal { file, definition, doubts, .. }| {
        let doubts = String::from_iter(doubts.iter().map(|doubt| format!("Check: {doubt}.\n")));
        format!("Wrote {file}:\n\n{definition}\n{doubts}Try it with `backroom run {name} --dry-run`.")
    })
}

fn import(call: &Invocation, from: Import) -> Result<Verdict> {
    let imported = match from {
        Import::Crontab { file, system } => crontab::import(call.folder(), &file, system)?,
        Import::Csv { file, encoding } => sheet::import(call.folder(), &file, encoding)?,
    };
    call.answer(&imported, in_words)?;
    Ok(Verdict::done_if(imported.written.len() + imported.unchanged.len() > 0))
}

fn in_words(imported: &Imported) -> String {
    let mut lines = vec![format!("Wrote {}.", count(imported.written.len() as i64, "file"))];
    lines.extend(imported.written.iter().map(|file| format!("  {file}")));
    if !imported.unchanged.is_empty() {
        lines.push(format!("Already there: {}.", count(imported.unchanged.len() as i64, "file")));
    }
    if !imported.not_carried_over.is_empty() {
        lines.push("Not carried over:".to_owned());
        lines.extend(imported.not_carried_over.iter().map(|left| format!("  line {}: {}", left.line, left.reason)));
    }
    if !imported.written.is_empty() {
        lines.push(format!("Times that name no zone are in {}.", imported.timezone));
        lines.push(match imported.is_scheduled {
            true => "A server starts these schedules from now on, so switch off the old ones.".to_owned(),
            false => "Schedules start in an environment that has `scheduled = true`.".to_owned(),
        });
    }
    lines.join("\n")
}
