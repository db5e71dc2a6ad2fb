//! What a scorecard is about: a whole project in an environment, or one mart with all that leads to it.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::model::definition::job::Job;
use crate::model::definition::mart::Mart;
use crate::model::error::Result;
use crate::model::secret::{url_encoded, url_encoded_path};
use crate::project::contents::Project;

pub struct Subject<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub environment: &'a str,
    /// Jobs and batches.
    pub names: BTreeSet<String>,
    pub marts: Vec<(&'a str, &'a Mart)>,
}

impl<'a> Subject<'a> {
    pub fn whole(context: &'a Context, project: &'a Project, environment: &'a str) -> Self {
        Self {
            context,
            project,
            environment,
            names: project.runnable().cloned().collect(),
            marts: project.marts.iter().map(|(name, _, mart)| (name, mart)).collect(),
        }
    }

    pub fn mart(context: &'a Context, project: &'a Project, environment: &'a str, name: &'a str) -> Result<Self> {
        let mart = project.mart(name)?;
        let mut names: BTreeSet<String> =
            mart.tables.iter().flat_map(|table| project.supplies().writers(table)).cloned().collect();
        if let Some(plan) = project.supplies().carrier(name).map(|batch| project.kept_plan(batch)).transpose()? {
            let writers: Vec<usize> =
                (0..plan.nodes.len()).filter(|node| names.contains(&plan.nodes[*node].step.run)).collect();
            names.extend(
                writers.into_iter().flat_map(|node| plan.earlier(node)).map(|node| plan.nodes[node].step.run.clone()),
            );
        }
        Ok(Self { context, project, environment, names, marts: vec![(name, mart)] })
    }

    pub fn jobs(&self) -> impl Iterator<Item = (&'a str, &'a Job)> {
        let jobs = &self.project.jobs.items;
        self.names.iter().filter_map(|name| jobs.get_key_value(name)).map(|(name, job)| (name.as_str(), job))
    }

    pub fn file(&self, path: &str) -> String {
        format!("/snapshots/{}/{}", self.project.snapshot.id, url_encoded_path(path))
    }

    /// That of a job or a batch.
    pub fn definition(&self, name: &str) -> Option<String> {
        Some(self.file(self.project.jobs.files.get(name).or(self.project.batches.files.get(name))?))
    }

    pub fn mart_file(&self, name: &str) -> String {
        self.file(&self.project.marts.files[name])
    }

    /// The list of the snapshot's files in a folder.
    pub fn folder(&self, name: &str) -> String {
        format!("/snapshots/{}?q={name}/", self.project.snapshot.id)
    }

    pub fn page(&self, path: &str) -> String {
        format!("{path}?env={}", url_encoded(self.environment))
    }
}
