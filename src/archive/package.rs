//! `data/datapackage.json`: a Frictionless data package, with what else an archive says of itself under `backroom`.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::bag::{Bag, PAYLOAD};
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::warehouse::connection::TableColumn;
use crate::warehouse::dialect::Dialect;

pub const PACKAGE: &str = "datapackage.json";
pub const FORMAT: i64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub created: Moment,
    /// The archived table first, and then those that its rows point to.
    pub resources: Vec<Resource>,
    pub backroom: About,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    pub format: i64,
    pub project: String,
    pub environment: String,
    pub connection: String,
    pub warehouse: Dialect,
    /// Of the run that made it.
    pub batch_id: BatchId,
    /// Which rows it has, in words.
    pub selection: String,
    pub first_date: Option<NaiveDate>,
    pub last_date: Option<NaiveDate>,
    /// Those that wrote its rows.
    pub batch_ids: Vec<BatchId>,
    pub expires_on: Option<NaiveDate>,
    pub recipients: Vec<String>,
    /// The archives that it was migrated from, oldest first.
    pub custody: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resource {
    pub name: String,
    /// From the payload folder, and without `.age`.
    pub path: String,
    /// The same rows as Parquet, named as `path` is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parquet: Option<String>,
    pub table: TableName,
    pub rows: i64,
    pub schema: Schema,
    #[serde(flatten)]
    more: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schema {
    pub fields: Vec<Field>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub primary_key: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    /// As the warehouse declared it.
    pub sql_type: String,
    #[serde(flatten)]
    more: Value,
}

impl Package {
    pub fn to_json(&self) -> Result<Vec<u8>> {
        Ok((serde_json::to_string_pretty(self)? + "\n").into())
    }

    pub fn of(bag: &Bag) -> Result<Self> {
        let path = format!("{PAYLOAD}{PACKAGE}");
        if !bag.has(&path) {
            return Err(Error::invalid(format!("{} is not a Backroom archive: it has no {path}", bag.root)));
        }
        Self::from_json(&bag.read(&path)?).map_err(|error| error.within(&bag.root))
    }

    fn from_json(json: &[u8]) -> Result<Self> {
        let foreign = |cause: serde_json::Error| {
            Error::invalid(format!("its {PACKAGE} is not that of a Backroom archive: {cause}"))
        };
        let value: Value = serde_json::from_slice(json).map_err(foreign)?;
        if let Some(format) = value["backroom"]["format"].as_i64().filter(|format| *format > FORMAT) {
            return Err(Error::conflict(format!(
                "it is in format {format}, from a later version of Backroom; upgrade this one"
            )));
        }
        let package: Self = serde_json::from_value(value).map_err(foreign)?;
        if package.resources.is_empty() {
            Err(Error::invalid(format!("its {PACKAGE} names no table")))
        } else {
            Ok(package)
        }
    }

    pub fn main(&self) -> &Resource {
        &self.resources[0]
    }
}

impl Resource {
    pub fn new(name: &str, folder: &str, table: &TableName, columns: &[TableColumn]) -> Self {
        let field = |column: &TableColumn| Field {
            name: column.name.clone(),
            sql_type: column.declared.clone(),
            more: frictionless(column),
        };
        let primary_key = columns.iter().filter(|column| column.primary).map(|column| column.name.clone()).collect();
        Self {
            name: name.to_owned(),
            path: format!("{folder}/{name}.csv"),
            parquet: None,
            table: table.clone(),
            rows: 0,
            schema: Schema { fields: columns.iter().map(field).collect(), primary_key },
            more: json!({ "format": "csv", "mediatype": "text/csv", "encoding": "utf-8", "dialect": { "delimiter": ",", "lineTerminator": "\n", "skipInitialSpace": false } }),
        }
    }

    pub fn columns(&self, origin: Dialect) -> Vec<TableColumn> {
        let column = |field: &Field| TableColumn {
            name: field.name.clone(),
            declared: field.sql_type.clone(),
            kind: origin.kind_of(&field.sql_type),
            primary: self.schema.primary_key.contains(&field.name),
        };
        self.schema.fields.iter().map(column).collect()
    }
}

fn frictionless(column: &TableColumn) -> Value {
    match column.kind {
        _ if column.is_decimal() => json!({ "type": "number" }),
        Some(ColumnType::Int) => json!({ "type": "integer" }),
        Some(ColumnType::Float) => json!({ "type": "number" }),
        Some(ColumnType::Bool) => json!({ "type": "boolean", "trueValues": ["t", "1"], "falseValues": ["f", "0"] }),
        Some(ColumnType::Date) => json!({ "type": "date" }),
        Some(ColumnType::Timestamp | ColumnType::Timestamptz) => json!({ "type": "datetime", "format": "any" }),
        _ => json!({ "type": "string" }),
    }
}
