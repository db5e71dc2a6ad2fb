//! Keeps a small compressed file from filling a disk or a night.

use std::io::{self, Read};

use super::meter::Meter;
use super::store::operations::Stream;
use crate::model::error::{Error, Result};
use crate::model::wording::bytes;

const USUAL_RATIO: u32 = 250;
/// Any file may come to this much.
const FREE_BYTES: u64 = 256 << 20;

/// A source's `max_expansion`.
#[derive(Clone, Copy)]
pub struct Expansion(pub Option<u32>);

struct Limited {
    content: Stream,
    stored: Meter,
    given: u64,
    limit: Expansion,
}

impl Expansion {
    pub fn check(self, stored: u64, content: u64) -> Result<()> {
        let ratio = self.0.unwrap_or(USUAL_RATIO);
        if content <= FREE_BYTES.max(stored.saturating_mul(ratio.into())) {
            return Ok(());
        }
        let limit = format!("over {}, and over {ratio} times its size", bytes(FREE_BYTES as i64));
        Err(Error::invalid(format!("it expands to {limit}; if that is right, raise `max_expansion`")).quoting_nothing())
    }

    /// `stored` counts what has gone into the content.
    pub fn limit(self, content: Stream, stored: &Meter) -> Stream {
        Box::new(Limited { content, stored: stored.clone(), given: 0, limit: self })
    }
}

impl Read for Limited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.content.read(buffer)?;
        self.given += length as u64;
        self.limit.check(self.stored.bytes() as u64, self.given).map(|()| length).map_err(io::Error::other)
    }
}
