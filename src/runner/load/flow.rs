//! One query's rows on their way to a target: checked, counted, and given the target's types.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{nullif, sum_checked};
use arrow::datatypes::{DataType, Decimal128Type, DecimalType};

use super::checks::Checks;
use super::exact;
use super::query::Query;
use super::rejects::Rejects;
use crate::model::column::{ColumnType, MAX_PRECISION};
use crate::model::definition::load::Load;
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::warehouse::load::checks::TOTALS_PLACES;
use crate::warehouse::load::stage::{DELETED, LINE};

pub struct Flow {
    pub query: Query,
    pub checks: Checks,
    pub offered: i64,
    pub rejected: i64,
    /// Of the columns that a check compares with the table's, with the rejected rows.
    totals: BTreeMap<String, i128>,
}

impl Flow {
    pub fn new(query: Query, load: Option<&Load>, target: Option<&TableTarget>) -> Self {
        let totalled = target
            .iter()
            .flat_map(|target| &target.checks)
            .filter(|check| check.against.is_none())
            .flat_map(|check| &check.total);
        let checks = Checks::new(load, target, query.columns.iter().map(|(name, _)| name.clone()).collect());
        Self { totals: totalled.map(|name| (name.to_string(), 0)).collect(), query, checks, offered: 0, rejected: 0 }
    }

    pub fn names(&self) -> Vec<String> {
        self.query.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn kinds(&self) -> Vec<ColumnType> {
        self.query.columns.iter().map(|(_, kind)| *kind).collect()
    }

    /// The next rows that pass the checks, in the given types. After those come the line and `deleted_when`'s answer.
    pub fn next(&mut self, kinds: &[ColumnType], rejects: &Rejects) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.query.next_batch()? else { return Ok(None) };
        self.add_up(&batch)?;
        let offered = batch.num_rows() as i64;
        let rows = self.checks.apply(batch, rejects)?;
        (self.offered, self.rejected) = (self.offered + offered, self.rejected + offered - rows.num_rows() as i64);

        let names = || self.query.columns.iter().map(|(name, _)| name.as_str());
        let fit = |((array, kind), name): ((&ArrayRef, &ColumnType), &str)| {
            exact::convert(array, &kind.arrow()).map_err(|error| error.within(format!("the table's column `{name}`")))
        };
        let arrays = rows.columns().iter().zip(kinds).zip(names()).map(fit).collect::<Result<Vec<_>>>()?;
        let hidden = [LINE, DELETED].into_iter().filter_map(|name| Some((name, rows.column_by_name(name)?.clone())));
        Ok(Some(RecordBatch::try_from_iter(names().zip(arrays).chain(hidden))?))
    }

    pub fn total(&self, column: &str) -> Option<String> {
        let text = Decimal128Type::format_decimal(*self.totals.get(column)?, MAX_PRECISION, TOTALS_PLACES as i8);
        Some(text.trim_end_matches('0').trim_end_matches('.').to_owned())
    }

    fn add_up(&mut self, batch: &RecordBatch) -> Result<()> {
        for (name, total) in &mut self.totals {
            let is_exact = |array: &&ArrayRef| {
                matches!(ColumnType::of_arrow(array.data_type()), Some(ColumnType::Int | ColumnType::Decimal { .. }))
            };
            let wrong = || {
                Error::invalid(format!(
                    "`total` needs an int or a decimal among the load's columns, and `{name}` is none"
                ))
                .quoting_nothing()
            };
            let mut values = exact::convert(
                batch.column_by_name(name).filter(is_exact).ok_or_else(wrong)?,
                &DataType::Decimal128(MAX_PRECISION, TOTALS_PLACES as i8),
            )?;
            if let Some(deleted) = batch.column_by_name(DELETED) {
                values = nullif(&values, deleted.as_boolean())?;
            }
            *total = total.saturating_add(sum_checked(values.as_primitive::<Decimal128Type>())?.unwrap_or(0));
        }
        Ok(())
    }
}
