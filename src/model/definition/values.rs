//! Values in definitions that can be written in more than one way.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{Error as _, Unexpected};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::spellings::LengthOfTime;
use crate::model::decimal::significant_digits;
use crate::model::param::{Param, ParamType, Params};

/// A length of time: "90s", "15m", "2 hours", or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(inline)]
pub struct Span(#[schemars(with = "LengthOfTime")] pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const LONGEST: Duration = Duration::from_secs(1000 * 366 * 24 * 3600);
        let span = match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(seconds) => seconds.try_into().ok().map(Duration::from_secs),
            toml::Value::String(text) => humantime::parse_duration(&text).ok(),
            _ => None,
        };
        let span = span.filter(|span| *span <= LONGEST).map(Self);
        span.ok_or_else(|| D::Error::custom("expected a length of time, such as \"90s\", \"15m\" or \"2 hours\""))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// Reads `"a"` as `["a"]`.
pub fn one_or_more<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let items = match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(items) => items,
        single => vec![single],
    };
    let text = |item: toml::Value| match item {
        toml::Value::String(text) => Ok(text.into()),
        other => Err(D::Error::invalid_type(Unexpected::Other(other.type_str()), &"text, or a list of texts")),
    };
    items.into_iter().map(text).collect()
}

/// Text, a number or a date, with or without quotes.
pub fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Declared>::deserialize(deserializer)?.map(|Declared(param)| param.value))
}

/// An empty list must not pass for encryption.
pub fn recipients<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Some(one_or_more(deserializer)?)
        .filter(|list| !list.is_empty())
        .ok_or_else(|| D::Error::custom("list at least one recipient"))
}

/// Reads `{ connection = "erp", path = "a.csv" }` as `"erp:a.csv"`.
pub fn file_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, deny_unknown_fields)]
    enum Written {
        Text(String),
        Parts { connection: String, path: String },
    }
    match Written::deserialize(deserializer) {
        Ok(Written::Text(text)) => Ok(text),
        Ok(Written::Parts { connection, path }) => Ok(format!("{connection}:{path}")),
        Err(_) => {
            Err(D::Error::custom("write a path, a URL, or a file server's connection and a path: \"erp:out/*.csv\""))
        }
    }
}

pub fn optional_file_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    file_address(deserializer).map(Some)
}

/// Reads `[params]`, where each value keeps the type that TOML gave it.
pub fn params<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Params, D::Error> {
    let declared = BTreeMap::<String, Declared>::deserialize(deserializer)?;
    Ok(declared.into_iter().map(|(name, Declared(param))| (name, param)).collect())
}

struct Declared(Param);

impl<'de> Deserialize<'de> for Declared {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (kind, text) = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => (ParamType::Text, text),
            toml::Value::Integer(number) => (ParamType::Int, number.to_string()),
            toml::Value::Boolean(flag) => (ParamType::Bool, flag.to_string()),
            toml::Value::Float(number) if significant_digits(&number.to_string()) > 15 => {
                return Err(D::Error::custom("TOML rounds a number of over 15 digits; put it in quotes"));
            }
            toml::Value::Float(number) => (ParamType::Decimal, number.to_string()),
            toml::Value::Datetime(time) => match (time.date, time.time, time.offset) {
                (Some(_), None, _) => (ParamType::Date, time.to_string()),
                (Some(_), Some(_), None) => (ParamType::Timestamp, time.to_string()),
                _ => (ParamType::Text, time.to_string()),
            },
            toml::Value::Array(_) | toml::Value::Table(_) => {
                return Err(D::Error::custom("a parameter is text, a number, true or false, or a date"));
            }
        };
        Param::parse(kind, &text).map(Self).map_err(D::Error::custom)
    }
}
