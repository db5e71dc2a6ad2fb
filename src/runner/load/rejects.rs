//! The rows that a load turns away: counted, written to a file of JSON lines, and held against `max_rejects`.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::files::delimited::BadRecord;
use crate::model::error::{Error, Result};
use crate::model::wording::{count, number};
use crate::runner::attempt::{Attempt, locked};

/// A load that is bound to fail reads on for a while, so that one run shows more than the first bad row.
const READ_ON: u64 = 1000;
const LOGGED: u64 = 10;

pub struct Rejects {
    attempt: Arc<Attempt>,
    limit: u64,
    path: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    count: u64,
    first: Option<String>,
    file: Option<BufWriter<File>>,
}

impl Rejects {
    pub fn new(attempt: &Arc<Attempt>, limit: u64) -> Self {
        let order = &attempt.order;
        let path = order.rejects.as_ref().filter(|_| !order.dry_run).map(|path| order.project_dir.join(path));
        if let Some(of_earlier_attempt) = &path {
            let _ = std::fs::remove_file(of_earlier_attempt);
        }
        Self { attempt: Arc::clone(attempt), limit, path, state: Mutex::default() }
    }

    pub fn add_record(&self, file: &Path, BadRecord { line, reason, fields }: BadRecord) -> Result<()> {
        self.add(&reason, json!({ "reason": reason, "file": file.to_string_lossy(), "line": line, "fields": fields }))
    }

    pub fn add_row(&self, reason: &str, names: &[String], values: Vec<Option<String>>) -> Result<()> {
        let row: serde_json::Map<_, _> = names.iter().cloned().zip(values.into_iter().map(Value::from)).collect();
        self.add(reason, json!({ "reason": reason, "row": row }))
    }

    /// An error if there are too many so far.
    pub fn verdict(&self) -> Result<()> {
        self.judge(&mut locked(&self.state))
    }

    pub fn note(&self) -> Option<String> {
        let rejected = locked(&self.state).count;
        let place = self.path.as_ref().map(|path| format!(", into {}", path.display())).unwrap_or_default();
        (rejected > 0).then(|| format!("rejected {}{place}", count(rejected as i64, "row")))
    }

    fn add(&self, reason: &str, mut entry: Value) -> Result<()> {
        let state = &mut *locked(&self.state);
        state.count += 1;
        state.first.get_or_insert_with(|| reason.to_owned());
        self.attempt.found().counts.rows_rejected += 1;
        if state.count <= LOGGED {
            self.attempt.reporter.log(format!("rejected: {reason}"));
        }
        if let Some(path) = &self.path {
            self.attempt.reporter.hide(&mut entry);
            let file = match &mut state.file {
                Some(file) => file,
                empty => empty.insert(create(path).map_err(Error::file("write", path))?),
            };
            writeln!(file, "{entry}").map_err(Error::file("write", path))?;
        }
        if state.count > self.limit.saturating_add(READ_ON) { self.judge(state) } else { Ok(()) }
    }

    fn judge(&self, state: &mut State) -> Result<()> {
        if let Some((file, path)) = state.file.as_mut().zip(self.path.as_ref()) {
            file.flush().and_then(|()| file.get_ref().sync_data()).map_err(Error::file("write", path))?;
        }
        let Some(first) = state.first.as_ref().filter(|_| state.count > self.limit) else { return Ok(()) };
        let at_least = if state.count > self.limit.saturating_add(READ_ON) { "at least " } else { "" };
        let (rejected, limit) = (count(state.count as i64, "row"), number(self.limit as i64));
        Err(Error::invalid(format!("{first} ({at_least}{rejected} rejected, and `max_rejects` is {limit})")))
    }
}

fn create(path: &Path) -> std::io::Result<BufWriter<File>> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    Ok(BufWriter::new(OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?))
}
