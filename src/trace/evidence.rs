//! An auditor's question, and its answer as a whole.

use std::collections::{BTreeSet, HashSet};

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch::jobs_of;
use super::forward::{self, Reach};
use super::rows::{self, MOST_ROWS, Rows};
use super::step::Steps;
use super::upstream::{self, Chain};
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::runs::history;

/// One of `id`, `table` and `sha256`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Inquiry {
    /// A batch ID.
    pub id: Option<BatchId>,
    /// With `id`: where its data has gone, and not where it came from.
    #[serde(default)]
    pub forward: bool,
    pub table: Option<TableName>,
    /// A SQL condition on that table's columns.
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// By default that of the job that writes the table.
    pub connection: Option<String>,
    /// Of a file, whose data is followed forward.
    pub sha256: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "TraceEvidence")]
pub struct Evidence {
    pub question: String,
    pub project: String,
    pub environment: String,
    pub made_by: String,
    pub made_at: Moment,
    /// Null unless a table was asked about.
    pub rows: Option<Rows>,
    /// Those from which it starts.
    pub batch_ids: BTreeSet<BatchId>,
    #[serde(flatten)]
    pub chain: Chain,
    /// Only going forward.
    #[serde(flatten)]
    pub reach: Option<Reach>,
    /// What it could not find or show.
    pub notes: Vec<String>,
    #[serde(skip)]
    zone: Tz,
}

/// A batch ID brings its own environment.
pub fn gather(context: &Context, environment: &str, inquiry: &Inquiry) -> Result<Evidence> {
    let run = inquiry.id.map(|id| history::show(context, id)).transpose()?;
    let environment = run.as_ref().map_or(environment, |run| &run.environment);
    let (steps, mut rows, mut reach, mut notes) = (Steps::new(context, environment), None, None, Vec::new());
    let (question, chain) = match (&run, &inquiry.table, &inquiry.condition, &inquiry.sha256) {
        (Some(run), None, None, None) if inquiry.forward => {
            let chain;
            (chain, reach) = forward::follow(&steps, jobs_of(run), &[]).map(|(chain, reach)| (chain, Some(reach)))?;
            (format!("Where has the data of batch {} gone?", run.id), chain)
        }
        (Some(run), None, None, None) => {
            let first = steps.read_all(jobs_of(run))?;
            (
                format!("Where did the data of batch {} come from?", run.id),
                upstream::follow(&steps, first, Vec::new(), &HashSet::new(), upstream::MOST_STEPS)?,
            )
        }
        (None, Some(table), Some(condition), None) if !inquiry.forward => {
            let (found, chain, gaps) = rows::trace(&steps, table, condition, inquiry.connection.as_deref())?;
            notes.extend(
                found.values.is_empty().then(|| {
                    "No row fits the condition. Rows that were purged are in the table's archives.".to_owned()
                }),
            );
            notes.extend(
                found
                    .has_more
                    .then(|| format!("More rows fit the condition. Only these {MOST_ROWS} are traced."))
                    .into_iter()
                    .chain(gaps),
            );
            rows = Some(found);
            (format!("Where did the rows of {table} where {condition} come from?"), chain)
        }
        (None, None, None, Some(hash)) => {
            let (leads, transfers) = forward::readers_of(&steps, hash)?;
            notes.extend(leads.is_empty().then(|| format!("No load in {environment} has read a file with this hash.")));
            let (chain, found) = forward::follow(&steps, leads, &transfers)?;
            reach = Some(Reach { transfers, ..found });
            (format!("Where has the data of the file with the SHA-256 {} gone?", hash.trim()), chain)
        }
        _ => {
            return Err(Error::invalid(
                "trace one of these: a batch ID, a table with a condition, or a file's SHA-256",
            ));
        }
    };
    notes.extend(
        chain
            .is_cut_short
            .then(|| format!("The list of runs is cut short at {}. Trace one of them to go on.", chain.runs.len())),
    );
    let first = chain.runs.iter().filter(|step| step.depth == 0 && step.is_certain).filter_map(|step| step.batch_id);
    Ok(Evidence {
        question,
        project: context.settings.name.clone(),
        environment: environment.to_owned(),
        made_by: context.actor.name.clone(),
        made_at: steps.ask(|db| db.now())?,
        batch_ids: rows.as_ref().map_or_else(|| first.collect(), Rows::batch_ids),
        rows,
        chain,
        reach,
        notes,
        zone: context.zone(),
    })
}

impl Evidence {
    pub fn time(&self, at: &Moment) -> String {
        at.local(self.zone)
    }
}
