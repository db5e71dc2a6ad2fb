//! The jobs and batches of the working folder, each with its latest run.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::history::RunSummary;
use crate::context::Context;
use crate::model::definition::signal::Signal;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::name::hint;
use crate::model::plan::Plan;
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::project::contents::Project;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Definition {
    pub name: String,
    pub kind: RunKind,
    pub file: String,
    pub description: Option<String>,
    pub owner: Option<String>,
    pub recovery: Option<String>,
    /// A batch's cron expression.
    pub schedule: Option<String>,
    /// The signals that start it and that it waits for, in words.
    pub trigger: Option<String>,
    pub wait: Option<String>,
    /// The names of a batch's steps.
    pub steps: Vec<String>,
    pub reads: Vec<TableName>,
    pub writes: Vec<TableName>,
    pub last_run: Option<RunSummary>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DefinitionInFull {
    #[serde(flatten)]
    pub definition: Definition,
    /// The file's text.
    pub text: String,
    /// The batches that have it as a step.
    pub used_in: Vec<String>,
    /// A batch's steps at every depth, each before its own steps. Empty for a batch that has a cycle.
    pub plan: Vec<PlannedStep>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PlannedStep {
    pub path: String,
    /// The job or batch.
    pub run: String,
    pub kind: RunKind,
    pub always: bool,
    pub warns_on_failure: bool,
    pub waits_for: Vec<Dependency>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Dependency {
    pub path: String,
    /// The table that it was inferred from. None if it was declared.
    pub table: Option<TableName>,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Shelf {
    Jobs,
    Batches,
}

pub fn list(context: &Context, shelf: Shelf, environment: &str, paging: &Paging) -> Result<Page<Definition>> {
    let project = context.shown(environment)?;
    let mut names = names(&project, shelf);
    if let Some(search) = paging.search() {
        let text = |name: &&str| describe(&project, shelf, name).cells().join("\n").to_lowercase();
        let question = format!("the text of the {shelf} of {}", project.snapshot.id);
        let texts: Arc<[String]> = context.lately(question, || Ok(names.iter().map(text).collect()))?;
        names =
            names.into_iter().zip(&*texts).filter(|(_, text)| text.contains(&search)).map(|(name, _)| name).collect();
    }
    let mut page = Paging { q: None, ..*paging }.slice(names)?.map(|name| describe(&project, shelf, name));
    let mut last = last_runs(context, environment, page.items.iter().map(|definition| definition.name.as_str()))?;
    page.items.iter_mut().for_each(|definition| definition.last_run = last.remove(&definition.name));
    Ok(page)
}

pub fn show(context: &Context, shelf: Shelf, environment: &str, name: &str) -> Result<DefinitionInFull> {
    let project = context.shown(environment)?;
    let known = names(&project, shelf);
    if !known.contains(&name) {
        return Err(Error::not_found(format!("`{name}` is not among the {shelf}{}", hint(name, known))));
    }
    let definition = Definition { last_run: last_run(context, environment, name)?, ..describe(&project, shelf, name) };
    let using = project.batches.iter().filter(|(_, _, batch)| batch.steps.iter().any(|step| step.run == name));
    Ok(DefinitionInFull {
        text: project.snapshot.text(&definition.file).unwrap_or_default().to_owned(),
        used_in: using.map(|(batch, ..)| batch.to_owned()).collect(),
        plan: project.plan(name).map(|plan| steps_of(&project, &plan)).unwrap_or_default(),
        definition,
    })
}

fn steps_of(project: &Project, plan: &Plan) -> Vec<PlannedStep> {
    let steps = plan.nodes[1..].iter().map(|node| PlannedStep {
        path: node.path.clone(),
        run: node.step.run.clone(),
        kind: project.kind_of(&node.step.run),
        always: node.step.always,
        warns_on_failure: node.tolerates_failure(),
        waits_for: node
            .needs
            .iter()
            .map(|need| Dependency { path: plan.nodes[need.node].path.clone(), table: need.table.clone() })
            .collect(),
    });
    steps.collect()
}

fn names(project: &Project, shelf: Shelf) -> Vec<&str> {
    match shelf {
        Shelf::Jobs => project.jobs.items.keys().map(String::as_str).collect(),
        Shelf::Batches => project.batches.items.keys().map(String::as_str).collect(),
    }
}

fn describe(project: &Project, shelf: Shelf, name: &str) -> Definition {
    let blank = |kind, file: &String, [description, owner, recovery]: [&Option<String>; 3]| Definition {
        name: name.to_owned(),
        kind,
        file: file.clone(),
        description: description.clone(),
        owner: owner.clone(),
        recovery: recovery.clone(),
        schedule: None,
        trigger: project.trigger_of(name).map(Signal::in_words),
        wait: project.wait_of(name).map(Signal::in_words),
        steps: Vec::new(),
        reads: Vec::new(),
        writes: Vec::new(),
        last_run: None,
    };
    match shelf {
        Shelf::Jobs => {
            let (job, tables) = (&project.jobs.items[name], &project.facts[name].tables);
            let common = blank(job.kind(), &project.jobs.files[name], [&job.description, &job.owner, &job.recovery]);
            Definition { reads: tables.reads.clone(), writes: tables.writes.clone(), ..common }
        }
        Shelf::Batches => {
            let batch = &project.batches.items[name];
            let common = blank(
                RunKind::Batch,
                &project.batches.files[name],
                [&batch.description, &batch.owner, &batch.recovery],
            );
            let steps = batch.steps.iter().map(|step| step.name().to_owned()).collect();
            Definition { schedule: batch.schedule.as_ref().map(|schedule| schedule.cron.clone()), steps, ..common }
        }
    }
}

pub fn last_run(context: &Context, environment: &str, name: &str) -> Result<Option<RunSummary>> {
    Ok(last_runs(context, environment, [name].into_iter())?.remove(name))
}

pub fn last_runs<'a>(
    context: &Context,
    environment: &str,
    names: impl Iterator<Item = &'a str>,
) -> Result<HashMap<String, RunSummary>> {
    let rows = context.repository.read(|db| db.latest_runs(environment, &Vec::from_iter(names)))?;
    Ok(rows.into_iter().map(|row| (row.definition.clone(), RunSummary::shown_to(context, row))).collect())
}

impl Tabular for Definition {
    const HEADINGS: &[&str] = &[
        "name",
        "kind",
        "description",
        "owner",
        "schedule",
        "steps",
        "reads",
        "writes",
        "last_batch_id",
        "last_state",
    ];

    fn cells(&self) -> Vec<String> {
        let texts = [&self.description, &self.owner, &self.schedule].map(|text| cell(text.as_ref()));
        let tables = [&self.reads, &self.writes]
            .map(|tables| tables.iter().map(TableName::as_str).collect::<Vec<_>>().join(" "));
        let last = self.last_run.as_ref();
        let last = [cell(last.map(|run| run.id)), cell(last.map(|run| run.state))];
        [&[self.name.clone(), self.kind.to_string()][..], &texts, &[self.steps.join(" ")], &tables, &last].concat()
    }
}
