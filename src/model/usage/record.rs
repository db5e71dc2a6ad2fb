//! What is known of one warehouse, and when it has been watched.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::counters::Counters;
use super::inventory::Inventory;
use crate::model::listing::cell;
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::wording::{count, seconds};
use crate::model::words::words;

pub const DAY_SECONDS: f64 = 86_400.0;

words! {
    #[derive(PartialOrd, Ord)]
    #[schemars(rename = "UsageSource")]
    pub enum Source { QueryLog, Statistics, Catalog }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub inventory: Inventory,
    pub listed_at: Option<Moment>,
    /// For each table and index that an earlier listing lacked, from when it is known to have been there.
    pub there_since: BTreeMap<TableName, Moment>,
    pub collected_at: Option<Moment>,
    pub counters: Option<Counters>,
    pub sizes: BTreeMap<TableName, Size>,
    /// Those of one source are in order, and do not touch.
    periods: Vec<(Source, Moment, Moment)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Size {
    pub bytes: i64,
    /// PostgreSQL's is an estimate.
    pub rows: Option<i64>,
    /// When it was first measured, and its bytes then.
    pub first: (Moment, i64),
}

/// What a figure rests on.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Observed {
    /// `query_log`, `statistics`, `catalog`, several of them, or `none`.
    pub source: String,
    pub observed_from: Option<Moment>,
    pub observed_to: Option<Moment>,
    /// Without the gaps.
    pub observed_days: f64,
}

impl Record {
    pub fn add_period(&mut self, source: Source, from: Moment, to: Moment) {
        self.periods.push((source, from, to));
        self.periods.sort();
        self.periods.dedup_by(|later, earlier| {
            let is_joined = later.0 == earlier.0 && later.1 <= earlier.2;
            earlier.2 = if is_joined { earlier.2.max(later.2) } else { earlier.2 };
            is_joined
        });
    }

    pub fn forget_periods_before(&mut self, start: Moment) {
        self.periods = self.periods_from(Some(start)).collect();
    }

    pub fn periods_from(&self, start: Option<Moment>) -> impl Iterator<Item = (Source, Moment, Moment)> {
        let rest = self.periods.iter().filter(move |(.., to)| Some(*to) >= start);
        rest.map(move |(source, from, to)| (*source, start.map_or(*from, |start| start.max(*from)), *to))
    }

    pub fn observed(&self, sources: &[Source], start: Option<Moment>) -> Observed {
        Observed::of(self.periods_from(start).filter(|(source, ..)| sources.contains(source)))
    }
}

impl Observed {
    pub fn of(periods: impl Iterator<Item = (Source, Moment, Moment)>) -> Self {
        let (mut periods, mut observed): (Vec<_>, _) = (periods.collect(), Self::default());
        periods.sort_by_key(|(_, from, _)| *from);
        for (_, from, to) in &periods {
            observed.observed_days +=
                to.since(observed.observed_to.map_or(*from, |end| end.max(*from))).as_secs_f64() / DAY_SECONDS;
            observed.observed_to = observed.observed_to.max(Some(*to));
        }
        let sources: std::collections::BTreeSet<&str> = periods.iter().map(|(source, ..)| source.into()).collect();
        let source = if sources.is_empty() { "none".to_owned() } else { Vec::from_iter(sources).join(", ") };
        Self { source, observed_from: periods.first().map(|(_, from, _)| *from), ..observed }
    }

    pub fn is_some(&self) -> bool {
        self.observed_to.is_some()
    }

    pub fn length(&self) -> String {
        match self.observed_days * DAY_SECONDS {
            ..60.0 => "under a minute".to_owned(),
            time if self.observed_days < 2.0 => seconds(time),
            _ => count(self.observed_days.round() as i64, "day"),
        }
    }

    pub fn in_words(&self, zone: Tz) -> String {
        match self.observed_from.zip(self.observed_to) {
            Some((from, to)) => format!(
                "Source: {}. Observed for {}, from {} to {}.",
                self.source,
                self.length(),
                from.local(zone),
                to.local(zone)
            ),
            None => "Nothing has been observed for this, so its use is unknown.".to_owned(),
        }
    }

    /// Every report's rows end in these three.
    pub fn after<const N: usize>(&self, cells: [String; N]) -> Vec<String> {
        cells.into_iter().chain([self.source.clone(), cell(self.observed_from), cell(self.observed_to)]).collect()
    }
}
