//! Which jobs and marts a set of changes affects, with everything downstream.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::diff::{Change, How, Kind};
use super::parameters::any_run;
use crate::model::definition::job::Job;
use crate::model::definition::signal::SignalUse;
use crate::model::error::Result;
use crate::model::file_address::FileAddress;
use crate::model::table::TableName;
use crate::project::contents::Project;
use crate::project::ddl::DOWN;
use crate::project::facts::uses_of;
use crate::project::shell_text::mentions;
use crate::sql::script::split;
use crate::sql::tables::touched;

/// Each job with the first reason that was found.
pub type Affected = BTreeMap<String, String>;

pub fn jobs(old: Option<&Project>, new: &Project, environment: &str, changes: &[Change]) -> Result<Affected> {
    let mut impact = Impact { project: new, affected: Affected::new(), open: VecDeque::new() };
    for change in changes
        .iter()
        .filter(|change| change.kind == Kind::Job && change.how != How::Removed && !change.is_only_words())
    {
        impact.add(&change.name, || if change.how == How::Added { "it is new" } else { "it has changed" }.to_owned());
    }
    let Some(old) = old else { return Ok(impact.affected) };
    for change in changes.iter().filter(|change| !change.is_only_words()) {
        impact.follow(old, change)?;
    }
    let before = settings(old, environment)?;
    for (job, now) in settings(new, environment)? {
        if let Some((name, _)) = before.get(&job).and_then(|before| before.symmetric_difference(&now).next()) {
            impact.add(&job, || format!("it gets another value for {name}"));
        }
    }
    impact.spread()?;
    Ok(impact.affected)
}

pub fn marts(project: &Project, changes: &[Change], affected: &Affected) -> Vec<String> {
    let is_changed = |kind, name: &str| changes.iter().any(|change| change.kind == kind && change.name == name);
    let policies = project.policies.items.iter().filter(|(name, _)| is_changed(Kind::Policy, name));
    let altered: Vec<TableName> = changes
        .iter()
        .flat_map(|change| tables_of_ddl(project, change))
        .chain(policies.flat_map(|(_, policy)| policy.tables.clone()))
        .collect();
    let is_reached = |table: &TableName| {
        altered.iter().any(|other| other.identity() == table.identity())
            || project.supplies().writers(table).iter().any(|name| affected.contains_key(name))
    };
    let is_reordered = |batch: &str| {
        let is_in = |change: &Change| {
            project.kept_plan(batch).is_ok_and(|plan| plan.nodes.iter().any(|node| node.step.run == change.name))
        };
        changes.iter().any(|change| change.kind == Kind::Batch && !change.is_only_words() && is_in(change))
    };
    let concerned = project.marts.items.iter().filter(|(name, mart)| {
        mart.tables.iter().any(is_reached)
            || is_changed(Kind::Mart, name)
            || project
                .supplies()
                .carrier(name)
                .is_some_and(|batch| is_changed(Kind::Schedule, batch) || is_reordered(batch))
    });
    concerned.map(|(name, _)| name.clone()).collect()
}

/// By job: the batches that give it other parameters than before. Only a run within each of them tries those.
pub fn given_anew(project: &Project, changes: &[Change]) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut batches: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.kind == Kind::Batch && change.how == How::Changed) {
        let plan = project.kept_plan(&change.name)?;
        let is_given_anew = |step: &&usize| {
            let own = format!("steps.{}.params.", plan.nodes[**step].name());
            change.edits.iter().any(|edit| edit.key.starts_with(&own) || edit.key.starts_with("params."))
        };
        for node in plan.nodes[0].children.iter().filter(is_given_anew).flat_map(|step| plan.subtree(*step)) {
            batches.entry(plan.nodes[node].step.run.clone()).or_default().insert(change.name.clone());
        }
    }
    Ok(batches)
}

/// Those that an up script makes or changes.
fn tables_of_ddl(project: &Project, change: &Change) -> Vec<TableName> {
    let text = project.snapshot.text(&change.file).filter(|_| change.kind == Kind::Ddl && !change.file.ends_with(DOWN));
    touched(split(text.unwrap_or_default()).unwrap_or_default().iter().map(|statement| statement.text.as_str())).writes
}

/// For each job, the parameters and the connection that it gets in the places where it runs.
fn settings(project: &Project, environment: &str) -> Result<HashMap<String, BTreeSet<(String, String)>>> {
    let mut settings: HashMap<String, BTreeSet<_>> = HashMap::new();
    for placement in project.placements()? {
        let (job, facts) = project.job(placement.job())?;
        let awaited: Vec<_> = placement
            .plan
            .lineage(placement.node)
            .filter_map(|node| project.wait_of(&placement.plan.nodes[node].step.run))
            .flat_map(|wait| uses_of(wait, SignalUse::Wait))
            .collect();
        placement.with_scope(project, any_run(environment), |scope| {
            let used = scope.names().into_iter().filter(|name| {
                facts.uses_param(name)
                    || mentions(facts.shell_text(), name)
                    || awaited.iter().any(|used| used.name == *name)
            });
            let params = used.filter_map(|name| Some((format!("`{name}`"), scope.resolve(name).ok()?.shown)));
            let connection = job.connection().and_then(|name| {
                Some((
                    format!("the connection `{name}`"),
                    scope.render(project.connection(environment, name).ok()?).ok()?.shown,
                ))
            });
            let servers = job.file_addresses().into_iter().filter_map(|(_, address)| {
                let name = FileAddress::parse(&scope.render(&address).ok()?.shown).connection()?.to_owned();
                let server = project.environment(environment).ok()?.connections.file_servers.get(&name)?;
                Some((
                    format!("the connection `{name}`"),
                    format!("{:?}", scope.render_file_server(server).ok()?.0.texts()),
                ))
            });
            settings.entry(placement.job().to_owned()).or_default().extend(params.chain(connection).chain(servers));
        });
    }
    Ok(settings)
}

struct Impact<'a> {
    project: &'a Project,
    affected: Affected,
    /// Those whose consequences have not been followed yet.
    open: VecDeque<String>,
}

impl Impact<'_> {
    fn add(&mut self, job: &str, why: impl FnOnce() -> String) {
        if self.project.jobs.items.contains_key(job) && !self.affected.contains_key(job) {
            self.affected.insert(job.to_owned(), why());
            self.open.push_back(job.to_owned());
        }
    }

    fn add_users_of(&mut self, tables: &[TableName], why: &str) {
        for (job, facts) in &self.project.facts {
            if let Some(table) = facts
                .tables
                .reads
                .iter()
                .chain(&facts.tables.writes)
                .find(|used| tables.iter().any(|table| table.identity() == used.identity()))
            {
                self.add(job, || format!("it uses {table}, {why}"));
            }
        }
    }

    fn follow(&mut self, old: &Project, change: &Change) -> Result<()> {
        let (project, name) = (self.project, &change.name);
        match (change.kind, change.how) {
            (Kind::Job, How::Removed) => {
                self.add_users_of(&old.job(name)?.1.tables.writes, &format!("which {name} no longer writes"))
            }
            (Kind::Ddl, _) => self.add_users_of(&tables_of_ddl(project, change), &format!("which {name} changes")),
            (Kind::Batch, How::Added | How::Changed) => {
                let plan = project.kept_plan(name)?;
                let has_left = |job: &&String| plan.nodes.iter().all(|node| node.step.run != **job);
                for job in
                    old.kept_plan(name).iter().flat_map(|plan| &plan.nodes).map(|node| &node.step.run).filter(has_left)
                {
                    let written = old.facts.get(job).into_iter().flat_map(|facts| &facts.tables.writes);
                    for (table, reader) in
                        written.flat_map(|table| plan.nodes.iter().map(move |node| (table, &node.step.run)))
                    {
                        if project.facts.get(reader).is_some_and(|facts| facts.tables.reads.contains(table)) {
                            self.add(reader, || format!("it reads {table}, and {job} has left {name}"));
                        }
                    }
                }
                let is_about = |step: &str| {
                    let own = |key: &str| {
                        key.strip_prefix("steps.")
                            .and_then(|rest| rest.strip_prefix(step))
                            .is_some_and(|rest| rest.starts_with('.'))
                    };
                    let for_all = |key: &str| {
                        key == "sequential"
                            || key.starts_with("wait.")
                            || (key == "steps" && project.batches.items[name].sequential)
                    };
                    change.how == How::Added || change.edits.iter().any(|edit| own(&edit.key) || for_all(&edit.key))
                };
                for node in plan.nodes[0]
                    .children
                    .iter()
                    .filter(|step| is_about(plan.nodes[**step].name()))
                    .flat_map(|step| plan.subtree(*step))
                {
                    self.add(&plan.nodes[node].step.run, || format!("its place in {name} is new"));
                }
            }
            (Kind::Policy, _) => {
                let purges = project
                    .jobs
                    .items
                    .iter()
                    .filter(|(_, job)| job.purge.as_ref().is_some_and(|purge| purge.policy == *name));
                purges.for_each(|(job, _)| self.add(job, || format!("its policy {name} has changed")));
            }
            (Kind::Script | Kind::Mapping, _) => {
                let conforms = |job: &Job| {
                    job.load.iter().flat_map(|load| &load.conform).any(|conform| conform.path() == change.file)
                };
                for (job, _) in project.jobs.items.iter().filter(|(_, job)| conforms(job)) {
                    self.add(job, || format!("it conforms by {}", change.file));
                }
                let names = files_that_lead_to(project, name);
                for (job, definition) in &project.jobs.items {
                    let text = definition
                        .shell
                        .as_ref()
                        .map(|shell| &shell.command)
                        .or(definition.sql.as_ref().and_then(|sql| sql.file.as_ref()));
                    let folder = name.rsplit_once('/').map_or("", |(folder, _)| folder);
                    let by_pattern = ["*", "$", "\"$", "{{"]
                        .iter()
                        .any(|sign| project.facts[job].shell_text().contains(&format!("{folder}/{sign}")));
                    if by_pattern || text.is_some_and(|text| names.iter().any(|name| text.contains(name))) {
                        self.add(job, || format!("it uses {name}"));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn spread(&mut self) -> Result<()> {
        let (project, plans) = (self.project, self.project.outermost()?);
        let (mut readers, mut followers) = (HashMap::<&str, Vec<&str>>::new(), HashMap::<&str, Vec<&str>>::new());
        for (job, facts) in &project.facts {
            facts.tables.reads.iter().for_each(|table| readers.entry(table.identity()).or_default().push(job));
        }
        for plan in &plans {
            let names = |node: usize| plan.subtree(node).map(|node| plan.nodes[node].step.run.as_str());
            for (index, need) in plan.nodes.iter().enumerate().flat_map(|(index, node)| {
                node.needs.iter().filter(|need| need.table.is_none()).map(move |need| (index, need))
            }) {
                names(need.node).for_each(|earlier| followers.entry(earlier).or_default().extend(names(index)));
            }
        }
        while let Some(job) = self.open.pop_front() {
            for table in &project.facts[&job].tables.writes {
                readers
                    .get(table.identity())
                    .into_iter()
                    .flatten()
                    .for_each(|reader| self.add(reader, || format!("it reads {table}, which {job} writes")));
            }
            followers
                .get(job.as_str())
                .into_iter()
                .flatten()
                .for_each(|follower| self.add(follower, || format!("it runs after {job}")));
        }
        Ok(())
    }
}

/// The file's own name, and those of the scripts that name it, or name one that does.
fn files_that_lead_to<'a>(project: &'a Project, path: &'a str) -> Vec<&'a str> {
    let file_name = |path: &'a str| path.rsplit('/').next().unwrap_or(path);
    let (mut names, mut followed) = (vec![file_name(path)], 0);
    while let Some(name) = names.get(followed).copied() {
        // A script imports a module by its name without the ending.
        let module = name.strip_suffix(".py");
        let leads_there = |text: &str| text.contains(name) || module.is_some_and(|module| mentions(text, module));
        for other in project
            .snapshot
            .files
            .keys()
            .filter(|other| other.starts_with("scripts/") && project.snapshot.text(other).is_some_and(leads_there))
        {
            names.extend((!names.contains(&file_name(other))).then(|| file_name(other)));
        }
        followed += 1;
    }
    names
}
