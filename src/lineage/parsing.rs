//! Reads OpenLineage events. Only what places an event is required, and a facet of the wrong shape is passed over.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Fault, Result};
use crate::model::lineage::name::{Name, short_table_name};
use crate::model::lineage::observation::{Details, Field, Observation, RunNews};
use crate::model::lineage::wiring::{Origin, Wiring};
use crate::model::moment::Moment;
use crate::model::state::RunState;
use crate::model::wording::excerpt;

pub const MAX_EVENT_BYTES: usize = 8 << 20;
/// The facet, of runs and of jobs, for what the standard ones have no word for.
pub const OWN_FACET: &str = "backroom";
const LONGEST_ERROR: usize = 4000;

pub struct Received {
    pub text: String,
    pub observation: Observation,
    /// For a run that some Backroom has emitted.
    pub batch_id: Option<BatchId>,
}

/// One event, an array of them, or one after another.
pub fn events_in(sent: &str) -> Result<Vec<Received>> {
    let (text, mut texts) = (&*as_json(sent), Vec::new());
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        match value.map_err(not_json)?.get() {
            array if array.starts_with('[') => {
                texts.extend(
                    serde_json::from_str::<Vec<&RawValue>>(array).map_err(not_json)?.into_iter().map(RawValue::get),
                );
            }
            event => texts.push(event),
        }
    }
    let read = |(index, event): (usize, &&str)| {
        let start = event.as_ptr().addr() - text.as_ptr().addr();
        Received::of(event)
            .map(|event| Received { text: sent[start..start + event.text.len()].to_owned(), ..event })
            .map_err(|error| {
                let line = text[..start].matches('\n').count() + 1;
                if texts.len() == 1 { error } else { error.within(format!("event {}, on line {line}", index + 1)) }
            })
    };
    match text.trim() {
        "" => Err(Error::invalid("it is empty, and holds no event")),
        _ => texts.iter().enumerate().map(read).collect(),
    }
}

/// Python writes NaN, Infinity and halves of surrogate pairs. Each becomes JSON of the same length.
fn as_json(text: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<Option<(Regex, Regex)>> = LazyLock::new(|| {
        let escapes = Regex::new(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.").ok();
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).ok().zip(escapes)
    });
    let Some((tokens, escapes)) =
        PATTERNS.as_ref().filter(|_| ["NaN", "Infinity", "\\ud", "\\uD"].iter().any(|sign| text.contains(sign)))
    else {
        return text.into();
    };
    tokens.replace_all(text, |token: &Captures<'_>| match &token[0] {
        text if text.starts_with('"') => escapes
            .replace_all(text, |escape: &Captures<'_>| escape.get(1).map_or(&escape[0], |_| "\\ufffd").to_owned())
            .into_owned(),
        number => format!("{:1$}", "{}", number.len()),
    })
}

pub fn too_large() -> Error {
    Error::new(Fault::TooLarge, format!("the event is over the limit of {} MiB", MAX_EVENT_BYTES >> 20))
}

fn not_json(error: serde_json::Error) -> Error {
    Error::invalid(format!("it is not valid JSON: {error}"))
}

impl Received {
    pub fn of(text: &str) -> Result<Self> {
        if text.len() > MAX_EVENT_BYTES {
            return Err(too_large());
        }
        let event: Value = serde_json::from_str(text).map_err(not_json)?;
        if !event.is_object() {
            return Err(Error::invalid(format!(
                "an OpenLineage event is a JSON object, and `{}` is not",
                excerpt(text)
            )));
        }
        let batch_id = event["run"]["facets"][OWN_FACET]["batchId"].as_i64().map(BatchId);
        Ok(Self { text: text.to_owned(), observation: observation(&event)?, batch_id })
    }
}

fn observation(event: &Value) -> Result<Observation> {
    let at = time(required(event, "", "eventTime")?).map_err(|error| error.within("`eventTime`"))?;
    let mut seen = Observation { at, job: None, run: None, wiring: Wiring::default(), datasets: Vec::new() };
    if event["job"].is_null() && event["run"].is_null() && !event["dataset"].is_null() {
        seen.datasets.push((name(&event["dataset"], "dataset.")?, details(&event["dataset"])));
        return Ok(seen);
    }
    seen.job = Some((name(&event["job"], "job.")?, details(&event["job"])));
    seen.run = (!event["run"].is_null()).then(|| run(event)).transpose()?;
    for side in ["inputs", "outputs"] {
        if !event[side].is_array() && !event[side].is_null() {
            return Err(Error::invalid(format!("`{side}` must be a list of datasets")));
        }
        for (index, dataset) in items(&event[side]).enumerate() {
            let name = name(dataset, &format!("{side}[{index}]."))?;
            if side == "inputs" {
                seen.wiring.inputs.insert(name.clone());
            } else {
                add_output(&mut seen, &name, dataset);
            }
            seen.datasets.push((name, details(dataset)));
        }
    }
    Ok(seen)
}

fn run(event: &Value) -> Result<RunNews> {
    let (facets, of_job) = (&event["run"]["facets"], &event["job"]["facets"]);
    let kind = if event["eventType"].is_null() { "OTHER" } else { required(event, "", "eventType")? };
    let state = match (kind.to_uppercase().as_str(), facets[OWN_FACET]["state"].as_str()) {
        ("START" | "RUNNING" | "OTHER", _) => RunState::Running,
        ("COMPLETE", Some("warned")) => RunState::Warned,
        ("COMPLETE", _) => RunState::Succeeded,
        ("FAIL", _) => RunState::Failed,
        ("ABORT", Some("skipped")) => RunState::Skipped,
        ("ABORT", _) => RunState::Cancelled,
        _ => {
            return Err(Error::invalid(format!(
                "`eventType` is `{}`, and not START, RUNNING, COMPLETE, FAIL, ABORT or OTHER",
                excerpt(kind)
            )));
        }
    };
    let nominal = ["nominalStartTime", "nominalEndTime"].map(|key| time(facets["nominalTime"][key].as_str()?).ok());
    Ok(RunNews {
        nominal: nominal.into_iter().flatten().collect(),
        version: words(&of_job[OWN_FACET]["version"]).or(words(&of_job["sourceCodeLocation"]["version"])),
        error: words(&facets["errorMessage"]["message"]).map(|message| format!("{message:.LONGEST_ERROR$}")),
        ..RunNews::new(required(&event["run"], "run.", "runId")?.to_owned(), state)
    })
}

fn add_output(seen: &mut Observation, output: &Name, dataset: &Value) {
    let (facets, wiring) = (&dataset["facets"], &mut seen.wiring);
    wiring.outputs.insert(output.clone());
    match facets["lifecycleStateChange"]["lifecycleStateChange"].as_str() {
        Some("CREATE" | "OVERWRITE" | "TRUNCATE") => wiring.replaced.insert(output.clone()),
        Some("DROP") => wiring.dropped.insert(output.clone()),
        _ => false,
    };
    for (column, lineage) in facets["columnLineage"]["fields"].as_object().into_iter().flatten() {
        let origin = |input: &Value| match (name(input, ""), words(&input["field"])) {
            (Ok(dataset), Some(column)) => Origin::Column(dataset, column),
            _ => Origin::Unknown,
        };
        let is_whole = lineage["inputFields"].is_array() && lineage["incomplete"] != true;
        wiring.link(
            output,
            column,
            items(&lineage["inputFields"]).map(origin).chain((!is_whole).then_some(Origin::Unknown)),
        );
    }
    let rows = [&dataset["outputFacets"], facets]
        .into_iter()
        .find_map(|facets| facets["outputStatistics"]["rowCount"].as_i64());
    if let Some((run, rows)) = seen.run.as_mut().zip(rows.filter(|rows| *rows >= 0)) {
        run.rows_written.push((output.clone(), rows));
    }
}

fn details(node: &Value) -> Details {
    let facets = &node["facets"];
    let table = items(&facets["symlinks"]["identifiers"])
        .filter(|link| link["type"] == "TABLE")
        .find_map(|link| words(&link["name"]));
    Details {
        description: words(&facets["documentation"]["description"]),
        fields: fields(&facets["schema"], ""),
        table: table.as_deref().map(short_table_name),
        ..Details::default()
    }
}

/// Those within another are named `outer.inner`, as column lineage names them.
fn fields(holder: &Value, prefix: &str) -> Vec<Field> {
    let with_inner = |field: &Value| {
        let name = format!("{prefix}{}", words(&field["name"])?);
        let inner = if name.len() < 200 { fields(field, &format!("{name}.")) } else { Vec::new() };
        Some(
            [Field { name, kind: words(&field["type"]), description: words(&field["description"]) }]
                .into_iter()
                .chain(inner),
        )
    };
    items(&holder["fields"]).filter_map(with_inner).flatten().collect()
}

fn name(node: &Value, place: &str) -> Result<Name> {
    let namespace = if node["namespace"] == "" { "" } else { required(node, place, "namespace")? };
    Ok(Name::new(namespace, required(node, place, "name")?))
}

fn required<'a>(object: &'a Value, place: &str, key: &str) -> Result<&'a str> {
    let problem = match &object[key] {
        Value::Null => "is missing",
        Value::String(text) if text.trim().is_empty() => "is empty",
        Value::String(text) if text.contains('\0') => "holds a NUL character",
        Value::String(text) => return Ok(text),
        _ => "must be text",
    };
    Err(Error::invalid(format!("`{place}{key}` {problem}")))
}

/// One without a zone is in UTC.
fn time(text: &str) -> Result<Moment> {
    Moment::parse(text, chrono_tz::UTC)
}

fn words(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(|text| text.replace('\0', ""))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
