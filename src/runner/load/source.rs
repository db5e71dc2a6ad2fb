//! A source of a load, with its files and its scans.
//!
//! The engine may scan a source twice, stop half way, or never start. So every scan runs to the end of its files
//! whether or not its rows are wanted, the first one does the counting, and the others must find the same hashes.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use tokio::sync::mpsc;

use super::feed::{Feed, Progress};
use super::gathering::Gathered;
use super::input::{Content, Input};
use super::rejects::Rejects;
use super::resubmitted;
use super::source_file::SourceFile;
use crate::files::table_file::schema_of;
use crate::model::column::ColumnType;
use crate::model::conversion::Wrapping;
use crate::model::definition::source::Format;
use crate::model::error::{Error, Result};
use crate::model::file_address::{FileAddress, Scheme, has_wildcard};
use crate::model::intake::SourceRecord;
use crate::model::lineage::wiring::Wiring;
use crate::runner::attempt::{Attempt, locked};
use crate::warehouse::load::stage::LINE;

#[derive(Clone)]
pub struct Source(Arc<Feed>);

impl Source {
    /// It has no files in a resubmission, or where only its declared columns are asked for.
    pub fn open(
        name: &str,
        gathered: Gathered,
        batch_bytes: usize,
        attempt: &Arc<Attempt>,
        rejects: &Arc<Rejects>,
    ) -> Result<Self> {
        let Gathered { opener, files, highest, wiring } = gathered;
        if opener.settings.confidential || files.iter().any(SourceFile::is_encrypted) {
            rejects.make_confidential();
        }
        // A pattern's first file may be long loaded, and from before the columns were as they are now.
        let probe = if opener.settings.columns.is_empty() {
            files.iter().enumerate().next()
        } else {
            files.iter().enumerate().next_back()
        };
        let opened = probe.map(|(place, file)| Input::open(file, &opener).map(|input| (place, input))).transpose()?;
        let declared = || schema_of(&resubmitted::columns(&opener.settings, resubmitted::records(attempt)));
        let schema = in_zone(
            &opened.as_ref().map_or_else(declared, |(_, input)| Arc::clone(&input.file.schema)),
            &attempt.order.timezone,
        );
        let line = Arc::new(Field::new(LINE, DataType::Int64, true));
        let source = Self(Arc::new(Feed {
            name: name.to_owned(),
            opener,
            files,
            left_out: OnceLock::new(),
            highest,
            wiring,
            batch_bytes,
            with_lines: Arc::new(Schema::new([&schema.fields()[..], &[line]].concat())),
            schema,
            row_bytes: opened.as_ref().map_or(0, |(_, input)| input.file.row_bytes),
            attempt: Arc::clone(attempt),
            rejects: Arc::clone(rejects),
            opened: Mutex::new(opened),
            is_counted: false.into(),
            scans: Mutex::default(),
            hashes: Mutex::default(),
            progress: Mutex::default(),
            sample: OnceLock::new(),
        }));
        attempt.found().counts.bytes_to_read += source.bytes() as i64;
        Ok(source)
    }

    pub fn schema(&self, with_lines: bool) -> SchemaRef {
        Arc::clone(if with_lines { &self.0.with_lines } else { &self.0.schema })
    }

    pub fn highest(&self) -> Option<&str> {
        self.0.highest.as_deref()
    }

    pub fn wiring(&self) -> Option<&Wiring> {
        self.0.wiring.as_ref()
    }

    pub fn is_reference_data(&self) -> bool {
        self.0.opener.settings.whole == Some(true)
    }

    /// Whether it reads only the files that have not been loaded yet.
    pub fn takes_new_files_only(&self) -> bool {
        let address = FileAddress::parse(&self.0.opener.settings.file);
        !self.is_reference_data()
            && !Scheme::of(&self.0.opener.settings.file).is_ok_and(Scheme::is_web)
            && has_wildcard(&address.path)
    }

    /// Each file's name, and its hash if that is asked for by the hash of its start.
    pub fn identify(&self, mut is_of_interest: impl FnMut(&str) -> bool) -> Result<Vec<(&str, Option<String>)>> {
        let Feed { files, opener, opened, .. } = &*self.0;
        let known = locked(opened).as_ref().map(|(place, input)| (*place, input.opening.clone()));
        let opening = |(place, file): (usize, &SourceFile)| match &known {
            Some((opened, opening)) if *opened == place => Ok(opening.clone()),
            _ => Content::open(file, opener).map(|content| content.opening),
        };
        let openings = files.iter().enumerate().map(opening).collect::<Result<Vec<_>>>()?;
        let mut times: HashMap<&String, usize> = HashMap::new();
        openings.iter().for_each(|opening| *times.entry(opening).or_default() += 1);
        let mut all = Vec::new();
        for (file, opening) in files.iter().zip(&openings) {
            let hash =
                (times[opening] > 1 || is_of_interest(opening)).then(|| Content::open(file, opener)?.sha256(file));
            all.push((file.origin.as_str(), hash.transpose()?));
        }
        Ok(all)
    }

    /// Before the first scan.
    pub fn leave_out(&self, places: BTreeSet<usize>) {
        let before = self.bytes();
        self.0.left_out.get_or_init(|| places);
        self.0.attempt.found().counts.bytes_to_read -= (before - self.bytes()) as i64;
    }

    pub fn progress(&self) -> Progress {
        locked(&self.0.progress).clone()
    }

    /// Reads the records on these lines again, if the file is one of its own.
    pub fn records_at(
        &self,
        file: &str,
        lines: &BTreeSet<u64>,
        keep: &mut dyn FnMut(SourceRecord) -> Result<()>,
    ) -> Result<()> {
        let Feed { files, opener, attempt, .. } = &*self.0;
        if let Some(found) = files.iter().find(|found| found.origin == file) {
            let mut input = Input::open(found, opener)?;
            for line in lines {
                input.file.record_at(*line)?.map_or(Ok(()), &mut *keep)?;
            }
        }
        resubmitted::records(attempt)
            .iter()
            .filter(|record| record.file == file && lines.contains(&record.line))
            .cloned()
            .try_for_each(keep)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn origins(&self) -> impl Iterator<Item = &str> {
        let again =
            resubmitted::records(&self.0.attempt).iter().map(|record| record.file.as_str()).collect::<BTreeSet<_>>();
        self.0.to_read().map(|(_, file)| file.origin.as_str()).chain(again)
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, Option<ColumnType>)> {
        self.0.schema.fields().iter().map(|field| (field.name().as_str(), ColumnType::of_arrow(field.data_type())))
    }

    pub fn bytes(&self) -> u64 {
        self.0.to_read().filter_map(|(_, file)| file.bytes()).sum()
    }

    /// The size of its content. None where it is compressed, or the store does not say.
    pub fn content_bytes(&self) -> Option<u64> {
        let is_packed = |name: String| {
            Wrapping::of(&name).0.compression.is_some()
                || Format::needs_to_seek(self.0.opener.settings.format_of(&name))
        };
        self.0.to_read().map(|(_, file)| file.bytes().filter(|_| !is_packed(file.name()))).sum()
    }

    /// An estimate, from the start of the first file.
    pub fn row_bytes(&self) -> usize {
        self.0.row_bytes
    }

    /// Reads at least this many rows, or all. Gives the files' size as a multiple of what was read.
    pub fn keep_sample(&self, rows: i64) -> Result<f64> {
        let (batches, before) = (Mutex::new(Vec::new()), self.0.attempt.found().counts.bytes_read);
        self.0.scan(self.0.is_first_scan(), rows, None, &|batch| locked(&batches).push(batch))?;
        self.0.sample.get_or_init(|| std::mem::take(&mut locked(&batches)));
        let taken = self.0.attempt.found().counts.bytes_read - before;
        Ok((self.bytes() as f64 / taken.max(1) as f64).max(1.0))
    }

    /// Returns once every file has been read to its end. The query's stream must have been dropped.
    pub fn drain(&self) -> Result<()> {
        if !self.0.is_counted.load(Ordering::Relaxed) {
            self.start_scan(Vec::new());
        }
        let scans = std::mem::take(&mut *locked(&self.0.scans));
        let hashes = scans
            .into_iter()
            .map(|scan| scan.join().unwrap_or_else(|_| Err(Error::internal("reading a source crashed"))));
        let (hashes, all) = (hashes.collect::<Result<Vec<_>>>()?, &mut *locked(&self.0.hashes));
        all.extend(hashes);
        if all.len() > 1 {
            return Err(Error::unavailable(format!("the source `{}` changed while it was being read", self.0.name)));
        }
        Ok(())
    }

    /// Of these columns.
    pub fn start_scan(&self, used: Vec<usize>) -> mpsc::Receiver<Result<RecordBatch>> {
        let (sender, receiver) = mpsc::channel(2);
        let (source, counts) = (Arc::clone(&self.0), self.0.is_first_scan());
        let scan = std::thread::spawn(move || {
            let deliver = |batch: RecordBatch| drop(sender.blocking_send(batch.project(&used).map_err(Error::from)));
            if let Some(sample) = source.sample.get() {
                sample.iter().cloned().for_each(deliver);
                return Ok(Vec::new());
            }
            let scanned = source.scan(counts, i64::MAX, Some(&used), &deliver);
            scanned.inspect_err(|error| drop(sender.blocking_send(Err(error.clone()))))
        });
        locked(&self.0.scans).push(scan);
        receiver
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

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.name)
    }
}
