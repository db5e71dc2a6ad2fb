//! Writes a file under a hidden name, checks it, and only then gives it its own.

use std::fs::{File, Permissions, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::sync::{Arc, Mutex, PoisonError};

use super::file_path::FilePath;
use super::meter::Meter;
use super::store::local::open_for_writing;
use super::store::operations::Sink;
use super::wrapping::BUFFER_BYTES;
use crate::crypto::digest::sha256;
use crate::model::definition::transfer::Verify;
use crate::model::error::{Error, Result};
use crate::model::file_transfer::TransferEnd;

const HIDDEN_START: &str = ".backroom-";
const HIDDEN_END: &str = ".part";

/// What was written is deleted when this is dropped, unless it has been published or could be resumed.
pub struct PendingFile {
    pub target: FilePath,
    /// A web server cannot rename. It gets the file under its name, and drops one whose request breaks off.
    hidden: FilePath,
    /// Of the bytes that the store has been given.
    pub meter: Meter,
    checksum: Arc<Mutex<Checksum>>,
    verify: Verify,
    is_resumable: bool,
    is_ours_to_delete: bool,
    /// Keeps other runs off a local file until it has its name.
    lock: Option<File>,
}

/// A local file is read back against this, which is many times quicker than SHA-256.
#[derive(Clone, Default)]
struct Checksum {
    bytes: u64,
    crc: crc32fast::Hasher,
}

struct Summing {
    sink: Box<dyn Sink>,
    checksum: Arc<Mutex<Checksum>>,
    /// Holds the checksum so far. After a power cut, the file's length alone would prove nothing.
    bookmark: Option<File>,
}

impl PendingFile {
    /// `nonce` keeps it apart from other writers. A later copy with the same `fingerprint` finds what this one has left.
    pub fn new(target: &FilePath, nonce: &str, verify: Verify, fingerprint: Option<&str>) -> Result<Self> {
        let folder = target.folder();
        folder.make_folder()?;
        // On a server, only reading it back can show that the two halves belong together.
        let fingerprint =
            fingerprint.filter(|_| (target.is_local() || verify == Verify::Hash) && !target.is_on_the_web());
        let name = format!("{}{:.12}{HIDDEN_END}", start_for(target), sha256(fingerprint.unwrap_or(nonce)));
        let hidden = if target.is_on_the_web() { target.clone() } else { folder.file(&name)? };
        let (meter, checksum, lock) = Default::default();
        Ok(Self {
            target: target.clone(),
            hidden,
            meter,
            checksum,
            verify,
            is_resumable: fingerprint.is_some(),
            is_ours_to_delete: false,
            lock,
        })
    }

    /// Whether it is to take the place of this very file, however differently the two are spelled.
    pub fn would_replace(&self, other: &FilePath) -> bool {
        let is_beside =
            || other.folder().file(&self.hidden.name()).and_then(|twin| twin.entry()).is_ok_and(|twin| twin.is_some());
        !self.target.is_on_the_web()
            && !other.is_on_the_web()
            && other.name().to_lowercase() == self.target.name().to_lowercase()
            && is_beside()
    }

    /// Takes up what an interrupted copy of the original has left. Gives the offset from which to go on.
    pub fn resume(&mut self, original: &FilePath, size: Option<u64>) -> Result<u64> {
        let written = if self.is_resumable { self.hidden.written()? } else { 0 };
        if written == 0 || Some(written) > size {
            return Ok(0);
        }
        let meter = Meter::default();
        if self.target.is_local() {
            let bookmark = std::fs::read(self.bookmark()).unwrap_or_default();
            let bytes = bookmark.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
            let found = Checksum::of(meter.reading(self.hidden.open(0, None)?.take(bytes)))
                .map_err(self.hidden.failure("read"))?;
            if found.encoded() != bookmark {
                return Ok(0);
            }
            self.checksum = Arc::new(Mutex::new(found));
        } else {
            meter.drain(Box::new(original.open(0, None)?.take(written))).map_err(original.failure("read"))?;
        }
        self.meter = meter;
        Ok(self.meter.bytes() as u64)
    }

    pub fn sink(&mut self) -> Result<Box<dyn Sink>> {
        if self.target.is_local() {
            let file = open_for_writing(&self.hidden.address.path).map_err(self.target.failure("write"))?;
            if is_locked(&file) {
                return Err(self.target.failure("write")("another run is writing it"));
            }
            // What it replaces may have been kept from other users.
            let _ = std::fs::metadata(&self.target.address.path).map(|old| {
                old.is_file().then(|| file.set_permissions(Permissions::from_mode(old.mode() & 0o777 | 0o600)))
            });
            self.lock = Some(file);
        }
        let sink = self.hidden.create(self.meter.bytes() as u64).map_err(self.target.failure("write"))?;
        self.is_ours_to_delete = !self.is_resumable && !self.target.is_on_the_web();
        if !self.target.is_local() {
            return Ok(self.meter.writing(sink));
        }
        let bookmark = self.is_resumable.then(|| {
            let _ = std::fs::remove_file(self.bookmark());
            File::create_new(self.bookmark())
        });
        let bookmark = bookmark.transpose().map_err(self.target.failure("write"))?;
        Ok(self.meter.writing(Box::new(Summing { sink, checksum: Arc::clone(&self.checksum), bookmark })))
    }

    /// The sink must have been finished. False if what lies there is not what was written, and has been deleted.
    pub fn is_intact(&mut self) -> Result<bool> {
        let (is_intact, synced) = std::thread::scope(|scope| {
            let syncing = self.lock.as_ref().map(|file| scope.spawn(|| file.sync_data()));
            (
                self.reads_back(),
                syncing.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            )
        });
        let synced = synced.transpose().map_err(self.target.failure("write"));
        if synced.is_err() || is_intact == Ok(false) {
            self.discard();
        }
        synced.and(is_intact)
    }

    fn reads_back(&self) -> Result<bool> {
        let advice = |error: Error| {
            Error::unavailable(format!("{error}; if the server lets nobody read what they have sent, set `verify`"))
        };
        Ok(match self.verify {
            Verify::None => true,
            Verify::Size => {
                self.hidden.entry().map_err(advice)?.and_then(|entry| entry.bytes) == Some(self.meter.bytes() as u64)
            }
            Verify::Hash if self.target.is_local() => {
                let found = Checksum::of(self.hidden.open(0, None)?).map_err(self.target.failure("read back"))?;
                found.encoded() == self.checksum.lock().unwrap_or_else(PoisonError::into_inner).encoded()
            }
            Verify::Hash => {
                let found = Meter::default();
                found.drain(self.hidden.open(0, None).map_err(advice)?).map_err(self.target.failure("read back"))?;
                found.sha256() == self.meter.sha256()
            }
        })
    }

    pub fn damaged(&self) -> Error {
        Error::unavailable(format!(
            "the copy for {} did not read back as it was written, so it was deleted",
            self.target
        ))
    }

    /// Gives the checked file its name, in place of any other.
    pub fn put_in_place(mut self) -> Result<TransferEnd> {
        if !self.target.is_on_the_web() {
            self.hidden.rename(&self.target)?;
        }
        self.is_ours_to_delete = false;
        self.forget_bookmark();
        Ok(TransferEnd { name: self.target.to_string(), bytes: self.meter.bytes(), sha256: Some(self.meter.sha256()) })
    }

    /// Checks it, and gives it its name.
    pub fn publish(mut self) -> Result<TransferEnd> {
        if self.is_intact()? { self.put_in_place() } else { Err(self.damaged()) }
    }

    pub fn discard(&mut self) {
        let _ = self.hidden.remove();
        self.is_ours_to_delete = false;
        self.forget_bookmark();
    }

    fn bookmark(&self) -> String {
        format!("{}.sum{HIDDEN_END}", self.hidden)
    }

    fn forget_bookmark(&self) {
        if self.target.is_local() {
            let _ = std::fs::remove_file(self.bookmark());
        }
    }
}

impl Drop for PendingFile {
    fn drop(&mut self) {
        if self.is_ours_to_delete {
            self.discard();
        }
    }
}

/// Deletes what earlier copies to these files of one folder have left, as far as the store allows.
pub fn clear_leftovers(published: &[FilePath]) {
    let Some(folder) = published.first().map(FilePath::folder) else { return };
    let starts: Vec<String> = published.iter().map(start_for).collect();
    let hidden =
        folder.file(&format!("{HIDDEN_START}*{HIDDEN_END}")).and_then(|pattern| pattern.existing()).unwrap_or_default();
    for (leftover, _) in hidden.iter().filter(|(path, _)| starts.iter().any(|start| path.name().starts_with(start))) {
        let own = leftover.address.path.replace(&format!("{HIDDEN_END}.sum"), "");
        if !(leftover.is_local() && File::open(own).is_ok_and(|file| is_locked(&file))) {
            let _ = leftover.remove();
        }
    }
}

/// If it is not, this handle now holds the lock.
fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

fn start_for(target: &FilePath) -> String {
    format!("{HIDDEN_START}{:.12}-", sha256(target.name()))
}

impl Checksum {
    fn of(stream: impl Read) -> io::Result<Self> {
        let (mut stream, mut checksum) = (BufReader::with_capacity(BUFFER_BYTES, stream), Self::default());
        while let block @ [_, ..] = stream.fill_buf()? {
            checksum.add(block);
            let length = block.len();
            stream.consume(length);
        }
        Ok(checksum)
    }

    fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.crc.update(bytes);
    }

    fn encoded(&self) -> Vec<u8> {
        [&self.bytes.to_be_bytes()[..], &self.crc.clone().finalize().to_be_bytes()].concat()
    }
}

impl Write for Summing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.sink.write(bytes)?;
        let mut checksum = self.checksum.lock().unwrap_or_else(PoisonError::into_inner);
        checksum.add(&bytes[..length]);
        self.bookmark.iter().try_for_each(|bookmark| bookmark.write_all_at(&checksum.encoded(), 0))?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

impl Sink for Summing {
    /// The check makes it durable.
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.sink.flush()
    }
}
