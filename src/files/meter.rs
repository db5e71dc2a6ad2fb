//! Counts and hashes the bytes that pass one point of a stream. The hashing has a thread of its own, since it takes
//! longer than encrypting does.

use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use super::store::operations::{Sink, Stream};
use crate::crypto::digest::Hasher;

const BLOCK_BYTES: usize = 512 << 10;
const BLOCKS_AHEAD: usize = 8;

#[derive(Clone, Default)]
pub struct Meter(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    bytes: u64,
    block: Vec<u8>,
    /// A small file never needs one.
    helper: Option<Helper>,
    sha256: Option<String>,
}

struct Helper {
    full: SyncSender<Vec<u8>>,
    emptied: Receiver<Vec<u8>>,
    thread: JoinHandle<Hasher>,
}

struct Metered<T>(T, Meter);

impl Meter {
    pub fn reading<'a>(&self, stream: impl Read + Send + 'a) -> Box<dyn Read + Send + 'a> {
        Box::new(Metered(stream, self.clone()))
    }

    pub fn writing(&self, sink: Box<dyn Sink>) -> Box<dyn Sink> {
        Box::new(Metered(sink, self.clone()))
    }

    /// Takes all that a stream has.
    pub fn drain(&self, stream: Stream) -> io::Result<u64> {
        io::copy(&mut io::BufReader::with_capacity(BLOCK_BYTES, self.reading(stream)), &mut io::sink())
    }

    pub fn add(&self, bytes: &[u8]) {
        let state = &mut *self.state();
        state.bytes += bytes.len() as u64;
        state.block.extend_from_slice(bytes);
        if state.block.len() >= BLOCK_BYTES {
            let helper = state.helper.get_or_insert_with(Helper::start);
            let _ =
                helper.full.send(std::mem::replace(&mut state.block, helper.emptied.try_recv().unwrap_or_default()));
        }
    }

    pub fn bytes(&self) -> i64 {
        self.state().bytes as i64
    }

    /// Ask only when the stream has ended.
    pub fn sha256(&self) -> String {
        let State { block, helper, sha256, .. } = &mut *self.state();
        let finish = || {
            let mut hasher = helper.take().map(Helper::stop).unwrap_or_default();
            hasher.update(block);
            hasher.finish()
        };
        sha256.get_or_insert_with(finish).clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Helper {
    fn start() -> Self {
        let ((full, blocks), (back, emptied)) = (mpsc::sync_channel::<Vec<u8>>(BLOCKS_AHEAD), mpsc::channel());
        let thread = std::thread::spawn(move || {
            let mut hasher = Hasher::default();
            for mut block in blocks {
                hasher.update(&block);
                block.clear();
                let _ = back.send(block);
            }
            hasher
        });
        Self { full, emptied, thread }
    }

    fn stop(self) -> Hasher {
        drop(self.full);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1.add(&buffer[..*length]))
    }
}

impl Write for Metered<Box<dyn Sink>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|length| self.1.add(&bytes[..*length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Sink for Metered<Box<dyn Sink>> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.0.finish()
    }
}
