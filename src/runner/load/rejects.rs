//! The rows that a load turns away: counted, written to a file of JSON lines, and held against `max_rejects`.
//!
//! Once the load is known to handle encrypted data, that file is encrypted too, and no value gets into a report.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{DirBuilder, OpenOptions};
use std::io::BufWriter;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::crypto::recipients::Recipients;
use crate::files::store::operations::Sink;
use crate::files::table_file::BadRecord;
use crate::files::wrapping::put_on;
use crate::model::error::{Error, Fault, Result};
use crate::model::intake::SourceRecord;
use crate::model::rejects::RejectFiles;
use crate::model::wording::{count, number};
use crate::runner::attempt::{Attempt, locked};

/// A load that is bound to fail reads on for a while, so that one run shows more than the first bad row.
const READ_ON: u64 = 1000;
const LOGGED: u64 = 10;
/// So many of the rejected records are kept to be corrected.
const MOST_RECORDS: u64 = 100_000;
/// A place is a file's number and a line in one whole number.
const LINE_BITS: u32 = 40;

type RecordReader<'a> = dyn Fn(&str, &BTreeSet<u64>, &mut dyn FnMut(SourceRecord) -> Result<()>) -> Result<()> + 'a;

pub struct Rejects {
    attempt: Arc<Attempt>,
    limit: u64,
    files: Option<RejectFiles>,
    is_confidential: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    count: u64,
    first: Option<Error>,
    file: Option<Box<dyn Sink>>,
    is_closed: bool,
    /// By their numbers.
    names: Vec<String>,
    /// By file.
    lines: BTreeMap<String, BTreeSet<u64>>,
}

impl Rejects {
    pub fn new(attempt: &Arc<Attempt>, limit: u64) -> Self {
        let order = &attempt.order;
        let files = (!order.dry_run).then(|| RejectFiles::of(&order.project_dir, &order.environment, order.batch_id));
        Self { attempt: Arc::clone(attempt), limit, files, is_confidential: false.into(), state: Mutex::default() }
    }

    pub fn forget_earlier_attempts(&self) {
        self.files.iter().flat_map(RejectFiles::all).for_each(|path| drop(std::fs::remove_file(path)));
    }

    /// Before the first byte of such data is read.
    pub fn make_confidential(&self) {
        self.is_confidential.store(true, Ordering::Relaxed);
    }

    pub fn is_confidential(&self) -> bool {
        self.is_confidential.load(Ordering::Relaxed)
    }

    /// One number for a line of a file, which a query can carry along.
    pub fn place(&self, file: &str, line: u64) -> i64 {
        let names = &mut locked(&self.state).names;
        let number = names.iter().rposition(|name| name == file).unwrap_or_else(|| {
            names.push(file.to_owned());
            names.len() - 1
        });
        ((number as i64) << LINE_BITS) + line as i64
    }

    pub fn add_record(&self, file: &str, BadRecord { line, reason, fields }: BadRecord) -> Result<()> {
        let entry = json!({ "reason": reason.message, "file": file, "line": line, "fields": fields });
        self.add(reason, Some((file.to_owned(), line)), entry)
    }

    pub fn add_row(
        &self,
        reason: Error,
        place: Option<i64>,
        names: &[String],
        values: Vec<Option<String>>,
    ) -> Result<()> {
        let row: serde_json::Map<_, _> = names.iter().cloned().zip(values.into_iter().map(Value::from)).collect();
        let (reason, origin) = self.located(reason, place);
        let (file, line) = origin.clone().unzip();
        let entry = json!({ "reason": reason.message, "file": file, "line": line, "row": row });
        self.add(reason, origin, entry)
    }

    /// The error with the file and the line in front, where they are known.
    pub fn located(&self, error: Error, place: Option<i64>) -> (Error, Option<(String, u64)>) {
        let find = |place: i64| {
            Some((
                locked(&self.state).names.get((place >> LINE_BITS) as usize)?.clone(),
                place as u64 % (1 << LINE_BITS),
            ))
        };
        let origin = place.and_then(find);
        (origin.iter().fold(error, |error, (file, line)| error.within(format!("{file}, line {line}"))), origin)
    }

    /// Writes the records behind the rejects. `read` finds those on some lines of a file.
    pub fn keep_records(&self, stand_alone: bool, read: &RecordReader<'_>) -> Result<()> {
        let lines = std::mem::take(&mut locked(&self.state).lines);
        let Some(files) = self.files.as_ref().filter(|_| !lines.is_empty()) else { return Ok(()) };
        let path = if self.is_confidential() { &files.encrypted_records } else { &files.records };
        let mut file = self.create(path)?;
        for (name, lines) in &lines {
            read(name, lines, &mut |record| {
                let mut entry = serde_json::to_value(&record)?;
                self.attempt.reporter.hide(&mut entry);
                // One from which a secret has been taken out is no longer what the file has.
                entry["stands_alone"] = (stand_alone && entry["values"] == json!(record.values)).into();
                writeln!(file, "{entry}").map_err(Error::file("write", path))
            })?;
        }
        file.finish().map_err(Error::file("write", path))
    }

    /// An error if there are too many so far.
    pub fn verdict(&self) -> Result<()> {
        self.judge(&locked(&self.state))
    }

    /// Makes the file whole and durable. It takes no more rows.
    pub fn close(&self) -> Result<()> {
        let state = &mut *locked(&self.state);
        state.is_closed = true;
        state
            .file
            .take()
            .zip(self.path())
            .map_or(Ok(()), |(file, path)| file.finish().map_err(Error::file("write", path)))
    }

    pub fn note(&self) -> Option<String> {
        let rejected = locked(&self.state).count;
        let place = self.path().map(|path| format!(", into {}", path.display())).unwrap_or_default();
        (rejected > 0).then(|| format!("rejected {}{place}", count(rejected as i64, "row")))
    }

    /// The error as it may be reported. Whatever blames the data is taken to quote it, unless it says otherwise.
    pub fn conceal(&self, error: Error) -> Error {
        if !self.is_confidential() || error.fault != Fault::Invalid || error.discreet.as_ref() == Some(&error.message) {
            return error;
        }
        let entry = json!({ "failure": self.attempt.reporter.mask.apply(&error.message) });
        let keep = |path: &PathBuf| {
            let mut file = self.create(path).ok()?;
            writeln!(file, "{entry}").and_then(|()| file.finish()).ok()
        };
        let way = match self.files.as_ref().and_then(|files| keep(&files.failure)) {
            Some(()) => format!("`backroom rejects list {} --format jsonl` says more", self.attempt.order.batch_id),
            None => "a real run keeps the whole message, encrypted".to_owned(),
        };
        Error::invalid(format!(
            "{}; {way}",
            error.discreet.as_deref().unwrap_or("the load has failed for a reason that may quote its encrypted data")
        ))
    }

    fn path(&self) -> Option<&PathBuf> {
        self.files.as_ref().map(|files| if self.is_confidential() { &files.encrypted } else { &files.clear })
    }

    fn add(&self, reason: Error, origin: Option<(String, u64)>, mut entry: Value) -> Result<()> {
        let state = &mut *locked(&self.state);
        state.count += 1;
        if let Some((file, line)) = origin.filter(|_| state.count <= MOST_RECORDS) {
            state.lines.entry(file).or_default().insert(line);
        }
        self.attempt.found().counts.rows_rejected += 1;
        if state.count <= LOGGED {
            let words =
                if self.is_confidential() { reason.discreet.as_deref().unwrap_or("a row") } else { &reason.message };
            self.attempt.reporter.log(format!("rejected: {words}"));
        }
        state.first.get_or_insert(reason);
        if let Some(path) = self.path().filter(|_| !state.is_closed) {
            self.attempt.reporter.hide(&mut entry);
            let file = match &mut state.file {
                Some(file) => file,
                empty => empty.insert(self.create(path)?),
            };
            file.write_all(format!("{entry}\n").as_bytes()).map_err(Error::file("write", path))?;
        }
        if state.count > self.limit.saturating_add(READ_ON) { self.judge(state) } else { Ok(()) }
    }

    fn judge(&self, state: &State) -> Result<()> {
        let Some(first) = state.first.as_ref().filter(|_| state.count > self.limit) else { return Ok(()) };
        let at_least = if state.count > self.limit.saturating_add(READ_ON) { "at least " } else { "" };
        let (rejected, limit) = (count(state.count as i64, "row"), number(self.limit as i64));
        let tally = |reason: &str| format!("{reason} ({at_least}{rejected} rejected, and `max_rejects` is {limit})");
        Err(Error::invalid(tally(&first.message))
            .or_discreetly(tally(first.discreet.as_deref().unwrap_or("a row is wrong"))))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn Sink>> {
        let recipients = if self.is_confidential() { self.attempt.recipients(&[])? } else { Recipients::default() };
        let folder = DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path));
        let file =
            folder.and_then(|()| OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path));
        put_on(None, &recipients, false, Box::new(BufWriter::new(file.map_err(Error::file("write", path))?)))
    }
}
