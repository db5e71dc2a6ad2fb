//! A table under `[load.into]`.

use std::collections::BTreeMap;
use std::fmt;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::spellings::{ListOrPairs, OneOrMore, Scalar, or_in_short};
use super::values::{one_or_more, scalar};
use crate::model::column::column_name;
use crate::model::table::TableName;
use crate::model::words::words;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableTarget {
    /// It is created if it is missing.
    pub table: String,
    /// What the rows do to it.
    pub mode: Mode,
    /// By default `warehouse`.
    pub connection: Option<String>,
    /// Selects this table's part from `rows`, the load's rows.
    pub query: Option<String>,
    /// For `replace`: the slice that is replaced.
    #[serde(rename = "where")]
    pub slice: Option<String>,
    /// The natural key.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub key: Vec<ColumnName>,
    /// The column for the surrogate key.
    pub surrogate: Option<ColumnName>,
    /// The columns that keep no history.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub type1: Vec<ColumnName>,
    /// Or else the columns that do.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub type2: Vec<ColumnName>,
    /// Columns that steer the load, and are not stored.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub ignore: Vec<ColumnName>,
    /// The column that dates a change. By default the business date.
    pub effective: Option<ColumnName>,
    /// A condition on the row that deletes or closes its key.
    pub deleted_when: Option<String>,
    /// Makes each member's first version valid from the beginning of time.
    #[serde(default)]
    pub backdate_first: bool,
    /// Closes the members that the extract lacks.
    #[serde(default)]
    pub close_missing: bool,
    /// The load fails if it would close more. By default 0.2.
    pub max_closed_share: Option<f64>,
    /// For `fact`: what a row does whose key is there.
    pub on_duplicate: Option<OnDuplicate>,
    /// For `hierarchy`: the column of the parent's key.
    pub parent: Option<ColumnName>,
    /// What tells the rows of a bridge's group apart.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub member: Vec<ColumnName>,
    /// For `bridge`: each member's share.
    pub weight: Option<ColumnName>,
    /// An aggregate's facts.
    pub of: Option<String>,
    /// What an aggregate groups by.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub by: Vec<String>,
    /// What an aggregate computes.
    #[serde(default, deserialize_with = "measures")]
    #[schemars(schema_with = "or_in_short::<Vec<String>, ListOrPairs>")]
    pub measures: Vec<String>,
    /// The dimensions that `by` names. By default they are found among the lookups of the facts' job.
    #[serde(default)]
    pub joins: Vec<FactJoin>,
    /// For `dates`: the first day.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub first: Option<String>,
    /// For `dates`: the last day.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub last: Option<String>,
    /// For `dates`: says which days are worked.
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
    /// Creates partitions as the rows need them.
    pub partition: Option<Partition>,
    /// Loads beside the table, and swaps the result in.
    #[serde(default)]
    pub swap: bool,
    /// Refreshes the table's statistics.
    #[serde(default)]
    pub analyze: bool,
    /// Other names for the columns that loads keep up.
    #[serde(default)]
    pub own_columns: OwnColumns,
    /// Each adds a dimension's surrogate key.
    #[serde(default)]
    pub lookups: Vec<Lookup>,
    /// Checks of the table once it is loaded.
    #[serde(default)]
    pub checks: Vec<TableCheck>,
}

/// It has one of `range` and `hash`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    /// The column.
    pub by: ColumnName,
    /// What each one covers: a period, or so many numbers.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub range: Option<String>,
    /// How many there are.
    pub hash: Option<u16>,
}

/// What a table calls the columns that loads keep up, and how it writes their values.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OwnColumns {
    /// The run that added the row.
    pub batch_id: ColumnName,
    /// The run that last changed it.
    pub updated_batch_id: ColumnName,
    /// A version's start.
    pub valid_from: ColumnName,
    /// A version's end, which is excluded.
    pub valid_to: ColumnName,
    /// Marks the current version.
    pub is_current: ColumnName,
    /// Marks a member that a lookup has inferred.
    pub is_inferred: Option<ColumnName>,
    /// Marks a row that was deleted.
    pub is_deleted: Option<ColumnName>,
    /// In place of true, in those flags.
    #[serde(deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub yes: Option<String>,
    /// In place of false.
    #[serde(deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub no: Option<String>,
    /// The `valid_to` of a current version, in place of NULL.
    #[serde(deserialize_with = "scalar")]
    #[schemars(with = "Scalar")]
    pub open_end: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The table.
    pub dimension: String,
    /// From the load's columns to the dimension's.
    #[serde(deserialize_with = "column_pairs")]
    #[schemars(with = "ListOrPairs")]
    pub on: BTreeMap<ColumnName, ColumnName>,
    /// The column whose date finds the version. By default the current one.
    pub as_of: Option<ColumnName>,
    /// The dimension's own key column. By default that of the job that loads it, or else its primary key.
    pub surrogate: Option<ColumnName>,
    /// The new column.
    pub into: Option<ColumnName>,
    /// What becomes of a row that has no member.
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
    /// The table.
    pub dimension: String,
    /// The facts' column that holds the dimension's key.
    pub column: ColumnName,
    /// The dimension's own key column.
    pub surrogate: ColumnName,
}

/// A check of the table once it is loaded. It has one of `unique`, `references` and `total`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableCheck {
    /// For messages and the record.
    pub name: String,
    /// Columns that no two rows share.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub unique: Vec<ColumnName>,
    /// A table that has a row for each of these.
    pub references: Option<String>,
    /// From this table's columns to those of the one that it references.
    #[serde(default, deserialize_with = "column_pairs")]
    #[schemars(with = "ListOrPairs")]
    pub on: BTreeMap<ColumnName, ColumnName>,
    /// A column whose sum must agree.
    pub total: Option<ColumnName>,
    /// A query over the sources that gives the total. By default it is that of the load's rows, rejected ones too.
    pub against: Option<String>,
    /// Whether a failure fails the load.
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
