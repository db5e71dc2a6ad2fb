//! Makes the work of a purge or an archiving: the policy filled in, the keys, and the papers that explain the rows.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::crypto::recipients::Recipients;
use crate::model::connection::passwords;
use crate::model::definition::policy::Archive;
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::order::Work;
use crate::model::retention::{Archiving, Errand, Packing, Paper, Purge, Reference};
use crate::model::scope::Scope;
use crate::model::table::TableName;
use crate::model::wording::distinct;
use crate::project::contents::Project;
use crate::secrets::keys;

pub(super) struct Keeper<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub environment: &'a str,
    pub scope: &'a Scope<'a>,
    pub job: &'a str,
    pub connection: &'a str,
}

/// The environment's key and the recovery keys. With none of those, there are none at all.
pub fn archive_recipients(context: &Context, environment: &str, named: &[String]) -> Result<Vec<String>> {
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let own = keys::recipient(context, environment)?;
    let (all, ours) = (
        Recipients::parse(&[std::slice::from_ref(&own), named].concat(), Some(&own))?.0,
        keys::own(context, environment)?.recipients,
    );
    if all.iter().all(|recipient| ours.contains(recipient)) {
        return Err(Error::invalid(
            "an encrypted archive needs a recovery key that is kept elsewhere, and these recipients are only the environment's own",
        ));
    }
    Ok(all)
}

/// Where an archive is stays on record in the clear.
pub fn check_place(text: &str) -> Result<()> {
    if passwords(text).is_empty() { Ok(()) } else { Err(no_secrets()) }
}

fn no_secrets() -> Error {
    Error::invalid("an archive's address cannot hold a secret; put the server under [connections], and write NAME:PATH")
}

impl Keeper<'_> {
    pub fn purge(&self, name: &str) -> Result<Work> {
        let policy = self.project.policy(name)?;
        let tables = policy.tables.iter().map(|table| self.table(table.as_str())).collect::<Vec<_>>();
        let mut references = self.lookups();
        // Facts outlast the jobs that loaded them.
        let ran = self.context.repository.read(|db| db.users_of(self.environment, &tables, false))?;
        for snapshot in ran.iter().map(|(snapshot, _)| snapshot).collect::<BTreeSet<_>>() {
            let past = Keeper { project: &*self.context.stored(snapshot)?, ..*self }.lookups();
            references.extend(
                past.into_iter()
                    .filter(|lookup| !lookup.table.as_str().contains("{{") && !references.contains(lookup))
                    .collect::<Vec<_>>(),
            );
        }
        let is_purged = |parent: &TableName| tables.iter().any(|table| table.may_be(parent));
        if let Some(Reference { table, parent, .. }) =
            references.iter().find(|lookup| lookup.table.as_str().contains("{{") && is_purged(&lookup.parent))
        {
            return Err(Error::invalid(format!(
                "`{table}` looks up {parent}, and its name needs a parameter that the purge lacks, so the rows in use are not known"
            )));
        }
        Ok(Work::Purge(Box::new(Purge {
            policy: name.to_owned(),
            date_column: policy.date_column.clone().unwrap_or_default(),
            keep: policy.keep,
            packing: policy
                .archive
                .as_ref()
                .map(|terms| self.packing(terms, &tables))
                .transpose()
                .map_err(|error| error.within(format!("the policy `{name}`")))?,
            aggregates: self.aggregates(),
            references,
            tables,
        })))
    }

    pub fn errand(&self, errand: &Errand) -> Result<Work> {
        Ok(match errand {
            Errand::Backout(backout) => Work::Backout(backout.clone().into()),
            Errand::Restore { restore, .. } => Work::Restore(restore.clone().into()),
            Errand::Archive { table, condition, terms } => Work::Archive(Box::new(Archiving {
                table: table.clone(),
                condition: condition.clone(),
                date_column: self.project.policy_of(table).and_then(|(_, policy)| policy.date_column.clone()),
                packing: self.packing(terms, std::slice::from_ref(table))?,
                references: self.lookups(),
            })),
        })
    }

    fn packing(&self, terms: &Archive, tables: &[TableName]) -> Result<Packing> {
        let place = |text: &String| {
            let filled = self.scope.render_file_address(text)?;
            if !filled.secrets.is_empty() {
                return Err(no_secrets());
            }
            check_place(&filled.param.value).map(|()| filled.param.value)
        };
        let recipients =
            terms.recipients.iter().map(|text| Ok(self.scope.render(text)?.param.value)).collect::<Result<Vec<_>>>()?;
        Ok(Packing {
            project: self.project.settings.name.clone(),
            to: distinct(terms.to.iter().map(place).collect::<Result<Vec<_>>>()?.into_iter()),
            keep: terms.keep,
            parquet: terms.parquet,
            recipients: archive_recipients(self.context, self.environment, &recipients)?,
            signing_key: keys::signing_key(self.context, self.environment)?,
            papers: self.papers(tables)?,
        })
    }

    /// Another job's table may be named by a parameter that only that job has.
    fn table(&self, written: &str) -> TableName {
        self.scope.render(written).map_or_else(|_| written.into(), |filled| filled.param.value.into())
    }

    fn aggregates(&self) -> Vec<TableTarget> {
        let jobs = self.project.jobs.items.values().filter(|job| job.connection() == Some(self.connection));
        let filled = |target: &TableTarget| {
            let mut target = self.project.completed(target);
            target.templates().into_iter().for_each(|(_, text)| *text = self.table(text).to_string());
            target
        };
        jobs.flat_map(|job| job.tables()).filter(|target| target.of.is_some()).map(filled).collect()
    }

    fn lookups(&self) -> Vec<Reference> {
        let targets = self
            .project
            .jobs
            .items
            .values()
            .filter(|job| job.connection() == Some(self.connection))
            .flat_map(|job| job.tables());
        let references = targets.flat_map(|target| {
            target.lookups.iter().map(|lookup| {
                let surrogate = lookup
                    .surrogate
                    .clone()
                    .or_else(|| Some(self.project.dimension(&lookup.dimension.as_str().into())?.surrogate()));
                Reference {
                    table: self.table(&target.table),
                    columns: lookup.into.iter().map(ToString::to_string).collect(),
                    parent: self.table(&lookup.dimension),
                    parent_columns: surrogate.iter().map(ToString::to_string).collect(),
                }
            })
        });
        references.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Of every run that has written these tables or their dimensions. Only the runner learns which of them are needed.
    fn papers(&self, tables: &[TableName]) -> Result<Vec<Paper>> {
        let parents = self
            .lookups()
            .into_iter()
            .filter(|lookup| tables.iter().any(|table| table.identity() == lookup.table.identity()))
            .map(|lookup| lookup.parent);
        let (all, own) = (tables.iter().cloned().chain(parents).collect::<Vec<_>>(), &self.project.snapshot.id);
        let (mut ran, documents) = self
            .context
            .repository
            .read(|db| Ok((db.users_of(self.environment, &all, true)?, db.release_documents(self.environment)?)))?;
        let paper = |project: &Project, job: Option<&str>, path: &str| {
            Some(Paper {
                snapshot: project.snapshot.id.clone(),
                job: job.map(str::to_owned),
                path: path.to_owned(),
                text: project.snapshot.text(path)?.to_owned(),
            })
        };
        let policies = tables
            .iter()
            .filter_map(|table| self.project.policy_of(table))
            .map(|(name, _)| &self.project.policies.files[name]);
        let mut papers: Vec<Paper> = policies
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(|path| paper(self.project, Some(self.job), path))
            .collect();
        for (snapshot, job) in &ran {
            let project = self.context.stored(snapshot)?;
            let script = project.jobs.items.get(job).and_then(|job| job.sql.as_ref()?.file.as_ref());
            papers.extend(
                project
                    .jobs
                    .files
                    .get(job)
                    .into_iter()
                    .chain(script)
                    .filter_map(|path| paper(&project, Some(job), path)),
            );
        }
        ran.push((own.clone(), self.job.to_owned()));
        let released = documents.into_iter().filter(|(_, snapshot, _)| ran.iter().any(|(other, _)| other == snapshot));
        papers.extend(released.map(|(version, snapshot, text)| Paper {
            snapshot,
            job: None,
            path: format!("release-{version}.md"),
            text,
        }));
        Ok(papers)
    }
}
