//! Jobs, datasets, and the wirings and ties between them.

use std::collections::HashMap;

use chrono::NaiveDateTime;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};

use super::schema::{lineage_nodes as nodes, lineage_runs as runs, lineage_ties as ties, lineage_wirings as wirings};
use crate::model::error::Result;
use crate::model::lineage::name::{Name, NodeKind};
use crate::model::lineage::observation::Details;
use crate::model::lineage::observation::KnownDetails;
use crate::model::lineage::wiring::{PackedWiring, Wiring};
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::repository::columns::{Json, contains};
use crate::repository::db::Db;
use crate::repository::id_lists::{IDS_AT_A_TIME, by_ids};

pub const MOST_TIES: usize = 50_000;

#[derive(Clone, Debug, PartialEq, Queryable, Selectable)]
#[diesel(table_name = nodes)]
pub struct NodeRow {
    pub id: i64,
    pub kind: NodeKind,
    pub namespace: String,
    pub name: String,
    pub wiring_id: Option<i64>,
    pub content: Json<NodeContent>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeContent {
    pub details: KnownDetails,
    /// Of the run that gave a job its wiring: whether it is settled, when it was last heard of, and its ID.
    pub(super) wired_by: Option<(bool, Moment, i64)>,
}

#[derive(Clone, Debug, Queryable, Selectable, Insertable)]
#[diesel(table_name = ties, treat_none_as_default_value = false)]
pub struct Tie {
    pub id: i64,
    pub dataset_id: i64,
    pub is_output: bool,
    pub job_id: i64,
    pub first_at: NaiveDateTime,
    pub last_at: NaiveDateTime,
    pub wiring_id: i64,
}

/// One version of a job, and what that reads and writes.
#[derive(Clone, Debug)]
pub struct Wired {
    pub job: Name,
    pub version: Option<String>,
    pub wiring: Wiring,
}

type Stored = Json<(Name, Option<String>, PackedWiring)>;

fn unpacked(rows: Vec<(i64, Stored)>) -> HashMap<i64, Wired> {
    rows.into_iter()
        .map(|(id, Json((job, version, packed)))| (id, Wired { job, version, wiring: packed.unpack() }))
        .collect()
}

impl Tie {
    /// From the start of the first run that had it to the last word of the last.
    pub fn period(&self) -> (Moment, Moment) {
        (self.first_at.and_utc().into(), self.last_at.and_utc().into())
    }
}

impl NodeRow {
    pub fn name(&self) -> Name {
        Name::new(&self.namespace, &self.name)
    }

    pub fn details(&self) -> Details {
        self.content.0.details.now()
    }
}

impl Db<'_> {
    pub fn nodes(&mut self, ids: impl IntoIterator<Item = i64>) -> Result<Vec<NodeRow>> {
        by_ids!(self, ids, |ids| nodes::table.filter(nodes::id.eq_any(ids)).select(NodeRow::as_select()))
    }

    pub fn all_nodes(&mut self, environment: &str) -> Result<Vec<NodeRow>> {
        Ok(nodes::table
            .filter(nodes::environment.eq(environment))
            .select(NodeRow::as_select())
            .load(self.connection)?)
    }

    /// By a table's short name, or the end of a path, in lower case.
    pub fn datasets_called(&mut self, environment: &str, short_name: &str) -> Result<Vec<NodeRow>> {
        let called =
            nodes::environment.eq(environment).and(nodes::short_name.eq(short_name)).and(nodes::kind.eq("dataset"));
        Ok(nodes::table
            .filter(called)
            .order((nodes::namespace, nodes::name))
            .select(NodeRow::as_select())
            .load(self.connection)?)
    }

    pub fn dataset_ids(&mut self, environment: &str, short_names: &[String]) -> Result<Vec<i64>> {
        let datasets =
            nodes::table.filter(nodes::environment.eq(environment).and(nodes::kind.eq("dataset"))).select(nodes::id);
        let found = short_names
            .chunks(IDS_AT_A_TIME)
            .map(|names| datasets.filter(nodes::short_name.eq_any(names)).load(self.connection));
        Ok(found.collect::<QueryResult<Vec<Vec<i64>>>>()?.concat())
    }

    /// By their names, and those of their columns. Files, which come daily, are last. The cursor counts rows.
    pub fn search_nodes(
        &mut self,
        environment: &str,
        kind: Option<NodeKind>,
        paging: &Paging,
    ) -> Result<Page<NodeRow>> {
        let mut query = nodes::table.filter(nodes::environment.eq(environment)).select(nodes::id).into_boxed();
        for word in paging.search().iter().flat_map(|text| text.split_whitespace()).take(10) {
            query = query.filter(contains!(nodes::searched, word));
        }
        if let Some(kind) = kind {
            query = query.filter(nodes::kind.eq(kind.to_string()));
        }
        let (skipped, size) = (paging.cursor.unwrap_or(0).max(0), paging.size()?);
        let in_order = query.order((nodes::is_file, nodes::short_name, nodes::id));
        let ids: Vec<i64> = in_order.offset(skipped).limit(size + 1).load(self.connection)?;
        let mut found: HashMap<i64, NodeRow> = self.nodes(ids.clone())?.into_iter().map(|row| (row.id, row)).collect();
        paging.page_of(ids.iter().filter_map(|id| found.remove(id)).collect(), |_| skipped + size)
    }

    /// The latest first, and only so many for each few thousand datasets.
    pub fn ties(&mut self, datasets: impl IntoIterator<Item = i64>, is_output: bool) -> Result<Vec<Tie>> {
        by_ids!(self, datasets, |ids| {
            ties::table
                .filter(ties::dataset_id.eq_any(ids).and(ties::is_output.eq(is_output)))
                .order(ties::last_at.desc())
                .limit(MOST_TIES as i64)
                .select(Tie::as_select())
        })
    }

    pub fn wirings(&mut self, ids: impl IntoIterator<Item = i64>) -> Result<HashMap<i64, Wired>> {
        by_ids!(self, ids, |ids| {
            wirings::table.filter(wirings::id.eq_any(ids)).select((wirings::id, wirings::content))
        })
        .map(unpacked)
    }

    pub fn all_wirings(&mut self, environment: &str) -> Result<HashMap<i64, Wired>> {
        Ok(unpacked(
            wirings::table
                .filter(wirings::environment.eq(environment))
                .select((wirings::id, wirings::content))
                .load(self.connection)?,
        ))
    }

    /// By job: that of its last run that has succeeded, or else of its last run that has one.
    pub fn wirings_in_force(
        &mut self,
        jobs: impl IntoIterator<Item = i64>,
        as_of: Option<Moment>,
    ) -> Result<HashMap<i64, Wired>> {
        let Some(as_of) = as_of else {
            let wired = nodes::table.inner_join(wirings::table.on(nodes::wiring_id.eq(wirings::id.nullable())));
            return by_ids!(self, jobs, |ids| {
                wired.filter(nodes::id.eq_any(ids)).select((nodes::id, wirings::content))
            })
            .map(unpacked);
        };
        let mut chosen = HashMap::new();
        for (is_settled, job) in jobs.into_iter().flat_map(|job| [(true, job), (false, job)]) {
            if !chosen.contains_key(&job) {
                let own =
                    runs::job_id.eq(job).and(runs::heard_at.le(as_of.naive())).and(runs::is_settled.eq(is_settled));
                let last = runs::table
                    .filter(own.and(runs::wiring_id.is_not_null()))
                    .order((runs::heard_at.desc(), runs::id.desc()));
                chosen.extend(
                    last.select(runs::wiring_id)
                        .first::<Option<i64>>(self.connection)
                        .optional()?
                        .flatten()
                        .map(|id| (job, id)),
                );
            }
        }
        let mut found = self.wirings(chosen.values().copied())?;
        Ok(chosen.into_iter().filter_map(|(job, id)| Some((job, found.remove(&id)?))).collect())
    }
}
