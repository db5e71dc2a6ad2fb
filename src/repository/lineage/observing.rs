//! Adds observations to the graph. However many come together, each table is read once and written once.

use std::collections::{BTreeMap, HashMap};

use diesel::prelude::*;
use diesel::upsert::excluded;

use super::graph::{NodeRow, Tie};
use super::runs::DatasetUse;
use super::schema::{
    lineage_nodes as nodes, lineage_runs as runs, lineage_ties as ties, lineage_uses as uses,
    lineage_wirings as wirings,
};
use crate::model::error::Result;
use crate::model::lineage::name::{Name, NodeKind, key_of};
use crate::model::lineage::observation::{KnownRun, Observation};
use crate::model::lineage::wiring::Wiring;
use crate::repository::backend::on_either;
use crate::repository::columns::Json;
use crate::repository::db::Db;
use crate::repository::id_lists::{IDS_AT_A_TIME, by_ids, replace};

/// Leaves the other columns' indexes as they are, where a delete and an insert would write a page of each.
macro_rules! upsert {
    ($db:ident, $table:ident . ($($column:ident),+), $rows:expr) => {
        for rows in $rows.chunks(IDS_AT_A_TIME) {
            on_either!($db.connection, |inner| diesel::insert_into($table::table)
                .values(rows)
                .on_conflict($table::id)
                .do_update()
                .set(($($table::$column.eq(excluded($table::$column)),)+))
                .execute(inner))?;
        }
    };
}

/// A run with all that is known of it now.
struct Updated {
    id: i64,
    run: KnownRun,
    wiring: Wiring,
    /// The wiring's ID and its text, unless it is empty.
    stored: Option<(i64, String)>,
    was_known: bool,
    was_done: bool,
}

impl Db<'_> {
    pub fn observe(&mut self, environment: &str, observations: &[&Observation]) -> Result<()> {
        let updated = self.updated_runs(environment, observations)?;
        self.save_runs(environment, &updated)?;
        self.save_nodes(environment, observations, &updated)?;
        self.save_ties(environment, &updated)?;
        self.save_uses(environment, &updated)
    }

    fn updated_runs(&mut self, environment: &str, observations: &[&Observation]) -> Result<Vec<Updated>> {
        let known = self.observed_runs(observations.iter().filter_map(|seen| seen.run_key(environment)))?;
        let wirings = self.wirings(known.iter().filter_map(|run| run.wiring_id))?;
        let mut all = BTreeMap::new();
        for row in known {
            let wiring =
                row.wiring_id.and_then(|id| wirings.get(&id)).map(|wired| wired.wiring.clone()).unwrap_or_default();
            all.insert(
                row.id,
                Updated {
                    id: row.id,
                    was_done: row.content.0.state().is_done(),
                    run: row.content.0,
                    wiring,
                    stored: None,
                    was_known: true,
                },
            );
        }
        for (seen, id, (job, _)) in
            observations.iter().filter_map(|seen| Some((seen, seen.run_key(environment)?, seen.job.as_ref()?)))
        {
            let new = || Updated {
                id,
                run: KnownRun::new(job, seen.at),
                wiring: Wiring::default(),
                stored: None,
                was_known: false,
                was_done: false,
            };
            let own = all.entry(id).or_insert_with(new);
            own.run.add(seen.at, seen.run.as_ref());
            own.wiring.add(seen.wiring.clone());
        }
        for own in all.values_mut().filter(|own| !own.wiring.is_empty()) {
            let text = serde_json::to_string(&(&own.run.job, &own.run.version, own.wiring.pack()))?;
            own.stored = Some((key_of(&[environment, &text]), text));
        }
        Ok(all.into_values().collect())
    }

    fn save_runs(&mut self, environment: &str, updated: &[Updated]) -> Result<()> {
        let mut new: BTreeMap<i64, &String> =
            updated.iter().flat_map(|own| &own.stored).map(|(id, text)| (*id, text)).collect();
        let known: Vec<i64> = by_ids!(self, new.keys().copied(), |ids| {
            wirings::table.filter(wirings::id.eq_any(ids)).select(wirings::id)
        })?;
        for id in known {
            new.remove(&id);
        }
        let rows: Vec<_> = new
            .iter()
            .map(|(id, text)| (wirings::id.eq(id), wirings::environment.eq(environment), wirings::content.eq(text)))
            .collect();
        replace!(self, wirings.id in [], rows);
        let row = |Updated { id, run, stored, .. }: &Updated| {
            let which = (
                runs::id.eq(*id),
                runs::environment.eq(environment),
                runs::job_id.eq(run.job.key(environment, NodeKind::Job)),
            );
            let rank = (runs::heard_at.eq(run.heard_at.naive()), runs::is_settled.eq(run.is_settled));
            Ok((
                which,
                rank,
                runs::wiring_id.eq(stored.as_ref().map(|(id, _)| *id)),
                runs::content.eq(serde_json::to_string(run)?),
            ))
        };
        let rows = updated.iter().map(row).collect::<Result<Vec<_>>>()?;
        replace!(self, runs.id in updated.iter().filter(|own| own.was_known).map(|own| own.id), rows);
        Ok(())
    }

    fn save_nodes(&mut self, environment: &str, observations: &[&Observation], updated: &[Updated]) -> Result<()> {
        let described = observations.iter().flat_map(|seen| {
            let jobs = seen.job.iter().map(|job| (NodeKind::Job, job));
            jobs.chain(seen.datasets.iter().map(|dataset| (NodeKind::Dataset, dataset)))
                .map(|(kind, (name, details))| (kind, name, Some((seen.at, details))))
        });
        let used =
            observations.iter().flat_map(|seen| seen.wiring.ends()).map(|(name, _)| (NodeKind::Dataset, name, None));
        let mentions: Vec<_> =
            described.chain(used).map(|(kind, name, news)| (name.key(environment, kind), kind, name, news)).collect();
        let known: HashMap<i64, NodeRow> =
            self.nodes(mentions.iter().map(|(id, ..)| *id))?.into_iter().map(|node| (node.id, node)).collect();
        let mut all = known.clone();
        for (id, kind, Name { namespace, name }, news) in mentions {
            let new = || NodeRow {
                id,
                kind,
                namespace: namespace.clone(),
                name: name.clone(),
                wiring_id: None,
                content: Json::default(),
            };
            let node = all.entry(id).or_insert_with(new);
            news.into_iter().for_each(|(at, details)| node.content.0.details.add(at, details));
        }
        for (Updated { id, run, .. }, (wiring, _)) in updated.iter().filter_map(|own| Some((own, own.stored.as_ref()?)))
        {
            let rank = Some((run.is_settled, run.heard_at, *id));
            if let Some(job) =
                all.get_mut(&run.job.key(environment, NodeKind::Job)).filter(|job| job.content.0.wired_by <= rank)
            {
                (job.wiring_id, job.content.0.wired_by) = (Some(*wiring), rank);
            }
        }
        all.retain(|id, node| known.get(id) != Some(node));
        let row = |node: &NodeRow| {
            let (name, details) = (node.name(), node.content.0.details.now());
            let is_file = node.kind == NodeKind::Dataset && details.table.is_none() && name.table().is_none();
            let short = if node.kind == NodeKind::Job {
                name.name.clone()
            } else {
                details.table.map_or_else(|| name.short(), |table| table.to_string())
            };
            let words =
                [&short, &name.name, &name.namespace].into_iter().chain(details.fields.iter().map(|field| &field.name));
            let searched = words.map(|word| word.replace('\0', "").to_lowercase()).collect::<Vec<_>>().join(" ");
            let which =
                (nodes::id.eq(node.id), nodes::environment.eq(environment), nodes::kind.eq(node.kind.to_string()));
            let names = (
                nodes::namespace.eq(name.namespace),
                nodes::name.eq(name.name),
                nodes::short_name.eq(format!("{:.300}", short.to_lowercase())),
            );
            Ok((
                which,
                names,
                (nodes::searched.eq(searched), nodes::is_file.eq(is_file)),
                nodes::wiring_id.eq(node.wiring_id),
                nodes::content.eq(serde_json::to_string(&node.content.0)?),
            ))
        };
        let rows = all.values().map(row).collect::<Result<Vec<_>>>()?;
        for node in all
            .values()
            .filter(|node| known.get(&node.id).is_some_and(|old| old.details().table != node.details().table))
        {
            diesel::delete(nodes::table.find(node.id)).execute(self.connection)?;
        }
        upsert!(self, nodes.(searched, wiring_id, content), rows);
        Ok(())
    }

    fn save_ties(&mut self, environment: &str, updated: &[Updated]) -> Result<()> {
        let mut news = Vec::new();
        for (Updated { run, wiring, .. }, (wiring_id, _)) in
            updated.iter().filter_map(|own| Some((own, own.stored.as_ref()?)))
        {
            let (job_id, first_at, last_at) =
                (run.job.key(environment, NodeKind::Job), run.started_at.naive(), run.heard_at.naive());
            for (dataset, is_output) in wiring.ends() {
                let dataset_id = dataset.key(environment, NodeKind::Dataset);
                let id = key_of(&[&format!("{dataset_id} {is_output} {job_id}")]);
                news.push(Tie { id, dataset_id, is_output, job_id, first_at, last_at, wiring_id: *wiring_id });
            }
        }
        let known: Vec<Tie> = by_ids!(self, news.iter().map(|tie| tie.id), |ids| {
            ties::table.filter(ties::id.eq_any(ids)).select(Tie::as_select())
        })?;
        let mut all: BTreeMap<i64, Tie> = known.into_iter().map(|tie| (tie.id, tie)).collect();
        for new in news {
            let old = all.remove(&new.id).unwrap_or(new.clone());
            all.insert(
                new.id,
                Tie { first_at: old.first_at.min(new.first_at), ..if old.last_at > new.last_at { old } else { new } },
            );
        }
        upsert!(self, ties.(first_at, last_at, wiring_id), Vec::from_iter(all.into_values()));
        Ok(())
    }

    fn save_uses(&mut self, environment: &str, updated: &[Updated]) -> Result<()> {
        let done =
            updated.iter().filter(|own| own.run.state().is_done()).filter_map(|own| Some((own, own.run.ended_at()?)));
        let rows = done.flat_map(|(Updated { id, run, wiring, .. }, at)| {
            let is_gone = |dataset: &Name| wiring.dropped.contains(dataset) && !wiring.replaced.contains(dataset);
            wiring.ends().filter(move |(dataset, is_output)| !(*is_output && is_gone(dataset))).map(
                move |(dataset, is_output)| DatasetUse {
                    run_id: *id,
                    dataset_id: dataset.key(environment, NodeKind::Dataset),
                    is_output,
                    at: at.naive(),
                    counts_at: run.counts_at().naive(),
                    is_replaced: is_output && wiring.replaced.contains(dataset),
                    rows_written: run
                        .rows_written
                        .iter()
                        .find(|(own, _)| is_output && own == dataset)
                        .map(|(_, rows)| *rows),
                },
            )
        });
        replace!(self, uses.run_id in updated.iter().filter(|own| own.was_done).map(|own| own.id), Vec::from_iter(rows));
        Ok(())
    }
}
