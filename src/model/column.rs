//! The types that a column can have, and how columns are named.

use std::fmt::{self, Display};
use std::str::FromStr;

use arrow::array::{Array, ArrayRef};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, TimeUnit};
use arrow::util::display::FormatOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::Error;
use super::name::hint;

pub const MAX_PRECISION: u8 = 38;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum ColumnType {
    #[default]
    Text,
    Int,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Float,
    Bool,
    Date,
    Timestamp,
    Timestamptz,
}

impl ColumnType {
    pub fn decimal(precision: u8, scale: u8) -> Option<Self> {
        ((1..=MAX_PRECISION).contains(&precision) && scale <= precision).then_some(Self::Decimal { precision, scale })
    }

    /// Reads `(p,s)` or `(p)`.
    pub fn decimal_from_size(size: &str) -> Option<Self> {
        let size = size.trim().strip_prefix('(')?.strip_suffix(')')?;
        let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
        Self::decimal(precision.trim().parse().ok()?, scale.trim().parse().ok()?)
    }

    pub fn arrow(self) -> DataType {
        match self {
            Self::Text => DataType::Utf8,
            Self::Int => DataType::Int64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::Float => DataType::Float64,
            Self::Bool => DataType::Boolean,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        }
    }

    /// The type in which values of an Arrow type are stored, if there is one.
    pub fn of_arrow(data_type: &DataType) -> Option<Self> {
        use DataType as Arrow;
        Some(match data_type {
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View | Arrow::Null => Self::Text,
            Arrow::Decimal32(precision, scale)
            | Arrow::Decimal64(precision, scale)
            | Arrow::Decimal128(precision, scale)
            | Arrow::Decimal256(precision, scale) => {
                // A negative scale stands for zeros before the point.
                let precision = precision + scale.min(&0).unsigned_abs();
                Self::decimal(precision.min(MAX_PRECISION), scale.max(&0).unsigned_abs())?
            }
            Arrow::Boolean => Self::Bool,
            Arrow::Date32 | Arrow::Date64 => Self::Date,
            Arrow::Timestamp(_, None) => Self::Timestamp,
            Arrow::Timestamp(_, Some(_)) => Self::Timestamptz,
            Arrow::Dictionary(_, values) => Self::of_arrow(values)?,
            other if other.is_integer() => Self::Int,
            other if other.is_floating() => Self::Float,
            _ => return None,
        })
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Decimal { .. } | Self::Float)
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Timestamptz)
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        const NAMES: [&str; 8] = ["text", "int", "decimal(p,s)", "float", "bool", "date", "timestamp", "timestamptz"];
        Ok(match text.trim().to_lowercase().as_str() {
            "text" => Self::Text,
            "int" => Self::Int,
            "float" => Self::Float,
            "bool" => Self::Bool,
            "date" => Self::Date,
            "timestamp" => Self::Timestamp,
            "timestamptz" => Self::Timestamptz,
            other => match other.strip_prefix("decimal") {
                Some(size) => Self::decimal_from_size(size).ok_or_else(|| {
                    Error::invalid(format!(
                        "`{text}` needs a precision of 1 to {MAX_PRECISION} and a scale that is no larger, as in `decimal(15,2)`"
                    ))
                })?,
                None => return Err(Error::invalid(format!("unknown type `{text}`{}", hint(other, NAMES)))),
            },
        })
    }
}

impl Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Int => "int",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Timestamptz => "timestamptz",
        })
    }
}

impl TryFrom<String> for ColumnType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<ColumnType> for String {
    fn from(kind: ColumnType) -> Self {
        kind.to_string()
    }
}

/// The name of the column under a heading: "Unit Price (USD)" gives `unit_price_usd`.
pub fn column_name(heading: &str) -> String {
    let lower = heading.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Equal for headings that differ only in case, spacing and punctuation.
pub fn heading_key(heading: &str) -> String {
    heading.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// An array's values as SQL writes them: times with a space in the middle, and in UTC if they have a zone.
pub fn as_text(array: &dyn Array) -> Result<ArrayRef, Error> {
    let format_options = FormatOptions::new()
        .with_display_error(false)
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
        .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"));
    Ok(cast_with_options(array, &DataType::Utf8, &CastOptions { safe: false, format_options })?)
}
