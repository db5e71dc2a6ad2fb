//! A release's scorecard for one target. It is scored only on what it can earn before it is live.

use std::collections::HashMap;

use super::card::{Area, Check, Finding, Rule, Scorecard};
use super::subject::Subject;
use super::{availability, manageability, reliability};
use crate::model::ddl::Description;
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::secret::url_encoded;
use crate::model::wording::{count, distinct};
use crate::project::ddl::{down_of, path};
use crate::releases::candidate::Candidate;
use crate::releases::evidence;
use crate::sql::script::split;
use crate::warehouse::dialect::Dialect;

const TESTED: Rule =
    Rule { area: Area::Reliability, name: "Every affected job has run in the environment before", remedy: "" };
const PURGES: Rule = Rule {
    area: Area::Reliability,
    name: "Every affected purge has a sound plan",
    remedy: "Name a date or timestamp column of each of the policy's tables in `date_column`.",
};
const REHEARSED: Rule = Rule {
    area: Area::Reliability,
    name: "Pending DDL passes a rehearsal",
    remedy: "Mend the DDL in a new release, or what is wrong with the warehouse, and rehearse again.",
};
const FITS: Rule = Rule {
    area: Area::Reliability,
    name: "Each load fits its table",
    remedy: "If the rehearsal passes, have `backroom ddl create --env TARGET` write the DDL, apply and test it, and make a new release.",
};
const WAY_BACK: Rule = Rule {
    area: Area::Manageability,
    name: "DDL has a way back",
    remedy: "Write a down script, NAME.down.sql, that leaves the tables as they were, and make a new release.",
};

pub fn scorecard(candidate: &Candidate<'_>) -> Result<Scorecard> {
    let (subject, source) = (Subject::whole(candidate.context, &candidate.project, candidate.target), candidate.source);
    let mut checks = vec![
        tested(candidate)?,
        purges(candidate, &subject),
        rehearsed(candidate, &subject),
        fits(candidate, &subject),
    ];
    checks.extend(reliability::checks(&subject)?);
    let own_runs = candidate.evidence.values().copied().filter(|_| candidate.handover.is_none());
    let took = evidence::seconds(candidate.context, own_runs)?;
    let measure = |job: &str| {
        let usual = |environment| availability::usual(&subject, environment, job, |run| Some(run.sample?.seconds));
        let told = candidate.handover.as_ref().map(|handover| handover.tests.get(job).and_then(|test| test.seconds));
        match candidate.evidence.get(job) {
            Some(run) => Ok(told.unwrap_or(took.get(run).copied())),
            None if candidate.affected.contains_key(job) => Ok(None),
            None => {
                usual(candidate.target)?.or(told.flatten()).map_or_else(|| usual(source), |seconds| Ok(Some(seconds)))
            }
        }
    };
    checks.extend(availability::checks(&subject, &measure)?);
    checks.extend(manageability::checks(&subject)?);
    checks.push(way_back(candidate, &subject));
    checks
        .iter_mut()
        .flat_map(|check| &mut check.remedy)
        .for_each(|remedy| *remedy = remedy.replace("TARGET", candidate.target));
    Ok(Scorecard::of(checks))
}

fn tested(candidate: &Candidate<'_>) -> Result<Check> {
    let Candidate { context, source, project, release, .. } = candidate;
    let is_there =
        *source == context.settings.first_environment() || candidate.record.live(source) == Some(&release.version);
    // A job may need what its batch gives it.
    let placements = project.placements()?;
    let within =
        candidate.within.iter().flat_map(|(job, batches)| batches.iter().map(|batch| (job.as_str(), batch.as_str())));
    let outermost: HashMap<&str, &str> = placements
        .iter()
        .map(|placement| (placement.job(), placement.plan.nodes[0].step.run.as_str()))
        .chain(within)
        .collect();
    let own_page = format!("/releases/{}?env={}", release.version, url_encoded(candidate.target));
    let start = |job: &str| match is_there {
        _ if candidate.handover.is_some() => own_page.clone(),
        true => {
            format!("/runs/new?env={}&name={}", url_encoded(source), url_encoded(outermost.get(job).unwrap_or(&job)))
        }
        false => format!("/releases/{}?env={}", release.version, url_encoded(source)),
    };
    let findings = candidate.affected.keys().filter(|job| project.jobs.items[*job].purge.is_none()).map(|job| {
        match candidate.evidence.get(job) {
            Some(run) => Finding::good(
                format!("{job} in batch ID {run}{}", cell(candidate.set_by_hand.get(job))),
                candidate.link_to_evidence(*run).unwrap_or(own_page.clone()),
            ),
            None => {
                let place = candidate
                    .within
                    .get(job)
                    .map(|batches| format!(", within {}", Vec::from_iter(batches.clone()).join(" and ")));
                Finding::bad(
                    format!("{job} has not succeeded in {source} as this release has it{}", cell(place)),
                    start(job),
                )
            }
        }
    });
    let mut check =
        TESTED.judge(findings, Finding::good("no job is affected", format!("/snapshots/{}", release.snapshot)));
    let first = if is_there || candidate.handover.is_some() {
        "Run".to_owned()
    } else {
        format!("Promote the release to {source}, and run")
    };
    let untested = candidate
        .affected
        .keys()
        .filter(|job| project.jobs.items[*job].purge.is_none() && !candidate.evidence.contains_key(*job));
    let batches =
        distinct(untested.map(|job| outermost.get(job.as_str()).map_or(job.clone(), |batch| (*batch).to_owned())));
    let name = if let [only] = &batches[..] { only } else { "NAME" };
    let then = if candidate.handover.is_some() { " Then export and import the release again." } else { "" };
    check.remedy = check.remedy.map(|_| format!("{first} each of these jobs, or a batch that has them: `backroom run {name} --env {source}`. One run is enough.{then}"));
    Ok(check)
}

fn purges(candidate: &Candidate<'_>, subject: &Subject<'_>) -> Check {
    let (project, rehearsal, mut findings) = (&candidate.project, &candidate.rehearsal, Vec::new());
    for (job, name) in
        candidate.affected.keys().filter_map(|job| Some((job, &project.jobs.items[job].purge.as_ref()?.policy)))
    {
        let (policy, link) = (&project.policies.items[name], || subject.file(&project.policies.files[name]));
        let Some(column) = policy.date_column.as_ref().map(|column| column.trim().to_lowercase()) else {
            findings.push(Finding::good(format!("{job} deletes nothing"), link()));
            continue;
        };
        for table in &policy.tables {
            let columns = rehearsal
                .found
                .values()
                .map(|found| &found.after)
                .chain([&rehearsal.in_source])
                .find_map(|schema| schema.get(table));
            findings.push(match columns.map(|columns| columns.get(&column)) {
                None => Finding::bad(
                    format!("{job}: {table} is in neither {} nor {}", candidate.target, candidate.source),
                    link(),
                ),
                Some(None) => Finding::bad(format!("{job}: {table} has no column {column}"), link()),
                Some(Some(declared)) if !Dialect::Sqlite.kind_of(declared).is_some_and(|kind| kind.is_temporal()) => {
                    Finding::bad(format!("{job}: {table}.{column} is {declared}, and no date"), link())
                }
                Some(Some(_)) => {
                    let fate = if policy.archive.is_some() { "archives and deletes" } else { "deletes" };
                    Finding::good(
                        format!("{job} {fate} the rows of {table} whose {column} is over {} old", policy.keep),
                        link(),
                    )
                }
            });
        }
    }
    PURGES.judge(findings, Finding::good("no purge is affected", subject.folder("jobs")))
}

fn rehearsed(candidate: &Candidate<'_>, subject: &Subject<'_>) -> Check {
    let findings = candidate.rehearsal.found.iter().flat_map(|(connection, found)| match &found.failure {
        Some(failure) => vec![Finding::bad(format!("{connection}: {failure}"), subject.folder("ddl"))],
        None => found
            .pending
            .iter()
            .map(|name| {
                Finding::good(
                    format!("{name}.sql ran on {connection}, and was rolled back"),
                    subject.file(&path(connection, name)),
                )
            })
            .collect(),
    });
    REHEARSED.judge(findings, Finding::good("no DDL is pending", subject.folder("ddl")))
}

fn fits(candidate: &Candidate<'_>, subject: &Subject<'_>) -> Check {
    let mut findings = Vec::new();
    for (job, description) in &candidate.descriptions {
        if let Description::Unknown(why) = description {
            findings.push(Finding::bad(format!("the columns of {job} are not known: {why}"), subject.definition(job)));
        }
    }
    for (connection, found) in
        candidate.rehearsal.found.iter().filter(|(connection, _)| !candidate.migrations[*connection].loads.is_empty())
    {
        findings.extend(found.failure.is_some().then(|| {
            Finding::bad(
                format!("the tables of {connection} could not be compared, since its rehearsal failed"),
                subject.folder("ddl"),
            )
        }));
        findings.extend(found.mends.iter().filter_map(|mend| {
            Some(Finding::bad(format!("{}: {}", mend.job, mend.misfit.as_ref()?), subject.definition(&mend.job)))
        }));
    }
    let (loads, new) = (
        candidate.descriptions.len(),
        candidate.rehearsal.found.values().map(|found| found.mends.len()).sum::<usize>(),
    );
    FITS.judge(
        findings,
        Finding::good(
            format!(
                "{} compared with {}; they will create {}",
                count(loads as i64, "load"),
                candidate.target,
                count(new as i64, "table")
            ),
            subject.folder("jobs"),
        ),
    )
}

fn way_back(candidate: &Candidate<'_>, subject: &Subject<'_>) -> Check {
    let new = candidate.changes.iter().filter(|change| change.is_a_new_up_script());
    let scripts = new.map(|change| {
        let down = down_of(&change.file);
        match candidate.project.snapshot.text(&down).map(|text| split(text).unwrap_or_default().len()) {
            None | Some(0) => {
                Finding::bad(format!("{} has no down script, or an empty one", change.file), subject.file(&change.file))
            }
            Some(_) => Finding::good(format!("{down} is there"), subject.file(&down)),
        }
    });
    let failures = candidate.rehearsal.found.iter().filter_map(|(connection, found)| {
        Some((connection, found.failure_back.as_ref().filter(|failure| !failure.starts_with("there is no"))?))
    });
    let failures = failures.map(|(connection, failure)| {
        Finding::bad(format!("in the rehearsal on {connection}: {failure}"), subject.folder("ddl"))
    });
    WAY_BACK.judge(scripts.chain(failures), Finding::good("there is no new DDL", subject.folder("ddl")))
}
