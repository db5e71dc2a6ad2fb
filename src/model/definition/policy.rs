//! `policies/NAME.toml`.

use serde::Deserialize;

use super::values::one_or_more;
use crate::model::table::TableName;

pub const FOREVER: &str = "forever";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    #[serde(deserialize_with = "one_or_more")]
    pub tables: Vec<TableName>,
    pub keep: String,
    pub date_column: Option<String>,
    #[expect(dead_code, reason = "reading it checks its type, and no feature uses it")]
    pub reason: Option<String>,
    pub archive: Option<Archive>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    pub to: String,
    pub keep: Option<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    #[expect(dead_code, reason = "reading it checks its type, and no feature uses it")]
    pub recipients: Vec<String>,
}

/// "forever", or a whole number of days, weeks, months or years.
pub fn is_period(text: &str) -> bool {
    let counted = text.split_once(' ').is_some_and(|(count, unit)| {
        count.parse::<u16>().is_ok() && ["day", "week", "month", "year"].contains(&unit.trim().trim_end_matches('s'))
    });
    counted || text == FOREVER
}
