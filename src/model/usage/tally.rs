//! Counts of use. Two tallies add up to the same in either order.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;

use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::words::words;

/// In place of a table, for the warehouse as a whole. In place of a column, for those that could not be told.
pub const ALL: &str = "*";

words! {
    #[derive(Hash)]
    pub enum Measure {
        Queries,
        /// Statements that may have read it.
        Mentions,
        Scans,
        /// Times that it was made anew, which loses the scans since the last collection.
Rebuilds,
/// The day's last size.
        Bytes,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Count {
    pub amount: i64,
    pub first_at: Moment,
    pub last_at: Moment,
}

/// Amounts by the hour of the day, where that is known.
pub type Hours = BTreeMap<u32, i64>;

#[derive(Debug, Default)]
pub struct Tally {
    pub days: HashMap<(TableName, Measure, NaiveDate), (Count, Hours)>,
    /// By table and user, with the time at which each column was last read.
    pub readers: HashMap<(TableName, String), (Count, BTreeMap<String, Moment>)>,
    pub unparsed: HashMap<String, Count>,
}

impl Count {
    pub fn new(amount: i64, at: Moment) -> Self {
        Self { amount, first_at: at, last_at: at }
    }

    pub fn add(&mut self, other: Self) {
        *self = Self {
            amount: self.amount + other.amount,
            first_at: self.first_at.min(other.first_at),
            last_at: self.last_at.max(other.last_at),
        };
    }
}

impl Tally {
    pub fn add(&mut self, key: (TableName, Measure, NaiveDate), hour: Option<u32>, count: Count) {
        let (total, hours) = self.days.entry(key).or_insert((Count { amount: 0, ..count }, BTreeMap::new()));
        total.add(count);
        hour.into_iter().for_each(|hour| *hours.entry(hour).or_default() += count.amount);
    }

    pub fn add_reader<'a>(
        &mut self,
        key: (TableName, String),
        count: Count,
        columns: impl Iterator<Item = (&'a String, Moment)>,
    ) {
        let (total, known) = self.readers.entry(key).or_insert((Count { amount: 0, ..count }, BTreeMap::new()));
        total.add(count);
        for (column, at) in columns {
            match known.get_mut(column) {
                Some(last) => *last = at.max(*last),
                None => drop(known.insert(column.clone(), at)),
            }
        }
    }

    pub fn add_unparsed(&mut self, text: &str, count: Count) {
        self.unparsed.entry(text.to_owned()).and_modify(|total| total.add(count)).or_insert(count);
    }
}
