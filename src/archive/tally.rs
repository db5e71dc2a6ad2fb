//! What rows add up to, in whichever order they come.

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::{Decimal256Type, DecimalType, i256};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::batch_id::BatchId;
use crate::model::column::{ColumnType, MAX_PRECISION};
use crate::model::copy_csv::fields;
use crate::model::decimal;
use crate::model::moment::in_utc;
use crate::warehouse::connection::TableColumn;

/// In the payload folder. It is encrypted with the rows, since the totals of a few rows give them away.
pub const TOTALS: &str = "totals.json";
const BATCH_ID_COLUMNS: [&str; 2] = ["batch_id", "updated_batch_id"];

/// The number of records, and the sum of their SHA-256 hashes. With XOR, a row that is there twice would cancel out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowDigest {
    pub rows: i64,
    sum: i256,
}

/// One table's entry in `totals.json`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Totals {
    pub rows: i64,
    pub digest: String,
    pub sums: BTreeMap<String, String>,
}

/// The digest, and what else an archive says of its rows.
pub struct Tally {
    pub digest: RowDigest,
    pub batch_ids: BTreeSet<BatchId>,
    columns: Vec<Counted>,
    dates: Option<([u8; 10], [u8; 10])>,
}

enum Counted {
    Not,
    Date,
    BatchId { last: Option<i64> },
    Sum { name: String, scale: u8, sum: i256 },
}

impl RowDigest {
    pub fn add(&mut self, record: &[u8]) {
        (self.rows, self.sum) =
            (self.rows + 1, self.sum.wrapping_add(i256::from_be_bytes(Sha256::digest(record).into())));
    }

    /// Adds a row by its values, however a warehouse spells them.
    pub fn add_values(&mut self, record: &[u8], columns: &[TableColumn]) {
        let mut plain = Vec::with_capacity(record.len() * 2);
        for (field, column) in fields(record).zip(columns) {
            let value = field.value();
            let respelled = value.as_deref().and_then(|bytes| plainly(str::from_utf8(bytes).ok()?, column));
            let bytes = respelled.as_ref().map(String::as_bytes).or(value.as_deref());
            plain.extend(bytes.map_or(-1, |bytes| bytes.len() as i64).to_be_bytes());
            plain.extend(bytes.unwrap_or_default());
        }
        self.add(&plain);
    }

    pub fn hex(&self) -> String {
        hex::encode(self.sum.to_be_bytes())
    }
}

impl Tally {
    /// For a table that has its own names for the batch IDs.
    pub fn stamped_in(mut self, columns: &[TableColumn], names: [&str; 2]) -> Self {
        let stamps = self.columns.iter_mut().zip(columns).filter(|(_, column)| names.contains(&column.name.as_str()));
        stamps.for_each(|(counted, _)| *counted = Counted::BatchId { last: None });
        self
    }

    pub fn new(columns: &[TableColumn], date_column: Option<&str>) -> Self {
        let sum = |column: &TableColumn, scale| Counted::Sum { name: column.name.clone(), scale, sum: i256::ZERO };
        let counted = |column: &TableColumn| match column.kind {
            _ if Some(column.name.as_str()) == date_column => Counted::Date,
            _ if BATCH_ID_COLUMNS.contains(&column.name.as_str()) => Counted::BatchId { last: None },
            Some(ColumnType::Int) => sum(column, 0),
            Some(ColumnType::Decimal { scale, .. }) => sum(column, scale),
            _ => Counted::Not,
        };
        Self {
            digest: RowDigest::default(),
            batch_ids: BTreeSet::new(),
            columns: columns.iter().map(counted).collect(),
            dates: None,
        }
    }

    pub fn add(&mut self, record: &[u8]) {
        self.digest.add(record);
        for (field, counted) in
            fields(record).zip(&mut self.columns).filter(|(_, counted)| !matches!(counted, Counted::Not))
        {
            let Some(value) = field.value() else { continue };
            let number = |scale| decimal::parse(str::from_utf8(&value).ok()?, MAX_PRECISION, scale).ok();
            match counted {
                Counted::Not => {}
                Counted::Date => {
                    if let Some(day) = value.first_chunk().filter(|day: &&[u8; 10]| day[4] == b'-' && day[7] == b'-') {
                        self.dates =
                            Some(self.dates.map_or((*day, *day), |(first, last)| (first.min(*day), last.max(*day))));
                    }
                }
                Counted::BatchId { last } => {
                    if let Some(id) = number(0).and_then(|id| id.try_into().ok()).filter(|id| *last != Some(*id)) {
                        *last = Some(id);
                        self.batch_ids.insert(BatchId(id));
                    }
                }
                Counted::Sum { scale, sum, .. } => match number(*scale) {
                    Some(number) => *sum = sum.wrapping_add(i256::from_i128(number)),
                    // Such as NaN. A column that has no exact total gets none.
                    None => *counted = Counted::Not,
                },
            }
        }
    }

    pub fn period(&self) -> (Option<NaiveDate>, Option<NaiveDate>) {
        let date = |day: [u8; 10]| str::from_utf8(&day).ok()?.parse().ok();
        self.dates.map_or((None, None), |(first, last)| (date(first), date(last)))
    }

    pub fn totals(&self) -> Totals {
        let total = |counted: &Counted| match counted {
            Counted::Sum { name, scale, sum } => {
                Some((name.clone(), Decimal256Type::format_decimal(*sum, Decimal256Type::MAX_PRECISION, *scale as i8)))
            }
            _ => None,
        };
        Totals {
            rows: self.digest.rows,
            digest: self.digest.hex(),
            sums: self.columns.iter().filter_map(total).collect(),
        }
    }
}

/// One spelling for each value of a kind that has several.
fn plainly(text: &str, column: &TableColumn) -> Option<String> {
    // Adding zero makes minus zero plain, which SQLite does not keep.
    let float = || text.parse::<f64>().ok().map(|number| (number + 0.0).to_string());
    match column.kind {
        _ if column.is_decimal() && text.contains(['e', 'E']) => float(),
        _ if column.is_decimal() && text.contains('.') => {
            Some(text.trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        Some(ColumnType::Float) => float(),
        Some(ColumnType::Bool) if matches!(text, "t" | "true") => Some("1".into()),
        Some(ColumnType::Bool) if matches!(text, "f" | "false") => Some("0".into()),
        Some(kind) if kind.is_temporal() => Some(in_utc(text)?.to_string()),
        _ => None,
    }
}
