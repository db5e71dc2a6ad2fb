//! Adds to the counts of use, and prunes them.

use std::collections::{BTreeMap, BTreeSet};

use diesel::prelude::*;

use super::reading::{DAY, DayRow, READER, ReaderRow, UNPARSED, WarehouseId};
use super::schema::{
    usage_days as days, usage_readers as readers, usage_statements as statements, usage_unparsed as unparsed,
    usage_warehouses as warehouses,
};
use crate::model::error::Result;
use crate::model::lineage::name::key_of;
use crate::model::moment::Moment;
use crate::model::usage::record::Record;
use crate::model::usage::tally::{Count, Measure, Tally};
use crate::repository::columns::Json;
use crate::repository::db::Db;
use crate::repository::id_lists::{by_ids, replace};

const MOST_UNPARSED: i64 = 1000;
const FURTHER_UNPARSED: &str = "(others)";
const HASH_BITS: u32 = 31;
const PRUNED_AT_A_TIME: i64 = 50_000;

/// What tells one logged statement from every other.
#[derive(Clone, Copy)]
pub struct Fingerprint {
    pub at: Moment,
    pub hash: i64,
    /// If not, one file can rightly have it several times.
    pub is_unique: bool,
}

#[derive(Clone, Copy, PartialEq, Queryable, Insertable)]
#[diesel(table_name = statements, treat_none_as_default_value = false)]
struct Seen {
    slot: i64,
    hash: i64,
    times: i64,
    import: i64,
    tally: i64,
}

/// In the order of time, so that a log's rows are stored side by side.
fn slot_of(at: Moment, hash: i64) -> i64 {
    at.naive().and_utc().timestamp() << HASH_BITS | hash & ((1 << HASH_BITS) - 1)
}

impl Db<'_> {
    pub fn change_usage_record<T>(
        &mut self,
        environment: &str,
        connection: &str,
        change: impl FnOnce(&mut Self, &mut Record) -> Result<T>,
    ) -> Result<T> {
        let own = warehouses::table.find((environment, connection));
        let Json(mut record) = own.select(warehouses::content).first(self.connection).optional()?.unwrap_or_default();
        let outcome = change(self, &mut record)?;
        diesel::delete(own).execute(self.connection)?;
        let row = (
            warehouses::environment.eq(environment),
            warehouses::connection.eq(connection),
            warehouses::content.eq(serde_json::to_string(&record)?),
        );
        diesel::insert_into(warehouses::table).values(row).execute(self.connection)?;
        Ok(outcome)
    }

    /// Says of each whether it is new. `import` is the same for all of one file.
    pub fn note_statements(&mut self, import: i64, all: &[Fingerprint]) -> Result<Vec<bool>> {
        let slots: BTreeSet<i64> = all.iter().map(|print| slot_of(print.at, print.hash)).collect();
        let known: Vec<Seen> = by_ids!(self, slots, |slots| statements::table.filter(statements::slot.eq_any(slots)))?;
        let mut rows: BTreeMap<_, _> = known.iter().map(|row| ((row.slot, row.hash), *row)).collect();
        let note = |&Fingerprint { at, hash, is_unique }: &Fingerprint| {
            let slot = slot_of(at, hash);
            let row = rows.entry((slot, hash)).or_insert(Seen { slot, hash, times: 0, import, tally: 0 });
            if is_unique && row.times > 0 {
                return false;
            }
            let (tally, times) = (if row.import == import { row.tally + 1 } else { 1 }, row.times);
            *row = Seen { times: times.max(tally), import, tally, ..*row };
            tally > times
        };
        let are_new = all.iter().map(note).collect();
        let changed: BTreeSet<i64> =
            known.iter().filter(|row| rows[&(row.slot, row.hash)] != **row).map(|row| row.slot).collect();
        for row in known.iter().filter(|row| !changed.contains(&row.slot)) {
            rows.remove(&(row.slot, row.hash));
        }
        replace!(self, statements.slot in changed, Vec::from_iter(rows.into_values()));
        Ok(are_new)
    }

    pub fn add_usage(&mut self, warehouse: WarehouseId, mut tally: Tally) -> Result<()> {
        self.add_days(warehouse, &mut tally)?;
        self.add_readers(warehouse, &mut tally)?;
        self.add_unparsed(warehouse, tally)
    }

    /// Some of what is older, so that other writers get their turn. A day's counts go once its statements have.
    pub fn prune_usage(&mut self, before: Moment) -> Result<usize> {
        let old = statements::table
            .filter(statements::slot.lt(slot_of(before, 0)))
            .order(statements::slot)
            .select(statements::slot);
        let end = old.offset(PRUNED_AT_A_TIME).first::<i64>(self.connection).optional()?;
        let pruned = diesel::delete(statements::table.filter(statements::slot.lt(end.unwrap_or(slot_of(before, 0)))))
            .execute(self.connection)?;
        if pruned > 0 {
            return Ok(pruned);
        }
        for (environment, connection) in warehouses::table
            .select((warehouses::environment, warehouses::connection))
            .load::<(String, String)>(self.connection)?
        {
            self.change_usage_record(&environment, &connection, |_, record| {
                record.forget_periods_before(before);
                Ok(())
            })?;
        }
        Ok(diesel::delete(days::table.filter(days::last_at.lt(before.naive()))).execute(self.connection)?
            + diesel::delete(readers::table.filter(readers::last_at.lt(before.naive()))).execute(self.connection)?
            + diesel::delete(unparsed::table.filter(unparsed::last_at.lt(before.naive()))).execute(self.connection)?)
    }

    fn add_days(&mut self, WarehouseId(warehouse): WarehouseId, tally: &mut Tally) -> Result<()> {
        let id = |(name, measure, day): &(_, Measure, _)| key_of(&[&format!("{warehouse} {measure} {day} {name}")]);
        let ids: Vec<i64> = tally.days.keys().map(id).collect();
        let known: Vec<DayRow> =
            by_ids!(self, ids.iter().copied(), |ids| days::table.filter(days::id.eq_any(ids)).select(DAY))?;
        for row in known.into_iter().filter(|row| row.measure != Measure::Bytes) {
            if let Some((count, hours)) = tally.days.get_mut(&(row.name, row.measure, row.day)) {
                count.add(row.count);
                row.hours.0.into_iter().for_each(|(hour, amount)| *hours.entry(hour).or_default() += amount);
            }
        }
        let rows = tally.days.iter().map(|(key @ (name, measure, day), (count, hours))| {
            let which = (
                days::id.eq(id(key)),
                days::warehouse.eq(warehouse),
                days::measure.eq(measure.to_string()),
                days::name.eq(name.as_str()),
                days::day.eq(day),
            );
            Ok((
                which,
                days::amount.eq(count.amount),
                days::first_at.eq(count.first_at.naive()),
                days::last_at.eq(count.last_at.naive()),
                days::hours.eq(serde_json::to_string(hours)?),
            ))
        });
        replace!(self, days.id in ids, rows.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    fn add_readers(&mut self, WarehouseId(warehouse): WarehouseId, tally: &mut Tally) -> Result<()> {
        let id = |(name, reader): &(_, String)| key_of(&[&format!("{warehouse} {name}"), reader]);
        let ids: Vec<i64> = tally.readers.keys().map(id).collect();
        let known: Vec<ReaderRow> = by_ids!(self, ids.iter().copied(), |ids| {
            readers::table.filter(readers::id.eq_any(ids)).select(READER)
        })?;
        for row in known {
            tally.add_reader((row.name, row.reader), row.count, row.columns.0.iter().map(|(column, at)| (column, *at)));
        }
        let rows = tally.readers.iter().map(|(key @ (name, reader), (count, columns))| {
            let which = (
                readers::id.eq(id(key)),
                readers::warehouse.eq(warehouse),
                readers::name.eq(name.as_str()),
                readers::reader.eq(reader),
            );
            Ok((
                which,
                readers::amount.eq(count.amount),
                readers::first_at.eq(count.first_at.naive()),
                readers::last_at.eq(count.last_at.naive()),
                readers::columns_read.eq(serde_json::to_string(columns)?),
            ))
        });
        replace!(self, readers.id in ids, rows.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    fn add_unparsed(&mut self, WarehouseId(warehouse): WarehouseId, mut tally: Tally) -> Result<()> {
        let (new, own) =
            (std::mem::take(&mut tally.unparsed), unparsed::table.filter(unparsed::warehouse.eq(warehouse)));
        if new.is_empty() {
            return Ok(());
        }
        tally.unparsed = own.select(UNPARSED).load::<(String, Count)>(self.connection)?.into_iter().collect();
        for (text, count) in new {
            let has_room = (tally.unparsed.len() as i64) < MOST_UNPARSED || tally.unparsed.contains_key(&text);
            tally.add_unparsed(if has_room { &text } else { FURTHER_UNPARSED }, count);
        }
        let rows = tally.unparsed.iter().map(|(text, count)| {
            let which = (
                unparsed::id.eq(key_of(&[&warehouse.to_string(), text])),
                unparsed::warehouse.eq(warehouse),
                unparsed::statement.eq(text),
            );
            (
                which,
                unparsed::amount.eq(count.amount),
                unparsed::first_at.eq(count.first_at.naive()),
                unparsed::last_at.eq(count.last_at.naive()),
            )
        });
        replace!(self, unparsed.warehouse in [warehouse], Vec::from_iter(rows));
        Ok(())
    }
}
