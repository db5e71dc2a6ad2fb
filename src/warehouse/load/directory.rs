//! A dimension's keys in memory, so that most facts get theirs on the way to the warehouse.
//! It answers only where it is sure. The other rows are looked up in SQL.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Date32Array, Int64Array, RecordBatch, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Int64Type};
use arrow::row::{RowConverter, SortField};
use chrono::NaiveDate;
use foldhash::fast::RandomState;

use super::join::Join;
use super::seen::compares_plainly;
use crate::model::column::ColumnType;
use crate::model::error::Result;
use crate::warehouse::connection::{Connection, TableColumn, find};
use crate::warehouse::dialect::quote;

/// What one member takes, besides its key.
const MEMBER_BYTES: usize = 120;
const SHORT_KEY_BYTES: usize = 24;
const ROWS_AT_A_TIME: usize = 8192;

pub struct Directory {
    /// Of the `on` columns, among the incoming ones.
    places: Vec<usize>,
    kinds: Vec<DataType>,
    converter: RowConverter,
    clock: Option<Clock>,
    /// Each key's last version. A short key is in the table itself, which saves a miss of the processor's cache.
    short: HashMap<[u8; SHORT_KEY_BYTES], Version, RandomState>,
    long: HashMap<Box<[u8]>, Version, RandomState>,
    earlier: Vec<Version>,
}

struct Clock {
    /// None for the business date.
    place: Option<usize>,
    business_date: NaiveDate,
    period: DataType,
}

#[derive(Clone, Copy)]
struct Version {
    surrogate: i64,
    from: i64,
    to: i64,
    /// Another one of the same key.
    other: Option<u32>,
}

impl Directory {
    /// None where it would take more than `room` bytes, or be longer to read than the facts.
    pub fn read(
        warehouse: &mut dyn Connection,
        join: &Join<'_>,
        (incoming, business_date): (&[TableColumn], NaiveDate),
        (room, facts): (&mut usize, usize),
    ) -> Result<Option<Self>> {
        let Some(mut directory) = Self::empty(join, incoming, business_date) else { return Ok(None) };
        let (own, is_dated) = (&join.own, directory.clock.is_some());
        let members =
            format!("{} d where {}", join.members(), if is_dated { "true".to_owned() } else { own.is_current("") });
        let most = (*room / MEMBER_BYTES).min(facts);
        if warehouse.count(&format!("(select 1 from {members} limit {}) as some_members", most + 1))? > most as i64 {
            return Ok(None);
        }
        let keys = join.lookup.on.values().map(|name| quote(name)).chain([quote(&join.surrogate)]);
        let columns: Vec<String> = keys
            .chain([&own.from, &own.to].into_iter().filter(|_| is_dated).cloned())
            .map(|name| format!("cast({name} as text)"))
            .collect();
        let (mut texts, mut is_sure): (Vec<StringBuilder>, _) =
            (columns.iter().map(|_| StringBuilder::new()).collect(), true);
        let mut rows = 0;
        warehouse.each_row(&format!("select {} from {members}", columns.join(", ")), &[], &mut |row| {
            texts.iter_mut().zip(row).for_each(|(column, value)| column.append_option(value));
            rows += 1;
            if rows % ROWS_AT_A_TIME == 0 {
                is_sure &= directory.add(&mut texts, room)?;
            }
            Ok(())
        })?;
        Ok((is_sure && directory.add(&mut texts, room)?).then_some(directory))
    }

    fn empty(join: &Join<'_>, incoming: &[TableColumn], business_date: NaiveDate) -> Option<Self> {
        let place = |name: &str| incoming.iter().position(|column| column.name == name);
        let (mut places, mut kinds) = (Vec::new(), Vec::new());
        for (ours, theirs) in &join.lookup.on {
            let (place, theirs) =
                (place(ours)?, find(&join.own.columns, theirs).filter(|column| compares_plainly(column))?);
            kinds.push(theirs.kind.filter(|kind| incoming[place].kind == Some(*kind))?.arrow());
            places.push(place);
        }
        let period = || join.own.period().filter(|kind| kind.is_temporal()).map(ColumnType::arrow);
        let clock = match &join.lookup.as_of {
            Some(as_of) => Some(Clock { place: place(as_of), business_date, period: period()? }),
            None => None,
        };
        let converter = RowConverter::new(kinds.iter().cloned().map(SortField::new).collect()).ok()?;
        Some(Self {
            places,
            kinds,
            converter,
            clock,
            short: HashMap::default(),
            long: HashMap::default(),
            earlier: Vec::new(),
        })
    }

    /// Takes the keys, the surrogates and the periods. False if a value cannot be read, or there is no more room.
    fn add(&mut self, texts: &mut [StringBuilder], room: &mut usize) -> Result<bool> {
        let period = self.clock.iter().flat_map(|clock| [&clock.period; 2]);
        let mut arrays = Vec::new();
        for (text, kind) in
            texts.iter_mut().map(StringBuilder::finish).zip(self.kinds.iter().chain([&DataType::Int64]).chain(period))
        {
            arrays.extend(Some(cast(&text, kind)?).filter(|typed| typed.null_count() == text.null_count()));
        }
        if arrays.len() < texts.len() {
            return Ok(false);
        }
        let (keys, numbers) = arrays.split_at(self.kinds.len());
        let numbers = numbers.iter().map(as_numbers).collect::<Result<Vec<_>>>()?;
        for (row, key) in self.converter.convert_columns(keys)?.iter().enumerate() {
            let number = |index: usize| {
                numbers.get(index).filter(|numbers| numbers.is_valid(row)).map(|numbers| numbers.value(row))
            };
            let Some(left) = room.checked_sub(MEMBER_BYTES + key.data().len()) else { return Ok(false) };
            *room = left;
            let from = if self.clock.is_some() { number(1) } else { Some(i64::MIN) };
            if let Some((surrogate, from)) = number(0).zip(from).filter(|_| keys.iter().all(|key| key.is_valid(row))) {
                let other = self.latest(key.data()).copied().map(|last| {
                    self.earlier.push(last);
                    self.earlier.len() as u32 - 1
                });
                let version = Version { surrogate, from, to: number(2).unwrap_or(i64::MAX), other };
                match padded(key.data()) {
                    Some(short) => self.short.insert(short, version),
                    None => self.long.insert(key.data().into(), version),
                };
            }
        }
        Ok(true)
    }

    fn latest(&self, key: &[u8]) -> Option<&Version> {
        padded(key).map_or_else(|| self.long.get(key), |short| self.short.get(&short))
    }

    /// NULL for a row that has no member, or several.
    pub fn find(&self, batch: &RecordBatch) -> Result<Int64Array> {
        let keys: Vec<ArrayRef> = self.places.iter().map(|place| batch.column(*place).clone()).collect();
        let times = self.clock.as_ref().map(|Clock { place, business_date, period }| {
            let today = || {
                Arc::new(Date32Array::from_value(Date32Type::from_naive_date(*business_date), batch.num_rows()))
                    as ArrayRef
            };
            as_numbers(&cast(&place.map_or_else(today, |place| batch.column(place).clone()), period)?)
        });
        let times = times.transpose()?;
        let find = |row: usize, key: &[u8]| {
            let time = times.as_ref().map_or(Some(0), |times| times.is_valid(row).then(|| times.value(row)))?;
            let all = std::iter::successors(Some(self.latest(key)?), |last| {
                last.other.map(|index| &self.earlier[index as usize])
            });
            let mut valid = all.filter(|version| (version.from..version.to).contains(&time));
            valid.next().filter(|_| valid.next().is_none()).map(|version| version.surrogate)
        };
        Ok(self.converter.convert_columns(&keys)?.iter().enumerate().map(|(row, key)| find(row, key.data())).collect())
    }
}

/// No key in Arrow's row format is the start of another, so zeros after it are safe.
fn padded(key: &[u8]) -> Option<[u8; SHORT_KEY_BYTES]> {
    let mut short = [0; SHORT_KEY_BYTES];
    short.get_mut(..key.len())?.copy_from_slice(key);
    Some(short)
}

fn as_numbers(array: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}
