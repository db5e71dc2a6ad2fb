//! Evidence as a file to hand over: one page that needs nothing else, or one table.

use askama::Template;

use super::evidence::Evidence;
use super::step::Step;
use crate::model::error::{Error, Result};
use crate::model::listing::cell;
use crate::model::spreadsheet;
use crate::model::words::words;
use crate::retention::archives::RecordedArchive;
use crate::transfers::history::RecordedTransfer;

const HEADINGS: [&str; 16] = [
    "record",
    "name",
    "sha256",
    "rows",
    "detail",
    "depth",
    "certain",
    "batch_id",
    "run_id",
    "job",
    "job_version",
    "state",
    "finished_at",
    "started_by",
    "release",
    "approved_by",
];

words! {
    #[schemars(rename = "EvidenceFormat")]
    pub enum Format { Html, Csv }
}

#[derive(Template)]
#[template(path = "evidence_report.html")]
struct Report<'a> {
    evidence: &'a Evidence,
    /// Where its links lead.
    base: &'a str,
}

/// The first five columns.
type Record = [String; 5];

pub fn render(evidence: &Evidence, format: Format, base: &str) -> Result<Vec<u8>> {
    match format {
        Format::Html => Ok(Report { evidence, base }.render().map_err(Error::internal)?.into()),
        Format::Csv => Ok([spreadsheet::heading(&HEADINGS)?, spreadsheet::records(lines(evidence))?].concat()),
    }
}

fn lines(evidence: &Evidence) -> Vec<Vec<String>> {
    let asked = format!(
        "asked by {} at {}, of {} in {}",
        evidence.made_by, evidence.made_at, evidence.project, evidence.environment
    );
    let mut general = vec![plain("question", &evidence.question, asked)];
    general.extend(evidence.notes.iter().map(|note| plain("note", "", note)));
    if let Some(rows) = &evidence.rows {
        let as_json = |row: &Vec<Option<String>>| {
            rows.columns.iter().cloned().zip(row.iter().cloned()).collect::<serde_json::Value>()
        };
        general.extend(rows.values.iter().map(|row| plain("row", &rows.table, as_json(row))));
    }
    if let Some(reach) = &evidence.reach {
        general.extend(reach.datasets.iter().map(|reached| plain("dataset", reached.label(), reached.standing())));
        general.extend(reach.marts.iter().map(|mart| plain("mart", mart, "")));
        general.extend(reach.archives.iter().map(archive).chain(reach.transfers.iter().map(transfer)));
    }
    let padded = general
        .into_iter()
        .map(|record| record.into_iter().chain(std::iter::repeat(String::new())).take(HEADINGS.len()).collect());
    padded.chain(evidence.chain.runs.iter().flat_map(of_step)).collect()
}

/// Each line has the run, so that the table can be filtered.
fn of_step(step: &Step) -> Vec<Vec<String>> {
    let (own, mut records) = (step.own.as_ref(), vec![plain("run", &step.job, &step.link)]);
    if let Some(own) = own {
        records.extend(own.fate.map(|fated| plain("fate", fated.fate, fated)));
        records.extend(own.transfers.iter().map(transfer));
        records.extend(own.sources.iter().map(|file| {
            let stored = cell(file.stored_sha256.as_ref().map(|hash| format!("stored with the SHA-256 {hash}")));
            ["source".to_owned(), file.name.clone(), file.sha256.clone(), file.rows_read.to_string(), stored]
        }));
        records.extend(
            own.extract.iter().map(|extract| plain("extract", cell(extract.path.as_ref()), extract.in_words())),
        );
        records.extend(own.archives.iter().map(archive));
    }
    for (record, datasets) in [("input", &step.reads), ("output", &step.writes)] {
        records.extend(datasets.iter().map(|dataset| plain(record, &dataset.name, &dataset.namespace)));
    }
    let release = own.and_then(|own| own.release.as_ref());
    let run = [
        step.depth.to_string(),
        step.is_certain.to_string(),
        cell(step.batch_id),
        cell(step.run_id.as_ref()),
        step.job.clone(),
        cell(step.job_version.as_ref()),
        step.state.to_string(),
        cell(step.finished_at),
        cell(own.map(|own| &own.started_by)),
        cell(release.map(|release| &release.version)),
        cell(release.map(|release| release.approved_by())),
    ];
    records.into_iter().map(|record| [&record[..], &run].concat()).collect()
}

fn plain(record: &str, name: impl ToString, detail: impl ToString) -> Record {
    [record.to_owned(), name.to_string(), String::new(), String::new(), detail.to_string()]
}

fn transfer(transfer: &RecordedTransfer) -> Record {
    let file = &transfer.file;
    let detail = format!(
        "transfer {} by {} from {} {}: {}",
        transfer.id,
        transfer.maker(),
        file.from.name,
        cell(file.from.sha256.as_ref()),
        file.treatment()
    );
    ["transfer".to_owned(), file.to.name.clone(), cell(file.to.sha256.as_ref()), String::new(), detail]
}

fn archive(archive: &RecordedArchive) -> Record {
    let (deposit, detail) =
        (&archive.deposit, format!("archive {} of {}, {}", archive.id, archive.deposit.table, archive.state));
    [
        "archive".to_owned(),
        archive.path.clone().unwrap_or(deposit.name.clone()),
        deposit.sha256.clone(),
        deposit.rows.to_string(),
        detail,
    ]
}
