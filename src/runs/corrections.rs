//! Corrections to rejected records. Each is applied whenever its job meets that very record again: for the same
//! business date, or for any date if the job's tables have keys, since its extracts may then repeat their rows.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::AsArray;
use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::reject_files;
use crate::context::{Action, Context};
use crate::crypto::decrypting::decrypt;
use crate::crypto::keyring::Keyring;
use crate::files::given;
use crate::files::store::operations::Stream;
use crate::files::table_file::TableFile;
use crate::model::batch_id::BatchId;
use crate::model::column::column_name;
use crate::model::definition::job::Job;
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::intake::{Fields, SourceRecord};
use crate::model::layout::Layout;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::name::hint;
use crate::model::role::Right;
use crate::model::wording::excerpt;
use crate::repository::corrections::CorrectionRow;
use crate::repository::runs::RunRow;
use crate::secrets::keys;

/// What a download of rejects has before the source's columns.
pub const OWN_HEADINGS: [&str; 3] = ["reject_file", "reject_line", "reject_reason"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CorrectionRequest {
    pub line: u64,
    /// Its name, or the end of that. Needed only where several files have a reject on that line.
    pub file: Option<String>,
    /// By column; null is NULL. They are added to an earlier correction. Null in place of them all withdraws that.
    pub values: Option<Fields>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Correction {
    /// The load that has rejected the record.
    pub batch_id: BatchId,
    pub job: String,
    pub business_date: NaiveDate,
    pub file: String,
    pub line: i64,
    #[serde(flatten)]
    pub change: Change,
    pub made_by: String,
    pub made_at: Moment,
    /// Who has replaced or withdrawn it.
    pub withdrawn_by: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "CorrectedValues")]
pub struct Change {
    pub before: Fields,
    pub after: Fields,
}

/// Each with its ID, by fingerprint.
fn standing(
    context: &Context,
    environment: &str,
    (name, job): (&str, &Job),
    date: NaiveDate,
) -> Result<BTreeMap<String, (i64, Fields)>> {
    let has_keys = job.tables().iter().all(|target| !target.only_adds());
    let mut rows = context.repository.read(|db| db.corrections(environment, Some(name)))?;
    rows.retain(|row| row.withdrawn_by.is_none() && (has_keys || row.business_date == date));
    Ok(unseal(context, environment, rows)?
        .into_iter()
        .map(|(row, (fingerprint, change))| (fingerprint, (row.id, change.after)))
        .collect())
}

/// A fingerprint is sealed too, since a short record could be guessed from it.
type Sealed = (String, Change);

fn unseal(context: &Context, environment: &str, rows: Vec<CorrectionRow>) -> Result<Vec<(CorrectionRow, Sealed)>> {
    let keyring = if rows.is_empty() { Keyring::default() } else { keys::all(context, environment)? };
    let open = |row: CorrectionRow| {
        let clear = decrypt(row.sealed.as_bytes(), &keyring)
            .map_err(|error| error.within(format!("the correction of {}, line {}", row.file, row.line)))?;
        Ok((row, serde_json::from_slice(&clear)?))
    };
    rows.into_iter().map(open).collect()
}

/// By fingerprint.
pub fn in_force(
    context: &Context,
    environment: &str,
    job: (&str, &Job),
    date: NaiveDate,
) -> Result<BTreeMap<String, Fields>> {
    Ok(standing(context, environment, job, date)?
        .into_iter()
        .map(|(fingerprint, (_, fields))| (fingerprint, fields))
        .collect())
}

pub fn of_run(context: &Context, run: &RunRow) -> Result<BTreeMap<String, Fields>> {
    in_force(
        context,
        &run.environment,
        (&run.definition, context.stored(&run.snapshot)?.job(&run.definition)?.0),
        run.business_date,
    )
}

/// Newest first. Reading them is audited.
pub fn log(context: &Context, environment: &str, job: Option<&str>) -> Result<Vec<Correction>> {
    let action = Action {
        right: Right::ReadLogs,
        name: "corrections.read",
        object: job.unwrap_or_default(),
        environment: Some(environment),
    };
    let rows = context.change(action, |change| change.db.corrections(environment, job))?;
    let shown = |(
        CorrectionRow { run_id, job, business_date, file, line, made_by, made_at, withdrawn_by, .. },
        (_, change),
    )| Correction {
        batch_id: run_id,
        job,
        business_date,
        file,
        line,
        change,
        made_by,
        made_at,
        withdrawn_by,
    };
    Ok(unseal(context, environment, rows)?.into_iter().rev().map(shown).collect())
}

/// All or none. Gives the number of records whose correction has changed.
pub fn correct(context: &Context, id: BatchId, requests: &[CorrectionRequest]) -> Result<usize> {
    let (run, records) = correctable(context, id)?;
    let (environment, project) = (&run.environment, context.stored(&run.snapshot)?);
    let today = context.live(environment)?;
    let job = today.job(&run.definition).or_else(|_| project.job(&run.definition))?.0;
    let earlier = standing(context, environment, (&run.definition, job), run.business_date)?;
    let (recipient, mut changes) = (keys::recipient(context, environment)?, BTreeMap::new());
    for request in requests {
        let record = find(&records, request.line, request.file.as_deref())?;
        let standing = earlier.get(&record.fingerprint).map(|(_, fields)| fields);
        request
            .values
            .iter()
            .try_for_each(|values| ensure_readable(job, values))
            .map_err(|error| error.within(format!("line {}", record.line)))?;
        let change = request.values.as_ref().map(|values| change_of(record, standing, values)).transpose()?;
        let change = change.filter(|change| !change.after.is_empty() || record.is_misshapen);
        if change.as_ref().map(|change| &change.after) != standing {
            let sealed = change
                .as_ref()
                .map(|change| keys::seal(&serde_json::to_vec(&(&record.fingerprint, change))?, &recipient))
                .transpose()?;
            changes.insert(&record.fingerprint, (record, change, sealed));
        }
    }
    let action = Action {
        right: Right::Run,
        name: "rejects.correct",
        object: &format!("run {id}"),
        environment: Some(environment),
    };
    context.change(action, |audited| {
        let by = &context.actor.name;
        changes.keys().filter_map(|fingerprint| earlier.get(*fingerprint)).try_for_each(|(id, _)| audited.db.withdraw_correction(*id, by))?;
        for (record, _, sealed) in changes.values() {
            sealed.iter().try_for_each(|sealed| audited.db.insert_correction(&run, record, sealed, by))?;
        }
        // The audit log is never purged, so it has no values.
        let lines = changes.values().map(|(record, change, _)| json!({ "file": record.file, "line": record.line, "columns": change.as_ref().map(|change| Vec::from_iter(change.after.keys())) }));
        audited.detail = json!({ "job": run.definition, "records": Vec::from_iter(lines) });
        Ok(changes.len())
    })
}

/// What differs in a download of the rejects that has been mended.
pub fn read_mended(context: &Context, id: BatchId, path: &Path, content: Stream) -> Result<Vec<CorrectionRequest>> {
    let (run, records) = correctable(context, id)?;
    let in_force = of_run(context, &run)?;
    let mut file = TableFile::of_stream(
        &path.to_string_lossy(),
        content,
        &LoadSource { file: "rejects.csv".to_owned(), ..LoadSource::default() },
    )?;
    let (names, mut requests) =
        (Vec::from_iter(file.schema.fields().iter().map(|field| field.name().clone())), Vec::new());
    if !names.iter().any(|name| name == OWN_HEADINGS[1]) {
        return Err(Error::invalid(format!(
            "{} has no column `{}`; start from what `backroom rejects list {id} --format csv` prints",
            path.display(),
            OWN_HEADINGS[1]
        )));
    }
    while let Some(batch) = file.next_batch(&mut |record| Err(record.reason))? {
        for (row, own_line) in file.lines.iter().enumerate() {
            let text = |name: &str| {
                batch.column_by_name(name)?.as_string::<i32>().slice(row, 1).iter().next()?.map(str::to_owned)
            };
            let Some(line) = text(OWN_HEADINGS[1]) else { continue };
            let (line, of) = (
                line.trim().parse().map_err(|_| Error::invalid(format!("`{}` is no line number", excerpt(&line)))),
                text(OWN_HEADINGS[0]),
            );
            let record = line
                .and_then(|line| find(&records, line, of.as_deref().map(str::trim)))
                .map_err(|error| error.within(format!("{}, line {own_line}", path.display())))?;
            let mut current = record.clone();
            in_force.get(&record.fingerprint).into_iter().for_each(|fields| current.correct(fields));
            // The download has an apostrophe before what a spreadsheet would take for a formula.
            let is_as_it_was = |name: &String, now: &str| {
                current.values.iter().any(|(own, was)| {
                    own == name && [now, now.trim_start_matches('\'')].contains(&was.as_deref().unwrap_or_default())
                })
            };
            let given = names.iter().map(|name| (name.clone(), text(name)));
            let is_the_sources = |name: &String| record.values.iter().any(|(own, _)| own == name);
            let values: Fields = given
                .filter(|(name, now)| is_the_sources(name) && !is_as_it_was(name, now.as_deref().unwrap_or_default()))
                .collect();
            requests.extend((!values.is_empty()).then(|| CorrectionRequest {
                line: record.line,
                file: Some(record.file.clone()),
                values: Some(values),
            }));
        }
    }
    Ok(requests)
}

fn correctable(context: &Context, id: BatchId) -> Result<(RunRow, Vec<SourceRecord>)> {
    let run = context.repository.read(|db| db.run(id))?;
    context.require(Right::Run, Some(&run.environment))?;
    let records = reject_files::records(context, &run.environment, id)?;
    if records.is_empty() {
        return Err(Error::not_found(format!(
            "run {id} has left no rejected records on this machine that can be corrected"
        )));
    }
    Ok((run, records))
}

fn find<'a>(records: &'a [SourceRecord], line: u64, file: Option<&str>) -> Result<&'a SourceRecord> {
    let is_of = |record: &SourceRecord| file.is_none_or(|file| Path::new(&record.file).ends_with(file));
    match records.iter().filter(|record| record.line == line && is_of(record)).collect::<Vec<_>>()[..] {
        [record] => Ok(record),
        [] => Err(Error::not_found(format!(
            "no record on line {line}{} was rejected",
            cell(file.map(|file| format!(" of {file}")))
        ))),
        [first, second, ..] => Err(Error::invalid(format!(
            "both {} and {} have a reject on line {line}; name the file",
            first.file, second.file
        ))),
    }
}

/// A spreadsheet may have written a date or a number its own way.
fn ensure_readable(job: &Job, values: &Fields) -> Result<()> {
    for (name, text) in values.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))) {
        let sources = job.load.iter().flat_map(|load| load.from.values());
        let declared = sources.filter_map(|source| {
            Some((source.columns.iter().find(|column| column_name(&column.name) == *name)?, Layout::of(source).ok()?))
        });
        let faults: Option<Vec<String>> =
            declared.map(|(column, layout)| given::parse(text, column, &layout).err()).collect();
        if let Some(fault) = faults.and_then(|mut faults| faults.pop()) {
            return Err(Error::invalid(format!("in `{name}`, `{}` {fault}", excerpt(text))));
        }
    }
    Ok(())
}

fn change_of(record: &SourceRecord, standing: Option<&Fields>, values: &Fields) -> Result<Change> {
    let was: Fields = record.values.iter().cloned().collect();
    if let Some(name) = values.keys().find(|name| !was.contains_key(*name)) {
        return Err(Error::invalid(format!("the source has no column `{name}`{}", hint(name, was.keys()))));
    }
    let mut after: Fields =
        standing.into_iter().flatten().chain(values).map(|(name, value)| (name.clone(), value.clone())).collect();
    after.retain(|name, value| was.get(name) != Some(value));
    Ok(Change { before: was.into_iter().filter(|(name, _)| after.contains_key(name)).collect(), after })
}

pub fn in_words<'a>(values: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> String {
    values
        .map(|(name, value)| format!("{name} = {}", value.map_or("NULL".to_owned(), excerpt)))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Tabular for Correction {
    const HEADINGS: &[&str] =
        &["batch_id", "job", "business_date", "file", "line", "before", "after", "made_by", "made_at", "withdrawn_by"];

    fn cells(&self) -> Vec<String> {
        let [before, after] = [&self.change.before, &self.change.after]
            .map(|fields| in_words(fields.iter().map(|(name, value)| (name.as_str(), value.as_deref()))));
        let all: [&dyn ToString; 9] = [
            &self.batch_id,
            &self.job,
            &self.business_date,
            &self.file,
            &self.line,
            &before,
            &after,
            &self.made_by,
            &self.made_at,
        ];
        all.map(ToString::to_string).into_iter().chain([cell(self.withdrawn_by.as_ref())]).collect()
    }
}
