//! The rows of a date dimension.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Date32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Date32Type;
use chrono::{Datelike, NaiveDate};

use super::column::ColumnType;
use super::ddl::Columns;
use super::definition::target::TableTarget;
use super::error::{Error, Result};
use super::param::parse_date;

pub const DATE_COLUMN: &str = "date";
const MOST_YEARS: i32 = 500;

pub fn days(target: &TableTarget) -> Result<Vec<NaiveDate>> {
    let [first, last] = [&target.first, &target.last].map(|text| parse_date(text.as_deref().unwrap_or_default()));
    let (first, last) =
        (first.map_err(|error| error.within("`first`"))?, last.map_err(|error| error.within("`last`"))?);
    if last < first || last.year() - first.year() > MOST_YEARS {
        return Err(Error::invalid(format!("`last` must be from `first`, {first}, to {MOST_YEARS} years after it")));
    }
    Ok(first.iter_days().take_while(|day| *day <= last).collect())
}

pub fn columns(target: &TableTarget) -> Result<Columns> {
    let typed = |field: &arrow::datatypes::FieldRef| {
        (field.name().clone(), ColumnType::of_arrow(field.data_type()).unwrap_or_default())
    };
    Ok(rows(target, &[])?.schema().fields().iter().map(typed).collect())
}

pub fn rows(target: &TableTarget, days: &[NaiveDate]) -> Result<RecordBatch> {
    let number =
        |of: &dyn Fn(&NaiveDate) -> i64| Arc::new(Int64Array::from_iter_values(days.iter().map(of))) as ArrayRef;
    let flag = |of: &dyn Fn(&NaiveDate) -> bool| {
        Arc::new(days.iter().map(|day| Some(of(day))).collect::<BooleanArray>()) as ArrayRef
    };
    let text = |form: &str| {
        Arc::new(StringArray::from_iter_values(days.iter().map(|day| day.format(form).to_string()))) as ArrayRef
    };
    let is_weekend = |day: &NaiveDate| day.weekday().number_from_monday() > 5;
    let is_off = |day: &NaiveDate| {
        if target.calendar.is_some() { target.days_off.binary_search(day).is_ok() } else { is_weekend(day) }
    };
    let starts = target.fiscal_year_starts.unwrap_or(1);
    let surrogate = target.surrogate();
    Ok(RecordBatch::try_from_iter([
        (&*surrogate, number(&|day| i64::from(day.year()) * 10_000 + i64::from(day.month() * 100 + day.day()))),
        (DATE_COLUMN, Arc::new(Date32Array::from_iter_values(days.iter().copied().map(Date32Type::from_naive_date)))),
        ("year", number(&|day| day.year().into())),
        ("quarter", number(&|day| day.quarter().into())),
        ("month", number(&|day| day.month().into())),
        ("month_name", text("%B")),
        ("day", number(&|day| day.day().into())),
        ("day_of_week", number(&|day| day.weekday().number_from_monday().into())),
        ("day_name", text("%A")),
        ("iso_year", number(&|day| day.iso_week().year().into())),
        ("iso_week", number(&|day| day.iso_week().week().into())),
        ("is_weekend", flag(&is_weekend)),
        ("is_working_day", flag(&|day| !is_off(day))),
        ("is_month_end", flag(&|day| day.succ_opt().is_none_or(|next| next.day() == 1))),
        ("fiscal_year", number(&|day| i64::from(day.year()) + i64::from(starts > 1 && day.month() >= starts))),
        ("fiscal_quarter", number(&|day| ((day.month() + 12 - starts) % 12 / 3 + 1).into())),
    ])?)
}
