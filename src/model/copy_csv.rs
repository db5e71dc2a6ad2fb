//! Rows as PostgreSQL's `COPY` writes CSV, which is how archives hold them. NULL is nothing, and empty text is `""`.

use std::borrow::Cow;

use super::error::Result;

/// Takes one record, with the line feed at its end.
pub type Visit<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// As it stands in its record, with any quotes.
#[derive(Clone, Copy)]
pub struct Field<'a>(&'a [u8]);

impl<'a> Field<'a> {
    pub fn is_quoted(self) -> bool {
        self.0.first() == Some(&b'"')
    }

    /// None for NULL.
    pub fn value(self) -> Option<Cow<'a, [u8]>> {
        match self.0 {
            [] => None,
            [b'"', inner @ .., b'"'] if inner.contains(&b'"') => {
                let mut is_first = false;
                Some(
                    inner
                        .iter()
                        .copied()
                        .filter(|byte| {
                            is_first = *byte == b'"' && !is_first;
                            !is_first
                        })
                        .collect(),
                )
            }
            [b'"', inner @ .., b'"'] => Some(inner.into()),
            bare => Some(bare.into()),
        }
    }
}

pub fn fields(record: &[u8]) -> impl Iterator<Item = Field<'_>> {
    let mut is_inside = false;
    let is_end = move |byte: &u8| {
        is_inside ^= *byte == b'"';
        *byte == b',' && !is_inside
    };
    record.strip_suffix(b"\n").unwrap_or(record).split(is_end).map(Field)
}

pub fn push_quoted(record: &mut Vec<u8>, text: &[u8]) {
    record.push(b'"');
    for part in text.split_inclusive(|byte| *byte == b'"') {
        record.extend_from_slice(part);
        record.extend(part.last().filter(|last| **last == b'"'));
    }
    record.push(b'"');
}

/// Quotes only what needs it.
pub fn record_of<S: AsRef<str>>(texts: impl IntoIterator<Item = S>) -> Vec<u8> {
    let mut record = Vec::new();
    for text in texts {
        match text.as_ref() {
            text if text.is_empty() || text.contains([',', '"', '\r', '\n']) => {
                push_quoted(&mut record, text.as_bytes())
            }
            text => record.extend_from_slice(text.as_bytes()),
        }
        record.push(b',');
    }
    record.pop();
    record.push(b'\n');
    record
}

/// Visits the whole records at the start of a block. Gives their length.
pub fn whole_records(block: &[u8], visit: &mut Visit<'_>) -> Result<usize> {
    let (mut start, mut is_inside) = (0, false);
    for at in memchr::memchr2_iter(b'"', b'\n', block) {
        is_inside ^= block[at] == b'"';
        if block[at] == b'\n' && !is_inside {
            visit(&block[start..=at])?;
            start = at + 1;
        }
    }
    Ok(start)
}
