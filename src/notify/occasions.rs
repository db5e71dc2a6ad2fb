//! What an event means: its notice, and whom that concerns.

use crate::context::Context;
use crate::model::arrival::{ArrivalStatus, MartNews};
use crate::model::definition::notify::Concern;
use crate::model::error::Result;
use crate::model::event::{Event, Finish};
use crate::model::notice::{Details, Notice, NoticeKind};
use crate::model::state::RunState;
use crate::model::table::TableName;
use crate::model::wording::count;
use crate::project::contents::Project;
use crate::repository::events::PublishedEvent;

/// An error can be as long as a log line, and a pager's screen is small.
const LONGEST_ERROR: usize = 2000;

/// `project` is what is in force now. None for an event that nobody is told of.
pub fn occasion(
    context: &Context,
    project: &Project,
    PublishedEvent { at, event, .. }: &PublishedEvent,
) -> Result<Option<(Notice, Concern)>> {
    let about_batch = |name: &String| Concern {
        name: Some(name.clone()),
        marts: marts_of(project, &[name], &[]),
        is_headline: true,
        ..Concern::default()
    };
    let (kind, subject, details, concern) = match event {
        Event::RunFinished(finish) => {
            let Some(kind) = kind_of(finish) else { return Ok(None) };
            let (details, concern) = about_run(context, project, finish)?;
            let how = if kind == NoticeKind::Cancelled { "was cancelled" } else { finish.state.into() };
            (kind, format!("{} {how} for {}", finish.name, finish.business_date), details, concern)
        }
        Event::SlotsSkipped { name, business_date, first_at, count: slots, reason, .. } => {
            let note = format!(
                "{} from {} on, because {}",
                count(*slots, "slot"),
                first_at.local(context.zone()),
                reason.in_words()
            );
            let again = if project.timetable(name).is_some_and(|timetable| timetable.cron.times_a_day() > 1) {
                " --again"
            } else {
                ""
            };
            let recovery =
                format!("If the data is still wanted, run `backroom backfill {name} {business_date} LAST{again}`.");
            let details = Details {
                job: Some(name.clone()),
                business_date: Some(*business_date),
                note: Some(note),
                recovery: Some(recovery),
                ..Details::default()
            };
            (NoticeKind::Missed, format!("{name} missed {}", count(*slots, "start")), details, about_batch(name))
        }
        Event::TriggerBroken { name, error, .. } => {
            let details = Details { job: Some(name.clone()), error: Some(error.clone()), ..Details::default() };
            (NoticeKind::Missed, format!("the trigger of {name} needs attention"), details, about_batch(name))
        }
        Event::InvalidProject { error, .. } => {
            let recovery =
                Some("Mend what `backroom check` reports. Until then the last good snapshot runs.".to_owned());
            let details = Details { error: Some(error.clone()), recovery, ..Details::default() };
            (
                NoticeKind::InvalidProject,
                "the working folder is invalid".to_owned(),
                details,
                Concern { is_headline: true, ..Concern::default() },
            )
        }
        Event::MartChanged(news) => about_mart(project, news),
        Event::Announced { mart, text, .. } => {
            let marts = project
                .marts
                .items
                .keys()
                .filter(|name| mart.as_ref().is_none_or(|mart| mart == *name))
                .cloned()
                .collect();
            let subject = mart.as_ref().map_or("An announcement on the arrival board".to_owned(), |mart| {
                format!("An announcement about {}", project.title_of(mart))
            });
            (
                NoticeKind::Announcement,
                subject,
                Details { message: Some(text.clone()), ..Details::default() },
                Concern { marts, is_headline: true, ..Concern::default() },
            )
        }
        Event::RunUnusual { batch_id, how, figures, .. } => {
            let run = context.repository.read(|db| db.run(*batch_id))?;
            let details = Details {
                job: Some(run.name.clone()),
                batch_id: Some(run.id),
                business_date: Some(run.business_date),
                note: Some(figures.clone()),
                ..Details::default()
            };
            let written = project.facts.get(&run.definition).map_or(&[][..], |facts| &facts.tables.writes);
            let concern =
                Concern { marts: marts_of(project, &[&run.definition], written), ..about_batch(&run.definition) };
            (
                NoticeKind::Unusual,
                format!("{} is {how} than usual for {}", run.name, run.business_date),
                details,
                concern,
            )
        }
        Event::LowDisk { host, path, figures, .. } => {
            let details = Details { note: Some(figures.clone()), ..Details::default() };
            (
                NoticeKind::LowDisk,
                format!("the disk of {path} on {host} is nearly full"),
                details,
                Concern { is_headline: true, ..Concern::default() },
            )
        }
        Event::ArchiveDamaged { archive, path, problem, .. } => {
            let recovery = format!("`backroom archive refresh {archive}` writes it anew from a copy that is intact.");
            let details = Details { error: Some(problem.clone()), recovery: Some(recovery), ..Details::default() };
            (
                NoticeKind::ArchiveDamaged,
                format!("the archive {path} has failed its check"),
                details,
                Concern { is_headline: true, ..Concern::default() },
            )
        }
        Event::RunQueued { .. } | Event::TableWritten { .. } => return Ok(None),
    };
    let error = details.error.map(|error| error.chars().take(LONGEST_ERROR).collect());
    let details = Details { marts: concern.marts.clone(), error, ..details };
    Ok(Some((Notice { kind, subject, environment: event.environment().to_owned(), at: *at, details }, concern)))
}

fn about_mart(project: &Project, news: &MartNews) -> (NoticeKind, String, Details, Concern) {
    let MartNews { environment, mart, title, business_date, part, promised_at, expected_at, .. } = news;
    let (kind, how) = match news.status {
        ArrivalStatus::Arrived => (NoticeKind::Arrived, "has arrived"),
        ArrivalStatus::Late => (NoticeKind::Late, "is late"),
        _ if promised_at.is_some() => (NoticeKind::AtRisk, "may be late"),
        _ => (NoticeKind::AtRisk, "is held up"),
    };
    let carrier = project.supplies().carrier(mart).map(str::to_owned);
    let details = Details {
        batch_id: news.run,
        root: news.run,
        job: carrier.clone().filter(|_| news.run.is_some()),
        business_date: Some(*business_date),
        promise: Some(format!("{environment} {mart} {business_date} {part}")),
        promised_at: *promised_at,
        expected_at: *expected_at,
        message: Some(if kind == NoticeKind::Arrived { "The data is ready to use." } else { &news.reason }.to_owned()),
        error: news.detail.clone(),
        ..Details::default()
    };
    let marts = Vec::from_iter(project.marts.items.contains_key(mart).then(|| mart.clone()));
    (
        kind,
        format!("{title} for {business_date} {how}"),
        details,
        Concern { name: carrier, marts, is_headline: true, ..Concern::default() },
    )
}

fn kind_of(finish: &Finish) -> Option<NoticeKind> {
    match finish.state {
        RunState::Succeeded => Some(NoticeKind::Succeeded),
        RunState::Warned => Some(NoticeKind::Warned),
        RunState::Cancelled => Some(NoticeKind::Cancelled),
        // A job's failure is told at once, and speaks for the batches that will fail because of it.
        RunState::Failed if finish.caused_by.is_none() => Some(NoticeKind::Failed),
        _ => None,
    }
}

fn about_run(context: &Context, in_force: &Project, finish: &Finish) -> Result<(Details, Concern)> {
    let (run, root) = context.repository.read(|db| Ok((db.run(finish.batch_id)?, db.run(finish.root)?)))?;
    let project = context.stored(&root.snapshot)?;
    let steps = project.steps_down_to(&root.definition, &run.path);
    let inside_out: Vec<&String> = steps.iter().rev().map(|step| &step.run).chain([&root.definition]).collect();
    let has_failed = finish.state == RunState::Failed;
    let tolerated_at = steps.iter().rev().position(|step| step.tolerates_failure());
    let affected = if has_failed {
        &inside_out[..tolerated_at.map_or(inside_out.len(), |step| step + 1)]
    } else {
        &[&run.definition]
    };
    let written =
        project.facts.get(&run.definition).filter(|_| has_failed).map_or(&[][..], |facts| &facts.tables.writes);

    let recovery = crate::runs::recovery::written_for(&project, &root, &run)
        .unwrap_or_else(|| format!("None is written down. `backroom restart {}` goes on from the failure.", root.id));
    let details = Details {
        job: Some(finish.name.clone()),
        batch_id: Some(run.id),
        root: Some(root.id),
        batch: Some(root.name.clone()),
        business_date: Some(finish.business_date),
        rows_written: Some(finish.rows_written),
        rows_rejected: Some(finish.rows_rejected),
        error: finish.error.clone(),
        note: finish.note.clone(),
        recovery: has_failed.then_some(recovery),
        ..Details::default()
    };
    let concern = Concern {
        name: Some(run.definition.clone()),
        speaks_for: affected.iter().map(|name| (*name).clone()).collect(),
        marts: marts_of(in_force, affected, written),
        is_headline: run.id == root.id || (has_failed && tolerated_at.is_none()),
    };
    Ok((details, concern))
}

fn marts_of(project: &Project, batches: &[&String], tables: &[TableName]) -> Vec<String> {
    let is_among_tables = |own: &TableName| tables.iter().any(|table| table.identity() == own.identity());
    let concerned = project.marts.iter().filter(|(.., mart)| {
        mart.batch.as_ref().is_some_and(|batch| batches.contains(&batch)) || mart.tables.iter().any(is_among_tables)
    });
    concerned.map(|(name, ..)| name.to_owned()).collect()
}
