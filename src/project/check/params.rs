//! Checks that every parameter that a job needs has a value, in each environment and each place where it runs.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::findings::{Findings, at};
use crate::model::batch_id::BatchId;
use crate::model::definition::signal::{SIGNAL_PARAM, SignalUse};
use crate::model::error::{Error, Result};
use crate::model::file_address::FileAddress;
use crate::model::name::{check_variable, nearest, quoted_list};
use crate::model::param::{BUILT_IN, Params, Values, built_in};
use crate::model::plan::Plan;
use crate::model::scope::{Inputs, Scope};
use crate::model::template;
use crate::model::window::Window;
use crate::project::contents::Project;
use crate::project::facts::{Use, uses_of};

/// A parameter that a job or a signal would lack.
pub struct Gap<'a> {
    pub job: &'a str,
    key: String,
    name: String,
    pub error: Error,
}

pub(super) fn check(findings: &mut Findings<'_>, plans: Vec<Plan>) {
    let project = findings.project;
    project.environments.iter().for_each(|(_, file, own)| check_declarations(findings, file, "params", &own.params));
    project.jobs.iter().for_each(|(_, file, job)| check_declarations(findings, file, "params", &job.params));
    for (_, file, batch) in project.batches.iter() {
        check_declarations(findings, file, "params", &batch.params);
        for (index, step) in batch.steps.iter().enumerate() {
            check_declarations(findings, file, &format!("steps.{index}.params"), &step.params);
        }
    }
    // A batch that could not be read may be what gives its jobs their values.
    if project.batches.items.len() < project.batches.files.len() {
        return;
    }
    let mut lacking = BTreeMap::<_, Vec<&String>>::new();
    for environment in
        project.settings.environments.iter().filter(|name| project.environments.items.contains_key(*name))
    {
        for gap in plans.iter().flat_map(|plan| gaps(project, plan, environment, &Values::new(), &Values::new(), true))
        {
            let environments = lacking.entry((gap.job, gap.key, gap.name, gap.error.message)).or_default();
            environments.extend((!environments.contains(&environment)).then_some(environment));
        }
    }
    for ((job, key, name, message), environments) in lacking {
        let slip = nearest(&name, &project.declared).filter(|near| *near != name && !name.is_empty());
        let slip = slip.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        findings.error(
            at(project.jobs.files.get(job).unwrap_or_else(|| &project.batches.files[job]), key).mentioning(&name),
            format!("{message} in {}{slip}", quoted_list(environments)),
        );
    }
}

fn check_declarations(findings: &mut Findings<'_>, file: &str, key: &str, params: &Params) {
    let project = findings.project;
    for (name, param) in params {
        let place = || at(file, format!("{key}.{name}"));
        findings.expect(place(), check_variable("a parameter", name));
        if BUILT_IN.contains(&name.as_str()) || name == "secret" {
            findings.error(place(), format!("`{name}` is built in, and cannot be set"));
        }
        let Some(references) = findings.expect(place(), template::references(&param.value)) else { continue };
        let is_known = |name: &String| {
            name == SIGNAL_PARAM
                || project.declared.contains(name)
                || project.facts.values().any(|facts| facts.may_output(name))
        };
        for unknown in references.params.iter().filter(|name| !is_known(name)) {
            let slip =
                nearest(unknown, &project.declared).map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            findings.error(place(), format!("the parameter `{unknown}` has no value anywhere{slip}"));
        }
    }
}

/// Resolves what each job of the plan needs, with stand-ins for secrets, signals and the outputs of earlier steps.
/// `by_itself` is for a run that a trigger starts, if there is one.
pub fn gaps<'a>(
    project: &'a Project,
    plan: &'a Plan,
    environment: &str,
    given: &Values,
    overrides: &Values,
    by_itself: bool,
) -> Vec<Gap<'a>> {
    let built_in =
        built_in(environment, NaiveDate::default(), Window::of(NaiveDate::default()), BatchId(1), "/".as_ref());
    let (no_outputs, secret) = (Values::new(), |_: &str| Ok("secret".into()));
    let inputs = Inputs { built_in: &built_in, given, overrides, outputs: &no_outputs, secret: &secret };
    let facts_of = |node: usize| project.facts.get(&plan.nodes[node].step.run);
    let any_outputs = (0..plan.nodes.len()).filter_map(facts_of).any(|facts| facts.has_outputs());

    let mut gaps = Vec::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        let trigger = project.trigger_of(&node.step.run).filter(|_| by_itself && index == 0);
        let has_signal = (by_itself && project.trigger_of(&plan.nodes[0].step.run).is_some())
            || plan.lineage(index).any(|around| project.wait_of(&plan.nodes[around].step.run).is_some());
        let scope = Scope { inputs, levels: project.levels(environment, plan, index) };
        let earlier = LazyCell::new(|| plan.earlier(index).into_iter().filter_map(facts_of).collect::<Vec<_>>());
        let mut note = |key: &str, name: &str, result: Result<_>| {
            let Err(error) = result else { return };
            // What is missing is the first name in the message. A job that could not be read may give anything.
            let missing = error.message.split('`').nth(1).unwrap_or_default();
            let is_output = (has_signal && missing == SIGNAL_PARAM)
                || (any_outputs && earlier.iter().any(|facts| facts.may_output(missing)));
            let may_be_output = !project.declared.contains(missing)
                && plan.nodes.iter().any(|node| !node.is_batch && !project.facts.contains_key(&node.step.run));
            if !is_output && !may_be_output {
                gaps.push(Gap { job: &node.step.run, key: key.to_owned(), name: name.to_owned(), error });
            }
        };
        for (usage, signal) in [(SignalUse::Wait, project.wait_of(&node.step.run)), (SignalUse::Trigger, trigger)] {
            for Use { name, key } in signal.iter().flat_map(|signal| uses_of(signal, usage)) {
                note(&key, &name, scope.resolve(&name));
            }
            if let Some(path) = signal.and_then(|signal| signal.file.as_ref()).filter(|path| {
                template::references(path).is_ok_and(|used| used.params.iter().all(|name| scope.resolve(name).is_ok()))
            }) {
                note(&format!("{usage}.file"), "", scope.render(path));
            }
        }
        let Some((job, facts)) = project.find_job(&node.step.run) else { continue };
        let mut resolved = true;
        for used in &facts.uses {
            let result = scope.resolve(&used.name);
            resolved &= result.is_ok();
            note(&used.key, &used.name, result);
        }
        for (key, text) in job.templates().iter().filter(|(_, text)| resolved && template::references(text).is_ok()) {
            note(key, "", scope.render(text));
            let named = scope
                .render(text)
                .ok()
                .and_then(|text| Some(FileAddress::parse(&text.param.value).connection()?.to_owned()));
            let server =
                named.and_then(|name| project.environments.items.get(environment)?.connections.file_servers.get(&name));
            for (_, setting) in
                server.iter().flat_map(|server| server.texts()).filter(|(_, text)| template::references(text).is_ok())
            {
                note(key, "", scope.render(&setting).map_err(|error| error.within("in its connection")));
            }
        }
        let address = job
            .connection()
            .and_then(|name| project.environments.items.get(environment)?.connections.databases.get(name));
        if let Some(address) = address.filter(|address| template::references(address).is_ok()) {
            note("", "", scope.render_connection(address).map_err(|error| error.within("in its connection")));
        }
    }
    gaps
}
