//! Parameters: text with a type, so that SQL can bind a number as a number.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use chrono::{NaiveDate, NaiveDateTime};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::batch_id::BatchId;
use super::decimal;
use super::error::{Error, Result};
use super::window::Window;
use super::wording::excerpt;
use super::words::words;

/// The parameters that every job has. Nothing can set them.
pub const BUILT_IN: [&str; 6] =
    ["business_date", "window_start", "window_end", "batch_id", "environment", "project_dir"];

/// A value becomes an environment variable, which the kernel limits to 128 KiB.
pub const MAX_VALUE_BYTES: usize = 64 * 1024;

words! {
    pub enum ParamType {
        Text,
        Int,
        Decimal,
        Bool,
        Date,
        Timestamp,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Param {
    pub value: String,
    #[serde(rename = "type")]
    pub kind: ParamType,
}

pub type Params = BTreeMap<String, Param>;

/// Values as somebody typed them or a job gave them. They are never read as templates.
pub type Values = BTreeMap<String, String>;

impl Param {
    pub fn new(kind: ParamType, value: impl Display) -> Self {
        Self { value: value.to_string(), kind }
    }

    pub fn text(value: impl Display) -> Self {
        Self::new(ParamType::Text, value)
    }

    pub fn int(value: i64) -> Self {
        Self::new(ParamType::Int, value)
    }

    /// Reads a typed-in value as the type that the parameter was declared with.
    pub fn parse(kind: ParamType, text: &str) -> Result<Self> {
        check_value(text)?;
        let plain = text.trim();
        let is_decimal = || !plain.contains(['e', 'E']) && decimal::parse(plain, 38, 18).is_ok();
        let (parsed, expected) = match kind {
            ParamType::Text => return Ok(Self::text(text)),
            ParamType::Int => (plain.parse().ok().map(Self::int), "a whole number"),
            ParamType::Decimal => (is_decimal().then(|| Self::new(kind, plain)), "a number such as 1.25"),
            ParamType::Bool => (plain.to_lowercase().parse::<bool>().ok().map(|v| Self::new(kind, v)), "true or false"),
            ParamType::Date => (parse_date(plain).ok().map(|v| Self::new(kind, v)), "a date such as 2024-05-29"),
            ParamType::Timestamp => {
                (parse_timestamp(plain).map(|v| Self::new(kind, v)), "a time such as 2024-05-29 14:30:00")
            }
        };
        parsed.ok_or_else(|| Error::invalid(format!("`{}` is not {expected}", excerpt(text))))
    }

    /// For an output that nothing declares: a plainly written whole number is one, and the rest is text.
    pub fn undeclared(text: &str) -> Self {
        text.parse().ok().map(Self::int).filter(|number| number.value == text).unwrap_or_else(|| Self::text(text))
    }
}

/// A value in JSON, where programs send a number as a number.
pub fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Number(number)
            if number.is_f64() && decimal::significant_digits(&number.to_string()) > 15 =>
        {
            Err(D::Error::custom("JSON rounds a number of over 15 digits; put it in quotes"))
        }
        plain @ (serde_json::Value::Number(_) | serde_json::Value::Bool(_)) => Ok(plain.to_string()),
        _ => Err(D::Error::custom("a parameter is text, a number, or true or false")),
    }
}

pub fn scalars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Values, D::Error> {
    #[derive(Deserialize)]
    struct Scalar(#[serde(deserialize_with = "scalar")] String);

    let given = BTreeMap::<String, Scalar>::deserialize(deserializer)?;
    Ok(given.into_iter().map(|(name, Scalar(value))| (name, value)).collect())
}

pub fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<NaiveDate, D::Error> {
    parse_date(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

pub fn optional_date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<NaiveDate>, D::Error> {
    Option::<String>::deserialize(deserializer)?.map(|text| parse_date(&text).map_err(D::Error::custom)).transpose()
}

pub fn check_value(text: &str) -> Result<()> {
    if text.len() > MAX_VALUE_BYTES {
        return Err(Error::invalid(format!("the value is over the limit of {} KiB", MAX_VALUE_BYTES / 1024)));
    }
    if text.contains('\0') {
        return Err(Error::invalid("the value holds a NUL character"));
    }
    Ok(())
}

pub fn parse_date(text: &str) -> Result<NaiveDate> {
    let text = text.trim();
    let has_full_year = text.find('-') == Some(4) && text.starts_with(|c: char| c.is_ascii_digit());
    text.parse().ok().filter(|_| has_full_year).ok_or_else(|| {
        Error::invalid(format!("`{}` is not a date; write it as year-month-day, such as 2024-05-29", excerpt(text)))
    })
}

pub fn parse_timestamp(text: &str) -> Option<NaiveDateTime> {
    let text = text.trim().replacen(' ', "T", 1);
    let to_the_minute = || NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M").ok();
    text.parse().ok().or_else(to_the_minute).or_else(|| Some(parse_date(&text).ok()?.into()))
}

/// A parameter as a run records it: the value, with secrets by name only, and which level gave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecordedParam {
    pub value: String,
    pub origin: String,
}

impl RecordedParam {
    /// Whether a step or a batch has set it, so that the job would not get it by itself.
    pub fn is_of_its_place(&self) -> bool {
        self.origin.starts_with("step ") || self.origin.starts_with("batch ")
    }

    /// Whether the job, run by itself today, would get it from the same source.
    pub fn is_the_jobs_own(&self) -> bool {
        self.origin.starts_with("job ") || self.origin.starts_with("environment ")
    }
}

pub type RecordedParams = BTreeMap<String, RecordedParam>;

/// The values of [`BUILT_IN`].
pub fn built_in(
    environment: &str,
    business_date: NaiveDate,
    window: Window,
    batch_id: BatchId,
    project_dir: &Path,
) -> Params {
    let values = [
        Param::new(ParamType::Date, business_date),
        Param::new(ParamType::Timestamp, window.start),
        Param::new(ParamType::Timestamp, window.end),
        Param::int(batch_id.0),
        Param::text(environment),
        Param::text(project_dir.display()),
    ];
    BUILT_IN.map(str::to_owned).into_iter().zip(values).collect()
}
