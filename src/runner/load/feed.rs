//! What the scans of one source share, and the scan itself: its files, one after the other, as numbered rows.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use arrow::array::{Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{FieldRef, SchemaRef};

use super::control::Verification;
use super::input::Input;
use super::rejects::Rejects;
use super::resubmitted;
use super::source_file::{Opener, SourceFile};
use crate::files::table_file::TableFile;
use crate::model::column::ColumnType;
use crate::model::error::{Error, Result};
use crate::model::lineage::wiring::Wiring;
use crate::model::report;
use crate::model::wording::count;
use crate::runner::attempt::{Attempt, locked};
use crate::warehouse::inputs::LoadedFile;

pub struct Feed {
    pub name: String,
    pub opener: Opener,
    pub files: Vec<SourceFile>,
    /// The places of those that are not read.
    pub left_out: OnceLock<BTreeSet<usize>>,
    /// For a query: where its watermark is to be, and where its columns come from.
    pub highest: Option<String>,
    pub wiring: Option<Wiring>,
    pub batch_bytes: usize,
    pub schema: SchemaRef,
    pub with_lines: SchemaRef,
    pub row_bytes: usize,
    pub attempt: Arc<Attempt>,
    pub rejects: Arc<Rejects>,
    /// The file that was opened to learn the columns, with its place.
    pub opened: Mutex<Option<(usize, Input)>>,
    pub is_counted: AtomicBool,
    /// Each gives its files' hashes.
    pub scans: Mutex<Vec<JoinHandle<Result<Vec<String>>>>>,
    pub hashes: Mutex<BTreeSet<Vec<String>>>,
    pub progress: Mutex<Progress>,
    /// For an estimate: the rows that stand for the files.
    pub sample: OnceLock<Vec<RecordBatch>>,
}

/// What the scan that counts has found.
#[derive(Clone, Default)]
pub struct Progress {
    pub files: Vec<LoadedFile>,
    pub rows: i64,
    pub corrected: i64,
    pub warnings: Vec<String>,
    /// Without the time that it has waited for its rows to be taken.
    pub busy: Duration,
}

impl Feed {
    pub fn is_first_scan(&self) -> bool {
        !self.is_counted.swap(true, Ordering::Relaxed)
    }

    pub fn to_read(&self) -> impl Iterator<Item = (usize, &SourceFile)> {
        self.files.iter().enumerate().filter(|(place, _)| self.left_out.get().is_none_or(|out| !out.contains(place)))
    }

    /// `order` says where the source's columns are in the batch.
    fn numbered(
        &self,
        batch: &RecordBatch,
        order: impl Iterator<Item = usize>,
        places: Int64Array,
    ) -> Result<RecordBatch> {
        let columns =
            order.zip(self.schema.fields()).map(|(index, field)| cast(batch.column(index), field.data_type()));
        Ok(RecordBatch::try_new(
            self.with_lines.clone(),
            columns.chain([Ok(Arc::new(places) as _)]).collect::<Result<_, _>>()?,
        )?)
    }

    /// With `used`, the other columns are checked, and what is delivered of them is not their values.
    pub fn scan(
        &self,
        counts: bool,
        mut rows_wanted: i64,
        used: Option<&[usize]>,
        deliver: &dyn Fn(RecordBatch),
    ) -> Result<Vec<String>> {
        let (mut hashes, mut opened) = (Vec::new(), locked(&self.opened).take());
        if let records @ [_, ..] = resubmitted::records(&self.attempt) {
            let (batch, places) = resubmitted::rows(&self.opener.settings, records, &self.rejects, counts)?;
            if counts {
                self.attempt.found().counts.rows_read += records.len() as i64;
                locked(&self.progress).rows += places.len() as i64;
            }
            deliver(self.numbered(&batch, 0.., places.into())?);
        }
        for (place, found) in self.to_read() {
            // A server would not keep a file open while all those before it are read.
            let ready = opened.take().filter(|(opened, _)| *opened == place).map(|(_, input)| input);
            let (name, mut input) = (found.origin.clone(), ready.map_or_else(|| Input::open(found, &self.opener), Ok)?);
            input.file.corrections.clone_from(&self.attempt.order.intake.corrections);
            input.file.batch_bytes = self.batch_bytes;
            let verification = Verification::begin(found, &self.opener, &mut input)?;
            let line_zero = self.rejects.place(&name, 0);
            let order = self.column_order(&input.file).ok_or_else(|| {
                Error::invalid(format!(
                    "{name} has other columns than {}; list the `columns` to read",
                    self.files[0].origin
                ))
                .quoting_nothing()
            })?;
            let is_unused = |place: &usize| used.is_some_and(|used| !used.contains(place));
            input.file.unused = (0..order.len()).filter(is_unused).map(|place| order[place]).collect();
            let (mut delivered, mut counted) = (0, (0, 0));
            loop {
                let began = Instant::now();
                let batch = input
                    .file
                    .next_batch(&mut |record| if counts { self.rejects.add_record(&name, record) } else { Ok(()) });
                if counts {
                    let totals = &mut self.attempt.found().counts;
                    totals.rows_read += input.file.rows_read - counted.0;
                    totals.bytes_read += input.stored.bytes() - counted.1;
                    counted = (input.file.rows_read, input.stored.bytes());
                    locked(&self.progress).busy += began.elapsed();
                }
                let Some(batch) = batch? else { break };
                delivered += batch.num_rows() as i64;
                deliver(self.numbered(
                    &batch,
                    order.iter().copied(),
                    input.file.lines.iter().map(|line| line_zero + *line as i64).collect(),
                )?);
                rows_wanted -= batch.num_rows() as i64;
                if rows_wanted <= 0 {
                    let taken = input.bytes_taken();
                    self.attempt.found().counts.bytes_read += taken - counted.1;
                    return Ok(hashes);
                }
            }
            let (rows_read, rows_rejected, bytes) =
                (input.file.rows_read, input.file.rows_rejected, input.stored.bytes());
            if rows_read != delivered + rows_rejected {
                return Err(Error::internal(format!("the rows of {name} do not balance")));
            }
            let (titles, sha256, verified) =
                (input.file.titles, input.content().sha256(), verification.conclude(&input)?);
            hashes.push(sha256.clone());
            if counts {
                let progress = &mut *locked(&self.progress);
                (progress.rows, progress.corrected) =
                    (progress.rows + delivered, progress.corrected + input.file.rows_corrected);
                let (batch_id, opening) = (self.attempt.order.batch_id, input.opening.clone());
                progress.files.push(LoadedFile {
                    batch_id,
                    name: self.attempt.reporter.mask.apply(&name),
                    opening,
                    sha256: sha256.clone(),
                });
                let above = if titles > 0 {
                    format!(", and passed over {} above the header", count(titles as i64, "line"))
                } else {
                    String::new()
                };
                self.attempt.reporter.log(format!("read {} from {name}{above}", count(rows_read, "row")));
                verified.into_iter().for_each(|words| self.attempt.reporter.log(words));
                progress.warnings.extend(input.file.warning());
                let in_archive = found.member.as_ref().map(|(_, hash)| hash.clone());
                self.attempt.found().sources.push(report::Source {
                    source: self.name.clone(),
                    name,
                    sha256,
                    stored_sha256: in_archive.or_else(|| input.content.is_some().then(|| input.stored.sha256())),
                    bytes,
                    rows_read,
                    rows_rejected,
                });
            }
        }
        Ok(hashes)
    }

    /// Where the first file's columns are in this one, if it has the same.
    fn column_order(&self, file: &TableFile) -> Option<Vec<usize>> {
        let place = |field: &FieldRef| {
            let (place, own) = file.schema.column_with_name(field.name())?;
            (ColumnType::of_arrow(own.data_type()) == ColumnType::of_arrow(field.data_type())).then_some(place)
        };
        let order = self.schema.fields().iter().map(place);
        order.collect::<Option<Vec<_>>>().filter(|order| order.len() == file.schema.fields().len())
    }
}
