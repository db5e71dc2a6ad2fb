//! Which jobs create, read, update and delete each table's rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::definition::job::{Job, Task};
use crate::model::definition::target::Mode;
use crate::model::error::Result;
use crate::model::listing::Tabular;
use crate::model::period::Period;
use crate::model::table::TableName;
use crate::project::contents::Project;
use crate::project::facts::sql_text;
use crate::sql::{script, tables};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TableLife {
    pub table: String,
    /// Also the jobs that only say that they write it.
    pub create: BTreeSet<String>,
    pub read: BTreeSet<String>,
    pub update: BTreeSet<String>,
    pub delete: BTreeSet<String>,
    /// Whether a job takes old rows out. Replacing a slice, or deleting some rows before adding them anew, does not.
    pub is_purged: bool,
    /// Whether a policy says that none is to be.
    pub is_kept_forever: bool,
}

#[derive(Default)]
struct Matrix(BTreeMap<String, TableLife>);

pub fn list(context: &Context, environment: &str) -> Result<Arc<[TableLife]>> {
    let project = context.shown(environment)?;
    context.lately(format!("the matrix of {}", project.snapshot.id), || Ok(of(&project)))
}

fn of(project: &Project) -> Arc<[TableLife]> {
    let mut matrix = Matrix::default();
    for (name, job) in &project.jobs.items {
        project.facts[name].tables.reads.iter().for_each(|table| _ = matrix.of(table).read.insert(name.clone()));
        job.writes.iter().for_each(|table| _ = matrix.of(table).create.insert(name.clone()));
        matrix.add_writes(project, name, job);
    }
    for policy in project.policies.items.values() {
        policy.tables.iter().for_each(|table| matrix.of(table).is_kept_forever = policy.keep == Period::Forever);
    }
    project.marts.items.values().flat_map(|mart| &mart.tables).for_each(|table| _ = matrix.of(table));
    matrix.0.into_values().collect()
}

impl Matrix {
    fn of(&mut self, table: &TableName) -> &mut TableLife {
        self.0
            .entry(table.identity().to_owned())
            .or_insert_with_key(|table| TableLife { table: table.clone(), ..TableLife::default() })
    }

    fn add_writes(&mut self, project: &Project, name: &str, job: &Job) {
        match job.task() {
            Some(Task::Load(load)) => {
                for target in load.tables() {
                    let deletes = matches!(target.mode, Mode::Replace | Mode::Aggregate | Mode::Hierarchy)
                        || (target.mode == Mode::Merge
                            && target.deleted_when.is_some()
                            && target.own_columns.is_deleted.is_none());
                    let is_renewed = matches!(target.mode, Mode::Replace | Mode::Hierarchy) && target.slice.is_none();
                    self.of(&target.table()).add(name, [true, target.changes_rows(), deletes], is_renewed);
                }
            }
            Some(Task::Sql(sql)) => {
                let statements =
                    script::split(sql_text(sql, &project.snapshot).unwrap_or_default()).unwrap_or_default();
                let writes: Vec<_> = statements
                    .iter()
                    .flat_map(|statement| {
                        tables::touched([statement.text.as_str()])
                            .writes
                            .into_iter()
                            .map(move |table| (table, statement))
                    })
                    .collect();
                for (table, statement) in &writes {
                    let does = |words: &[&str]| {
                        words.iter().any(|word| {
                            statement.verb() == *word
                                || (matches!(statement.verb(), "with" | "merge" | "insert") && statement.has_word(word))
                        })
                    };
                    let deletes = does(&["delete", "truncate", "drop"]);
                    let refills =
                        writes.iter().any(|(other, statement)| other == table && statement.has_word("insert"));
                    self.of(table).add(
                        name,
                        [does(&["insert", "create", "copy", "replace"]), does(&["update"]), deletes],
                        deletes && !(refills && statement.has_word("where")),
                    );
                }
            }
            Some(Task::Purge(purge)) => {
                let policy = project.policies.items.get(&purge.policy).filter(|policy| policy.keep != Period::Forever);
                policy
                    .into_iter()
                    .flat_map(|policy| &policy.tables)
                    .for_each(|table| self.of(table).add(name, [false, false, true], true));
            }
            _ => {}
        }
    }
}

impl TableLife {
    fn add(&mut self, job: &str, does: [bool; 3], purges: bool) {
        for (jobs, _) in
            [&mut self.create, &mut self.update, &mut self.delete].into_iter().zip(does).filter(|(_, does)| *does)
        {
            jobs.insert(job.to_owned());
        }
        self.is_purged |= purges;
    }

    pub fn jobs(&self) -> [&BTreeSet<String>; 4] {
        [&self.create, &self.read, &self.update, &self.delete]
    }

    pub fn verdict(&self) -> &'static str {
        match (self.is_purged, self.is_kept_forever) {
            (true, _) => "cleared",
            (false, true) => "kept forever",
            (false, false) => "never purged",
        }
    }
}

impl Tabular for TableLife {
    const HEADINGS: &[&str] = &["table", "create", "read", "update", "delete", "old_rows"];

    fn cells(&self) -> Vec<String> {
        let jobs = self.jobs().map(|jobs| jobs.iter().cloned().collect::<Vec<_>>().join(", "));
        [&[self.table.clone()][..], &jobs, &[self.verdict().to_owned()]].concat()
    }
}
