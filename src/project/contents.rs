//! The definitions in a snapshot, parsed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::de::DeserializeOwned;

use super::document;
use super::facts::Facts;
use super::problem::{Problem, Severity, refusal};
use super::snapshot::{DEFINITION_FOLDERS, SETTINGS_FILE};
use super::supply::Supplies;
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::definition::batch::{Batch, Step};
use crate::model::definition::calendar::Calendar;
use crate::model::definition::environment::Environment;
use crate::model::definition::job::{Job, Purge, Sql};
use crate::model::definition::mart::Mart;
use crate::model::definition::policy::Policy;
use crate::model::definition::settings::Settings;
use crate::model::definition::signal::Signal;
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::name::{check_name, hint};
use crate::model::overrides::OverrideKind;
use crate::model::param::BUILT_IN;
use crate::model::plan::{Flaw, Plan};
use crate::model::scope::Level;
use crate::model::snapshot::Snapshot;
use crate::model::state::RunKind;
use crate::model::table::{TableName, TableUse};
use crate::model::template;
use crate::model::timetable::Timetable;

/// The definitions of one folder.
#[derive(Debug)]
pub struct Folder<T> {
    /// Those that could be read.
    pub items: BTreeMap<String, T>,
    /// The file of each name, readable or not.
    pub files: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Project {
    pub snapshot: Snapshot,
    pub settings: Settings,
    pub environments: Folder<Environment>,
    pub jobs: Folder<Job>,
    pub batches: Folder<Batch>,
    pub marts: Folder<Mart>,
    pub policies: Folder<Policy>,
    pub calendars: Folder<Calendar>,
    /// By job.
    pub facts: BTreeMap<String, Facts>,
    /// The name of every parameter that is built in or has a value somewhere.
    pub declared: BTreeSet<String>,
    pub problems: Vec<Problem>,
    /// The jobs that stand for DDL, purges by command, archiving, restoring and backing out.
    chores: BTreeMap<String, (Job, Facts)>,
    supplies: OnceLock<Supplies>,
    /// The first job that loads each dimension.
    dimensions: OnceLock<HashMap<String, String>>,
    plans: Mutex<HashMap<String, Arc<Plan>>>,
    pub(super) outermost: OnceLock<Vec<String>>,
}

/// Reads only `backroom.toml`, which is all that is needed to find the repository.
pub fn read_settings(folder: &Path) -> Result<Settings> {
    let content = read_settings_file(folder)?;
    let mut problems = Vec::new();
    let settings = document::read(SETTINGS_FILE, &content, &mut problems);
    refusal(&problems).map_or(Ok(settings.unwrap_or_default()), Err)
}

pub fn read_settings_file(folder: &Path) -> Result<Vec<u8>> {
    std::fs::read(folder.join(SETTINGS_FILE)).map_err(|error| {
        Error::invalid(format!(
            "{} is not a project: cannot read {SETTINGS_FILE} ({error}); name one with --project, or make one with `backroom init`",
            folder.display()
        ))
    })
}

impl Project {
    /// Reads what it can. `problems` says what it could not; `check` adds the rest.
    pub fn parse(snapshot: Snapshot) -> Self {
        let mut problems = Vec::new();
        let settings_text = snapshot.files.get(SETTINGS_FILE).map_or(&[][..], |file| &file.content);
        let mut project = Self {
            settings: document::read(SETTINGS_FILE, settings_text, &mut problems).unwrap_or_default(),
            environments: Folder::read(&snapshot, "environments", &mut problems),
            jobs: Folder::read(&snapshot, "jobs", &mut problems),
            batches: Folder::read(&snapshot, "batches", &mut problems),
            marts: Folder::read(&snapshot, "marts", &mut problems),
            policies: Folder::read(&snapshot, "policies", &mut problems),
            calendars: Folder::read(&snapshot, "calendars", &mut problems),
            facts: BTreeMap::new(),
            declared: BTreeSet::new(),
            chores: BTreeMap::new(),
            supplies: OnceLock::new(),
            dimensions: OnceLock::new(),
            plans: Mutex::default(),
            outermost: OnceLock::new(),
            problems,
            snapshot,
        };
        let declared = project.declarations(None).flat_map(|level| level.params.keys().cloned());
        project.declared = declared.chain(BUILT_IN.map(str::to_owned)).collect();
        let facts = |(name, job): (&String, &Job)| (name.clone(), Facts::of(job, &project.snapshot, &project.declared));
        project.facts = project.jobs.items.iter().map(facts).collect();
        // An aggregate reads the dimensions of its facts too.
        for (name, target) in project.jobs.items.iter().flat_map(|(name, job)| {
            job.tables().iter().filter(|target| target.of.is_some()).map(move |target| (name, target))
        }) {
            let joined = project.completed(target).reads();
            let Some(TableUse { reads, writes, .. }) = project.facts.get_mut(name).map(|facts| &mut facts.tables)
            else {
                continue;
            };
            *reads =
                BTreeSet::from_iter(joined.into_iter().filter(|table| !writes.contains(table)).chain(reads.drain(..)))
                    .into_iter()
                    .collect();
        }
        let connections = project.environments.items.values().flat_map(|own| own.connections.databases.keys());
        let on_connections = connections.flat_map(|name| {
            let sql =
                Sql { script: None, file: None, connection: Some(name.clone()), transaction: None, idempotent: true };
            [RunKind::Ddl, RunKind::Archive, RunKind::Restore, RunKind::Backout]
                .map(|kind| (kind.chore(name), Job { sql: Some(sql.clone()), ..Job::default() }))
        });
        let purges = project.policies.items.keys().map(|name| {
            (RunKind::Purge.chore(name), Job { purge: Some(Purge { policy: name.clone() }), ..Job::default() })
        });
        project.chores = on_connections.chain(purges).map(|(name, job)| (name, (job, Facts::default()))).collect();
        project
    }

    pub fn ensure_valid(&self) -> Result<()> {
        refusal(&self.problems).map_or(Ok(()), Err)
    }

    /// The names of jobs and batches, which are one set.
    pub fn runnable(&self) -> impl Iterator<Item = &String> {
        self.jobs.files.keys().chain(self.batches.files.keys())
    }

    pub fn is_runnable(&self, name: &str) -> bool {
        self.jobs.files.contains_key(name) || self.batches.files.contains_key(name)
    }

    pub fn kind_of(&self, name: &str) -> RunKind {
        self.jobs.items.get(name).map_or(RunKind::of_chore(name).unwrap_or(RunKind::Batch), Job::kind)
    }

    pub fn unknown(&self, name: &str) -> Error {
        Error::not_found(format!("unknown job or batch `{name}`{}", hint(name, self.runnable())))
    }

    pub fn job(&self, name: &str) -> Result<(&Job, &Facts)> {
        self.find_job(name).ok_or_else(|| self.unknown(name))
    }

    /// For a name that may well be a batch's: finding a near name for an error is slow in a large project.
    pub fn find_job(&self, name: &str) -> Option<(&Job, &Facts)> {
        let chore = || self.chores.get(name).map(|(job, facts)| (job, facts));
        self.jobs.items.get(name).zip(self.facts.get(name)).or_else(chore)
    }

    pub fn environment(&self, name: &str) -> Result<&Environment> {
        self.environments
            .items
            .get(name)
            .ok_or_else(|| Error::not_found(format!("environments/{name}.toml is missing or invalid")))
    }

    /// The connection's text, with its templates still in it.
    pub fn connection(&self, environment: &str, name: &str) -> Result<&str> {
        let connections = &self.environment(environment)?.connections.databases;
        let text = connections.get(name).map(String::as_str);
        text.ok_or_else(|| {
            Error::not_found(format!("`{environment}` has no connection `{name}`{}", hint(name, connections.keys())))
        })
    }

    /// None for what has no schedule, or none that `check` would pass.
    pub fn timetable(&self, name: &str) -> Option<Timetable<'_>> {
        let schedule = self.batches.items.get(name)?.schedule.as_ref()?;
        let calendar =
            schedule.calendar.as_ref().map_or(Some(None), |name| self.calendars.items.get(name).map(Some))?;
        Timetable::new(schedule, calendar, self.settings.timezone.0).ok()
    }

    pub fn wait_of(&self, name: &str) -> Option<&Signal> {
        self.batches
            .items
            .get(name)
            .map(|batch| &batch.wait)
            .or_else(|| Some(&self.jobs.items.get(name)?.wait))?
            .as_deref()
    }

    pub fn trigger_of(&self, name: &str) -> Option<&Signal> {
        self.batches.items.get(name)?.trigger.as_deref()
    }

    pub fn recovery_of(&self, name: &str) -> Option<&String> {
        self.batches
            .items
            .get(name)
            .map(|batch| &batch.recovery)
            .or_else(|| Some(&self.jobs.items.get(name)?.recovery))?
            .as_ref()
    }

    /// The steps that a path in a batch's plan names, from the outside in.
    pub fn steps_down_to(&self, batch: &str, path: &str) -> Vec<&Step> {
        let mut steps: Vec<&Step> = Vec::new();
        for name in path.split('/') {
            let around = self.batches.items.get(steps.last().map_or(batch, |step| &step.run));
            steps.extend(around.and_then(|around| around.steps.iter().find(|step| step.name() == name)));
        }
        steps
    }

    pub fn starts_by_itself(&self, name: &str) -> bool {
        self.batches.items.get(name).is_some_and(Batch::starts_by_itself)
    }

    pub fn is_scheduled(&self, environment: &str) -> bool {
        self.environments.items.get(environment).is_some_and(|own| own.scheduled)
    }

    pub fn plan(&self, name: &str) -> Result<Plan> {
        if !self.is_runnable(name) && !self.chores.contains_key(name) {
            return Err(self.unknown(name));
        }
        self.try_plan(name)
            .map_err(|flaws| Error::invalid(flaws.into_iter().map(|flaw| flaw.message).collect::<Vec<_>>().join("; ")))
    }

    /// For what is asked for again and again.
    pub fn kept_plan(&self, name: &str) -> Result<Arc<Plan>> {
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if !plans.contains_key(name) {
            plans.insert(name.to_owned(), self.plan(name)?.into());
        }
        Ok(Arc::clone(&plans[name]))
    }

    pub fn supplies(&self) -> &Supplies {
        self.supplies.get_or_init(|| Supplies::of(&self.marts.items, &self.batches.items, &self.facts))
    }

    /// The nodes of a plan that are jobs, and write one of these tables.
    pub fn writers_in(&self, plan: &Plan, tables: &[TableName]) -> Vec<usize> {
        let writes = |node: &usize| {
            !plan.nodes[*node].is_batch
                && tables.iter().any(|table| self.supplies().writers(table).contains(&plan.nodes[*node].step.run))
        };
        (0..plan.nodes.len()).filter(writes).collect()
    }

    pub fn policy(&self, name: &str) -> Result<&Policy> {
        self.policies.items.get(name).ok_or_else(|| {
            Error::not_found(format!("unknown policy `{name}`{}", hint(name, self.policies.files.keys())))
        })
    }

    pub fn policy_of(&self, table: &TableName) -> Option<(&String, &Policy)> {
        self.policies.items.iter().find(|(_, policy)| policy.covers(table))
    }

    /// That of its policy if it names one, or else that of a job that writes it.
    pub fn connection_of_table(&self, table: &TableName) -> &str {
        let by_policy =
            self.policy_of(table).map(|(_, policy)| policy.connection()).filter(|name| *name != DEFAULT_CONNECTION);
        let writers = self
            .facts
            .values()
            .filter(|facts| facts.tables.writes.iter().any(|own| own.identity() == table.identity()));
        by_policy
            .or_else(|| {
                writers
                    .filter_map(|facts| facts.tables.connection.as_deref())
                    .max_by_key(|name| *name == DEFAULT_CONNECTION)
            })
            .unwrap_or(DEFAULT_CONNECTION)
    }

    /// A purge's is that of its policy.
    pub fn connection_of<'a>(&'a self, job: &'a Job) -> Option<&'a str> {
        job.connection().or_else(|| Some(self.policies.items.get(&job.purge.as_ref()?.policy)?.connection()))
    }

    /// A mart's business date, from the day of its load.
    pub fn date_offset(&self, mart: &str) -> chrono::TimeDelta {
        let of = |carrier| {
            self.timetable(carrier).map(|timetable| timetable.offset()).or(self.trigger_of(carrier).map(Signal::offset))
        };
        self.supplies().carrier(mart).and_then(of).unwrap_or_default()
    }

    pub fn mart(&self, name: &str) -> Result<&Mart> {
        self.marts
            .items
            .get(name)
            .ok_or_else(|| Error::not_found(format!("unknown mart `{name}`{}", hint(name, self.marts.items.keys()))))
    }

    pub fn title_of<'a>(&'a self, mart: &'a str) -> &'a str {
        self.marts.items.get(mart).and_then(|mart| mart.title.as_deref()).unwrap_or(mart)
    }

    pub fn try_plan(&self, name: &str) -> Result<Plan, Vec<Flaw>> {
        Plan::build(name, &self.batches.items, |job| Some(&self.facts.get(job)?.tables))
    }

    /// The `[params]` of one run in a plan: its step's, its own, those of the batches around it, the environment's.
    pub fn levels<'a>(&'a self, environment: &str, plan: &'a Plan, node: usize) -> Vec<Level<'a>> {
        let mut levels = Vec::new();
        for node in plan.lineage(node).map(|index| &plan.nodes[index]) {
            let name = &node.step.run;
            levels.push(Level { origin: format!("step {}", node.name()), params: &node.step.params });
            levels.extend(
                self.jobs.items.get(name).map(|job| Level { origin: format!("job {name}"), params: &job.params }),
            );
            levels.extend(
                self.batches
                    .items
                    .get(name)
                    .map(|batch| Level { origin: format!("batch {name}"), params: &batch.params }),
            );
        }
        let own = self.environments.items.get(environment);
        levels.extend(own.map(|own| Level { origin: format!("environment {environment}"), params: &own.params }));
        levels
    }

    /// Every `[params]` in the project: of one environment or of all, then of batches, steps and jobs.
    pub fn declarations<'a>(&'a self, environment: Option<&'a str>) -> impl Iterator<Item = Level<'a>> {
        let level = |what: &str, name: &str, params| Level { origin: format!("{what} {name}"), params };
        let environments =
            self.environments.items.iter().filter(move |(name, _)| environment.is_none_or(|wanted| wanted == *name));
        let batches = self.batches.items.iter().flat_map(move |(name, batch)| {
            let steps = batch.steps.iter().filter(|step| !step.params.is_empty());
            let steps = steps.map(move |step| level("step", &format!("{name}/{}", step.name()), &step.params));
            std::iter::once(level("batch", name, &batch.params)).chain(steps)
        });
        let jobs = self
            .jobs
            .items
            .iter()
            .filter(|(_, job)| !job.params.is_empty())
            .map(move |(name, job)| level("job", name, &job.params));
        environments.map(move |(name, own)| level("environment", name, &own.params)).chain(batches).chain(jobs)
    }

    pub fn names_to_override(&self, environment: &str, kind: OverrideKind) -> BTreeSet<String> {
        let own = self.environments.items.get(environment).into_iter();
        match kind {
            OverrideKind::Param => {
                self.declarations(Some(environment)).flat_map(|level| level.params.keys().cloned()).collect()
            }
            OverrideKind::Connection => own.flat_map(|own| own.connections.databases.keys().cloned()).collect(),
            OverrideKind::Route => own.flat_map(Environment::routes).map(|(name, _)| name).collect(),
        }
    }

    pub fn secrets_needed(&self, environment: &str) -> BTreeSet<String> {
        let params = self
            .declarations(Some(environment))
            .flat_map(|level| level.params.values())
            .map(|param| param.value.as_str());
        let connections =
            self.environments.items.get(environment).into_iter().flat_map(|own| own.connections.databases.values());
        let jobs = self.jobs.items.values();
        let own = self.environments.items.get(environment);
        let servers =
            own.into_iter().flat_map(|own| own.connections.file_servers.values()).flat_map(|server| server.texts());
        let of_files: Vec<String> =
            jobs.clone().flat_map(Job::templates).chain(servers).map(|(_, text)| text).collect();
        let inboxes = own
            .into_iter()
            .flat_map(|own| own.inboxes.values())
            .flat_map(|inbox| inbox.templates())
            .map(|(_, text)| text);
        let routes = own.into_iter().flat_map(|own| &own.notify);
        let smtp = own.iter().flat_map(|own| &own.smtp).flat_map(|smtp| smtp.templates());
        let lineage = own.iter().flat_map(|own| &own.openlineage).flat_map(|server| server.templates());
        let notices = routes
            .clone()
            .flat_map(|route| route.templates())
            .chain(smtp)
            .chain(lineage)
            .map(|(_, text)| text.as_str());
        let templates = params
            .chain(connections.map(String::as_str))
            .chain(of_files.iter().chain(inboxes).map(String::as_str))
            .chain(notices);
        let listed = jobs.flat_map(|job| job.shell.iter().flat_map(|shell| shell.secrets.clone()));
        let listed = listed.chain(routes.flat_map(|route| route.secrets.clone()));
        templates.flat_map(|text| template::references(text).unwrap_or_default().secrets).chain(listed).collect()
    }

    /// The target of the job that loads this dimension, if one does.
    pub fn dimension(&self, table: &TableName) -> Option<&TableTarget> {
        let by_table = self.dimensions.get_or_init(|| {
            let targets = self
                .jobs
                .items
                .iter()
                .rev()
                .flat_map(|(name, job)| job.tables().iter().map(move |target| (name, target)));
            targets
                .filter(|(_, target)| target.mode.has_surrogate())
                .map(|(name, target)| (target.table().identity().to_owned(), name.clone()))
                .collect()
        });
        self.jobs
            .items
            .get(by_table.get(table.identity())?)?
            .tables()
            .iter()
            .find(|target| target.table().identity() == table.identity())
    }
}

impl<T: DeserializeOwned> Folder<T> {
    fn read(snapshot: &Snapshot, folder: &str, problems: &mut Vec<Problem>) -> Self {
        debug_assert!(DEFINITION_FOLDERS.contains(&folder));
        let mut read = Self { items: BTreeMap::new(), files: BTreeMap::new() };
        for (path, file) in snapshot.files.iter().filter(|(path, _)| Path::new(path).starts_with(folder)) {
            let file_name = path.rsplit('/').next().unwrap_or(path);
            let Some((name, ending)) = file_name.rsplit_once('.') else { continue };
            let mut report = |message: String| problems.push(Problem::error(path, 1, message));
            if name.ends_with(".toml") && ending.eq_ignore_ascii_case("txt") {
                report(format!("this file is not read; rename it to {name}"));
            } else if !ending.eq_ignore_ascii_case("toml") {
                if strsim::damerau_levenshtein(ending, "toml") <= 1 || ["yaml", "yml"].contains(&ending) {
                    let problem =
                        Problem::error(path, 1, format!("this file is not read; a definition is {name}.toml"));
                    problems.push(Problem { severity: Severity::Warning, ..problem });
                }
            } else if let Err(error) = check_name("a definition", name) {
                report(error.message);
            } else if let Some(first) = read.files.get(name) {
                report(format!("the name `{name}` is taken by {first}"));
            } else {
                read.files.insert(name.to_owned(), path.clone());
                read.items.extend(document::read(path, &file.content, problems).map(|item| (name.to_owned(), item)));
            }
        }
        read
    }
}

impl<T> Folder<T> {
    /// Each readable definition's name, file and content.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, &T)> {
        self.items.iter().map(|(name, item)| (name.as_str(), self.files[name].as_str(), item))
    }
}
