//! Lets a reader that borrows from its file work on a thread of its own, a little ahead of whoever takes its results.

use std::io::{self, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, sync_channel};

use super::store::operations::Stream;
use super::wrapping::{BUFFER_BYTES, cause_of};
use crate::model::error::{Error, Result};

/// Fails once nobody listens.
pub type Give<'a, T> = dyn FnMut(T) -> Result<()> + 'a;

struct Blocks {
    coming: Receiver<Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    failure: Option<Error>,
}

/// A failure is the last thing that it gives.
pub fn relay<T: Send + 'static>(
    ahead: usize,
    work: impl FnOnce(&mut Give<'_, T>) -> Result<()> + Send + 'static,
) -> Receiver<Result<T>> {
    let (sender, receiver) = sync_channel(ahead);
    std::thread::spawn(move || {
        let give = &mut |item| sender.send(Ok(item)).map_err(|_| Error::internal("nobody reads on"));
        let _ = unless_damaged(|| work(give)).map_err(|error| sender.send(Err(error)));
    });
    receiver
}

/// The libraries for binary formats panic at some damaged files.
pub fn unless_damaged<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::invalid("the file is damaged").quoting_nothing()))
}

/// `work` passes readers to the function that it is given.
pub fn stream(work: impl FnOnce(&mut dyn FnMut(&mut dyn Read) -> Result<()>) -> Result<()> + Send + 'static) -> Stream {
    let coming = relay(4, |give| {
        work(&mut |reader| loop {
            let mut block = Vec::with_capacity(BUFFER_BYTES);
            match reader.take(BUFFER_BYTES as u64).read_to_end(&mut block).map_err(cause_of)? {
                0 => return Ok(()),
                _ => give(block)?,
            }
        })
    });
    Box::new(Blocks { coming, current: Cursor::default(), failure: None })
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            match self.coming.recv() {
                Ok(Ok(block)) => self.current = Cursor::new(block),
                Ok(Err(error)) => self.failure = Some(error),
                Err(_) => {}
            }
        }
        self.failure.clone().map_or_else(|| self.current.read(buffer), |error| Err(io::Error::other(error)))
    }
}
