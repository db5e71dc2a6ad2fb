//! The checks of Availability.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use super::card::{Area, Check, Finding, Rule};
use super::subject::Subject;
use crate::arrivals::agenda::Agenda;
use crate::model::definition::environment::Environment;
use crate::model::definition::mart::Mart;
use crate::model::definition::notify::{Concern, mailboxes};
use crate::model::definition::target::Mode;
use crate::model::error::Result;
use crate::model::forecast::network::Timing;
use crate::model::forecast::statistics::median;
use crate::model::notice::NoticeKind;
use crate::model::secret::url_encoded;
use crate::model::table::TableName;
use crate::model::wording::{duration, seconds};
use crate::monitor::precedents::{self, Precedent};
use crate::monitor::scene::Scene;

const RUNS_COUNTED: usize = 14;

const PROMISED: Rule = Rule {
    area: Area::Availability,
    name: "Each mart has a schedule and a promise",
    remedy: "Give the mart `promised_by`, its batch a [schedule] or a [trigger], and the last environment `scheduled = true`.",
};
const WINDOW: Rule = Rule {
    area: Area::Availability,
    name: "Each mart's critical path fits its load window",
    remedy: "Run what has not been measured. Start earlier, promise later, or shorten what `backroom critical-path` shows.",
};
const NOTICES: Rule = Rule {
    area: Area::Availability,
    name: "Failures and lateness reach someone",
    remedy: "Add a [[notify]] with `on = [\"failed\", \"late\"]` to the environment's file.",
};

/// How long a job takes, if that has been measured.
pub type Measure<'a> = dyn Fn(&str) -> Result<Option<f64>> + 'a;

pub fn checks(subject: &Subject<'_>, measure: &Measure<'_>) -> Result<Vec<Check>> {
    let no_marts = || Finding::good("there is no mart", subject.folder("marts"));
    let plans = subject.project.outermost()?;
    let unattended: LazyCell<HashSet<&String>, _> = LazyCell::new(|| {
        let own = plans.iter().filter(|plan| subject.project.starts_by_itself(&plan.nodes[0].step.run));
        own.flat_map(|plan| plan.nodes.iter().map(|node| &node.step.run)).collect()
    });
    let is_unattended = |job: &String| unattended.contains(job);
    let (mut ends, mut windows) = (HashMap::new(), Vec::new());
    for (name, mart) in &subject.marts {
        windows.push(window(subject, name, mart, measure, &mut ends)?);
    }
    Ok(vec![
        PROMISED
            .judge(subject.marts.iter().map(|(name, mart)| promised(subject, name, mart, &is_unattended)), no_marts()),
        WINDOW.judge(windows, no_marts()),
        NOTICES.judge(
            unheard(subject)?,
            Finding::good("nothing starts by itself, and nothing is promised", subject.page("/schedules")),
        ),
    ])
}

/// The median of the latest runs.
pub fn usual(
    subject: &Subject<'_>,
    environment: &str,
    name: &str,
    figure: fn(&Precedent) -> Option<f64>,
) -> Result<Option<f64>> {
    let past = subject.context.repository.read(|db| precedents::read(db, environment, name, None, RUNS_COUNTED))?;
    Ok(past.iter().any(|run| figure(run).is_some()).then(|| median(past.iter().filter_map(figure))))
}

fn promised(subject: &Subject<'_>, name: &str, mart: &Mart, is_unattended: &dyn Fn(&String) -> bool) -> Finding {
    let Subject { project, environment, context, .. } = *subject;
    let is_production = context.settings.environments.last().is_some_and(|last| last == environment)
        && context.settings.is_protected(environment);
    // A dimension may be loaded once and for all.
    let is_an_idle_fact = |table: &TableName| {
        let writers = project.supplies().writers(table);
        let is_a_fact = |job: &String| {
            project
                .jobs
                .items
                .get(job)
                .into_iter()
                .flat_map(|job| job.tables())
                .any(|target| target.mode == Mode::Fact && target.table().may_be(table))
        };
        writers.iter().any(is_a_fact) && !writers.iter().any(is_unattended)
    };
    match (project.supplies().carrier(name).filter(|batch| project.starts_by_itself(batch)), &mart.promised_by) {
        (None, _) => Finding::bad(format!("no schedule or trigger starts the load of {name}"), subject.mart_file(name)),
        (_, None) => Finding::bad(format!("{name} has no promise"), subject.mart_file(name)),
        _ if is_production && !project.is_scheduled(environment) => Finding::bad(
            format!("{environment} is not `scheduled`, so nothing would load {name}"),
            subject.mart_file(name),
        ),
        _ if let Some(table) = mart.tables.iter().find(|table| is_an_idle_fact(table)) => {
            Finding::bad(format!("no schedule or trigger starts the load of {table}"), subject.mart_file(name))
        }
        (Some(batch), Some(promise)) => {
            let zone = Agenda::of(project, environment, name, mart).rhythm.zone;
            let start = project
                .timetable(batch)
                .map_or("on its trigger".to_owned(), |own| format!("by \"{}\"", own.schedule.cron));
            Finding::good(
                format!("{name} is promised by {}, and {batch} starts {start}", promise.in_words(zone)),
                subject.mart_file(name),
            )
        }
    }
}

/// For each node of a batch: when it ends, or a job before it that has never been measured.
type Ends = Vec<Result<f64, String>>;

fn window<'a>(
    subject: &Subject<'a>,
    name: &'a str,
    mart: &'a Mart,
    measure: &Measure<'_>,
    known: &mut HashMap<&'a str, Ends>,
) -> Result<Finding> {
    let (project, agenda) = (subject.project, Agenda::of(subject.project, subject.environment, name, mart));
    let Some((batch, window)) = agenda.carrier.zip(agenda.load_window(chrono::Utc::now().into())) else {
        return Ok(Finding::bad(
            format!("{name} has no load window, for want of a batch or a promise"),
            subject.mart_file(name),
        ));
    };
    if !known.contains_key(batch) {
        known.insert(batch, ends(subject, batch, measure)?);
    }
    let (plan, link) =
        (project.kept_plan(batch)?, subject.page(&format!("/batches/{}/critical-path", url_encoded(batch))));
    let writers = project.writers_in(&plan, &mart.tables);
    Ok(match writers.iter().try_fold(0.0, |last: f64, node| known[batch][*node].clone().map(|end| last.max(end))) {
        _ if writers.is_empty() => Finding::bad(format!("{batch} writes no table of {name}"), subject.mart_file(name)),
        Err(job) => {
            Finding::bad(format!("{name} needs {job}, which has never been measured"), subject.definition(&job))
        }
        Ok(takes) => Finding {
            passed: takes <= window.as_secs_f64(),
            ..Finding::good(format!("{name} takes {} of {}", seconds(takes), duration(window)), link)
        },
    })
}

fn ends(subject: &Subject<'_>, batch: &str, measure: &Measure<'_>) -> Result<Ends> {
    let (plan, mut scene) = (subject.project.kept_plan(batch)?, Scene::new(subject.project, subject.environment));
    let at = scene.add(&plan)?;
    let (mut timings, mut unmeasured) =
        (vec![Timing::default(); scene.network.tasks.len()], vec![None; scene.network.tasks.len()]);
    for (index, node) in plan.nodes.iter().enumerate() {
        let name = &node.step.run;
        if subject.project.wait_of(name).is_some() {
            timings[at.gate(index)].not_before =
                usual(subject, subject.environment, name, |run| run.signal_after)?.unwrap_or(0.0);
        }
        if subject.project.jobs.items.get(name).is_some_and(|job| job.purge.is_none()) {
            let measured = measure(name)?;
            (timings[at.end(index)].seconds, unmeasured[at.end(index)]) =
                (measured.unwrap_or(0.0), measured.is_none().then_some(name));
        }
    }
    let play = scene.network.play(&timings);
    for task in &play.order {
        scene.network.tasks[*task]
            .next
            .iter()
            .for_each(|next| unmeasured[*next] = unmeasured[*next].or(unmeasured[*task]));
    }
    Ok((0..plan.nodes.len())
        .map(|node| unmeasured[at.end(node)].cloned().map_or(Ok(play.tasks[at.end(node)].end), Err))
        .collect())
}

fn unheard(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let Subject { project, environment, context, .. } = *subject;
    let (own, link) = (project.environment(environment)?, || subject.page("/notices"));
    if !own.scheduled && !context.settings.is_protected(environment) {
        return Ok(vec![Finding::good(
            format!("{environment} keeps no schedule and is not protected, so whoever starts a run is there to see it"),
            link(),
        )]);
    }
    let finding = |what: String, route: Option<String>| {
        route.map_or_else(
            || Finding::bad(format!("nobody hears {what}"), link()),
            |route| Finding::good(format!("{route} hears {what}"), link()),
        )
    };
    let mut findings = Vec::new();
    for (name, mart) in &subject.marts {
        let concern = Concern {
            name: project.supplies().carrier(name).map(str::to_owned),
            marts: vec![(*name).to_owned()],
            is_headline: true,
            ..Concern::default()
        };
        findings.push(finding(
            format!("when the load of {name} fails"),
            hearer(own, NoticeKind::Failed, &concern, &mart.support),
        ));
        let of_lateness = [NoticeKind::Late, NoticeKind::AtRisk]
            .into_iter()
            .find_map(|kind| hearer(own, kind, &concern, &mart.support));
        findings.push(finding(format!("when {name} is late"), of_lateness));
    }
    let is_carrier =
        |batch: &str| subject.marts.iter().any(|(mart, _)| project.supplies().carrier(mart) == Some(batch));
    for batch in subject.names.iter().filter(|name| project.starts_by_itself(name) && !is_carrier(name)) {
        let concern = Concern { name: Some(batch.clone()), is_headline: true, ..Concern::default() };
        findings.push(finding(format!("when {batch} fails"), hearer(own, NoticeKind::Failed, &concern, &[])));
    }
    Ok(findings)
}

fn hearer(environment: &Environment, kind: NoticeKind, concern: &Concern, support: &[String]) -> Option<String> {
    let mut routes = environment.routes().filter(|(_, route)| {
        route.takes(kind) && route.covers(concern) && route.level.as_ref().is_none_or(|level| support.contains(level))
    });
    let by_address = || support.iter().find(|level| environment.smtp.is_some() && mailboxes(level).is_ok()).cloned();
    routes.next().map(|(name, _)| format!("the route {name}")).or_else(by_address)
}
