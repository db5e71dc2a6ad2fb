//! The SQL for the columns that loads keep up, whatever a table calls them and however it writes its flags.
//! A `prefix` is an alias with its dot, or empty.

use chrono::NaiveDate;

use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::definition::target::OwnColumns;
use crate::model::error::{Error, Result};
use crate::model::table::TableName;
use crate::warehouse::connection::{Connection, TableColumn, find};
use crate::warehouse::dialect::{Dialect, literal, quote, quote_table};

pub const UNKNOWN_MEMBER: i64 = -1;
pub const BEGINNING_OF_TIME: NaiveDate = NaiveDate::from_ymd_opt(1, 1, 1).expect("a valid date");

pub struct Own {
    pub names: OwnColumns,
    /// All of the table's.
    pub columns: Vec<TableColumn>,
    pub batch: String,
    pub updated: String,
    pub from: String,
    pub to: String,
    dialect: Dialect,
}

impl Own {
    pub fn new(dialect: Dialect, names: &OwnColumns, columns: Vec<TableColumn>) -> Self {
        let [batch, updated, from, to] =
            [&names.batch_id, &names.updated_batch_id, &names.valid_from, &names.valid_to].map(|name| quote(name));
        Self { names: names.clone(), columns, batch, updated, from, to, dialect }
    }

    pub fn has(&self, column: &str) -> bool {
        find(&self.columns, column).is_some()
    }

    pub fn kind(&self, column: &str) -> Option<ColumnType> {
        find(&self.columns, column)?.kind
    }

    /// The type of `valid_from`.
    pub fn period(&self) -> Option<ColumnType> {
        self.kind(&self.names.valid_from)
    }

    pub fn date(&self, date: NaiveDate) -> String {
        self.dialect.time_as(self.dialect.date(date), ColumnType::Date, self.period())
    }

    pub fn flag(&self, column: &str, value: bool) -> String {
        match (self.kind(column), if value { &self.names.yes } else { &self.names.no }) {
            (Some(ColumnType::Bool), _) => value.to_string(),
            (_, Some(word)) => literal(word),
            _ => u8::from(value).to_string(),
        }
    }

    pub fn is_set(&self, prefix: &str, column: &str) -> String {
        match self.kind(column) {
            Some(ColumnType::Bool) => format!("{prefix}{}", quote(column)),
            _ => format!("{prefix}{} = {}", quote(column), self.flag(column, true)),
        }
    }

    /// True for every row of a table without history.
    pub fn is_current(&self, prefix: &str) -> String {
        if self.has(&self.names.is_current) { self.is_set(prefix, &self.names.is_current) } else { "true".to_owned() }
    }

    /// When the version last began or ended.
    pub fn last_change(&self, prefix: &str) -> String {
        format!("case when {} then {prefix}{} else {prefix}{} end", self.is_current(prefix), self.from, self.to)
    }

    pub fn covers(&self, prefix: &str, time: &str) -> String {
        let Self { from, to, .. } = self;
        format!("{prefix}{from} <= {time} and ({prefix}{to} is null or {time} < {prefix}{to})")
    }

    /// The batch ID that wrote the row last.
    pub fn writer(&self, prefix: &str) -> String {
        match self.has(&self.names.updated_batch_id) {
            true => format!("coalesce({prefix}{}, {prefix}{})", self.updated, self.batch),
            false => format!("{prefix}{}", self.batch),
        }
    }

    /// For a `set` clause: these flags, where the table has them, and the batch ID of the change.
    pub fn stamp(&self, id: BatchId, flags: &[(Option<&str>, bool)]) -> String {
        let set = |(column, value): &(Option<&str>, bool)| {
            column.map(|name| format!("{} = {}, ", quote(name), self.flag(name, *value)))
        };
        format!("{}{} = {id}", flags.iter().filter_map(set).collect::<String>(), self.updated)
    }

    /// The `set` clause that ends a version.
    pub fn closing(&self, at: &str, id: BatchId, is_deleted: bool) -> String {
        let flags = [(Some(&*self.names.is_current), false), (self.names.is_deleted.as_deref(), is_deleted)];
        format!("{} = {at}, {}", self.to, self.stamp(id, &flags))
    }

    /// The own columns of a new row, and their values. With `since`, it is a current version.
    pub fn opening(&self, id: BatchId, since: Option<&str>, is_inferred: bool) -> (String, String) {
        let names = &self.names;
        let mut all = vec![(self.batch.clone(), id.to_string())];
        all.extend(since.map(|since| (self.from.clone(), since.to_owned())));
        all.extend(since.and(names.open_end.as_deref()).map(|end| (self.to.clone(), literal(end))));
        let flags = [
            (since.map(|_| &names.is_current), true),
            (names.is_inferred.as_ref(), is_inferred),
            (names.is_deleted.as_ref(), false),
        ];
        all.extend(
            flags.into_iter().filter_map(|(name, value)| name.map(|name| (quote(name), self.flag(name, value)))),
        );
        let (columns, values): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        (columns.join(", "), values.join(", "))
    }

    /// A flag in words that the load does not expect would have it find no current member.
    pub fn check_flag(&self, warehouse: &mut dyn Connection, table: &TableName) -> Result<()> {
        let name = &self.names.is_current;
        let [yes, no] = [true, false].map(|value| self.flag(name, value));
        let is_sound = match (self.kind(name), self.dialect) {
            _ if !self.has(name) => true,
            (Some(ColumnType::Bool), Dialect::Postgres) => true,
            (Some(ColumnType::Text), _) if self.names.yes.is_none() => false,
            _ => !warehouse.any(&format!("{} where {} not in ({yes}, {no})", quote_table(table), quote(name)))?,
        };
        is_sound.then_some(()).ok_or_else(|| {
            Error::invalid(format!(
                "{table}.{name} must be a boolean, or hold only the words that `own_columns` names, as in {{ yes = \"Y\", no = \"N\" }}"
            ))
            .quoting_nothing()
        })
    }
}
