//! Checks batches, and plans each one to find its cycles.

use std::collections::BTreeSet;

use super::findings::{Findings, at};
use crate::model::definition::batch::{Batch, Step};
use crate::model::name::{check_name, hint};
use crate::model::plan::Plan;

/// Gives the plans of what no other batch contains: together they hold every job in each place where it runs.
pub fn check(findings: &mut Findings<'_>) -> Vec<Plan> {
    let project = findings.project;
    let steps = project.batches.items.values().flat_map(|batch| &batch.steps);
    let nested: BTreeSet<&str> = steps.map(|step| step.run.as_str()).collect();
    for (_, file, batch) in project.batches.iter() {
        check_steps(findings, file, batch);
    }

    let mut plans = Vec::new();
    for name in project.batches.items.keys().chain(project.jobs.items.keys()) {
        match project.try_plan(name) {
            Ok(plan) => {
                plans.extend((project.starts_by_itself(name) || !nested.contains(name.as_str())).then_some(plan))
            }
            Err(flaws) => {
                for flaw in flaws {
                    let steps = &project.batches.items[&flaw.batch].steps;
                    let index = steps.iter().position(|step| step.name() == flaw.step).unwrap_or(0);
                    findings
                        .error(at(&project.batches.files[&flaw.batch], format!("steps.{index}.after")), flaw.message);
                }
            }
        }
    }
    plans
}

fn check_steps(findings: &mut Findings<'_>, file: &str, batch: &Batch) {
    let project = findings.project;
    if batch.steps.is_empty() {
        findings.error(at(file, "steps"), "a batch needs at least one [[steps]]");
    }
    let names: BTreeSet<&str> = batch.steps.iter().map(Step::name).collect();
    let mut seen = BTreeSet::new();
    for (index, step) in batch.steps.iter().enumerate() {
        let place = |key: &str| at(file, format!("steps.{index}.{key}"));
        if !project.is_runnable(&step.run) {
            findings.error(place("run"), project.unknown(&step.run));
        }
        if let Some(name) = &step.name {
            findings.expect(place("name"), check_name("a step", name));
        }
        if !seen.insert(step.name()) {
            findings
                .error(place("run"), format!("two steps are called `{}`; give this one its own `name`", step.name()));
        }
        for after in step.after.iter().filter(|after| !names.contains(after.as_str())) {
            let others = names.iter().filter(|name| **name != step.name());
            findings.error(
                place("after").mentioning(after),
                format!("unknown step `{after}` in `after`{}", hint(after, others)),
            );
        }
    }
}
