//! The sections for when things go wrong: recovery, support and the way back.

use std::collections::BTreeSet;

use super::structure::{Block, Document, Section};
use crate::project::ddl::down_of;
use crate::releases::candidate::Candidate;
use crate::releases::diff::{Kind, shortened};
use crate::releases::hard_coded::hide_passwords;

pub fn recovery(candidate: &Candidate<'_>) -> Section {
    let project = &candidate.project;
    let batches = candidate
        .changes
        .iter()
        .filter(|change| change.kind == Kind::Batch && project.recovery_of(&change.name).is_some())
        .map(|change| &change.name);
    let row = |name: &String| {
        let owner = project
            .jobs
            .items
            .get(name)
            .map_or_else(|| project.batches.items[name].owner.clone(), |job| job.owner.clone());
        [
            name.clone(),
            owner.unwrap_or_default(),
            project.recovery_of(name).map_or("None is written down.".to_owned(), |text| hide_passwords(text)),
        ]
    };
    Section::new(
        "Recovery procedures",
        Block::table(["Job", "Owner", "If it fails"], batches.chain(candidate.affected.keys()).map(row)),
        "None, since no job is affected.",
    )
}

pub fn support(candidate: &Candidate<'_>, document: &Document) -> Section {
    let project = &candidate.project;
    let row = |name: &String| {
        let mart = &project.marts.items[name];
        let levels: Vec<String> =
            (1..).zip(&mart.support).map(|(number, level)| format!("{number}. {level}")).collect();
        [
            project.title_of(name).to_owned(),
            if levels.is_empty() { "None is named".to_owned() } else { levels.join("\n") },
            humantime::format_duration(mart.escalate_after()).to_string(),
        ]
    };
    Section::new(
        "Support levels",
        Block::table(["Mart", "Levels, in order", "Time before the next is told"], document.marts.iter().map(row)),
        "None, since no mart is affected.",
    )
}

pub fn way_back(candidate: &Candidate<'_>) -> Section {
    let Candidate { target, live, project, .. } = candidate;
    let Some((live, _)) = live else {
        return Section::new(
            "The way back",
            [],
            &format!("There is none: this is the first release in {target}. To stop its work, pause its schedules."),
        );
    };
    let added: BTreeSet<&String> =
        candidate.changes.iter().filter(|change| change.is_a_new_up_script()).map(|change| &change.file).collect();
    let ddl = if added.is_empty() {
        "No DDL is taken back."
    } else {
        "It first shows what these down scripts would drop, and then runs them."
    };
    let lead = format!(
        "The command \"backroom release rollback --env {target}\" makes release {live} live again. {ddl} Rows that have been loaded meanwhile stay."
    );
    let scripts = added.into_iter().rev().map(|file| {
        let down = down_of(file);
        project.snapshot.text(&down).map_or_else(
            || Block::Warning(format!("{file} has no down script, so it cannot be taken back.")),
            |text| Block::Code { caption: down.clone(), text: shortened(text) },
        )
    });
    Section::new("The way back", [Block::Text(lead)].into_iter().chain(scripts), "")
}
