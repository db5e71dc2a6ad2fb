//! The definitions that an import makes. None is written unless all pass `check`, and none overwrites a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use toml::{Table, Value};

use crate::crypto::digest::sha256;
use crate::model::column::column_name;
use crate::model::definition::batch::Step;
use crate::model::error::{Error, Result};
use crate::model::snapshot::SnapshotFile;
use crate::project::contents::{Project, read_settings_file};
use crate::project::problem::refusal;
use crate::project::{check, snapshot};

/// Leaves room in a name for a number.
const LONGEST_STEM: usize = 80;

pub struct Draft {
    folder: PathBuf,
    project: Project,
    /// By name: the file and its text.
    added: BTreeMap<String, (String, String)>,
    /// The name that each job would have had, if it were free.
    stems: BTreeMap<String, String>,
    outcome: Imported,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub written: Vec<String>,
    /// Files that an earlier import wrote.
    pub unchanged: Vec<String>,
    pub not_carried_over: Vec<Leftover>,
    /// Whether a server will start the new schedules at once.
    pub is_scheduled: bool,
    /// The zone of the schedules that name none.
    pub timezone: String,
}

#[derive(Debug, Serialize)]
pub struct Leftover {
    pub line: u64,
    pub reason: String,
}

/// A table of the keys that have a value, in the order given.
pub fn table<'a>(keys: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> String {
    let line = |(key, value): (&str, Option<Value>)| Some(Table::from_iter([(key.to_owned(), value?)]).to_string());
    keys.into_iter().filter_map(line).collect()
}

pub fn text(value: &str) -> Option<Value> {
    (!value.is_empty()).then(|| value.into())
}

fn stem_of(wanted: &str) -> String {
    let mut stem = column_name(wanted);
    stem.truncate(stem.floor_char_boundary(LONGEST_STEM));
    if stem.is_empty() { "job".to_owned() } else { stem }
}

impl Draft {
    pub fn for_project(folder: &Path) -> Result<Self> {
        read_settings_file(folder)?;
        let project = check::checked(snapshot::read_folder(folder)?);
        project.ensure_valid()?;
        Ok(Self {
            folder: folder.to_owned(),
            project,
            added: BTreeMap::new(),
            stems: BTreeMap::new(),
            outcome: Imported::default(),
        })
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.project.is_runnable(name) || self.folder.join(format!("jobs/{name}.toml")).exists()
    }

    /// Under that very name.
    pub fn put_job(&mut self, name: &str, content: String) {
        self.added.insert(name.to_owned(), (format!("jobs/{name}.toml"), content));
    }

    /// Gives the name that it gets.
    pub fn add_job(&mut self, line: u64, wanted: &str, content: String) -> String {
        let name = self.add(line, "jobs", wanted, content);
        self.stems.insert(name.clone(), stem_of(wanted));
        name
    }

    /// An import of a file that has been edited must not run the jobs of the earlier import twice.
    pub fn add_batch(&mut self, line: u64, wanted: &str, content: String, jobs: &[&String]) {
        let is_among = |step: &Step| jobs.iter().any(|job| **job == step.run || self.stems[*job] == step.run);
        let mut rivals = self
            .project
            .batches
            .items
            .iter()
            .filter(|(_, batch)| batch.schedule.is_some() && batch.steps.iter().any(is_among))
            .map(|(name, _)| &self.project.batches.files[name]);
        let is_there = rivals.clone().any(|file| self.project.snapshot.text(file) == Some(&content));
        match rivals.next().cloned() {
            Some(rival) if !is_there => {
                self.leave(
                    line,
                    format!(
                        "the batch `{}`: {rival} already runs some of its jobs; delete that file and import again",
                        stem_of(wanted)
                    ),
                );
            }
            _ => drop(self.add(line, "batches", wanted, content)),
        }
    }

    fn add(&mut self, line: u64, shelf: &str, wanted: &str, content: String) -> String {
        let stem = stem_of(wanted);
        let mut name = stem.clone();
        for number in 2.. {
            let file = format!("{shelf}/{name}.toml");
            match self.added.get(&name) {
                Some((_, earlier)) if *earlier == content => break,
                None if self.project.snapshot.text(&file) == Some(&content) => {
                    self.outcome.unchanged.extend((!self.outcome.unchanged.contains(&file)).then_some(file));
                    break;
                }
                None if !self.project.is_runnable(&name) && !self.folder.join(&file).exists() => {
                    if self.project.is_runnable(&stem) {
                        self.leave(line, format!("the project already has another `{stem}`, so this is `{name}`"));
                    }
                    self.added.insert(name.clone(), (file, content));
                    break;
                }
                _ => name = format!("{stem}_{number}"),
            }
        }
        name
    }

    pub fn leave(&mut self, line: u64, reason: impl ToString) {
        self.outcome.not_carried_over.push(Leftover { line, reason: reason.to_string() });
    }

    pub fn write(self) -> Result<Imported> {
        let Self { folder, project, added, mut outcome, .. } = self;
        outcome.is_scheduled = project.is_scheduled(project.settings.first_environment());
        outcome.timezone = project.settings.timezone.0.to_string();
        outcome.not_carried_over.sort_by_key(|leftover| leftover.line);
        let mut trial = project.snapshot;
        for (file, content) in added.values() {
            trial.files.insert(
                file.clone(),
                SnapshotFile { sha256: sha256(content), executable: false, content: content.clone().into() },
            );
        }
        if let Some(error) = refusal(&check::checked(trial).problems) {
            return Err(error.within("nothing was written, since with these definitions"));
        }
        for (file, content) in added.into_values() {
            let path = folder.join(&file);
            std::fs::create_dir_all(path.parent().unwrap_or(&folder))
                .and_then(|()| std::fs::write(&path, content))
                .map_err(Error::file("write", &path))?;
            outcome.written.push(file);
        }
        Ok(outcome)
    }
}
