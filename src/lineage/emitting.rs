//! Our own runs as OpenLineage events: to be read, or sent to the server that an environment names.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::Value;

use super::composing;
use crate::context::Context;
use crate::files::store::web_client::{accepted, agent};
use crate::model::batch_id::BatchId;
use crate::model::definition::environment::OpenLineage;
use crate::model::error::{Error, Result};
use crate::model::event::Event;
use crate::model::lineage::name::NodeKind;
use crate::model::lineage::observation::{Observation, RunNews};
use crate::model::listing::{MAX_PAGE_SIZE, Page, Paging};
use crate::model::state::RunState;
use crate::project::contents::Project;
use crate::repository::columns::Json;
use crate::repository::db::Db;
use crate::repository::lineage::runs::ObservedRun;
use crate::runs::observation::{job_name, run_id};
use crate::runs::surroundings::Surroundings;

const TIMEOUT: Duration = Duration::from_secs(5);
/// What a server answers to an event that it will never take.
const HOPELESS: [u16; 3] = [400, 413, 422];

/// A start and an end for each job run, oldest first. The cursor and the limit go by runs.
pub fn events(context: &Context, environment: &str, paging: &Paging) -> Result<Page<Value>> {
    context.repository.read(|db| {
        let Page { items, next } = db.own_observed_runs(environment, paging)?;
        Ok(Page { items: of_runs(db, context, &items)?, next })
    })
}

/// Sends the runs that have ended since the last time. What does not get through is sent again.
pub fn push(context: &Context, project: &Project, environment: &str) -> Result<()> {
    let consumer = format!("openlineage:{environment}");
    let mut sent = context.repository.read(|db| db.cursor(&consumer))?;
    let Some(server) = &project.environment(environment)?.openlineage else {
        // A cursor that stood still would keep the outbox from being pruned.
        return if sent == 0 { Ok(()) } else { context.repository.write(|db| db.drop_cursor(&consumer)) };
    };
    loop {
        let news = context
            .repository
            .read(|db| db.events(&Paging { cursor: Some(sent), ..Paging::first(MAX_PAGE_SIZE) }))?
            .items;
        if news.is_empty() {
            return Ok(());
        }
        let outcome = news.into_iter().try_for_each(|published| {
            if let Event::RunFinished(finish) = published.event
                && finish.environment == environment
            {
                let mut surroundings = Surroundings::new(context, project, environment)?;
                let events = context.repository.read(|db| of_runs(db, context, &[finish.batch_id]))?;
                events
                    .iter()
                    .try_for_each(|event| post(&mut surroundings, server, event))
                    .map_err(|error| surroundings.masked(error))?;
            }
            sent = published.id;
            Result::<()>::Ok(())
        });
        context.repository.write(|db| db.move_cursor(&consumer, sent))?;
        outcome.map_err(|error| error.within(format!("the OpenLineage server of `{environment}`")))?;
    }
}

fn post(surroundings: &mut Surroundings<'_>, server: &OpenLineage, event: &Value) -> Result<()> {
    let mut url = url::Url::parse(surroundings.fill(&server.url)?.trim())
        .map_err(|error| Error::invalid(error).within("its `url`"))?;
    if url.path() == "/" {
        url.set_path("/api/v1/lineage");
    }
    let mut request = agent(&url, None, TIMEOUT)?.post(url.as_str()).content_type("application/json");
    if let Some(key) = &server.api_key {
        request = request.header("authorization", format!("Bearer {}", surroundings.fill(key)?));
    }
    let answer = request.send(event.to_string())?;
    let is_hopeless = HOPELESS.contains(&answer.status().as_u16());
    match accepted(answer) {
        Err(error) if is_hopeless => tracing::warn!(
            "an OpenLineage event of {} is dropped: {}",
            event["job"]["name"],
            surroundings.masked(error)
        ),
        other => drop(other?),
    }
    Ok(())
}

/// None for a batch, and for a job that was not run.
fn of_runs(db: &mut Db<'_>, context: &Context, ids: &[BatchId]) -> Result<Vec<Value>> {
    let mut observed = db.observed_runs(ids.iter().map(|id| id.0))?;
    observed.retain(|run| run.content.0.state() != RunState::Skipped);
    observed.sort_by_key(|run| run.id);
    let rows = db.runs_by_id(observed.iter().map(|run| BatchId(run.id)))?;
    let parents = db.runs_by_id(rows.values().filter_map(|row| row.parent).collect::<BTreeSet<_>>())?;
    let wirings = db.wirings(observed.iter().filter_map(|run| run.wiring_id).collect::<BTreeSet<_>>())?;
    let mut runs = Vec::new();
    for ObservedRun { id, wiring_id, content: Json(run) } in observed {
        let row = rows.get(&BatchId(id)).ok_or_else(|| Error::internal(format!("run {id} is only in the graph")))?;
        let wiring = wiring_id.and_then(|id| wirings.get(&id)).map(|wired| wired.wiring.clone()).unwrap_or_default();
        let job = run.job.key(&row.environment, NodeKind::Job);
        let datasets: BTreeSet<i64> =
            wiring.ends().map(|(name, _)| name.key(&row.environment, NodeKind::Dataset)).collect();
        runs.push((row, run, wiring, job, datasets));
    }
    let keys: BTreeSet<i64> =
        runs.iter().flat_map(|(.., job, datasets)| datasets.iter().chain([job])).copied().collect();
    let nodes: HashMap<i64, _> = db.nodes(keys)?.iter().map(|node| (node.id, (node.name(), node.details()))).collect();
    let events = runs.into_iter().flat_map(|(row, run, wiring, job, datasets)| {
        let parent = row.parent.and_then(|id| parents.get(&id));
        let news = RunNews {
            batch_id: Some(row.id),
            started_at: Some(run.started_at),
            version: run.version.clone(),
            rows_written: run.rows_written.clone(),
            ..RunNews::new(run_id(row), run.state())
        };
        let datasets = datasets.iter().filter_map(|key| nodes.get(key)).cloned().collect();
        composing::events(
            &Observation { at: run.heard_at, job: nodes.get(&job).cloned(), run: Some(news), wiring, datasets },
            parent.map(|parent| (job_name(&context.settings.name, parent), run_id(parent))),
        )
    });
    Ok(events.collect())
}
