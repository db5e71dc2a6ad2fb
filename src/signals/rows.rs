//! Rows that a query gives.

use super::source::{Query, Sighting};
use crate::crypto::digest::sha256;
use crate::model::connection::Address;
use crate::model::error::{Error, Result};
use crate::model::param::{check_value, parse_date};
use crate::model::secret::Mask;
use crate::warehouse::connection::{Connection, Row};
use crate::warehouse::inquiry::ask;
use crate::warehouse::open::{Session, open};

pub const MAX_ROWS: usize = 10_000;

/// Keeps its connection to a server from one look to the next.
#[derive(Default)]
pub struct Asker(Option<(Address, Box<dyn Connection>)>);

impl Asker {
    /// Gives one more than [`MAX_ROWS`] if there are more. A row that cannot be read hides no other.
    pub fn sightings(&mut self, query: &Query, timezone: &str) -> Result<Vec<Result<Sighting>>> {
        let mask = Mask::new(&query.hidden);
        let (labels, rows) =
            self.ask(query, timezone).map_err(|error| Error::new(error.fault, mask.apply(&error.message)))?;
        let date_column = labels.iter().position(|label| label == "business_date");
        // `select 1 … where day = :business_date` gives the same row for every day.
        let asked_with: Vec<&String> =
            query.params.iter().filter(|(name, _)| *name != "batch_id").map(|(_, param)| &param.value).collect();
        let sighting = |row: Row| {
            let day = date_column.and_then(|column| row[column].as_deref()).map(|text| text.get(..10).unwrap_or(text));
            let named = day
                .map(parse_date)
                .transpose()
                .map_err(|error| error.within("a row was passed over for its `business_date`"))?;
            let date = named.or(query.date);
            let value = mask.apply(row[0].as_deref().unwrap_or_default());
            check_value(&value)?;
            Ok(Sighting { identity: sha256(serde_json::to_string(&(&row, &asked_with))?), value, file: None, date })
        };
        Ok(rows.into_iter().filter(says_yes).map(sighting).collect())
    }

    fn ask(&mut self, query: &Query, timezone: &str) -> Result<(Vec<String>, Vec<Row>)> {
        let kept = self.0.take().filter(|(address, _)| *address == query.address).map(|(_, warehouse)| warehouse);
        let connect = || open(&query.address, &Session { label: "backroom signal", timezone, create: false });
        let mut warehouse = kept.map_or_else(connect, Ok)?;
        let answer = ask(&mut *warehouse, &query.statement, &query.params, MAX_ROWS + 1)?;
        // A SQLite file is cheap to open, and may not have been there yet.
        self.0 = matches!(query.address, Address::Postgres(_)).then(|| (query.address.clone(), warehouse));
        Ok(answer)
    }
}

/// `select count(*) …` and `select max(…) …` give a row even when there is nothing.
fn says_yes(row: &Row) -> bool {
    match &row[..] {
        [only] => !matches!(only.as_deref(), None | Some("0" | "false")),
        several => several.iter().any(Option::is_some),
    }
}
