//! The files and tables that each job run read and wrote.

use std::collections::HashMap;

use diesel::prelude::*;

use super::columns::Json;
use super::db::Db;
use super::id_lists::by_ids;
use super::runs::RunRow;
use super::schema::runs;
use super::schema::{sources, table_uses};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::report::{Changes, Outcome, Source, Target};
use crate::model::table::TableName;

#[derive(Default)]
pub struct Lineage {
    pub sources: Vec<Source>,
    pub reads: Vec<TableName>,
    pub targets: Vec<Target>,
}

/// The table, whether it was written, and if so through which connection and how.
type TableUse = (TableName, bool, Option<String>, Json<Option<Changes>>);

impl Db<'_> {
    /// Replaces what an earlier attempt recorded.
    pub fn record_lineage(&mut self, run: BatchId, outcome: &Outcome) -> Result<()> {
        diesel::delete(sources::table.filter(sources::run_id.eq(run.0))).execute(self.connection)?;
        diesel::delete(table_uses::table.filter(table_uses::run_id.eq(run.0))).execute(self.connection)?;
        for (position, source) in (0..).zip(&outcome.sources) {
            let row = (
                sources::run_id.eq(run.0),
                sources::position.eq::<i32>(position),
                sources::source.eq(&source.source),
                sources::name.eq(&source.name),
                sources::sha256.eq(&source.sha256),
                sources::stored_sha256.eq(&source.stored_sha256),
                sources::bytes.eq(source.bytes),
                sources::rows_read.eq(source.rows_read),
                sources::rows_rejected.eq(source.rows_rejected),
            );
            diesel::insert_into(sources::table).values(row).execute(self.connection)?;
        }
        let reads = outcome.reads.iter().map(|table| ((table, false), (&None, None)));
        let writes = outcome.targets.iter().map(|target| ((&target.table, true), (&target.connection, target.changes)));
        for ((table, written), (connection, changes)) in
            reads.chain(writes).collect::<std::collections::BTreeMap<_, _>>()
        {
            let row = (
                table_uses::run_id.eq(run.0),
                table_uses::table_name.eq(table.as_str()),
                table_uses::written.eq(written),
                table_uses::connection.eq(connection),
                table_uses::changes.eq(serde_json::to_string(&changes)?),
            );
            diesel::insert_into(table_uses::table).values(row).execute(self.connection)?;
        }
        Ok(())
    }

    /// Each snapshot and job that has written one of the tables, or else read one.
    pub fn users_of(
        &mut self,
        environment: &str,
        tables: &[TableName],
        written: bool,
    ) -> Result<Vec<(String, String)>> {
        let writes = table_uses::table
            .filter(table_uses::written.eq(written).and(table_uses::table_name.eq_any(spellings(tables))))
            .select(table_uses::run_id);
        let writers = runs::table.filter(is_in(environment).and(runs::id.eq_any(writes)));
        Ok(writers.select((runs::snapshot_id, runs::definition)).distinct().load(self.connection)?)
    }

    /// The `sql` and `shell` jobs that were done with a table at that moment or later.
    pub fn scripts_since(&mut self, environment: &str, table: &TableName, since: Moment) -> Result<Vec<RunRow>> {
        let users = table_uses::table
            .filter(table_uses::table_name.eq_any(spellings(std::slice::from_ref(table))))
            .select(table_uses::run_id);
        let done = runs::state.eq_any(["succeeded", "warned"]).and(runs::finished_at.ge(since.naive()));
        let scripts = is_in(environment).and(runs::kind.eq_any(["sql", "shell"]));
        Ok(runs::table.filter(scripts.and(done).and(runs::id.eq_any(users))).load(self.connection)?)
    }

    /// The runs that have committed to a warehouse, and ended after that moment. Oldest first.
    pub fn writers_since(&mut self, environment: &str, connection: &str, since: Moment) -> Result<Vec<RunRow>> {
        let later = writers(connection).filter(is_in(environment).and(runs::finished_at.ge(since.naive())));
        Ok(later.order(runs::id).load(self.connection)?)
    }

    pub fn last_writer(&mut self, environment: &str, connection: &str) -> Result<Option<BatchId>> {
        let newest = writers(connection).filter(is_in(environment)).order(runs::id.desc());
        Ok(newest.select(runs::id).first(self.connection).optional()?)
    }

    /// The runs that have read a file, by the hash of its content or of itself, each with the name that it had. Oldest first.
    pub fn readers_of_file(&mut self, environment: &str, sha256: &str) -> Result<Vec<(BatchId, String)>> {
        let matching = sources::table.filter(sources::sha256.eq(sha256).or(sources::stored_sha256.eq(sha256)));
        let own = matching.inner_join(runs::table.on(runs::id.eq(sources::run_id))).filter(is_in(environment));
        Ok(own.order(sources::run_id).select((sources::run_id, sources::name)).limit(2000).load(self.connection)?)
    }

    pub fn lineage(&mut self, run: BatchId) -> Result<Lineage> {
        Ok(self.lineages(&[run])?.remove(&run).unwrap_or_default())
    }

    /// Of those that have read or written anything.
    pub fn lineages(&mut self, runs: &[BatchId]) -> Result<HashMap<BatchId, Lineage>> {
        let (mut all, ids) = (HashMap::<BatchId, Lineage>::new(), || runs.iter().map(|run| run.0));
        let columns = (
            sources::source,
            sources::name,
            sources::sha256,
            sources::stored_sha256,
            sources::bytes,
            sources::rows_read,
            sources::rows_rejected,
        );
        let files = by_ids!(self, ids(), |ids| {
            let own = sources::table.filter(sources::run_id.eq_any(ids)).order((sources::run_id, sources::position));
            own.select((sources::run_id, columns))
        })?;
        for (run, (source, name, sha256, stored_sha256, bytes, rows_read, rows_rejected)) in files {
            let source = Source { source, name, sha256, stored_sha256, bytes, rows_read, rows_rejected };
            all.entry(run).or_default().sources.push(source);
        }

        let columns = (table_uses::table_name, table_uses::written, table_uses::connection, table_uses::changes);
        let uses: Vec<(BatchId, TableUse)> = by_ids!(self, ids(), |ids| {
            let own = table_uses::table.filter(table_uses::run_id.eq_any(ids)).order(table_uses::table_name);
            own.select((table_uses::run_id, columns))
        })?;
        for (run, (table, written, connection, Json(changes))) in uses {
            let lineage = all.entry(run).or_default();
            match written {
                true => lineage.targets.push(Target { connection, table, changes }),
                false => lineage.reads.push(table),
            }
        }
        Ok(all)
    }
}

/// The concatenation keeps SQLite from going through all of the environment's runs, where the tables' are few.
#[diesel::dsl::auto_type(no_type_alias)]
fn is_in<'a>(environment: &'a str) -> _ {
    let nothing: &'static str = "";
    runs::environment.concat(nothing).eq(environment)
}

fn spellings(tables: &[TableName]) -> Vec<String> {
    tables
        .iter()
        .flat_map(|table| ["", "public.", "main."].map(|schema| format!("{schema}{}", table.identity())))
        .collect()
}

#[diesel::dsl::auto_type(no_type_alias)]
fn writers<'a>(connection: &'a str) -> _ {
    let done: [&'static str; 2] = ["succeeded", "warned"];
    let shell: &'static str = "shell";
    let writes = table_uses::table.filter(table_uses::written.and(table_uses::connection.eq(connection)));
    let own = runs::kind.ne(shell).and(runs::state.eq_any(done));
    runs::table.filter(own.and(runs::id.eq_any(writes.select(table_uses::run_id))))
}
