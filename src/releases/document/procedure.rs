//! The procedure: a document's ordered steps.

use std::collections::BTreeSet;

use super::structure::{Block, Document, Section};
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::state::RunKind;
use crate::project::ddl::{DOWN, path};
use crate::releases::candidate::Candidate;
use crate::releases::diff::{Change, Edit, How, Kind, shortened};
use crate::releases::hard_coded::{hide_passwords, hide_passwords_in_sql};
use crate::releases::notes;
use crate::releases::parameters::{any_run, in_general};
use crate::sql::script::{Statement, split};
use crate::sql::topic::{Topic, is_foreign_to_sqlite, topic};

pub fn sections(candidate: &Candidate<'_>, document: &Document) -> Result<Vec<Section>> {
    let Document { version, target, tag, commit, snapshot, .. } = document;
    let of = |is_meant: &dyn Fn(&Change) -> bool| {
        described(candidate, document.changes.iter().filter(|change| is_meant(change)).collect())
    };
    let is_sql = |change: &Change| change.file.to_lowercase().ends_with(".sql");
    let code = [("Git tag", tag), ("Commit", commit), ("Snapshot", snapshot)]
        .map(|(label, value)| (label.to_owned(), value.clone()));
    let steps = [
        ("Project code", vec![Block::Facts(code.into())]),
        (
            "Tables and views",
            [
                ddl(candidate, Topic::Tables),
                creations(candidate),
                of(&|change| change.kind == Kind::Ddl && change.how != How::Added),
            ]
            .concat(),
        ),
        ("Security", ddl(candidate, Topic::Security)),
        ("SQL packages", ddl(candidate, Topic::Packages)),
        (
            "Configuration changes",
            of(&|change| {
                matches!(change.kind, Kind::Settings | Kind::Environment | Kind::Mart | Kind::Policy | Kind::Calendar)
            }),
        ),
        ("ETL jobs", of(&|change| matches!(change.kind, Kind::Job | Kind::Batch))),
        (
            "Shell scripts",
            [of(&|change| change.kind == Kind::Script && !is_sql(change)), inline(candidate, RunKind::Shell)].concat(),
        ),
        (
            "SQL scripts",
            [of(&|change| change.kind == Kind::Script && is_sql(change)), inline(candidate, RunKind::Sql)].concat(),
        ),
        ("Flat files", [flat_files(candidate)?, of(&|change| change.kind == Kind::Mapping)].concat()),
        ("Parameter edits", parameter_edits(candidate, document)),
        (
            "Additional comments",
            notes::of_all(&candidate.span(), |notes| &notes.comments).into_iter().map(Block::Text).collect(),
        ),
        ("Execution steps", execution(candidate)),
    ];
    let lead = format!(
        "The command \"backroom release promote {version} --env {target}\" carries out these steps. It holds back new runs, waits for those that are running, \
         runs each connection's DDL in the order of its files and in one transaction, and then makes the rest live at once. Only one-time steps are done by hand."
    );
    let numbered = (1..).zip(steps).map(|(number, (title, blocks))| Section {
        title: format!("Step {number}: {title}"),
        is_step: true,
        ..Section::new(title, blocks, "None.")
    });
    Ok([Section::new("Procedure", [Block::Text(lead)], "")].into_iter().chain(numbered).collect())
}

fn ddl(candidate: &Candidate<'_>, wanted: Topic) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (connection, found) in &candidate.rehearsal.found {
        if let Some(failure) = found.failure.as_ref().filter(|_| wanted == Topic::Tables) {
            blocks.push(Block::Warning(format!("The rehearsal on {connection} failed: {failure}")));
        }
        blocks.extend(found.made_first.iter().filter(|_| wanted == Topic::Tables).map(|(table, statements)| {
            Block::Code {
                caption: format!("The DDL needs {table}, which no load has created yet, so it is created first"),
                text: statements.join(";\n") + ";",
            }
        }));
        for script in
            candidate.migrations[connection].apply.iter().filter(|script| found.pending.contains(&script.name))
        {
            let own = split(&script.up).unwrap_or_default().into_iter().filter(|statement| topic(statement) == wanted);
            let remark = |statement: &Statement| {
                if found.is_sqlite && is_foreign_to_sqlite(statement) {
                    " -- Passed over: SQLite has no such thing."
                } else {
                    ""
                }
            };
            let text: String = own
                .map(|statement| format!("{};{}\n", statement.text.replace("\r\n", "\n"), remark(&statement)))
                .collect();
            blocks.extend((!text.is_empty()).then(|| Block::Code {
                caption: path(connection, &script.name),
                text: hide_passwords_in_sql(text.trim_end()),
            }));
        }
        blocks.extend(
            found
                .losses
                .iter()
                .filter(|_| wanted == Topic::Tables)
                .map(|loss| Block::Warning(format!("This drops {}.", loss.in_words()))),
        );
    }
    blocks
}

fn creations(candidate: &Candidate<'_>) -> Vec<Block> {
    let mends = candidate.rehearsal.found.values().flat_map(|found| &found.mends).filter(|mend| mend.misfit.is_none());
    let block = |mend: &crate::model::ddl::Mend| Block::Code {
        caption: format!("The load {} will create {} when it first runs", mend.job, mend.table),
        text: mend
            .up
            .iter()
            .map(|statement| statement.replace(" if not exists", "") + ";")
            .collect::<Vec<_>>()
            .join("\n"),
    };
    mends.map(block).collect()
}

/// Parameters have a step of their own.
fn described(candidate: &Candidate<'_>, changes: Vec<&Change>) -> Vec<Block> {
    let project = &candidate.project;
    let is_a_param = |edit: &&Edit| edit.key.starts_with("params.") || edit.key.contains(".params.");
    let row = |change: &&Change| {
        let edits = change
            .edits
            .iter()
            .filter(|edit| !is_a_param(edit) && (change.how != How::Added || !edit.key.ends_with(".name")))
            .map(|Edit { key, old, new, patch }| match (old, new) {
                _ if patch.is_some() => format!("{key}{}see below", if key.is_empty() { "" } else { ": " }),
                (Some(old), Some(new)) => format!("{key}: {old} → {new}"),
                (None, Some(new)) => format!("{key}: {new}"),
                (old, None) => format!("{key}: removed (it was {})", cell(old.as_ref())),
            });
        let of_params =
            change.edits.iter().any(|edit| is_a_param(&edit)).then(|| "parameters: see their step".to_owned());
        let (job, batch, name) =
            (project.jobs.items.get(&change.name), project.batches.items.get(&change.name), &change.name);
        let about = match change.kind {
            _ if change.how != How::Added => None,
            Kind::Job => job.and_then(|job| job.description.clone()),
            Kind::Batch => batch.map(|batch| {
                format!("Steps: {}", batch.steps.iter().map(|step| step.name()).collect::<Vec<_>>().join(", "))
            }),
            Kind::Mart => project.marts.items[name].description.clone(),
            Kind::Policy => Some(format!(
                "Keep: {}\nTables: {}",
                project.policies.items[name].keep,
                project.policies.items[name].tables.iter().map(|table| table.as_str()).collect::<Vec<_>>().join(", ")
            )),
            _ => None,
        };
        let kind = job
            .filter(|_| change.kind == Kind::Job)
            .map_or(change.kind.to_string(), |job| format!("{} job", job.kind()));
        [
            name.clone(),
            kind,
            change.how.to_string(),
            about.into_iter().chain(edits).chain(of_params).collect::<Vec<_>>().join("\n"),
        ]
    };
    let patches = changes.iter().flat_map(|change| {
        let caption = |key: &str| format!("{}{}{key}", change.file, if key.is_empty() { "" } else { ": " });
        change
            .edits
            .iter()
            .filter_map(move |edit| Some(Block::Code { caption: caption(&edit.key), text: edit.patch.clone()? }))
    });
    let new_scripts = changes
        .iter()
        .filter(|change| change.kind == Kind::Script && change.how == How::Added && !change.file.ends_with(DOWN));
    let new_scripts = new_scripts.filter_map(|change| {
        Some(Block::Code { caption: change.file.clone(), text: shortened(project.snapshot.text(&change.file)?) })
    });
    Block::table(["Name", "Kind", "Change", "Details"], changes.iter().map(row))
        .into_iter()
        .chain(patches)
        .chain(new_scripts)
        .collect()
}

/// The new jobs whose code is in their definition.
fn inline(candidate: &Candidate<'_>, kind: RunKind) -> Vec<Block> {
    let new = candidate.changes.iter().filter(|change| change.kind == Kind::Job && change.how == How::Added);
    let code = |change: &Change| {
        let job = candidate.project.jobs.items.get(&change.name).filter(|job| job.kind() == kind)?;
        let text =
            job.shell.as_ref().map(|shell| &shell.command).or(job.sql.as_ref().and_then(|sql| sql.script.as_ref()))?;
        Some(Block::Code { caption: format!("In {}", change.file), text: shortened(text.trim()) })
    };
    new.filter_map(code).collect()
}

fn flat_files(candidate: &Candidate<'_>) -> Result<Vec<Block>> {
    let (project, location, mut rows) =
        (&candidate.project, candidate.program_location(candidate.target), BTreeSet::new());
    for placement in project.placements()?.iter().filter(|placement| candidate.affected.contains_key(placement.job())) {
        let (job, root) = (placement.job(), &placement.plan.nodes[0].step.run);
        let addresses = project.jobs.items[job].file_addresses();
        let read = addresses
            .iter()
            .map(|(key, address)| (job, if key.contains(".from") { "reads" } else { "writes" }, address));
        let around = placement.plan.lineage(placement.node).map(|node| placement.plan.nodes[node].step.run.as_str());
        let awaited = around.filter_map(|name| Some((name, "waits for", project.wait_of(name)?.file.as_ref()?)));
        let trigger =
            project.trigger_of(root).and_then(|signal| Some((root.as_str(), "starts on", signal.file.as_ref()?)));
        placement.with_scope(project, any_run(candidate.target), |scope| {
            rows.extend(read.chain(awaited).chain(trigger).map(|(name, how, file)| {
                [
                    format!("{name} {how}"),
                    hide_passwords(&in_general(scope, file).replace("{{ project_dir }}", &location)),
                ]
            }));
        });
    }
    Ok(Vec::from_iter(Block::table(["Use", &format!("Path in {}", candidate.target)], rows)))
}

fn parameter_edits(candidate: &Candidate<'_>, document: &Document) -> Vec<Block> {
    let none = |value: &Option<String>| value.clone().unwrap_or("(none)".to_owned());
    let edits = document
        .parameters
        .iter()
        .map(|edit| [edit.name.clone(), edit.origin.clone(), none(&edit.old), none(&edit.new)]);
    let (before, now) = (
        candidate.old().map(|old| old.secrets_needed(candidate.target)).unwrap_or_default(),
        candidate.project.secrets_needed(candidate.target),
    );
    let need = |is_needed: bool| if is_needed { "needed" } else { "not needed" }.to_owned();
    let secrets = before
        .symmetric_difference(&now)
        .map(|name| [name.clone(), "secret".to_owned(), need(before.contains(name)), need(now.contains(name))]);
    Vec::from_iter(Block::table(["Name", "Declared by", "Old value", "New value"], edits.chain(secrets)))
}

fn execution(candidate: &Candidate<'_>) -> Vec<Block> {
    let Candidate { project, target, .. } = candidate;
    let starts = |project: &crate::project::contents::Project, name: &str| {
        let by_signal = project.trigger_of(name).map(|signal| format!("On {}", signal.in_words()));
        project
            .timetable(name)
            .map(|timetable| timetable.in_words())
            .into_iter()
            .chain(by_signal)
            .collect::<Vec<_>>()
            .join(". ")
    };
    let changed = || candidate.changes.iter().filter(|change| change.kind == Kind::Schedule);
    let steps = candidate.steps();
    let names: BTreeSet<&String> = project
        .batches
        .items
        .keys()
        .filter(|name| project.starts_by_itself(name))
        .chain(changed().map(|change| &change.name))
        .collect();
    let row = |name: &String| {
        let before = || candidate.old().map(|old| starts(old, name)).unwrap_or_default();
        let change = match changed().find(|change| change.name == *name) {
            None => "unchanged".to_owned(),
            Some(Change { how: How::Added, .. }) if !steps.is_empty() => {
                "added, and paused until the one-time steps are ticked off".to_owned()
            }
            Some(Change { how: How::Added, .. }) => "added".to_owned(),
            Some(Change { how, edits, .. }) => format!(
                "{how} ({}); it was: {}",
                edits.iter().map(|edit| edit.key.as_str()).collect::<Vec<_>>().join(", "),
                before()
            ),
        };
        [
            name.clone(),
            cell(project.timetable(name).map(|timetable| timetable.schedule.cron.clone())),
            starts(project, name),
            change,
        ]
    };
    let off = (!names.is_empty() && !project.is_scheduled(target))
        .then(|| Block::Text(format!("{target} is not `scheduled`, so none of these starts by itself there.")));
    let by_hand = Block::table(
        ["No.", "One-time step, after the promotion"],
        (1..).zip(&steps).map(|(number, step)| [format!("{number}"), step.clone()]),
    );
    [by_hand, Block::table(["Batch", "Schedule", "Frequency", "Change"], names.into_iter().map(row)), off]
        .into_iter()
        .flatten()
        .collect()
}
