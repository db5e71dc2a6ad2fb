//! The requests that an executor makes of a cluster, and no others: they are the rights that it needs.

use std::path::Path;
use std::time::Duration;

use futures::AsyncBufRead;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, AttachParams, AttachedProcess, DeleteParams, DynamicObject, ListParams, LogParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::standing::Standing;
use crate::model::definition::kubernetes::{CONTAINER, JOB_LABEL, Kubernetes};
use crate::model::error::{Error, Fault, Result};

const ANSWER_WITHIN: Duration = Duration::from_secs(15);

pub struct Cluster {
    /// Untyped, so that a template's keys get through even if this version does not know them.
    jobs: Api<DynamicObject>,
    pods: Api<Pod>,
    pub namespace: String,
}

impl Cluster {
    pub async fn connect(settings: &Kubernetes, folder: &Path) -> Result<Self> {
        let unusable = |error: &dyn std::fmt::Display| Error::invalid(format!("no cluster is configured: {error}"));
        let options = KubeConfigOptions { context: settings.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&settings.kubeconfig, &settings.context) {
            (Some(file), _) => {
                let read = Kubeconfig::read_from(folder.join(file)).map_err(|error| unusable(&error))?;
                Config::from_custom_kubeconfig(read, &options).await.map_err(|error| unusable(&error))?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await.map_err(|error| unusable(&error))?,
            (None, None) => Config::infer().await.map_err(|error| unusable(&error))?,
        };
        let namespace = settings.namespace.clone().unwrap_or(config.default_namespace.clone());
        let client = Client::try_from(config).map_err(|error| unusable(&error))?;
        Ok(Self {
            jobs: Api::namespaced_with(client.clone(), &namespace, &ApiResource::erase::<Job>(&())),
            pods: Api::namespaced(client, &namespace),
            namespace,
        })
    }

    /// One that is there already is this attempt's own.
    pub async fn create(&self, job: &Value) -> Result<()> {
        match answer(self.jobs.create(&Default::default(), &serde_json::from_value(job.clone())?)).await {
            Err(error) if error.fault != Fault::Conflict => Err(error),
            _ => Ok(()),
        }
    }

    /// Without a policy, its pod would go on.
    pub async fn delete(&self, job: &str) -> Result<()> {
        answer(self.jobs.delete_opt(job, &DeleteParams::background())).await.map(drop)
    }

    pub async fn pod_of(&self, job: &str) -> Result<Option<Pod>> {
        let own = ListParams::default().labels(&format!("{JOB_LABEL}={job}"));
        Ok(answer(self.pods.list(&own)).await?.items.pop())
    }

    pub async fn standing(&self, name: &str) -> Result<Standing> {
        let job = answer(self.jobs.get_opt(name)).await?;
        Ok(Standing::of(job.as_ref().map(|job| &job.data), &serde_json::to_value(self.pod_of(name).await?)?))
    }

    /// The bytes are on their way for as long as what this gives is kept.
    pub async fn send(&self, pod: &str, bytes: &[u8]) -> Result<AttachedProcess> {
        let input = AttachParams::default().container(CONTAINER).stdin(true).stdout(false).stderr(false);
        let mut attached = answer(self.pods.attach(pod, &input.max_stdin_buf_size(1 << 16))).await?;
        let mut stdin = attached.stdin().ok_or_else(|| Error::internal("the pod has no standard input"))?;
        for chunk in bytes.chunks(1 << 16) {
            let written = tokio::time::timeout(ANSWER_WITHIN, stdin.write_all(chunk)).await;
            written.map_err(Error::unavailable)?.map_err(Error::unavailable)?;
        }
        Ok(attached)
    }

    /// From the start of what the node has kept.
    pub async fn log(&self, pod: &str) -> Result<impl AsyncBufRead> {
        let all = LogParams { container: Some(CONTAINER.to_owned()), follow: true, ..LogParams::default() };
        answer(self.pods.log_stream(pod, &all)).await
    }
}

/// `Unavailable` is what may pass.
async fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let silent = |_| Error::unavailable("the cluster does not answer");
    tokio::time::timeout(ANSWER_WITHIN, request).await.map_err(silent)?.map_err(|error| match error {
        kube::Error::Api(status) => match status.code {
            409 => Error::conflict(status.message),
            401 | 403 | 404 | 422 => Error::invalid(format!("the cluster says: {}", status.message)),
            _ => Error::unavailable(format!("the cluster says: {}", status.message)),
        },
        other => {
            let causes = std::iter::successors(Some(&other as &dyn std::error::Error), |error| error.source());
            Error::unavailable(format!("the cluster cannot be reached: {}", causes.last().unwrap_or(&other)))
        }
    })
}
