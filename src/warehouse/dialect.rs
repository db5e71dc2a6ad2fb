//! Where the SQL of the two warehouses differs.

use chrono::NaiveDate;

use crate::crypto::digest::sha256;
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::table::TableName;

/// A double holds this many decimal digits exactly. SQLite has nothing else for a number with a fraction.
pub const DOUBLE_DIGITS: u8 = 15;
/// In SQLite, a column that holds a number where a double is exact, and its digits as text where not.
pub const WIDE_DECIMAL: &str = "decimal_blob";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// The type that a new column gets.
    pub fn declare(self, kind: ColumnType) -> String {
        match (self, kind) {
            (_, ColumnType::Text) => "text".into(),
            (_, ColumnType::Bool) => "boolean".into(),
            (_, ColumnType::Date) => "date".into(),
            (_, ColumnType::Float) => "double precision".into(),
            (Self::Sqlite, ColumnType::Int) => "integer".into(),
            (Self::Postgres, ColumnType::Int) => "bigint".into(),
            // SQLite keeps a value as it is when the name of its type contains "blob".
            (Self::Sqlite, ColumnType::Decimal { precision, scale }) if precision > DOUBLE_DIGITS => {
                format!("{WIDE_DECIMAL}({precision},{scale})")
            }
            (_, ColumnType::Decimal { precision, scale }) => format!("numeric({precision},{scale})"),
            (Self::Sqlite, ColumnType::Timestamp | ColumnType::Timestamptz) => kind.to_string(),
            (Self::Postgres, ColumnType::Timestamp) => "timestamp without time zone".into(),
            (Self::Postgres, ColumnType::Timestamptz) => "timestamp with time zone".into(),
        }
    }

    /// What an existing column holds. None for a type that takes any value, or one that loads do not know.
    pub fn kind_of(self, declared: &str) -> Option<ColumnType> {
        let (name, size) = declared.split_at(declared.find('(').unwrap_or(declared.len()));
        let has = |parts: &[&str]| self == Self::Sqlite && parts.iter().any(|part| name.contains(part));
        Some(match name.trim() {
            _ if declared.ends_with("[]") => return None,
            "numeric" | "decimal" | WIDE_DECIMAL => ColumnType::decimal_from_size(size)?,
            "boolean" | "bool" => ColumnType::Bool,
            "date" => ColumnType::Date,
            "timestamptz" => ColumnType::Timestamptz,
            time if time.starts_with("timestamp") && declared.ends_with("with time zone") => ColumnType::Timestamptz,
            time if time.starts_with("timestamp") || time == "datetime" => ColumnType::Timestamp,
            "bigint" | "integer" | "smallint" => ColumnType::Int,
            "text" | "character varying" | "character" => ColumnType::Text,
            "double precision" | "real" => ColumnType::Float,
            _ if has(&["int"]) => ColumnType::Int,
            _ if has(&["char", "clob", "text"]) => ColumnType::Text,
            _ if has(&["real", "floa", "doub"]) => ColumnType::Float,
            _ => return None,
        })
    }

    /// Whether values of this kind can be written in bulk straight into a column of that type.
    pub fn takes_directly(self, declared: &str, kind: ColumnType) -> bool {
        let same_encoding = match kind {
            ColumnType::Text => declared.starts_with("character"),
            ColumnType::Decimal { .. } => declared.starts_with("numeric"),
            _ => false,
        };
        self == Self::Sqlite || declared == self.declare(kind) || (same_encoding && !declared.ends_with("[]"))
    }

    pub fn keeps_times_as_text(self) -> bool {
        self == Self::Sqlite
    }

    pub fn date(self, date: NaiveDate) -> String {
        match self {
            Self::Sqlite => format!("'{date}'"),
            Self::Postgres => format!("date '{date}'"),
        }
    }

    /// An expression of one kind of time, made comparable with a column of another. SQLite compares them as text.
    pub fn time_as(self, expression: String, from: ColumnType, to: Option<ColumnType>) -> String {
        match (self, from, to) {
            (Self::Sqlite, ColumnType::Date, Some(ColumnType::Timestamp)) => format!("({expression} || ' 00:00:00')"),
            (Self::Sqlite, ColumnType::Date, Some(ColumnType::Timestamptz)) => {
                format!("({expression} || ' 00:00:00+00:00')")
            }
            (Self::Postgres, ColumnType::Date, Some(ColumnType::Timestamptz)) => {
                format!("(cast({expression} as timestamp) at time zone 'UTC')")
            }
            (Self::Sqlite, ColumnType::Timestamp | ColumnType::Timestamptz, Some(ColumnType::Date)) => {
                format!("substr({expression}, 1, 10)")
            }
            (Self::Postgres, ColumnType::Timestamp, Some(ColumnType::Date)) => format!("cast({expression} as date)"),
            (Self::Postgres, ColumnType::Timestamptz, Some(ColumnType::Date)) => {
                format!("cast({expression} at time zone 'UTC' as date)")
            }
            _ => expression,
        }
    }

    /// An index's name, and its table. PostgreSQL would cut a long name short, and two could then be the same.
    pub fn index_on(self, table: &TableName, suffix: &str) -> String {
        let name = match table.bare() {
            long if long.len() > 54 => {
                format!("{}_{:.8}_{suffix}", &long[..long.floor_char_boundary(45)], sha256(long))
            }
            bare => format!("{bare}_{suffix}"),
        };
        match (self, table.schema()) {
            (Self::Sqlite, Some(schema)) => format!("{}.{} on {}", quote(schema), quote(&name), quote(table.bare())),
            _ => format!("{} on {}", quote(&name), quote_table(table)),
        }
    }

    /// Lets an `insert` give a value to an identity column.
    pub fn overriding(self) -> &'static str {
        if self == Self::Postgres { "overriding system value" } else { "" }
    }

    /// An exact sum of numbers of this type.
    pub fn sum(self, values: &str, kind: Option<ColumnType>) -> String {
        match (self, kind) {
            (Self::Sqlite, Some(ColumnType::Decimal { scale, .. })) => format!("backroom_sum({values}, {scale})"),
            _ => format!("sum({values})"),
        }
    }

    /// A row of the table `alias` as one JSON object that loses nothing.
    pub fn row_as_json(self, alias: &str, columns: &[&str]) -> String {
        if self == Self::Postgres {
            return format!("cast(to_jsonb({alias}.*) as text)");
        }
        // `quote` gives each value as an exact SQL literal, where JSON would round a double and refuse a blob.
        let pair = |column: &&str| format!("{}, quote({alias}.{})", literal(column), quote(column));
        let objects = columns
            .chunks(50)
            .map(|chunk| format!("json_object({})", chunk.iter().map(pair).collect::<Vec<_>>().join(", ")));
        objects.reduce(|all, more| format!("json_patch({all}, {more})")).unwrap_or_default()
    }
}

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn quote_table(table: &TableName) -> String {
    match table.schema() {
        Some(schema) => format!("{}.{}", quote(schema), quote(table.bare())),
        None => quote(table.bare()),
    }
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// For an `in` list.
pub fn id_list(ids: impl IntoIterator<Item = BatchId>) -> String {
    let listed: Vec<String> = ids.into_iter().map(|id| id.to_string()).collect();
    if listed.is_empty() { "null".to_owned() } else { listed.join(", ") }
}
