//! The two-node cluster of `../shared/kubernetes`, in which Backroom has only the rights of `deploy/`.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::process::{Running, eventually, kill_outright};
use crate::support::project::{BINARY, Project};

const TOP: &str = env!("CARGO_MANIFEST_DIR");

pub struct Cluster(PathBuf);

impl Cluster {
    /// The cluster has a network of its own, so this runs the same test again inside it, and gives None outside.
    pub fn enter() -> Option<Self> {
        let Some(folder) = std::env::var_os("CLUSTER_DIR") else {
            run_inside(std::thread::current().name().unwrap());
            return None;
        };
        let cluster = Self(folder.into());
        kubectl(&format!("apply --filename {TOP}/deploy/kubernetes/rights.yaml"));
        // This cluster's pods need the node's network and folders.
        kubectl("label namespace backroom-jobs pod-security.kubernetes.io/enforce-");
        let mut config: Value = serde_json::from_slice(&std::fs::read(cluster.0.join("kubeconfig")).unwrap()).unwrap();
        config["users"][0]["user"]["token"] = kubectl("create token backroom --namespace backroom").trim().into();
        std::fs::write(cluster.0.join("executor.json"), config.to_string()).unwrap();
        Some(cluster)
    }

    /// Gives it the executor `cluster` for the pool `default`, whose pods have the project's folder.
    pub fn take_jobs_of<'a>(&self, project: &'a Project, image: &str, start_timeout: &str) -> &'a Project {
        let folder = project.path("").display().to_string();
        let executor = format!(
            "[executors.cluster]\npools = 'default'\n[executors.cluster.kubernetes]
            image = '{image}'\nnamespace = 'backroom-jobs'\nkubeconfig = '{}/executor.json'\nstart_timeout = '{start_timeout}'
            resources.requests = {{ cpu = '10m', memory = '16Mi' }}
            [executors.cluster.kubernetes.pod.spec]
            hostNetwork = true
            tolerations = [{{ key = 'node.kubernetes.io/unreachable', effect = 'NoExecute', operator = 'Exists', tolerationSeconds = 1 }}]
            volumes = [{{ name = 'data', hostPath.path = '{folder}' }}]
            containers = [{{ imagePullPolicy = 'Never', volumeMounts = [{{ name = 'data', mountPath = '{folder}' }}] }}]",
            self.0.display()
        );
        project.write("backroom.toml", project.read("backroom.toml") + &executor)
    }

    pub fn kill_node(&self, name: &str) {
        kill_outright(std::fs::read_to_string(self.0.join(format!("{name}.pid"))).unwrap().trim().parse().unwrap());
    }

    /// Every Job and pod, as JSON.
    pub fn all_it_holds(&self) -> String {
        kubectl("get jobs,pods,secrets,configmaps --namespace backroom-jobs --output json")
    }

    pub fn wait_until_it_has_no_job(&self) {
        eventually("the Jobs to go", || {
            kubectl("get jobs --namespace backroom-jobs --output name").is_empty().then_some(())
        });
    }
}

fn kubectl(arguments: &str) -> String {
    Running::start(Command::new("kubectl").args(arguments.split(' ')), "").wait().exited(0).stdout
}

fn run_inside(test: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let small = scratch.path().join("backroom");
    assert!(Command::new("strip").arg(BINARY).arg("-o").arg(&small).status().unwrap().success());
    let mut inside = Command::new(Path::new(TOP).join("../shared/kubernetes/with-cluster"));
    inside.arg(std::env::var_os("BACKROOM_TEST_KUBERNETES").unwrap()).arg(small).arg(std::env::current_exe().unwrap());
    inside
        .args(["--exact", test, "--nocapture"])
        .env("BACKROOM_TEST_POSTGRES", "postgres://postgres@127.0.0.1:5432/postgres");
    for proxy in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
        inside.env_remove(proxy);
    }
    let output = inside.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}
