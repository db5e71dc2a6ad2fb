//! Mends an archive's copies, copies it to new media, or migrates it to new recipients or a new format.

use serde_json::json;

use super::archives::{self, RecordedArchive};
use super::fixity::{check_as, flaw_of};
use super::places::locate;
use crate::archive::bag::{self, Bag, MANIFEST, SIGNATURE, TAG_MANIFEST};
use crate::archive::columnar;
use crate::archive::package::{About, FORMAT, Package};
use crate::archive::reading::{Archive, deposit};
use crate::archive::writing::{BagWriter, copy};
use crate::context::Context;
use crate::crypto::digest::nonce;
use crate::crypto::keyring::Keyring;
use crate::crypto::recipients::Recipients;
use crate::files::file_path::FilePath;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::repository::archives::{ArchiveRow, Custody};
use crate::runs::retention::{archive_recipients, check_place};
use crate::secrets::keys;

pub struct RefreshRequest {
    /// Folders that get a copy.
    pub to: Vec<String>,
    /// Whether the copies elsewhere are then deleted.
    pub retire: bool,
    /// The new recovery keys. With any, it is migrated.
    pub recipients: Vec<String>,
    /// Whether it is migrated to one that also has Parquet.
    pub parquet: bool,
    /// Further keys to open it with.
    pub identities: Vec<Secret>,
}

/// Gives the archive as it is afterwards, or the one that it was migrated to.
pub fn refresh(context: &Context, id: i64, request: &RefreshRequest) -> Result<RecordedArchive> {
    let archive = archives::kept(context, id, Right::Run)?;
    let _guise = context.as_job_user(&archive.environment)?;
    request.to.iter().try_for_each(|place| check_place(place))?;
    let archive = check_as(context, &archive, &context.actor.name)?;
    let Some(intact) = archive.copies.iter().find(|copy| copy.problem.is_none()) else {
        let problem = archive.copies.iter().find_map(|copy| copy.problem.clone()).unwrap_or_default();
        return Err(Error::conflict(format!("archive {id} has no copy that is intact: {problem}")));
    };
    let find = |text: &String| locate(context, &archive.environment, text);
    let (source, places) = (find(&intact.path)?, request.to.iter().map(find).collect::<Result<Vec<_>>>()?);
    for (known, target) in archive
        .copies
        .iter()
        .flat_map(|copy| places.iter().map(move |place| (copy, place)))
        .map(|(copy, place)| (copy, place.below(&archive.deposit.name)))
    {
        if known.path != target.address.text() && find(&known.path).is_ok_and(|root| root.overlaps(&target)) {
            return Err(Error::conflict(format!(
                "{target} is the copy {}, or is inside it; name another folder",
                known.path
            )));
        }
    }
    if request.parquet || !request.recipients.is_empty() {
        let old_places = || archive.copies.iter().map(|copy| Ok(find(&copy.path)?.folder())).collect::<Result<_>>();
        return migrate(context, &archive, &source, &if places.is_empty() { old_places()? } else { places }, request);
    }
    let damaged = || {
        archive.copies.iter().filter(|copy| copy.problem.is_some()).map(|copy| find(&copy.path)).collect::<Result<_>>()
    };
    let targets: Vec<FilePath> = if places.is_empty() {
        damaged()?
    } else {
        places.iter().map(|place| place.below(&archive.deposit.name)).collect()
    };
    for target in &targets {
        copy_to(context, &archive, &source, target)?;
    }
    for old in archive.copies.iter().filter(|old| {
        request.retire
            && !request.to.is_empty()
            && targets.iter().all(|new| !find(&old.path).is_ok_and(|root| root.overlaps(new)))
    }) {
        archives::record(context, &archive, Right::Run, "archive.retire", |change| {
            change.db.forget_copy(id, &old.path)?;
            let doubt = if old.problem.is_some() { ", which had failed its check and may still be there" } else { "" };
            change.db.note_custody(id, &context.actor.name, Custody::Retired, &format!("{}{doubt}", old.path))
        })?;
        // A medium that has failed may not take a delete either.
        find(&old.path)
            .and_then(|root| bag::remove(&root))
            .or_else(|error| if old.problem.is_some() { Ok(()) } else { Err(error) })?;
    }
    Ok(archives::show(context, id)?.archive)
}

fn copy_to(context: &Context, archive: &RecordedArchive, source: &FilePath, target: &FilePath) -> Result<()> {
    let (path, original, found) = (target.address.text(), Bag::at(source)?, Bag::at(target)?);
    match archive.copies.iter().find(|copy| copy.path == path) {
        Some(known) if known.problem.is_none() => return Ok(()),
        Some(_) => found
            .entries
            .iter()
            .filter(|(path, entry)| !entry.is_folder && (entry.bytes.is_none() || !original.has(path)))
            .try_for_each(|(path, _)| target.below(path).remove())?,
        // It may be a known copy by another name, which must not count twice, or be retired in favour of itself.
        None if found.has(bag::DECLARATION) => return Err(Error::conflict(format!("{target} exists already"))),
        None => {}
    }
    copy(&original, target)?;
    flaw_of(context, archive, &path)
        .map_or(Ok(()), |flaw| Err(Error::unavailable(format!("the copy {target} is not valid: {flaw}"))))?;
    archives::record(context, archive, Right::Run, "archive.refresh", |change| {
        change.detail = json!({ "from": source.to_string(), "to": path });
        change.db.save_copy(archive.id, &path, None)?;
        change.db.note_custody(
            archive.id,
            &context.actor.name,
            Custody::Copied,
            &format!("from {} to {path}, and verified there", source.address.text()),
        )
    })
}

/// The new bag carries the old one's signed manifests, so the chain can be followed from the bag alone.
fn migrate(
    context: &Context,
    archive: &RecordedArchive,
    source: &FilePath,
    places: &[FilePath],
    request: &RefreshRequest,
) -> Result<RecordedArchive> {
    let (environment, actor) = (&archive.environment, &context.actor.name);
    if !request.recipients.is_empty() {
        // They can read it.
        context.require(Right::SetSecrets, Some(environment))?;
    }
    if let Some(successor) = archive.successor {
        return Err(Error::conflict(format!(
            "archive {} has been migrated to archive {successor}; refresh that one",
            archive.id
        )));
    }
    let recovery = if request.recipients.is_empty() { &archive.deposit.recipients } else { &request.recipients };
    let recipients = Recipients(archive_recipients(context, environment, recovery)?);
    let old = Archive::open(source, &[])?;
    let own = if recipients.0.is_empty() { Vec::new() } else { keys::identities(context, environment)? };
    let keyring = Keyring::parse(&[own, request.identities.clone()].concat())?;
    if request.recipients.is_empty() && old.package.main().parquet.is_some() {
        return Err(Error::conflict(format!("archive {} has its rows as Parquet already", archive.id)));
    }
    let name = format!("{}-{:.7}", old.package.name.rsplit_once('-').map_or("archive", |(stem, _)| stem), nonce());
    let copies: Vec<FilePath> = places.iter().map(|place| place.below(&name)).collect();
    let mut writer = BagWriter::new(&copies[0], &recipients)?;
    let write = || {
        old.pour_into(&mut writer, &keyring)?;
        let mut resources = old.package.resources.clone();
        for (resource, was) in
            resources.iter_mut().zip(&old.package.resources).filter(|(_, was)| request.parquet && was.parquet.is_none())
        {
            columnar::add(&mut writer, resource, old.package.backroom.warehouse, &mut |visit| {
                old.read_rows(was, &keyring, visit).map(drop)
            })?;
        }
        for tag in [MANIFEST, TAG_MANIFEST, SIGNATURE] {
            writer.add_text(&format!("provenance/custody/{}/{tag}", old.package.name), &old.bag.read(tag)?)?;
        }
        let link = format!(
            "{} on {} by {actor}; that one's tag manifest had the SHA-256 {}",
            old.package.name,
            context.today(),
            archive.deposit.sha256
        );
        let custody = [old.package.backroom.custody.clone(), vec![link]].concat();
        let backroom =
            About { format: FORMAT, recipients: recipients.0.clone(), custody, ..old.package.backroom.clone() };
        writer.seal(
            &Package { name: name.clone(), resources, backroom, ..old.package.clone() },
            &keys::signing_key(context, environment)?,
        )?;
        copies[1..].iter().try_for_each(|other| copy(&Bag::at(&copies[0])?, other))?;
        for written in &copies {
            written.forget_cached_contents();
            Archive::open(written, &[])?.read_back(&keyring)?;
        }
        deposit(&copies)
    };
    let deposit = write().inspect_err(|_| copies.iter().for_each(|copy| drop(bag::remove(copy))))?;
    let id = archives::record(context, archive, Right::Run, "archive.migrate", |change| {
        let (id, row) =
            (change.db.insert_archive(environment, archive.made_by, &deposit)?, change.db.archive(archive.id)?);
        change.detail = json!({ "to": id, "recipients": recipients.0, "sha256": deposit.sha256 });
        change.db.save_archive(&ArchiveRow { successor: Some(id), ..row })?;
        change.db.note_custody(archive.id, actor, Custody::Migrated, &format!("to archive {id}"))?;
        change
            .db
            .note_custody(
                id,
                actor,
                Custody::Created,
                &format!("from archive {}, and read back in {}", archive.id, deposit.paths.join(" and ")),
            )
            .map(|()| id)
    })?;
    Ok(archives::show(context, id)?.archive)
}
