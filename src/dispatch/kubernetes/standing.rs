//! What the statuses of a Job and its pod come to.

use serde_json::Value;

use crate::model::definition::kubernetes::CONTAINER;
use crate::model::listing::cell;

#[derive(Debug, PartialEq, Eq)]
pub struct Standing {
    /// The pod's name, once its runner has started.
    pub pod: Option<String>,
    /// Why it has not, unless that is the usual course.
    pub hindrance: Option<String>,
    /// Why no more work is to be expected of it.
    pub end: Option<String>,
}

impl Standing {
    /// `pod` is null if there is none.
    pub fn of(job: Option<&Value>, pod: &Value) -> Self {
        let own = list(&pod["status"]["containerStatuses"]).find(|container| container["name"] == CONTAINER);
        let state = own.map_or(&Value::Null, |container| &container["state"]);
        let (has_started, stopped) =
            (state["running"].is_object() || state["terminated"].is_object(), &state["terminated"]);
        let condition = |of: &Value, kind: &str, status: &str| {
            list(&of["status"]["conditions"])
                .find(|one| one["type"] == kind && one["status"] == status)
                .and_then(reason)
        };
        // On a node that has died, a Job gets no further than `FailureTarget`.
        let job_is_over = job.map_or(Some("it has been deleted".to_owned()), |job| {
            ["FailureTarget", "Failed", "Complete"].into_iter().find_map(|kind| condition(job, kind, "True"))
        });
        let exit = stopped["exitCode"].as_i64().map(|status| {
            format!("its runner ended with the status {status}{}", cell(reason(stopped).map(|why| format!(", {why}"))))
        });
        let disruption = condition(pod, "DisruptionTarget", "True")
            .map(|why| format!("its pod on {} was lost, {why}", pod["spec"]["nodeName"].as_str().unwrap_or("a node")));
        let waits = list(&pod["status"]["initContainerStatuses"]).map(|container| &container["state"]).chain([state]);
        let hindrance = waits
            .filter_map(|state| reason(&state["waiting"]))
            .find(|why| !["ContainerCreating", "PodInitializing"].contains(&why.as_str()));
        Self {
            pod: pod["metadata"]["name"].as_str().filter(|_| has_started).map(str::to_owned),
            hindrance: hindrance.or(condition(pod, "PodScheduled", "False")),
            end: exit.or(job_is_over).map(|otherwise| disruption.unwrap_or(otherwise)),
        }
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn reason(status: &Value) -> Option<String> {
    let message = status["message"].as_str().filter(|text| !text.is_empty()).map(|text| format!(": {text}"));
    Some(format!("{}{}", status["reason"].as_str().or(status["type"].as_str())?, cell(message)))
}
