//! Checks that each copy of an archive is still what was written.

use super::archives::{self, RecordedArchive};
use super::places::locate;
use crate::archive::bag::Bag;
use crate::archive::verify::verify;
use crate::context::Context;
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::role::Right;
use crate::repository::archives::Custody;

/// Who the server's own checks are by.
const SCHEDULE: &str = "(schedule)";

pub fn check(context: &Context, id: i64) -> Result<RecordedArchive> {
    let archive = archives::kept(context, id, Right::OpenArchives)?;
    archives::record(context, &archive, Right::OpenArchives, "archive.check", |_| Ok(()))?;
    check_as(context, &archive, &context.actor.name)
}

pub fn check_all(context: &Context, environment: &str) -> Result<Vec<RecordedArchive>> {
    context.require(Right::OpenArchives, Some(environment))?;
    let ids = context.repository.read(|db| db.now().and_then(|now| db.archives_unchecked_since(environment, now)))?;
    ids.into_iter().map(|id| check(context, id)).collect()
}

pub fn check_those_due(context: &Context) -> Result<()> {
    let every = context.settings.housekeeping.check_archives_every.0;
    for environment in &context.settings.environments {
        for id in context
            .repository
            .read(|db| db.now().and_then(|now| db.archives_unchecked_since(environment, now.before(every))))?
        {
            check_as(context, &archives::show(context, id)?.archive, SCHEDULE)?;
        }
    }
    Ok(())
}

/// The recorded hash of the tag manifest tells this archive from any other bag, however well that is signed.
pub(super) fn flaw_of(context: &Context, archive: &RecordedArchive, path: &str) -> Option<String> {
    let _guise = match context.as_job_user(&archive.environment) {
        Ok(guise) => guise,
        Err(error) => return Some(error.message),
    };
    let found = locate(context, &archive.environment, path).and_then(|root| {
        root.forget_cached_contents();
        Bag::at(&root)
    });
    let verification = match found {
        Ok(bag) => verify(&bag, &[]),
        Err(error) => return Some(error.message),
    };
    verification
        .flaw()
        .or_else(|| {
            (verification.sha256.as_ref() != Some(&archive.deposit.sha256))
                .then(|| "its manifests are not those that were written".into())
        })
        .or_else(|| verification.signer.is_none().then(|| "its signature is missing".into()))
}

pub(super) fn check_as(context: &Context, archive: &RecordedArchive, actor: &str) -> Result<RecordedArchive> {
    for copy in &archive.copies {
        let (id, path, flaw) = (archive.id, &copy.path, flaw_of(context, archive, &copy.path));
        context.repository.write(|db| {
            // It may have been retired or destroyed meanwhile.
            let Some(known) = db.copies(id)?.into_iter().find(|known| known.path == *path) else { return Ok(()) };
            db.save_copy(id, path, flaw.as_deref())?;
            let Some(problem) = flaw else {
                return db.note_custody(id, actor, Custody::Checked, &format!("{path} is intact"));
            };
            db.note_custody(id, actor, Custody::Damaged, &format!("{path}: {problem}"))?;
            if known.problem.as_ref() == Some(&problem) {
                return Ok(());
            }
            db.publish(&Event::ArchiveDamaged {
                environment: archive.environment.clone(),
                archive: id,
                path: path.clone(),
                problem,
            })
        })?;
    }
    Ok(archives::show(context, archive.id)?.archive)
}
