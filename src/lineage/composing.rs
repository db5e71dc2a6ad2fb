//! Writes what is known of a run, or of a job alone, as OpenLineage events.

use serde_json::{Map, Value, json};

use super::parsing::OWN_FACET;
use crate::model::lineage::name::Name;
use crate::model::lineage::observation::{Details, Observation, RunNews};
use crate::model::lineage::wiring::Origin;
use crate::model::moment::Moment;
use crate::model::state::RunState;

const PRODUCER: &str = concat!("urn:backroom:", env!("CARGO_PKG_VERSION"));
const SPECIFICATION: &str = "https://openlineage.io/spec/2-0-2/OpenLineage.json";

/// `parent` is the job and the ID of the run around it.
pub fn events(seen: &Observation, parent: Option<(Name, String)>) -> Vec<Value> {
    let Some((job, details)) = &seen.job else { return Vec::new() };
    let event = |kind: &str, at: Moment, is_last: bool| {
        let side = |is_output| {
            seen.wiring.side(is_output).iter().map(|name| dataset(seen, name, is_output, is_last)).collect::<Value>()
        };
        object([
            ("eventTime", json!(at)),
            ("producer", PRODUCER.into()),
            ("schemaURL", format!("{SPECIFICATION}#/$defs/{kind}").into()),
            ("job", named(job, job_facets(details, seen.run.as_ref()))),
            ("inputs", side(false)),
            ("outputs", side(true)),
        ])
    };
    let Some(run) = &seen.run else { return vec![event("JobEvent", seen.at, true)] };
    let of_run = |at, state: RunState| {
        let mut event = event("RunEvent", at, state.is_finished());
        event["eventType"] = event_type(state).into();
        event["run"] = object([("runId", json!(run.id)), ("facets", run_facets(run, state, parent.as_ref()))]);
        event
    };
    run.started_at.map(|at| of_run(at, RunState::Running)).into_iter().chain([of_run(seen.at, run.state)]).collect()
}

/// `json!` would copy each value that is put into it, at every level.
fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    members.into_iter().collect()
}

fn named(name: &Name, facets: Value) -> Value {
    object([("namespace", json!(name.namespace)), ("name", json!(name.name)), ("facets", facets)])
}

fn event_type(state: RunState) -> &'static str {
    match state {
        RunState::Queued | RunState::Waiting | RunState::Running => "START",
        RunState::Succeeded | RunState::Warned => "COMPLETE",
        RunState::Failed => "FAIL",
        RunState::Skipped | RunState::Cancelled => "ABORT",
    }
}

fn run_facets(run: &RunNews, state: RunState, parent: Option<&(Name, String)>) -> Value {
    let mut own = json!({ "state": state });
    run.batch_id.inspect(|id| own["batchId"] = id.0.into());
    let error = run.error.as_ref().filter(|_| state.is_finished());
    facets([
        (OWN_FACET, "RunFacet", Some(own)),
        ("parent", "1-2-0/ParentRunFacet", parent.map(|(job, id)| json!({ "job": job, "run": { "runId": id } }))),
        (
            "errorMessage",
            "1-0-1/ErrorMessageRunFacet",
            error.map(|message| json!({ "message": message, "programmingLanguage": "SQL" })),
        ),
    ])
}

fn job_facets(details: &Details, run: Option<&RunNews>) -> Value {
    facets([
        (OWN_FACET, "JobFacet", run.and_then(|run| run.version.as_ref()).map(|version| json!({ "version": version }))),
        (
            "documentation",
            "1-1-0/DocumentationJobFacet",
            details.description.as_ref().map(|text| json!({ "description": text })),
        ),
    ])
}

fn dataset(seen: &Observation, name: &Name, is_output: bool, is_last: bool) -> Value {
    let details = seen.datasets.iter().find(|(own, _)| is_last && own == name).map(|(_, details)| details);
    let (is_written, fields) =
        (is_output && is_last, details.map(|details| &details.fields).filter(|fields| !fields.is_empty()));
    let is_replaced = is_written && seen.wiring.replaced.contains(name);
    let described = facets([
        ("schema", "1-2-0/SchemaDatasetFacet", fields.map(|fields| json!({ "fields": fields }))),
        (
            "documentation",
            "1-1-0/DocumentationDatasetFacet",
            details.and_then(|details| details.description.as_ref()).map(|text| json!({ "description": text })),
        ),
        ("columnLineage", "1-2-0/ColumnLineageDatasetFacet", is_written.then(|| column_lineage(seen, name)).flatten()),
        (
            "lifecycleStateChange",
            "1-0-1/LifecycleStateChangeDatasetFacet",
            is_replaced.then(|| json!({ "lifecycleStateChange": "OVERWRITE" })),
        ),
    ]);
    let mut dataset = named(name, described);
    if let Some((_, rows)) =
        seen.run.iter().flat_map(|run| &run.rows_written).find(|(own, _)| is_written && own == name)
    {
        dataset["outputFacets"] = facets([(
            "outputStatistics",
            "1-0-2/OutputStatisticsOutputDatasetFacet",
            Some(json!({ "rowCount": rows })),
        )]);
    }
    dataset
}

fn column_lineage(seen: &Observation, output: &Name) -> Option<Value> {
    let mut fields = Map::new();
    for (_, column, origin) in seen.wiring.links.iter().filter(|(to, ..)| to == output) {
        let field = fields.entry(column).or_insert_with(|| json!({ "inputFields": [] }));
        match origin {
            Origin::Column(Name { namespace, name }, column) => {
                field["inputFields"]
                    .as_array_mut()?
                    .push(json!({ "namespace": namespace, "name": name, "field": column }));
            }
            Origin::Unknown => field["incomplete"] = true.into(),
            Origin::Job => {}
        }
    }
    (!fields.is_empty()).then(|| object([("fields", fields.into())]))
}

/// Each is its key, its schema and its content. A schema with no version is one of the specification's own.
fn facets<const N: usize>(all: [(&str, &str, Option<Value>); N]) -> Value {
    let facet = |(key, schema, content): (&str, &str, Option<Value>)| {
        let mut content = content?;
        content["_producer"] = PRODUCER.into();
        content["_schemaURL"] = match schema.split_once('/') {
            Some((_, name)) => format!("https://openlineage.io/spec/facets/{schema}.json#/$defs/{name}"),
            None => format!("{SPECIFICATION}#/$defs/{schema}"),
        }
        .into();
        Some((key.to_owned(), content))
    };
    Value::Object(all.into_iter().filter_map(facet).collect())
}
