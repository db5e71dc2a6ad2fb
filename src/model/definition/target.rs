//! A table under `[load.into]`.

use std::collections::BTreeMap;
use std::fmt;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::values::{one_or_more, scalar};
use crate::model::column::column_name;
use crate::model::state::words;
use crate::model::table::TableName;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableTarget {
    pub table: String,
    pub mode: Mode,
    pub connection: Option<String>,
    /// Selects this table's part from `rows`, the load's rows.
    pub query: Option<String>,
    #[serde(rename = "where")]
    pub slice: Option<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub key: Vec<ColumnName>,
    pub surrogate: Option<ColumnName>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub type1: Vec<ColumnName>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub type2: Vec<ColumnName>,
    /// Columns that steer the load, and are not stored.
    #[serde(default, deserialize_with = "one_or_more")]
    pub ignore: Vec<ColumnName>,
    pub effective: Option<ColumnName>,
    pub deleted_when: Option<String>,
    /// Makes each member's first version valid from the beginning of time.
    #[serde(default)]
    pub backdate_first: bool,
    #[serde(default)]
    pub close_missing: bool,
    pub max_closed_share: Option<f64>,
    pub on_duplicate: Option<OnDuplicate>,
    pub parent: Option<ColumnName>,
    /// What tells the rows of a bridge's group apart.
    #[serde(default, deserialize_with = "one_or_more")]
    pub member: Vec<ColumnName>,
    pub weight: Option<ColumnName>,
    /// An aggregate's facts.
    pub of: Option<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub by: Vec<String>,
    #[serde(default, deserialize_with = "measures")]
    pub measures: Vec<String>,
    /// The dimensions that `by` names. By default they are found among the lookups of the facts' job.
    #[serde(default)]
    pub joins: Vec<FactJoin>,
    #[serde(default, deserialize_with = "scalar")]
    pub first: Option<String>,
    #[serde(default, deserialize_with = "scalar")]
    pub last: Option<String>,
    pub calendar: Option<String>,
    /// The calendar's days that are not worked, which an order gives.
    #[serde(default)]
    pub days_off: Vec<NaiveDate>,
    /// A month, from 1.
    pub fiscal_year_starts: Option<u32>,
    /// How long the rows that this load overwrites or deletes are kept.
    pub undo_days: Option<u16>,
    /// What is dropped before the rows are written, and made again after.
    #[serde(default)]
    pub rebuild: Vec<Rebuilt>,
    pub partition: Option<Partition>,
    /// Loads beside the table, and swaps the result in.
    #[serde(default)]
    pub swap: bool,
    /// Refreshes the table's statistics.
    #[serde(default)]
    pub analyze: bool,
    #[serde(default)]
    pub own_columns: OwnColumns,
    #[serde(default)]
    pub lookups: Vec<Lookup>,
    #[serde(default)]
    pub checks: Vec<TableCheck>,
}

/// It has one of `range` and `hash`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    pub by: ColumnName,
    /// What each one covers: a period, or so many numbers.
    #[serde(default, deserialize_with = "scalar")]
    pub range: Option<String>,
    /// How many there are.
    pub hash: Option<u16>,
}

/// What a table calls the columns that loads keep up, and how it writes their values.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OwnColumns {
    pub batch_id: ColumnName,
    pub updated_batch_id: ColumnName,
    pub valid_from: ColumnName,
    pub valid_to: ColumnName,
    pub is_current: ColumnName,
    pub is_inferred: Option<ColumnName>,
    pub is_deleted: Option<ColumnName>,
    /// In place of true, in those flags.
    #[serde(deserialize_with = "scalar")]
    pub yes: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub no: Option<String>,
    /// The `valid_to` of a current version, in place of NULL.
    #[serde(deserialize_with = "scalar")]
    pub open_end: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    pub dimension: String,
    /// From the load's columns to the dimension's.
    #[serde(deserialize_with = "column_pairs")]
    pub on: BTreeMap<ColumnName, ColumnName>,
    pub as_of: Option<ColumnName>,
    /// The dimension's own key column. By default that of the job that loads it, or else its primary key.
    pub surrogate: Option<ColumnName>,
    pub into: Option<ColumnName>,
    #[serde(default)]
    pub missing: Missing,
    /// The dimension's. By default those of the job that loads it.
    pub own_columns: Option<OwnColumns>,
    /// Whether several of its rows share a key.
    #[serde(default)]
    pub bridge: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FactJoin {
    /// What `by` calls it.
    pub name: ColumnName,
    pub dimension: String,
    /// The facts' column that holds the dimension's key.
    pub column: ColumnName,
    pub surrogate: ColumnName,
}

/// A check of the table once it is loaded. It has one of `unique`, `references` and `total`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableCheck {
    pub name: String,
    #[serde(default, deserialize_with = "one_or_more")]
    pub unique: Vec<ColumnName>,
    pub references: Option<String>,
    /// From this table's columns to those of the one that it references.
    #[serde(default, deserialize_with = "column_pairs")]
    pub on: BTreeMap<ColumnName, ColumnName>,
    pub total: Option<ColumnName>,
    /// A query over the sources that gives the total. By default it is that of the load's rows, rejected ones too.
    pub against: Option<String>,
    #[serde(default)]
    pub on_failure: Severity,
}

words! {
    pub enum Mode {
        Append,
        Replace,
        Merge,
        Dimension,
        Fact,
        Aggregate,
        Hierarchy,
        Bridge,
        Dates,
    }

    pub enum Rebuilt {
        Indexes,
        #[serde(rename = "foreign_keys")]
        ForeignKeys,
    }

    #[derive(Default)]
    pub enum OnDuplicate {
        #[default]
        Skip,
        Update,
        Fail,
    }

    #[derive(Default)]
    pub enum Missing {
        #[default]
        Reject,
        Unknown,
        Infer,
    }

    #[derive(Default)]
    pub enum Severity {
        #[default]
        Fail,
        Warn,
    }
}

/// A column that a definition refers to, in lower case with underscores however it was typed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct ColumnName(String);

impl From<String> for ColumnName {
    fn from(text: String) -> Self {
        Self(column_name(&text))
    }
}

impl std::ops::Deref for ColumnName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for ColumnName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Default for OwnColumns {
    fn default() -> Self {
        let [batch_id, updated_batch_id, valid_from, valid_to, is_current] =
            ["batch_id", "updated_batch_id", "valid_from", "valid_to", "is_current"].map(|name| name.to_owned().into());
        let (is_inferred, is_deleted, yes, no, open_end) = Default::default();
        Self {
            batch_id,
            updated_batch_id,
            valid_from,
            valid_to,
            is_current,
            is_inferred,
            is_deleted,
            yes,
            no,
            open_end,
        }
    }
}

impl OwnColumns {
    pub fn stamps(&self) -> [&str; 2] {
        [&self.batch_id, &self.updated_batch_id]
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let history = [&self.valid_from, &self.valid_to, &self.is_current].into_iter();
        history.chain(&self.is_inferred).chain(&self.is_deleted).map(AsRef::as_ref).chain(self.stamps())
    }
}

impl Partition {
    pub const PERIODS: [&str; 5] = ["day", "week", "month", "quarter", "year"];

    /// What follows `partition by`.
    pub fn clause(&self) -> String {
        format!("{} (\"{}\")", if self.hash.is_some() { "hash" } else { "range" }, self.by)
    }
}

impl FactJoin {
    /// By its own name, its column's, or its table's with or without `dim_`.
    pub fn is_called(&self, name: &str) -> bool {
        let table = TableName::from(self.dimension.as_str());
        [&self.name, &self.column, table.bare(), table.bare().trim_start_matches("dim_")].contains(&name)
    }
}

impl Mode {
    pub fn keeps_history(self) -> bool {
        matches!(self, Self::Dimension | Self::Bridge)
    }

    pub fn has_surrogate(self) -> bool {
        self.keeps_history() || self == Self::Dates
    }

    pub fn needs_a_source(self) -> bool {
        !matches!(self, Self::Aggregate | Self::Dates)
    }

    /// Whether each of the source's rows becomes one of the table's, whatever the others are.
    pub fn takes_rows_singly(self) -> bool {
        self.needs_a_source() && !matches!(self, Self::Hierarchy | Self::Bridge)
    }
}

impl TableTarget {
    pub fn table(&self) -> TableName {
        self.table.as_str().into()
    }

    /// Unless it is set, `vendor_key` for `dim_vendor`, and `holder_group_key` for `bridge_holder`.
    pub fn surrogate(&self) -> ColumnName {
        let by_table = || match (self.mode, self.table()) {
            (Mode::Bridge, table) => format!("{}_group_key", table.bare().trim_start_matches("bridge_")),
            (_, table) => format!("{}_key", table.bare().trim_start_matches("dim_")),
        };
        self.surrogate.clone().unwrap_or_else(|| by_table().into())
    }

    pub fn weight(&self) -> &str {
        self.weight.as_deref().unwrap_or("weight")
    }

    /// Whether nothing in the table would stop a row from being added twice.
    pub fn only_adds(&self) -> bool {
        self.mode == Mode::Append || (self.mode == Mode::Fact && self.key.is_empty())
    }

    pub fn changes_rows(&self) -> bool {
        !matches!(self.mode, Mode::Append | Mode::Replace | Mode::Fact)
            || self.on_duplicate == Some(OnDuplicate::Update)
    }

    pub fn reads(&self) -> Vec<TableName> {
        let dimensions =
            self.lookups.iter().map(|lookup| &lookup.dimension).chain(self.joins.iter().map(|join| &join.dimension));
        let referenced = self.checks.iter().flat_map(|check| &check.references).filter(|name| **name != self.table);
        dimensions.chain(&self.of).chain(referenced).map(|name| name.as_str().into()).collect()
    }

    /// The dimensions to which it may add members.
    pub fn inferring(&self) -> impl Iterator<Item = TableName> {
        self.lookups
            .iter()
            .filter(|lookup| lookup.missing == Missing::Infer)
            .map(|lookup| lookup.dimension.as_str().into())
    }

    /// The query's columns that these settings refer to, each with the key that does so.
    pub fn column_references(&self) -> Vec<(String, &ColumnName)> {
        let lists = [
            ("key", &self.key),
            ("type1", &self.type1),
            ("type2", &self.type2),
            ("ignore", &self.ignore),
            ("member", &self.member),
        ];
        let single = [("effective", &self.effective), ("parent", &self.parent), ("weight", &self.weight)];
        let listed = lists.into_iter().flat_map(|(key, columns)| columns.iter().map(|column| (key.to_owned(), column)));
        let mut references: Vec<_> = listed
            .chain(single.into_iter().filter_map(|(key, column)| Some((key.to_owned(), column.as_ref()?))))
            .collect();
        references.extend(self.partition.iter().map(|partition| ("partition.by".to_owned(), &partition.by)));
        for (index, lookup) in self.lookups.iter().enumerate() {
            references.extend(lookup.on.keys().map(|column| (format!("lookups.{index}.on"), column)));
            references.extend(lookup.as_of.iter().map(|column| (format!("lookups.{index}.as_of"), column)));
        }
        references
    }

    /// The settings that may hold `{{ name }}`, each with its key.
    pub fn templates(&mut self) -> Vec<(String, &mut String)> {
        let mut all = vec![("table".to_owned(), &mut self.table)];
        let single = [("of", &mut self.of), ("first", &mut self.first), ("last", &mut self.last)];
        all.extend(single.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text.as_mut()?))));
        for (index, lookup) in self.lookups.iter_mut().enumerate() {
            all.push((format!("lookups.{index}.dimension"), &mut lookup.dimension));
        }
        for (index, join) in self.joins.iter_mut().enumerate() {
            all.push((format!("joins.{index}.dimension"), &mut join.dimension));
        }
        for (index, check) in self.checks.iter_mut().enumerate() {
            all.extend(check.references.as_mut().map(|table| (format!("checks.{index}.references"), table)));
        }
        all
    }
}

/// Reads `{ total = "sum(amount)" }` as `["sum(amount) as total"]`.
fn measures<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::Table(named) => {
            let measure =
                |(name, text): (String, toml::Value)| Some(format!("{} as \"{}\"", text.as_str()?, column_name(&name)));
            let all: Option<Vec<String>> = named.into_iter().map(measure).collect();
            all.ok_or_else(|| de::Error::custom("a measure is text, such as \"sum(amount)\""))
        }
        listed => one_or_more(listed).map_err(de::Error::custom),
    }
}

fn column_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<ColumnName, ColumnName>, D::Error> {
    struct Pairs;

    impl<'de> Visitor<'de> for Pairs {
        type Value = BTreeMap<ColumnName, ColumnName>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of columns, or a table from the load's columns to the dimension's")
        }

        fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
            Ok(BTreeMap::from([(name.to_owned().into(), name.to_owned().into())]))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, names: A) -> Result<Self::Value, A::Error> {
            let names = Vec::<ColumnName>::deserialize(SeqAccessDeserializer::new(names))?;
            Ok(names.into_iter().map(|name| (name.clone(), name)).collect())
        }

        fn visit_map<A: MapAccess<'de>>(self, pairs: A) -> Result<Self::Value, A::Error> {
            BTreeMap::deserialize(MapAccessDeserializer::new(pairs))
        }
    }

    deserializer.deserialize_any(Pairs)
}
