//! A source as a table of the query.
//!
//! The engine may scan a source twice, stop half way, or never start. So every scan runs to the end of its files
//! whether or not its rows are wanted, the first one does the counting, and the others must find the same hashes.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use tokio::sync::mpsc;

use super::extract::{SourceFile, at_the_source};
use super::input::Input;
use super::rejects::Rejects;
use crate::crypto::keyring::Keyring;
use crate::files::delimited::{DelimitedFile, schema_of};
use crate::model::column::ColumnType;
use crate::model::conversion::Wrapping;
use crate::model::definition::load::FileSource;
use crate::model::error::{Error, Result};
use crate::model::report;
use crate::model::wording::count;
use crate::runner::attempt::{Attempt, locked};

#[derive(Clone)]
pub struct Source(Arc<Shared>);

struct Shared {
    name: String,
    settings: FileSource,
    files: Vec<SourceFile>,
    keyring: Keyring,
    schema: SchemaRef,
    row_bytes: usize,
    attempt: Arc<Attempt>,
    rejects: Arc<Rejects>,
    /// The first file, opened to learn the columns. The scan that takes it is the one that counts.
    opened: Mutex<Option<Input>>,
    /// Each gives its files' hashes.
    scans: Mutex<Vec<JoinHandle<Result<Vec<String>>>>>,
    /// For an estimate: the rows that stand for the files.
    sample: OnceLock<Vec<RecordBatch>>,
}

impl Source {
    pub fn open(
        name: &str,
        settings: &FileSource,
        files: Vec<SourceFile>,
        attempt: &Arc<Attempt>,
        rejects: &Arc<Rejects>,
    ) -> Result<Self> {
        let keyring = attempt.keyring()?;
        if files.iter().any(|file| Wrapping::of(&file.path.name()).0.is_encrypted) {
            rejects.make_confidential();
        }
        let first = Input::open(&files[0], settings, &keyring)?;
        let source = Self::new(name, settings, (attempt, rejects), (files, keyring), Some(first));
        attempt.found().counts.bytes_to_read += source.bytes() as i64;
        Ok(source)
    }

    /// For planning only. With `columns` it opens no file.
    pub fn declared(name: &str, settings: &FileSource, attempt: &Arc<Attempt>, rejects: &Arc<Rejects>) -> Result<Self> {
        match settings.columns.is_empty() {
            true => Self::open(name, settings, at_the_source(attempt, settings)?, attempt, rejects),
            false => Ok(Self::new(name, settings, (attempt, rejects), Default::default(), None)),
        }
    }

    fn new(
        name: &str,
        settings: &FileSource,
        (attempt, rejects): (&Arc<Attempt>, &Arc<Rejects>),
        (files, keyring): (Vec<SourceFile>, Keyring),
        first: Option<Input>,
    ) -> Self {
        let schema =
            first.as_ref().map_or_else(|| schema_of(&settings.columns), |first| Arc::clone(&first.file.schema));
        Self(Arc::new(Shared {
            name: name.to_owned(),
            settings: settings.clone(),
            files,
            keyring,
            schema: in_zone(&schema, &attempt.order.timezone),
            row_bytes: first.as_ref().map_or(0, |first| first.file.row_bytes),
            attempt: Arc::clone(attempt),
            rejects: Arc::clone(rejects),
            opened: Mutex::new(first),
            scans: Mutex::default(),
            sample: OnceLock::new(),
        }))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.0.files.iter().map(|file| file.origin.as_str())
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, Option<ColumnType>)> {
        self.0.schema.fields().iter().map(|field| (field.name().as_str(), ColumnType::of_arrow(field.data_type())))
    }

    pub fn bytes(&self) -> u64 {
        self.0.files.iter().filter_map(|file| file.entry.bytes).sum()
    }

    /// The size of its content. None where it is compressed, or the store does not say.
    pub fn content_bytes(&self) -> Option<u64> {
        self.0
            .files
            .iter()
            .map(|file| file.entry.bytes.filter(|_| Wrapping::of(&file.path.name()).0.compression.is_none()))
            .sum()
    }

    /// An estimate, from the start of the first file.
    pub fn row_bytes(&self) -> usize {
        self.0.row_bytes
    }

    /// Reads at least this many rows, or all. Gives the files' size as a multiple of what was read.
    pub fn keep_sample(&self, rows: i64) -> Result<f64> {
        let (batches, before) = (Mutex::new(Vec::new()), self.0.attempt.found().counts.bytes_read);
        let opened = locked(&self.0.opened).take();
        self.0.scan(opened, rows, &|batch| locked(&batches).push(batch))?;
        self.0.sample.get_or_init(|| std::mem::take(&mut locked(&batches)));
        let taken = self.0.attempt.found().counts.bytes_read - before;
        Ok((self.bytes() as f64 / taken.max(1) as f64).max(1.0))
    }

    /// Returns once every file has been read to its end. The query's stream must have been dropped.
    pub fn drain(&self) -> Result<()> {
        if locked(&self.0.opened).is_some() {
            self.start_scan();
        }
        let scans = std::mem::take(&mut *locked(&self.0.scans));
        let hashes = scans
            .into_iter()
            .map(|scan| scan.join().unwrap_or_else(|_| Err(Error::internal("reading a source crashed"))));
        if hashes.collect::<Result<BTreeSet<_>>>()?.len() > 1 {
            return Err(Error::unavailable(format!("the source `{}` changed while it was being read", self.0.name)));
        }
        Ok(())
    }

    fn start_scan(&self) -> mpsc::Receiver<Result<RecordBatch>> {
        let (sender, receiver) = mpsc::channel(2);
        let (source, opened) = (Arc::clone(&self.0), locked(&self.0.opened).take());
        let scan = std::thread::spawn(move || {
            let deliver = |batch| drop(sender.blocking_send(Ok(batch)));
            if let Some(sample) = source.sample.get() {
                sample.iter().cloned().for_each(deliver);
                return Ok(Vec::new());
            }
            let scanned = source.scan(opened, i64::MAX, &deliver);
            scanned.inspect_err(|error| drop(sender.blocking_send(Err(error.clone()))))
        });
        locked(&self.0.scans).push(scan);
        receiver
    }
}

impl Shared {
    fn scan(
        &self,
        mut opened: Option<Input>,
        mut rows_wanted: i64,
        deliver: &dyn Fn(RecordBatch),
    ) -> Result<Vec<String>> {
        let counts = opened.is_some();
        let mut hashes = Vec::new();
        for found in &self.files {
            let (name, mut input) = (
                found.origin.clone(),
                opened.take().map_or_else(|| Input::open(found, &self.settings, &self.keyring), Ok)?,
            );
            let order = self.column_order(&input.file).ok_or_else(|| {
                Error::invalid(format!(
                    "{name} has other columns than {}; list the `columns` to read",
                    self.files[0].origin
                ))
                .quoting_nothing()
            })?;
            let (mut delivered, mut counted) = (0, (0, 0));
            loop {
                let batch = input
                    .file
                    .next_batch(&mut |record| if counts { self.rejects.add_record(&name, record) } else { Ok(()) });
                if counts {
                    let totals = &mut self.attempt.found().counts;
                    totals.rows_read += input.file.rows_read - counted.0;
                    totals.bytes_read += input.stored.bytes() - counted.1;
                    counted = (input.file.rows_read, input.stored.bytes());
                }
                let Some(batch) = batch? else { break };
                delivered += batch.num_rows() as i64;
                let columns = order
                    .iter()
                    .zip(self.schema.fields())
                    .map(|(index, field)| cast(batch.column(*index), field.data_type()));
                deliver(RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?);
                rows_wanted -= batch.num_rows() as i64;
                if rows_wanted <= 0 {
                    let taken = input.bytes_taken()?;
                    self.attempt.found().counts.bytes_read += taken - counted.1;
                    return Ok(hashes);
                }
            }
            let (rows_read, rows_rejected, bytes) =
                (input.file.rows_read, input.file.rows_rejected, input.stored.bytes());
            if rows_read != delivered + rows_rejected {
                return Err(Error::internal(format!("the rows of {name} do not balance")));
            }
            let titles = input.file.titles;
            let sha256 = input.content.as_ref().unwrap_or(&input.stored).sha256();
            hashes.push(sha256.clone());
            if counts {
                let above = if titles > 0 {
                    format!(", and passed over {} above the header", count(titles as i64, "line"))
                } else {
                    String::new()
                };
                self.attempt.reporter.log(format!("read {} from {name}{above}", count(rows_read, "row")));
                self.attempt.found().sources.push(report::Source {
                    source: self.name.clone(),
                    name,
                    sha256,
                    stored_sha256: input.content.is_some().then(|| input.stored.sha256()),
                    bytes,
                    rows_read,
                    rows_rejected,
                });
            }
        }
        Ok(hashes)
    }

    /// Where the first file's columns are in this one, if it has the same.
    fn column_order(&self, file: &DelimitedFile) -> Option<Vec<usize>> {
        let order = self.schema.fields().iter().map(|field| file.schema.index_of(field.name()).ok());
        order.collect::<Option<Vec<_>>>().filter(|order| order.len() == file.schema.fields().len())
    }
}

/// The engine reads an instant's day and hour in the zone of its type.
fn in_zone(schema: &Schema, zone: &str) -> SchemaRef {
    let zoned = |field: &FieldRef| match field.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            field.as_ref().clone().with_data_type(DataType::Timestamp(*unit, Some(zone.into())))
        }
        _ => field.as_ref().clone(),
    };
    Arc::new(Schema::new(schema.fields().iter().map(zoned).collect::<Vec<_>>()))
}

impl PartitionStream for Source {
    fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = futures::stream::unfold(self.start_scan(), |mut receiver| async move {
            let batch = receiver.recv().await?;
            Some((batch.map_err(|error| DataFusionError::External(error.into())), receiver))
        });
        Box::pin(RecordBatchStreamAdapter::new(self.0.schema.clone(), batches))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.name)
    }
}
