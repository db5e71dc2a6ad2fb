//! Which tables are read, by whom, and what could not be told.

use schemars::JsonSchema;
use serde::Serialize;

use super::line::Line;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::usage::record::{DAY_SECONDS, Observed, Source};
use crate::model::usage::tally::{ALL, Measure};
use crate::usage::picture::{Picture, Status, start_of};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TableUsage {
    pub table: TableName,
    pub connection: String,
    pub is_view: bool,
    pub status: Status,
    /// From query logs. Where none has the table, its scans. Null where it was not observed.
    pub queries: Option<i64>,
    /// How many different ones. Null without a query log.
    pub users: Option<i64>,
    /// From the statistics views.
    pub scans: Option<i64>,
    /// A scan has the time of the collection that found it.
    pub first_access: Option<Moment>,
    pub last_access: Option<Moment>,
    /// What makes it needed even if nobody reads it.
    pub feeds: Vec<String>,
    #[serde(flatten)]
    pub observed: Observed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "TableReader")]
pub struct Reader {
    pub user: String,
    pub connection: String,
    /// In all that has been observed.
    pub queries: i64,
    pub first_access: Moment,
    pub last_access: Moment,
    /// Of the table that is asked about. `*` stands for those that could not be told.
    pub columns: Vec<String>,
    #[serde(flatten)]
    pub observed: Observed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unparsed {
    /// With `?` for each literal, and for each word that is neither a keyword nor a known name.
    pub statement: String,
    pub connection: String,
    pub times: i64,
    pub last_access: Moment,
    #[serde(flatten)]
    pub observed: Observed,
}

impl Line for TableUsage {
    const NAME: &str = "tables";
    const TITLE: &str = "Tables";
    const ABOUT: &str = "Who reads each table, and how often";
    const DRAWN: &str = "queries";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let users = picture.ask(|db| db.reader_counts(picture.id, start_of(picture.since)))?;
        // A scan has only the time of a collection, so it gives the last access where the logs have long ended.
        let logged_to =
            picture.record.observed(&[Source::QueryLog], None).observed_to.map(|end| end.shifted(DAY_SECONDS));
        let line = |table: &TableName| {
            let (measure, sources) = picture.measure_of(table);
            let is_listed = picture.record.inventory.tables.contains_key(table);
            let zero_if = |sources: &[Source]| {
                (is_listed && picture.observed(table, sources, picture.since).is_some()).then_some(0)
            };
            let amount = |measure| picture.total(measure, table).map(|count| count.amount);
            let count = picture.total(measure, table);
            let scanned_at =
                picture.total(Measure::Scans, table).map(|scans| scans.last_at).filter(|at| Some(*at) > logged_to);
            Self {
                table: table.clone(),
                connection: picture.connection.clone(),
                is_view: picture.is_view(table),
                status: picture.status(table),
                queries: amount(measure).or(zero_if(sources)),
                users: users.get(table).copied().or(zero_if(&[Source::QueryLog])),
                scans: amount(Measure::Scans).or(zero_if(&[Source::Statistics])),
                first_access: count.map(|count| count.first_at),
                last_access: count.map(|count| count.last_at).max(scanned_at),
                feeds: picture.fed_by(table).into_iter().collect(),
                observed: if is_listed || count.is_some() {
                    picture.observed(table, sources, picture.since)
                } else {
                    Observed::of(std::iter::empty())
                },
            }
        };
        let mut lines: Vec<Self> = picture.tables().map(line).collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.queries));
        Ok(lines)
    }
}

impl Line for Reader {
    const NAME: &str = "readers";
    const TITLE: &str = "Readers";
    const ABOUT: &str = "The users who have run queries";
    const SOURCES: &[Source] = &[Source::QueryLog];
    const DRAWN: &str = "queries";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let (table, observed) = (picture.subject(), picture.observed(&ALL.into(), Self::SOURCES, picture.since));
        let lines = picture.readers(&table, picture.since)?.into_iter().map(|row| Self {
            user: row.reader,
            connection: picture.connection.clone(),
            queries: row.count.amount,
            first_access: row.count.first_at,
            last_access: row.count.last_at,
            columns: row.columns.0.into_keys().collect(),
            observed: observed.clone(),
        });
        Ok(lines.collect())
    }
}

impl Line for Unparsed {
    const NAME: &str = "unparsed";
    const TITLE: &str = "Not parsed";
    const ABOUT: &str = "Statements that could not be followed. A table that one of them names is not called dormant";
    const SOURCES: &[Source] = &[Source::QueryLog];

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let (mut all, observed) = (
            picture.ask(|db| db.unparsed_statements(picture.id, start_of(picture.since)))?,
            picture.record.observed(Self::SOURCES, picture.since),
        );
        all.retain(|(text, _)| picture.table.as_ref().is_none_or(|table| text.contains(table.bare())));
        let lines = all.into_iter().map(|(statement, count)| Self {
            statement,
            connection: picture.connection.clone(),
            times: count.amount,
            last_access: count.last_at,
            observed: observed.clone(),
        });
        Ok(lines.collect())
    }
}

impl Tabular for TableUsage {
    const HEADINGS: &[&str] = &[
        "table",
        "connection",
        "status",
        "queries",
        "users",
        "scans",
        "first_access",
        "last_access",
        "feeds",
        "source",
        "observed_from",
        "observed_to",
    ];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.table.to_string(),
            self.connection.clone(),
            self.status.to_string(),
            cell(self.queries),
            cell(self.users),
            cell(self.scans),
            cell(self.first_access),
            cell(self.last_access),
            self.feeds.join(", "),
        ])
    }
}

impl Tabular for Reader {
    const HEADINGS: &[&str] = &[
        "user",
        "connection",
        "queries",
        "first_access",
        "last_access",
        "columns",
        "source",
        "observed_from",
        "observed_to",
    ];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.user.clone(),
            self.connection.clone(),
            self.queries.to_string(),
            self.first_access.to_string(),
            self.last_access.to_string(),
            self.columns.join(", "),
        ])
    }
}

impl Tabular for Unparsed {
    const HEADINGS: &[&str] =
        &["statement", "connection", "times", "last_access", "source", "observed_from", "observed_to"];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.statement.clone(),
            self.connection.clone(),
            self.times.to_string(),
            self.last_access.to_string(),
        ])
    }
}
