//! Reads the model's types straight from columns.

use chrono::NaiveDateTime;
use diesel::backend::Backend;
use diesel::deserialize::{self, FromSql, Queryable};
use diesel::expression::SqlLiteral;
use diesel::sql_types::{BigInt, Bool, Text, Timestamp};
use serde::de::DeserializeOwned;

use crate::model::batch_id::BatchId;
use crate::model::lineage::name::NodeKind;
use crate::model::moment::Moment;
use crate::model::notice::DeliveryState;
use crate::model::overrides::OverrideKind;
use crate::model::release::{MoveKind, MoveState};
use crate::model::role::Role;
use crate::model::state::{AttemptState, RunKind, RunState, Stream};
use crate::model::table::TableName;
use crate::model::timetable::catch_up::SkipReason;
use crate::model::usage::tally::Measure;
use crate::model::version::{ChangeType, Version};

macro_rules! read_as {
    ($sql:ty, $raw:ty, $convert:expr, $([$($generics:tt)*] $target:ty),+) => {$(
        impl<DB: Backend, $($generics)*> FromSql<$sql, DB> for $target where $raw: FromSql<$sql, DB> {
            fn from_sql(value: DB::RawValue<'_>) -> deserialize::Result<Self> {
                let convert: fn($raw) -> deserialize::Result<Self> = $convert;
                convert(<$raw>::from_sql(value)?)
            }
        }

        impl<DB: Backend, $($generics)*> Queryable<$sql, DB> for $target where $raw: FromSql<$sql, DB> {
            type Row = Self;

            fn build(row: Self) -> deserialize::Result<Self> {
                Ok(row)
            }
        }
    )+};
}

read_as!(BigInt, i64, |id| Ok(Self(id)), [] BatchId);
read_as!(Timestamp, NaiveDateTime, |time| Ok(time.and_utc().into()), [] Moment);
read_as!(Text, String, |name| Ok(name.into()), [] TableName);
read_as!(Text, String, |word| Ok(word.parse()?), [] RunState, [] AttemptState, [] RunKind, [] Stream, [] Role);
read_as!(Text, String, |word| Ok(word.parse()?), [] OverrideKind, [] SkipReason, [] DeliveryState);
read_as!(Text, String, |word| Ok(word.parse()?), [] Version, [] ChangeType, [] MoveKind, [] MoveState, [] NodeKind, [] Measure);
read_as!(Text, String, |text| Ok(Self(serde_json::from_str(&text)?)), [T: DeserializeOwned] Json<T>);

/// A text column that holds JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

diesel::define_sql_function!(fn lower(text: Text) -> Text);

/// Whether a column, or an expression, has the text in it.
macro_rules! contains {
    ($searched:expr, $text:expr) => {
        $searched
            .like(format!("%{}%", $crate::repository::columns::escaped($text)))
            .escape($crate::repository::columns::ESCAPE)
            .and($crate::repository::columns::planned_anew())
    };
}
pub(super) use contains;

/// For a `LIKE` pattern with `.escape(ESCAPE)`.
pub fn escaped(text: &str) -> String {
    text.replace('\0', "").replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

pub const ESCAPE: char = '!';

/// A condition that always holds, and keeps its statement from being prepared. PostgreSQL would soon settle on one plan
/// for all values, which is slow for a rare one, and would escape a `LIKE` pattern anew for each row.
pub fn planned_anew() -> SqlLiteral<Bool> {
    diesel::dsl::sql("TRUE")
}
