//! The checks of Reliability that need only the definitions.

use std::collections::{BTreeSet, HashMap};

use super::card::{Area, Check, Finding, Rule};
use super::subject::Subject;
use crate::model::definition::target::Mode;
use crate::model::error::Result;
use crate::model::plan::Plan;
use crate::model::wording::count;

const FACTS: Rule = Rule {
    area: Area::Reliability,
    name: "Fact loads have checks",
    remedy: "Add a [[load.checks]] with a rule that a wrong row would break.",
};
const ORDER: Rule = Rule {
    area: Area::Reliability,
    name: "The load order holds",
    remedy: "Change `after` or `sequential`, so that outriggers, dimensions, bridges, facts and aggregates load in that order.",
};
const RESTARTS: Rule = Rule {
    area: Area::Reliability,
    name: "Every job can be restarted safely",
    remedy: "Make the job do no harm when it runs twice, and then set `idempotent = true`.",
};

pub fn checks(subject: &Subject<'_>) -> Result<Vec<Check>> {
    let facts = subject.jobs().filter_map(|(name, job)| {
        Some((name, job.load.as_ref().filter(|load| load.tables().iter().any(|target| target.mode == Mode::Fact))?))
    });
    let checked = facts.map(|(name, load)| {
        match load.checks.len() + load.tables().iter().map(|target| target.checks.len()).sum::<usize>() {
            0 => Finding::bad(format!("{name} has no check"), subject.definition(name)),
            checks => Finding::good(format!("{name} has {}", count(checks as i64, "check")), subject.definition(name)),
        }
    });
    let unsafe_jobs = subject.jobs().filter(|(_, job)| !job.is_safe_to_repeat());
    let unsafe_jobs = unsafe_jobs.map(|(name, _)| {
        Finding::bad(format!("{name} has no transaction, and is not idempotent"), subject.definition(name))
    });
    let plans: Vec<_> = subject
        .project
        .outermost()?
        .into_iter()
        .filter(|plan| plan.nodes[0].is_batch && subject.names.contains(&plan.nodes[0].step.run))
        .collect();
    let jobs = count(subject.jobs().count() as i64, "job");
    Ok(vec![
        FACTS.judge(checked, Finding::good("there is no fact load", subject.folder("jobs"))),
        ORDER.judge(
            plans.iter().flat_map(|plan| out_of_order(subject, plan)),
            Finding::good(
                format!("it holds in {}", count(plans.len() as i64, "outermost batch")),
                subject.folder("batches"),
            ),
        ),
        RESTARTS.judge(
            unsafe_jobs,
            Finding::good(format!("{jobs}: each has a transaction, or is idempotent"), subject.folder("jobs")),
        ),
    ])
}

/// Tables give their order by themselves, so it is broken only where the opposite one is declared.
fn out_of_order(subject: &Subject<'_>, plan: &Plan) -> Vec<Finding> {
    let (project, batch) = (subject.project, &plan.nodes[0].step.run);
    let jobs = || {
        plan.nodes.iter().enumerate().filter_map(|(index, node)| {
            Some((index, node, project.find_job(&node.step.run).filter(|_| subject.names.contains(&node.step.run))?))
        })
    };
    let mut loaders: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, _, (_, facts)) in jobs().filter(|(.., (job, _))| job.load.is_some()) {
        facts.tables.writes.iter().for_each(|table| loaders.entry(table.identity()).or_default().push(index));
    }
    let mut faults = BTreeSet::new();
    for (index, node, (job, facts)) in jobs().filter(|(.., (_, facts))| !facts.tables.writes.is_empty()) {
        for table in facts.tables.reads.iter().filter(|table| !facts.tables.writes.contains(table)) {
            let later = loaders.get(table.identity()).into_iter().flatten().filter(|writer| {
                node.needs.iter().all(|need| need.node != **writer) && plan.earlier(**writer).contains(&index)
            });
            faults.extend(later.map(|writer| {
                format!("in {batch}, {} reads {table} before {} loads it", node.name(), plan.nodes[*writer].name())
            }));
        }
        // A fact may hold a dimension's key without a lookup, so the two are also compared within a mart.
        let dimensions = job.tables().iter().filter(|into| into.mode == Mode::Dimension).map(|into| into.table());
        for (dimension, earlier) in dimensions
            .flat_map(|table| plan.earlier(index).into_iter().map(move |earlier| (table.clone(), &plan.nodes[earlier])))
        {
            let mut facts =
                project.jobs.items.get(&earlier.step.run).into_iter().flat_map(|job| job.tables()).filter(|target| {
                    target.mode == Mode::Fact && !project.facts[&earlier.step.run].tables.reads.contains(&dimension)
                });
            if facts.any(|fact| {
                subject
                    .marts
                    .iter()
                    .any(|(_, mart)| mart.tables.contains(&dimension) && mart.tables.contains(&fact.table()))
            }) {
                faults.insert(format!(
                    "in {batch}, the fact {} loads before the dimension {}",
                    earlier.name(),
                    node.name()
                ));
            }
        }
    }
    faults.into_iter().map(|text| Finding::bad(text, subject.definition(batch))).collect()
}
