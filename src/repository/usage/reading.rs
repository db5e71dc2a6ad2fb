//! Reads the counts of use.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use diesel::dsl::{count_star, max, min, sql};
use diesel::prelude::*;
use diesel::sql_types::BigInt;

use super::schema::{
    usage_days as days, usage_readers as readers, usage_unparsed as unparsed, usage_warehouses as warehouses,
};
use crate::model::error::Result;
use crate::model::lineage::name::key_of;
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::usage::record::Record;
use crate::model::usage::tally::{Count, Hours, Measure};
use crate::repository::backend::on_either;
use crate::repository::columns::Json;
use crate::repository::db::Db;

/// One connection of one environment.
#[derive(Clone, Copy)]
pub struct WarehouseId(pub(super) i64);

#[derive(Queryable)]
pub struct DayRow {
    pub name: TableName,
    pub measure: Measure,
    pub day: NaiveDate,
    pub count: Count,
    pub hours: Json<Hours>,
}

#[derive(Queryable)]
pub struct ReaderRow {
    pub name: TableName,
    pub reader: String,
    pub count: Count,
    pub columns: Json<BTreeMap<String, Moment>>,
}

pub(super) const DAY: (
    days::name,
    days::measure,
    days::day,
    (days::amount, days::first_at, days::last_at),
    days::hours,
) = (days::name, days::measure, days::day, (days::amount, days::first_at, days::last_at), days::hours);
pub(super) const READER: (
    readers::name,
    readers::reader,
    (readers::amount, readers::first_at, readers::last_at),
    readers::columns_read,
) = (readers::name, readers::reader, (readers::amount, readers::first_at, readers::last_at), readers::columns_read);
pub(super) const UNPARSED: (unparsed::statement, (unparsed::amount, unparsed::first_at, unparsed::last_at)) =
    (unparsed::statement, (unparsed::amount, unparsed::first_at, unparsed::last_at));

type CountColumns = (BigInt, diesel::sql_types::Timestamp, diesel::sql_types::Timestamp);

impl<DB: diesel::backend::Backend> Queryable<CountColumns, DB> for Count
where
    (i64, Moment, Moment): diesel::deserialize::FromStaticSqlRow<CountColumns, DB>,
{
    type Row = (i64, Moment, Moment);

    fn build((amount, first_at, last_at): Self::Row) -> diesel::deserialize::Result<Self> {
        Ok(Self { amount, first_at, last_at })
    }
}

impl WarehouseId {
    pub fn of(environment: &str, connection: &str) -> Self {
        Self(key_of(&[environment, connection]))
    }
}

impl Db<'_> {
    /// By connection.
    pub fn usage_records(&mut self, environment: &str) -> Result<BTreeMap<String, Record>> {
        let own = warehouses::table
            .filter(warehouses::environment.eq(environment))
            .select((warehouses::connection, warehouses::content));
        Ok(own
            .load::<(String, Json<Record>)>(self.connection)?
            .into_iter()
            .map(|(connection, record)| (connection, record.0))
            .collect())
    }

    /// For each table or index, also the number of days on which it has any.
    pub fn usage_totals(
        &mut self,
        warehouse: WarehouseId,
        measure: Measure,
        from: NaiveDate,
    ) -> Result<HashMap<TableName, (Count, i64)>> {
        let own = days::warehouse.eq(warehouse.0).and(days::measure.eq(measure.to_string())).and(days::day.ge(from));
        let count = (
            sql::<BigInt>("CAST(SUM(amount) AS BIGINT)"),
            min(days::first_at).assume_not_null(),
            max(days::last_at).assume_not_null(),
        );
        let totals = days::table.filter(own).group_by(days::name).select((days::name, (count, count_star())));
        Ok(on_either!(self.connection, |inner| totals.load(inner))?.into_iter().collect())
    }

    /// Oldest first.
    pub fn usage_days(
        &mut self,
        warehouse: WarehouseId,
        measure: Measure,
        name: &TableName,
        from: NaiveDate,
    ) -> Result<Vec<DayRow>> {
        let own = days::warehouse
            .eq(warehouse.0)
            .and(days::measure.eq(measure.to_string()))
            .and(days::name.eq(name.as_str()));
        Ok(days::table.filter(own.and(days::day.ge(from))).order(days::day).select(DAY).load(self.connection)?)
    }

    pub fn sizes_on(&mut self, warehouse: WarehouseId, dates: &[NaiveDate]) -> Result<Vec<(TableName, Moment, i64)>> {
        let own = days::warehouse
            .eq(warehouse.0)
            .and(days::measure.eq(Measure::Bytes.to_string()))
            .and(days::day.eq_any(dates));
        Ok(days::table.filter(own).select((days::name, days::last_at, days::amount)).load(self.connection)?)
    }

    /// By table.
    pub fn reader_counts(&mut self, warehouse: WarehouseId, from: Moment) -> Result<HashMap<TableName, i64>> {
        let own = readers::table.filter(readers::warehouse.eq(warehouse.0).and(readers::last_at.ge(from.naive())));
        Ok(own
            .group_by(readers::name)
            .select((readers::name, count_star()))
            .load(self.connection)?
            .into_iter()
            .collect())
    }

    /// Those who have read the table since then. The most frequent come first.
    pub fn usage_readers(&mut self, warehouse: WarehouseId, table: &TableName, from: Moment) -> Result<Vec<ReaderRow>> {
        let own = readers::warehouse
            .eq(warehouse.0)
            .and(readers::name.eq(table.as_str()))
            .and(readers::last_at.ge(from.naive()));
        Ok(readers::table
            .filter(own)
            .order((readers::amount.desc(), readers::reader))
            .select(READER)
            .load(self.connection)?)
    }

    /// The most frequent first.
    pub fn unparsed_statements(&mut self, warehouse: WarehouseId, from: Moment) -> Result<Vec<(String, Count)>> {
        let own = unparsed::table.filter(unparsed::warehouse.eq(warehouse.0).and(unparsed::last_at.ge(from.naive())));
        Ok(own.order((unparsed::amount.desc(), unparsed::statement)).select(UNPARSED).load(self.connection)?)
    }
}
