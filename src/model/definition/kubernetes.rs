//! `[executors.NAME.kubernetes]`, and the Job that it makes of an order.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::values::Span;
use crate::model::error::{Error, Result};
use crate::model::order::{GRACE, Order};

pub const CONTAINER: &str = "runner";
/// The label by which a Job's pod is found.
pub const JOB_LABEL: &str = "backroom/name";
const SCRATCH: &str = "backroom-scratch";
/// In place of Kubernetes' five minutes.
const SILENT_NODE_SECONDS: u64 = 30;
/// How long a Job that has ended waits for a server to read its reports.
const UNCLAIMED_SECONDS: u64 = 7 * 24 * 3600;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// It has `backroom` on its path.
    pub image: String,
    /// By default the context's.
    pub namespace: Option<String>,
    /// By default `KUBECONFIG`, `~/.kube/config` or the pod's own account.
    pub kubeconfig: Option<PathBuf>,
    /// Of the kubeconfig.
    pub context: Option<String>,
    /// How long a pod may take to start, and a cluster may be silent.
    #[serde(default = "five_minutes")]
    pub start_timeout: Span,
    /// The runner's `requests` and `limits`.
    resources: Option<Value>,
    /// A pod template.
    pod: Option<Value>,
}

fn five_minutes() -> Span {
    Span(Duration::from_secs(300))
}

/// The same for whoever asks, so that a Job is made once, and another server finds it.
pub fn job_name(order: &Order) -> String {
    format!("backroom-{}-{}-{:.8}", order.batch_id, order.attempt, order.nonce)
}

impl Kubernetes {
    /// Of the order, only the names are in it. `longest` ends it even if no server is left to.
    pub fn job(&self, name: &str, order: &Order, longest: Option<Duration>) -> Result<Value> {
        let labels = [
            ("app.kubernetes.io/managed-by", "backroom".to_owned()),
            ("backroom/batch-id", order.batch_id.to_string()),
            (JOB_LABEL, name.to_owned()),
        ];
        let mut template = self.template()?;
        labels.into_iter().for_each(|(key, value)| template["metadata"]["labels"][key] = value.into());
        let deadline = longest.map(|longest| (self.start_timeout.0 + longest + GRACE * 12).as_secs());
        Ok(json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {
                "name": name,
                "labels": template["metadata"]["labels"],
                "annotations": { "backroom/job": order.job, "backroom/environment": order.environment },
            },
            "spec": {
                "backoffLimit": 0,
                "ttlSecondsAfterFinished": UNCLAIMED_SECONDS,
                "activeDeadlineSeconds": deadline,
                "template": template,
            },
        }))
    }

    /// The keys of `pod` and `resources` that this version knows nothing of. A later Kubernetes may.
    pub fn unknown_keys(&self) -> Result<Vec<String>> {
        let (given, mut unknown) = (self.template()?, Vec::new());
        find_lost(&given, &serde_json::to_value(understood(&given)?)?, "pod", &mut unknown);
        Ok(unknown)
    }

    fn template(&self) -> Result<Value> {
        let mut template = self.pod.clone().unwrap_or(json!({}));
        // From here on, every part has the shape that indexing needs.
        understood(&template)?;
        let spec = &mut template["spec"];
        spec["restartPolicy"] = "Never".into();
        set_if_unset(spec, "automountServiceAccountToken", false);
        set_if_unset(spec, "enableServiceLinks", false);
        set_if_unset(spec, "terminationGracePeriodSeconds", GRACE.as_secs() * 2);

        for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
            if spec["tolerations"].as_array().into_iter().flatten().all(|own| own["key"] != key) {
                push(
                    &mut spec["tolerations"],
                    json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": SILENT_NODE_SECONDS }),
                );
            }
        }

        let mut containers = spec["containers"].as_array().cloned().unwrap_or_default();
        let own = containers.iter().position(|one| one["name"].as_str().is_none_or(|name| name == CONTAINER));
        let mut runner = self.runner(own.map_or(json!({}), |index| containers.remove(index)));
        if runner["volumeMounts"].as_array().into_iter().flatten().all(|mount| mount["mountPath"] != "/tmp") {
            push(&mut runner["volumeMounts"], json!({ "name": SCRATCH, "mountPath": "/tmp" }));
            push(&mut spec["volumes"], json!({ "name": SCRATCH, "emptyDir": {} }));
        }
        spec["containers"] = [runner].into_iter().chain(containers).collect();
        understood(&template).map(|_| template)
    }

    fn runner(&self, mut container: Value) -> Value {
        set_if_unset(&mut container, "command", json!(["backroom", "runner"]));
        // An archive or a warehouse on the container's own disk would go with the pod.
        set_if_unset(&mut container["securityContext"], "readOnlyRootFilesystem", true);
        (container["name"], container["image"]) = (CONTAINER.into(), self.image.as_str().into());
        // The order comes this way, so that the cluster stores it nowhere.
        (container["stdin"], container["stdinOnce"], container["tty"]) = (true.into(), true.into(), false.into());
        self.resources.iter().for_each(|resources| container["resources"] = resources.clone());
        let kinds = container.get_mut("resources").and_then(Value::as_object_mut).into_iter().flatten();
        for (_, amount) in kinds.filter_map(|(_, kind)| kind.as_object_mut()).flatten() {
            if amount.is_number() {
                *amount = amount.to_string().into();
            }
        }
        container
    }
}

fn understood(template: &Value) -> Result<PodTemplateSpec> {
    serde_json::from_value(template.clone())
        .map_err(|error| Error::invalid(format!("`pod` and `resources` make no pod template: {error}")))
}

fn set_if_unset(object: &mut Value, key: &str, value: impl Into<Value>) {
    if object[key].is_null() {
        object[key] = value.into();
    }
}

fn push(list: &mut Value, item: Value) {
    *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
}

fn find_lost(given: &Value, kept: &Value, path: &str, lost: &mut Vec<String>) {
    match given {
        _ if kept.is_null() => lost.push(path.to_owned()),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| find_lost(field, &kept[key], &format!("{path}.{key}"), lost));
        }
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| find_lost(item, &kept[at], path, lost)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(keys: &str) -> Kubernetes {
        toml::from_str(&format!("image = 'etl:1'\n{keys}")).unwrap()
    }

    #[test]
    fn a_template_keeps_its_own_settings_but_not_those_that_the_protocol_needs() {
        let keys = "resources.limits = { cpu = 2, memory = '1Gi' }\npod.spec.restartPolicy = 'Always'
            pod.spec.containers = [{ name = 'proxy', image = 'p' }, { imagePullPolicy = 'Never', stdin = false }]";
        let spec = &settings(keys).template().unwrap()["spec"];
        let runner = &spec["containers"][0];
        assert_eq!((&spec["restartPolicy"], &spec["containers"][1]["name"]), (&json!("Never"), &json!("proxy")));
        assert!(runner["stdin"] == true && runner["imagePullPolicy"] == "Never" && runner["image"] == "etl:1");
        assert!(
            runner["securityContext"]["readOnlyRootFilesystem"] == true
                && runner["volumeMounts"][0]["mountPath"] == "/tmp"
        );
        assert_eq!(runner["resources"], json!({ "limits": { "cpu": "2", "memory": "1Gi" } }));
    }

    #[test]
    fn a_misspelt_key_or_a_wrong_shape_is_found() {
        let unknown = settings("pod.spec.hostnetwork = true\nresources.limit.cpu = 1").unknown_keys().unwrap();
        assert_eq!(unknown, ["pod.spec.hostnetwork", "pod.spec.containers.resources.limit"]);
        for wrong in ["pod = 'pod.yaml'", "pod.spec = 3", "pod.spec.containers = ['a']", "resources = 'big'"] {
            assert!(settings(wrong).unknown_keys().is_err(), "{wrong}");
        }
    }
}
