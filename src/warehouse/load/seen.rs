//! Tells, in a fixed amount of memory, which keys have surely not come before. It is a Bloom filter, so it may suspect
//! a new key, and never misses a repeated one. The warehouse then has only the suspects to look into.

use std::hash::BuildHasher;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::row::{RowConverter, SortField};
use foldhash::quality::FixedState;

use super::shape::Shape;
use crate::model::column::ColumnType;
use crate::model::definition::target::Mode;
use crate::model::error::Result;
use crate::warehouse::connection::TableColumn;

const WORDS: usize = 4 << 20;
const BITS_OF_A_KEY: u32 = 7;

pub struct Seen {
    /// The key's places among the incoming columns.
    places: Vec<usize>,
    converter: RowConverter,
    words: Vec<u64>,
    pub suspects: usize,
}

/// Whether two of its values are equal in the warehouse only if their bytes are.
pub fn compares_plainly(column: &TableColumn) -> bool {
    match column.kind {
        Some(ColumnType::Text) => {
            ["text", "character varying", "varchar"].iter().any(|name| column.declared.starts_with(name))
        }
        Some(ColumnType::Int) => column.declared.contains("int"),
        Some(ColumnType::Date) => column.declared == "date",
        _ => false,
    }
}

impl Seen {
    pub fn of(shape: &Shape<'_>) -> Result<Option<Self>> {
        let place = |key: &str| shape.incoming.iter().position(|column| column.name == key && compares_plainly(column));
        let places: Option<Vec<usize>> = shape.keys().into_iter().map(place).collect();
        let is_keyed =
            matches!(shape.target.mode, Mode::Fact | Mode::Merge | Mode::Dimension) && shape.comes_with_its_key();
        let Some(places) = places.filter(|_| is_keyed) else { return Ok(None) };
        let fields = places.iter().map(|place| SortField::new(shape.incoming[*place].kind.unwrap_or_default().arrow()));
        Ok(Some(Self { converter: RowConverter::new(fields.collect())?, places, words: vec![0; WORDS], suspects: 0 }))
    }

    /// True for each row whose key may have come before.
    pub fn add(&mut self, batch: &RecordBatch) -> Result<BooleanArray> {
        let keys: Vec<_> = self.places.iter().map(|place| batch.column(*place).clone()).collect();
        let hashes: Vec<u64> = self
            .converter
            .convert_columns(&keys)?
            .iter()
            .map(|key| FixedState::default().hash_one(key.data()))
            .collect();
        let answers = hashes.into_iter().map(|hash| {
            let bits = (0..BITS_OF_A_KEY).fold(0, |bits, index| bits | 1_u64 << (hash >> (6 * index) & 63));
            let word = &mut self.words[(hash >> (6 * BITS_OF_A_KEY)) as usize % WORDS];
            std::mem::replace(word, *word | bits) & bits == bits
        });
        let answers = BooleanArray::from(answers.collect::<Vec<_>>());
        self.suspects += answers.true_count();
        Ok(answers)
    }
}
