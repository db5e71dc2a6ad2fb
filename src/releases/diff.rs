//! What differs in meaning between two snapshots, for one environment.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hard_coded::{hide_passwords, shown};
use super::meaning::{self, Entry};
use crate::model::snapshot::Snapshot;
use crate::model::version::ChangeType;
use crate::model::words::words;
use crate::project::contents::{Folder, Project};
use crate::project::ddl::{DOWN, parts};
use crate::project::snapshot::SETTINGS_FILE;
use crate::sql::script::split;

const LINES_SHOWN: usize = 200;
const LONGEST_INLINE: usize = 80;

words! {
    #[schemars(rename = "ChangeKind")]
    pub enum Kind {
        Settings,
        Environment,
        Job,
        Batch,
        /// A batch's `[schedule]` and `[trigger]`.
        Schedule,
        Mart,
        Policy,
        Calendar,
        Mapping,
        Script,
        Ddl,
    }

    pub enum How {
        Added,
        Changed,
        Removed,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub kind: Kind,
    pub name: String,
    pub file: String,
    pub how: How,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    /// Empty for a file that is no definition.
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// In place of those two, for a long text.
    pub patch: Option<String>,
}

pub fn changes(old: Option<&Project>, new: &Project, environment: &str) -> Vec<Change> {
    let mut pair = Pair { old, new, changes: Vec::new() };
    pair.compare(Kind::Settings, SETTINGS_FILE, old.map(|_| SETTINGS_FILE), Some(SETTINGS_FILE));
    pair.changes.extend(of_environment(old, new, environment));
    pair.folder(Kind::Job, |project| &project.jobs);
    pair.folder(Kind::Batch, |project| &project.batches);
    pair.folder(Kind::Mart, |project| &project.marts);
    pair.folder(Kind::Policy, |project| &project.policies);
    pair.folder(Kind::Calendar, |project| &project.calendars);
    pair.assets();
    pair.part_with_schedules();
    pair.moved_schedules();
    pair.changes
}

pub fn of_environment(old: Option<&Project>, new: &Project, environment: &str) -> Option<Change> {
    let mut pair = Pair { old, new, changes: Vec::new() };
    pair.folder(Kind::Environment, |project| &project.environments);
    pair.changes.into_iter().find(|change| change.name == environment)
}

/// Major if something that others may rely on goes, minor if something comes, and otherwise a patch.
pub fn change_type(changes: &[Change], old: Option<&Project>, new: &Project) -> ChangeType {
    let Some(old) = old else { return ChangeType::Major };
    let is_offered = |change: &&Change| matches!(change.kind, Kind::Job | Kind::Batch | Kind::Mart | Kind::Schedule);
    let new_ddl = || changes.iter().filter(|change| change.is_a_new_up_script());
    let statements: Vec<_> = new_ddl()
        .flat_map(|change| split(new.snapshot.text(&change.file).unwrap_or_default()).unwrap_or_default())
        .collect();
    let takes_away = statements.iter().any(|statement| match statement.verb() {
        "drop" => ["table", "view", "schema"].contains(&statement.object()),
        "alter" => statement.has_word("rename") || (statement.has_word("drop") && statement.has_word("column")),
        _ => false,
    });
    let loses_tables = old.marts.items.iter().any(|(name, mart)| {
        new.marts.items.get(name).is_some_and(|now| mart.tables.iter().any(|table| !now.tables.contains(table)))
    });
    match () {
        () if takes_away
            || loses_tables
            || changes.iter().filter(is_offered).any(|change| change.how == How::Removed) =>
        {
            ChangeType::Major
        }
        () if !statements.is_empty() || changes.iter().filter(is_offered).any(|change| change.how == How::Added) => {
            ChangeType::Minor
        }
        () => ChangeType::Patch,
    }
}

struct Pair<'a> {
    old: Option<&'a Project>,
    new: &'a Project,
    changes: Vec<Change>,
}

impl Pair<'_> {
    fn folder<T: Debug>(&mut self, kind: Kind, folder: fn(&Project) -> &Folder<T>) {
        let (old, new) = (self.old.map(folder), folder(self.new));
        for name in old.iter().flat_map(|old| old.files.keys()).chain(new.files.keys()).collect::<BTreeSet<_>>() {
            let (old_file, new_file) =
                (old.and_then(|old| old.files.get(name)).map(String::as_str), new.files.get(name).map(String::as_str));
            let hash = |project: Option<&Project>, file: Option<&str>| {
                Some(project?.snapshot.files.get(file?)?.sha256.clone())
            };
            // The parsed forms are also equal where a default is spelled out.
            let is_same = hash(self.old, old_file) == hash(Some(self.new), new_file)
                || old
                    .and_then(|old| old.items.get(name))
                    .zip(new.items.get(name))
                    .is_some_and(|(old, new)| format!("{old:?}") == format!("{new:?}"));
            if !is_same {
                self.compare(kind, name, old_file, new_file);
            }
        }
    }

    fn compare(&mut self, kind: Kind, name: &str, old_file: Option<&str>, new_file: Option<&str>) {
        let entries = |project: Option<&Project>, file: Option<&str>| {
            meaning::of_toml(
                project.zip(file).and_then(|(project, file)| project.snapshot.text(file)).unwrap_or_default(),
            )
        };
        let how = how(old_file.is_some(), new_file.is_some());
        let edits = match how == How::Changed || kind == Kind::Environment {
            true => edits(&entries(self.old, old_file), &entries(Some(self.new), new_file)),
            false => Vec::new(),
        };
        if how != How::Changed || !edits.is_empty() {
            self.changes.push(Change {
                kind,
                name: name.to_owned(),
                file: new_file.or(old_file).unwrap_or_default().to_owned(),
                how,
                edits,
            });
        }
    }

    fn assets(&mut self) {
        let (old, new) = (self.old.map(|old| &old.snapshot), &self.new.snapshot);
        for path in old.iter().flat_map(|old| old.files.keys()).chain(new.files.keys()).collect::<BTreeSet<_>>() {
            let kind = match path.split('/').next() {
                Some("ddl") if parts(path).is_some() => Kind::Ddl,
                Some("mappings") => Kind::Mapping,
                Some("scripts") => Kind::Script,
                _ => continue,
            };
            let (was, is) = (old.and_then(|old| old.files.get(path)), new.files.get(path));
            let mut edits = Vec::new();
            if let Some((was, is)) = was.zip(is) {
                let text = |snapshot: Option<&Snapshot>| {
                    snapshot.and_then(|snapshot| snapshot.text(path)).unwrap_or("(not text)").to_owned()
                };
                if was.sha256 != is.sha256
                    && meaning::of_file(path, &was.content) != meaning::of_file(path, &is.content)
                {
                    edits.push(Edit {
                        key: String::new(),
                        old: None,
                        new: None,
                        patch: Some(patch(&text(old), &text(Some(new)))),
                    });
                }
                edits.extend((was.executable != is.executable).then(|| Edit {
                    key: "executable".into(),
                    old: Some(was.executable.to_string()),
                    new: Some(is.executable.to_string()),
                    patch: None,
                }));
            }
            let how = how(was.is_some(), is.is_some());
            self.changes.extend((how != How::Changed || !edits.is_empty()).then(|| Change {
                kind,
                name: path.clone(),
                file: path.clone(),
                how,
                edits,
            }));
        }
    }

    fn part_with_schedules(&mut self) {
        let mut schedules = Vec::new();
        for batch in self.changes.iter_mut().filter(|change| change.kind == Kind::Batch) {
            let (was, is) =
                (self.old.is_some_and(|old| old.starts_by_itself(&batch.name)), self.new.starts_by_itself(&batch.name));
            let edits: Vec<Edit> = batch
                .edits
                .extract_if(.., |edit| edit.key.starts_with("schedule.") || edit.key.starts_with("trigger."))
                .collect();
            schedules.extend((was != is || !edits.is_empty()).then(|| Change {
                kind: Kind::Schedule,
                how: how(was, is),
                edits,
                ..batch.clone()
            }));
        }
        self.changes.retain(|change| change.how != How::Changed || !change.edits.is_empty());
        self.changes.extend(schedules);
    }

    /// A schedule also moves with the project's time zone, and with its calendar.
    fn moved_schedules(&mut self) {
        for (name, file, _) in self.new.batches.iter() {
            let Some((was, is)) = self.old.and_then(|old| old.timetable(name)).zip(self.new.timetable(name)) else {
                continue;
            };
            let has_changed =
                |kind, name: &str| self.changes.iter().any(|change| change.kind == kind && change.name == name);
            let edit = |key: &str, old: Option<String>, new: String| Edit {
                key: key.to_owned(),
                old,
                new: Some(new),
                patch: None,
            };
            let zone = (was.zone != is.zone).then(|| edit("timezone", Some(was.zone.to_string()), is.zone.to_string()));
            let calendar = is
                .schedule
                .calendar
                .clone()
                .filter(|calendar| has_changed(Kind::Calendar, calendar))
                .map(|calendar| edit("calendar", None, calendar));
            let edits: Vec<Edit> = zone.into_iter().chain(calendar).collect();
            if !edits.is_empty() && !has_changed(Kind::Schedule, name) {
                self.changes.push(Change {
                    kind: Kind::Schedule,
                    name: name.to_owned(),
                    file: file.to_owned(),
                    how: How::Changed,
                    edits,
                });
            }
        }
    }
}

fn how(was: bool, is: bool) -> How {
    match (was, is) {
        (false, _) => How::Added,
        (true, true) => How::Changed,
        (true, false) => How::Removed,
    }
}

fn edits(old: &BTreeMap<String, Entry>, new: &BTreeMap<String, Entry>) -> Vec<Edit> {
    let keys = old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter();
    let differing =
        keys.filter(|key| old.get(*key).map(|entry| &entry.meaning) != new.get(*key).map(|entry| &entry.meaning));
    let edit = |key: &String| {
        let [old, new] = [old, new].map(|entries| entries.get(key).map(|entry| entry.shown.as_str()));
        match old
            .into_iter()
            .chain(new)
            .any(|text| text.contains('\n') || (text.len() > LONGEST_INLINE && old.is_some() && new.is_some()))
        {
            true => Edit {
                key: key.clone(),
                old: None,
                new: None,
                patch: Some(patch(&shown(key, old.unwrap_or_default()), &shown(key, new.unwrap_or_default()))),
            },
            false => Edit {
                key: key.clone(),
                old: old.map(|text| shown(key, text)),
                new: new.map(|text| shown(key, text)),
                patch: None,
            },
        }
    };
    differing.map(edit).collect()
}

fn patch(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    shortened(&diff.unified_diff().context_radius(2).to_string())
}

/// A text as a document may show it.
pub fn shortened(text: &str) -> String {
    let (lines, more) = (
        text.lines().take(LINES_SHOWN).collect::<Vec<_>>().join("\n"),
        text.lines().count().saturating_sub(LINES_SHOWN),
    );
    hide_passwords(lines.trim_end()) + &if more > 0 { format!("\n… and {more} more lines") } else { String::new() }
}

impl Kind {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Settings => "Settings",
            Self::Environment => "Environments",
            Self::Job => "Jobs",
            Self::Batch => "Batches",
            Self::Schedule => "Schedules",
            Self::Mart => "Marts",
            Self::Policy => "Policies",
            Self::Calendar => "Calendars",
            Self::Mapping => "Mappings",
            Self::Script => "Scripts",
            Self::Ddl => "DDL files",
        }
    }
}

impl Change {
    pub fn is_a_new_up_script(&self) -> bool {
        self.kind == Kind::Ddl && self.how == How::Added && !self.file.ends_with(DOWN)
    }

    /// Whether it only rewords what is there for people.
    pub fn is_only_words(&self) -> bool {
        let is_words = |edit: &Edit| {
            matches!(edit.key.as_str(), "description" | "owner" | "recovery" | "reason" | "wait.description")
        };
        self.how == How::Changed && self.edits.iter().all(is_words)
    }
}
