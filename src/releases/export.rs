//! Writes a release, with the runs that have tested it, for an installation that this one cannot reach.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;
use strum::VariantArray;

use super::candidate::{Rehearse, purged_tables};
use super::document::formats::Format;
use super::parcel::{self, Contained, FORMAT, Index};
use super::record::{Record, source_of};
use super::{evidence, overview};
use crate::context::{Action, Context};
use crate::crypto::digest::sha256;
use crate::crypto::signing;
use crate::model::error::{Error, Result};
use crate::model::release::{Handover, JobTest};
use crate::model::role::Right;
use crate::model::version::Version;
use crate::project::contents::Project;
use crate::repository::releases::ReleaseRow;
use crate::secrets::keys;

#[derive(Serialize)]
pub struct Exported {
    pub version: Version,
    pub target: String,
    pub sha256: String,
    pub signer: String,
    /// The jobs that have not succeeded in the environment before the target, as this release has them.
    pub untested: Vec<String>,
    #[serde(skip)]
    pub bytes: Vec<u8>,
    #[serde(skip)]
    pub file_name: String,
}

/// What another installation lists among its `trusted_keys`.
pub fn signer(context: &Context) -> Result<String> {
    signing::public_half(&keys::release_key(context)?)
}

pub fn export(context: &Context, target: &str, version: &Version) -> Result<Exported> {
    context.require(Right::Release, None)?;
    let (source, record) = (source_of(context, target)?, Record::read(context)?);
    let (release, is_first) = (record.release(version)?, source == context.settings.first_environment());
    let (version, project) = (&release.version, context.stored(&release.snapshot)?);
    if !is_first && !record.has_passed(version, source) {
        return Err(Error::conflict(format!(
            "environments are passed in order, and release {version} has not passed {source}"
        )));
    }
    let contained = record.contained(version);
    let index = Index {
        format: FORMAT,
        project: context.settings.name.clone(),
        version: version.clone(),
        tag: release.tag.clone(),
        commit: release.commit.clone(),
        snapshot: release.snapshot.clone(),
        change_type: release.change_type,
        history: record.releases.iter().filter(|row| contained.contains(&row.version)).cloned().map(summary).collect(),
        loads: context.repository.read(|db| db.loads_of_release(version))?,
        handover: Handover {
            source: source.to_owned(),
            target: target.to_owned(),
            exported_by: context.actor.name.clone(),
            exported_at: context.repository.read(|db| db.now())?,
            tests: tests(context, &project, source)?,
            purged_tables: purged_tables(context, &project, source, &BTreeMap::new()),
        },
    };
    // Only the target's own installation knows what is live there, so a record of the step before says more.
    let document =
        overview::document(context, if is_first { target } else { source }, version, false, Rehearse::IfNeeded)?;
    let documents =
        Format::VARIANTS.iter().map(|format| Ok((format!("document/release.{format}"), format.write(&document)?)));
    let commit = context.git()?.commit_object(&release.commit).map(|object| ("commit".to_owned(), object));
    let bytes = parcel::pack(
        &index,
        &project.snapshot,
        documents.chain([commit]).collect::<Result<_>>()?,
        &keys::release_key(context)?,
    )?;
    let needs_a_test =
        |name: &&String| project.jobs.items[*name].purge.is_none() && !index.handover.tests.contains_key(*name);
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let exported = Exported {
        version: version.clone(),
        target: target.to_owned(),
        sha256: sha256(&bytes),
        signer: signer(context)?,
        untested: project.jobs.items.keys().filter(needs_a_test).cloned().collect(),
        file_name: format!("{}-{version}-{}.release", plain(&index.project), plain(target)),
        bytes,
    };
    let action = Action {
        right: Right::Release,
        name: "release.export",
        object: &format!("release {version}"),
        environment: Some(target),
    };
    context.change(action, |change| {
        change.detail = json!({ "sha256": exported.sha256, "signer": exported.signer });
        Ok(exported)
    })
}

fn summary(
    ReleaseRow { version, change_requests, commits, notes, created_by, created_at, .. }: ReleaseRow,
) -> Contained {
    Contained {
        version,
        change_requests: change_requests.0,
        commits: commits.0,
        notes: notes.0,
        created_by,
        created_at,
    }
}

/// Of every job, and within each batch that has it: which of them the target needs depends on what is live there.
fn tests(context: &Context, project: &Project, source: &str) -> Result<BTreeMap<String, JobTest>> {
    let runs = evidence::runs(context, project, source, project.jobs.items.keys(), &BTreeMap::new())?;
    let (mut remarks, mut tests) = (evidence::set_by_hand(context, &runs)?, BTreeMap::new());
    let took = evidence::seconds(context, runs.values().copied())?;
    for (job, run) in runs {
        let (seconds, set_by_hand) = (took.get(&run).copied(), remarks.remove(&job));
        tests.insert(job, JobTest { run, seconds, set_by_hand, within: BTreeMap::new() });
    }
    for batch in project.batches.items.keys() {
        let jobs =
            project.plan(batch)?.nodes.into_iter().map(|node| node.step.run).filter(|job| tests.contains_key(job));
        let within: BTreeMap<_, _> = jobs.map(|job| (job, BTreeSet::from([batch.clone()]))).collect();
        for (job, run) in evidence::runs(context, project, source, within.keys(), &within)? {
            tests.entry(job).and_modify(|test| _ = test.within.insert(batch.clone(), run));
        }
    }
    Ok(tests)
}
