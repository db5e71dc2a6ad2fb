//! COBOL copybooks: from their text to the fields of a record.

mod entries;
pub mod items;
pub mod picture;
mod words;

/// Only comments and literals have more than ASCII in them, so a byte that is not UTF-8 does no harm.
pub fn text_of(content: &[u8]) -> String {
    encoding_rs::UTF_8.decode(content).0.into_owned()
}
