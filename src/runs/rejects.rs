//! What a load has turned away, as people read it. Reading it is audited.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{corrections, reject_files};
use crate::context::{Action, Context};
use crate::files::store::operations::Stream;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::intake::Fields;
use crate::model::listing::{Tabular, cell};
use crate::model::rejects::RejectFiles;
use crate::model::role::Right;
use crate::model::spreadsheet;
use crate::model::state::RunKind;
use crate::model::wording::distinct;
use crate::repository::runs::RunRow;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Reject {
    /// Null, with the line, for a row that the query has made of several.
    pub file: Option<String>,
    pub line: Option<u64>,
    pub reason: String,
    /// The record as the file has it. Where that is not known, the query's row.
    pub values: Map<String, Value>,
    pub can_be_corrected: bool,
    /// The values that are to stand in for some of those.
    pub correction: Option<Fields>,
}

#[derive(Deserialize)]
struct Entry {
    file: Option<String>,
    line: Option<u64>,
    reason: String,
    #[serde(default)]
    row: Map<String, Value>,
    #[serde(default)]
    fields: Vec<String>,
}

fn permit(context: &Context, id: BatchId) -> Result<(RunRow, RejectFiles)> {
    let run = context.repository.read(|db| db.run(id))?;
    context.require(Right::ReadLogs, Some(&run.environment))?;
    let files = RejectFiles::of(&context.folder, &run.environment, id);
    if !files.all().iter().any(|path| path.exists()) {
        return Err(Error::not_found(match run.kind {
            RunKind::Load if run.rows_rejected == 0 => {
                format!("run {id} has set no rows aside; if it has failed, `backroom history show {id}` says why")
            }
            RunKind::Load => format!("the rejects of run {id} are no longer kept, or are on another machine"),
            _ => format!(
                "run {id} is no load; give the batch ID of the load itself, which `backroom history show {id}` lists"
            ),
        }));
    }
    let name = if files.clear.exists() { "rejects.read" } else { "rejects.decrypt" };
    context.change(
        Action { right: Right::ReadLogs, name, object: &format!("run {id}"), environment: Some(&run.environment) },
        |_| Ok(()),
    )?;
    Ok((run, files))
}

/// All of them as JSON lines, with the whole reason of a failure whose report has left values out.
pub fn read(context: &Context, id: BatchId) -> Result<Vec<Stream>> {
    let (run, files) = permit(context, id)?;
    let found = [&files.clear, &files.encrypted, &files.failure].into_iter().filter(|path| path.exists());
    found.map(|path| reject_files::open(context, &run.environment, path)).collect()
}

/// By file and line.
pub fn list(context: &Context, id: BatchId) -> Result<Vec<Reject>> {
    let (run, files) = permit(context, id)?;
    let records = reject_files::records(context, &run.environment, id)?;
    let records: HashMap<_, _> =
        records.into_iter().map(|record| ((record.file.clone(), record.line), record)).collect();
    let corrections = corrections::of_run(context, &run)?;
    let reject = |Entry { file, line, reason, row, fields }| {
        let origin = file.clone().zip(line);
        let record = origin.as_ref().and_then(|origin| records.get(origin));
        let place = origin.map(|(file, line)| format!("{file}, line {line}")).unwrap_or_default();
        let numbered =
            (1..).zip(fields).map(|(number, field): (u32, String)| (format!("field_{number}"), field.into()));
        Reject {
            reason: reason.strip_prefix(&place).unwrap_or(&reason).trim_start_matches([',', ':', ' ']).to_owned(),
            values: match record {
                Some(record) => {
                    record.values.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect()
                }
                None => row.into_iter().chain(numbered).collect(),
            },
            can_be_corrected: record.is_some(),
            correction: record.and_then(|record| corrections.get(&record.fingerprint)).cloned(),
            file,
            line,
        }
    };
    let mut all: Vec<Reject> = reject_files::entries(context, &run.environment, [&files.clear, &files.encrypted])?
        .into_iter()
        .map(reject)
        .collect();
    all.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Ok(all)
}

/// With a column for each of the source's, as corrected so far, so that it can be mended and handed back.
pub fn as_csv(rejects: &[Reject]) -> Result<Vec<u8>> {
    let columns = distinct(rejects.iter().flat_map(|reject| reject.values.keys().cloned()));
    let headings: Vec<&str> = corrections::OWN_HEADINGS.into_iter().chain(columns.iter().map(String::as_str)).collect();
    let row = |reject: &Reject| {
        let own = [cell(reject.file.as_ref()), cell(reject.line), reject.reason.clone()];
        own.into_iter().chain(columns.iter().map(|column| cell(reject.current(column)))).collect()
    };
    Ok([spreadsheet::heading(&headings)?, spreadsheet::records(rejects.iter().map(row))?].concat())
}

impl Reject {
    /// With its correction.
    pub fn current(&self, column: &str) -> Option<&str> {
        let corrected = self.correction.as_ref().and_then(|fields| fields.get(column));
        corrected.map_or(self.values.get(column).and_then(Value::as_str), Option::as_deref)
    }

    pub fn values_in_words(&self) -> String {
        corrections::in_words(self.values.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    pub fn correction_in_words(&self) -> String {
        match &self.correction {
            Some(fields) if fields.is_empty() => "to be taken as shown".to_owned(),
            fields => {
                corrections::in_words(fields.iter().flatten().map(|(name, value)| (name.as_str(), value.as_deref())))
            }
        }
    }

    pub fn file_name(&self) -> &str {
        self.file.as_deref().and_then(|file| file.rsplit('/').next()).unwrap_or_default()
    }
}

impl Tabular for Reject {
    const HEADINGS: &[&str] = &["file", "line", "reason", "values", "correction"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.file_name().to_owned(),
            cell(self.line),
            self.reason.clone(),
            self.values_in_words(),
            self.correction_in_words(),
        ]
    }
}
