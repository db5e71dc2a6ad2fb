//! The checks of Manageability that need only the definitions and the secrets.

use std::collections::{BTreeSet, HashMap};

use super::card::{Area, Check, Finding, Rule};
use super::subject::Subject;
use crate::model::definition::job::Job;
use crate::model::error::Result;
use crate::model::file_address::FileAddress;
use crate::model::param::Params;
use crate::model::period::Period;
use crate::model::wording::count;
use crate::project::contents::Project;
use crate::project::facts::{sql_in, sql_text};
use crate::releases::hard_coded::{self, Language};
use crate::releases::meaning::of_shell;
use crate::secrets;
use crate::sql::script::split;

const fn rule(name: &'static str, remedy: &'static str) -> Rule {
    Rule { area: Area::Manageability, name, remedy }
}

const DESCRIBED: Rule =
    rule("Descriptions, owners, recovery and support exist", "Add the missing keys to the definition.");
const SOFT_CODED: Rule = rule(
    "No host, absolute path or password is hard-coded",
    "Move a host or a path to a parameter of each environment, and a password to a secret.",
);
const VALUED: Rule = rule("Every parameter and secret has a value", "Run `backroom secret set NAME --env TARGET`.");
const RETAINED: Rule = rule(
    "Every mart table has a purge policy, and those that expire are scheduled",
    "List the table in a file under policies/, with `keep = \"forever\"` if that is meant. Put a [purge] job for each other policy in a scheduled batch.",
);
const SIMPLE: Rule =
    rule("No job is too complex", "Split the job, or raise the limit under [releases] in backroom.toml.");

pub fn checks(subject: &Subject<'_>) -> Result<Vec<Check>> {
    let (rules, jobs) = (&subject.project.settings.releases, count(subject.jobs().count() as i64, "job"));
    let of_jobs = |text: String| Finding::good(text, subject.folder("jobs"));
    let all = format!(
        "{jobs}, {} and {}",
        count((subject.names.len() - subject.jobs().count()) as i64, "batch"),
        count(subject.marts.len() as i64, "mart")
    );
    Ok(vec![
        DESCRIBED.judge(undescribed(subject), of_jobs(format!("{all} have theirs"))),
        SOFT_CODED.judge(hard_coded(subject), of_jobs(format!("none was found in {jobs}"))),
        VALUED.judge(valued(subject), Finding::good("", None)),
        RETAINED.judge(
            retention(subject)?,
            Finding::good("there is no mart table, and nothing expires", subject.folder("policies")),
        ),
        SIMPLE.judge(
            subject.jobs().filter_map(|(name, job)| complex(subject, name, job)),
            of_jobs(format!("{jobs}: none has over {} lines or {} tables", rules.max_job_lines, rules.max_job_tables)),
        ),
    ])
}

fn undescribed(subject: &Subject<'_>) -> Vec<Finding> {
    let finding = |name: &str, link: Option<String>, keys: &[(&str, Option<&String>)]| {
        let missing: Vec<&str> = keys
            .iter()
            .filter(|(_, text)| text.is_none_or(|text| text.trim().is_empty()))
            .map(|(key, _)| *key)
            .collect();
        (!missing.is_empty()).then(|| Finding::bad(format!("{name} has no {}", missing.join(" and no ")), link))
    };
    let jobs = subject.jobs().filter_map(|(name, job)| {
        finding(
            name,
            subject.definition(name),
            &[
                ("description", job.description.as_ref()),
                ("owner", job.owner.as_ref()),
                ("recovery", job.recovery.as_ref()),
            ],
        )
    });
    let batches = subject.project.batches.iter().filter(|(name, ..)| subject.names.contains(*name));
    let batches = batches.filter_map(|(name, _, batch)| {
        finding(name, subject.definition(name), &[("description", batch.description.as_ref())])
    });
    let marts = subject.marts.iter().filter_map(|(name, mart)| {
        finding(
            &format!("the mart {name}"),
            Some(subject.mart_file(name)),
            &[
                ("description", mart.description.as_ref()),
                ("owner", mart.owner.as_ref()),
                ("support", mart.support.first()),
            ],
        )
    });
    jobs.chain(batches).chain(marts).collect()
}

/// Its shell or its SQL, without comments.
fn code(project: &Project, name: &str, job: &Job) -> (String, Language) {
    let texts = job
        .sql
        .iter()
        .filter_map(|sql| sql_text(sql, &project.snapshot))
        .chain(job.load.iter().flat_map(sql_in).map(|(_, text)| text));
    let statements = texts.flat_map(|text| split(text).unwrap_or_default()).map(|statement| statement.text);
    match job.shell {
        Some(_) => (of_shell(project.facts[name].shell_text()), Language::Shell),
        None => (
            statements
                .collect::<Vec<_>>()
                .join("\n")
                .lines()
                .filter(|line| !line.trim().is_empty() && !line.trim().starts_with("--"))
                .collect::<Vec<_>>()
                .join("\n"),
            Language::Sql,
        ),
    }
}

fn hard_coded(subject: &Subject<'_>) -> Vec<Finding> {
    let project = subject.project;
    let in_params = |params: &Params| -> Vec<String> {
        let of_one = |(name, param): (&String, &crate::model::param::Param)| match hard_coded::is_written_secret(
            name,
            &param.value,
        ) {
            true => vec!["a password".to_owned()],
            false => hard_coded::find(&param.value, Language::Setting),
        };
        params.iter().flat_map(of_one).collect()
    };
    let of_one = |name: &String| {
        let (job, batch) = (project.jobs.items.get(name), project.batches.items.get(name));
        let signals =
            [project.wait_of(name), project.trigger_of(name)].into_iter().flatten().flat_map(|signal| &signal.file);
        let files =
            job.into_iter().flat_map(|job| job.file_addresses()).map(|(_, address)| address).chain(signals.cloned());
        // A path on a connection is that connection's business, and the same in every environment.
        let files = files.filter(|address| FileAddress::parse(address).connection().is_none());
        let mut found: BTreeSet<String> = files.flat_map(|file| hard_coded::find(&file, Language::Setting)).collect();
        let steps =
            batch.into_iter().flat_map(|batch| batch.steps.iter().map(|step| &step.params).chain([&batch.params]));
        found.extend(job.map(|job| &job.params).into_iter().chain(steps).flat_map(in_params));
        found.extend(
            job.map(|job| code(project, name, job))
                .into_iter()
                .flat_map(|(text, language)| hard_coded::find(&text, language)),
        );
        (!found.is_empty())
            .then(|| Finding::bad(format!("{name} has {}", Vec::from_iter(found).join(", ")), subject.definition(name)))
    };
    subject.names.iter().filter_map(of_one).collect()
}

/// A project is valid only if its parameters have values everywhere, so only a secret can be missing.
fn valued(subject: &Subject<'_>) -> Vec<Finding> {
    let Subject { context, project, environment, .. } = *subject;
    let used: BTreeSet<&String> =
        subject.jobs().flat_map(|(name, _)| &project.facts[name].uses).map(|used| &used.name).collect();
    let secrets = project.secrets_needed(environment).into_iter().map(|name| {
        match secrets::reveal(context, environment, &name) {
            Ok(_) => Finding::good(format!("the secret {name} is set"), subject.page("/secrets")),
            Err(_) => Finding::bad(
                format!("the secret {name} has no value in {environment}, or cannot be decrypted"),
                subject.page("/secrets"),
            ),
        }
    });
    secrets
        .chain([Finding::good(
            format!("the jobs use {}, and each has a value in {environment}", count(used.len() as i64, "parameter")),
            subject.page("/parameters"),
        )])
        .collect()
}

fn retention(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let project = subject.project;
    let ruled: HashMap<&str, &str> = project
        .policies
        .iter()
        .flat_map(|(name, _, policy)| policy.tables.iter().map(move |table| (table.identity(), name)))
        .collect();
    let mut scheduled = HashMap::new();
    for plan in project.outermost()?.iter().filter(|plan| project.timetable(&plan.nodes[0].step.run).is_some()) {
        let purges = plan.nodes.iter().filter_map(|node| project.jobs.items.get(&node.step.run)?.purge.as_ref());
        scheduled.extend(purges.map(|purge| (purge.policy.as_str(), plan.nodes[0].step.run.clone())));
    }
    let (mut findings, mut policies) = (Vec::new(), BTreeSet::new());
    for (mart, table) in
        subject.marts.iter().flat_map(|(name, mart)| mart.tables.iter().map(move |table| (name, table)))
    {
        match ruled.get(table.identity()) {
            Some(policy) => _ = policies.insert(*policy),
            None => findings.push(Finding::bad(format!("{table} of {mart} has no policy"), subject.mart_file(mart))),
        }
    }
    findings.extend(policies.into_iter().map(|name| {
        let (keep, link) = (&project.policies.items[name].keep, subject.file(&project.policies.files[name]));
        match scheduled.get(name) {
            _ if *keep == Period::Forever => Finding::good(format!("{name} keeps its tables for ever"), link),
            Some(batch) => Finding::good(format!("{name} keeps {keep}, and {batch} purges by it"), link),
            None => Finding::bad(format!("{name} keeps {keep}, and no schedule purges by it"), link),
        }
    }));
    Ok(findings)
}

fn complex(subject: &Subject<'_>, name: &str, job: &Job) -> Option<Finding> {
    let (rules, used) = (&subject.project.settings.releases, &subject.project.facts[name].tables);
    let lines = code(subject.project, name, job).0.lines().count();
    let tables = used.reads.iter().chain(&used.writes).collect::<BTreeSet<_>>().len()
        + job.load.as_ref().map_or(0, |load| load.from.len());
    let (amount, limit, what) =
        [(lines, rules.max_job_lines, "lines"), (tables, rules.max_job_tables, "tables and sources")]
            .into_iter()
            .find(|(amount, limit, _)| amount > limit)?;
    Some(Finding::bad(format!("{name} has {amount} {what}, and the limit is {limit}"), subject.definition(name)))
}
