//! `mappings/NAME.csv`: codes, each with what it is conformed to.

use std::collections::BTreeMap;
use std::io::Cursor;

use arrow::array::AsArray;

use crate::files::table_file::TableFile;
use crate::model::definition::load::Conform;
use crate::model::definition::source::{Column, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::snapshot::Snapshot;
use crate::model::wording::excerpt;

const MOST_CODES: usize = 200_000;

pub fn read(snapshot: &Snapshot, path: &str) -> Result<BTreeMap<String, Option<String>>> {
    let others = snapshot.files.keys().filter(|other| other.starts_with("mappings/"));
    let content = snapshot
        .files
        .get(path)
        .ok_or_else(|| Error::invalid(format!("there is no file {path}{}", hint(path, others))))?
        .content
        .clone();
    let columns = ["from", "to"].map(|name| Column::new(name, Default::default()));
    let settings =
        LoadSource { file: path.to_owned(), columns: columns.into(), trim: Some(true), ..LoadSource::default() };
    // A mapping has none of a source's settings, to which the parser's advice refers.
    let plainly = |error: Error| match error.message.split_once("; set ") {
        Some((fault, _)) => {
            Error::invalid(format!("{fault}; a mapping is saved as UTF-8, with the headings `from` and `to`"))
        }
        None => Error::invalid(error),
    };
    let (mut file, mut codes) =
        (TableFile::of_stream(path, Box::new(Cursor::new(content)), &settings).map_err(plainly)?, BTreeMap::new());
    while let Some(batch) = file.next_batch(&mut |record| Err(record.reason)).map_err(plainly)? {
        let [from, to] = [0, 1].map(|index| batch.column(index).as_string::<i32>());
        for ((code, value), line) in from.iter().zip(to).zip(&file.lines) {
            let (code, value) = (Conform::code(code), value.map(str::to_owned));
            if codes.insert(code.to_string(), value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(Error::invalid(format!(
                    "{path}, line {line}: `{}` is mapped to something else above",
                    excerpt(&code)
                )));
            }
        }
        if codes.len() > MOST_CODES {
            return Err(Error::invalid(format!(
                "{path} has over {MOST_CODES} codes; join a file of that size as a source"
            )));
        }
    }
    Ok(codes)
}
