//! Takes in a release that another installation has signed. It is then approved and promoted as any other.

use std::path::Path;

use serde_json::json;

use super::overview::{self, Release};
use super::parcel::{self, Contained, Index, Parcel};
use crate::context::{Action, Context};
use crate::crypto::digest::sha256;
use crate::crypto::signing;
use crate::model::definition::settings::STATE_FOLDER;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::release::{Handover, Notes, Origin};
use crate::model::role::Right;
use crate::model::wording::{bytes, distinct};
use crate::project::check::checked;
use crate::repository::columns::Json;
use crate::repository::releases::ReleaseRow;

pub fn import_file(context: &Context, path: &Path) -> Result<Release> {
    let unreadable = |error| Error::invalid(format!("cannot read {}: {error}", path.display()));
    if path.metadata().map_err(unreadable)?.len() > parcel::MOST_BYTES {
        return Err(Error::invalid(format!(
            "{} is over the limit of {}",
            path.display(),
            bytes(parcel::MOST_BYTES as i64)
        )));
    }
    import(context, &std::fs::read(path).map_err(unreadable)?).map_err(|error| error.within(path.display()))
}

/// In any environment: which one a file is for is known only once it has been read.
pub fn require_right(context: &Context) -> Result<()> {
    let rights = context.settings.hosted_environments().map(|name| context.require(Right::Promote, Some(name)));
    rights.reduce(Result::or).unwrap_or(Ok(()))
}

/// A later export of a release that has not been promoted here brings its evidence and its notes up to date.
pub fn import(context: &Context, file: &[u8]) -> Result<Release> {
    let settings = &context.settings;
    require_right(context)?;
    let trusted =
        settings.releases.trusted_keys.iter().map(|key| signing::public_keys(key)).collect::<Result<Vec<_>>>();
    let Parcel { index, snapshot, signer } =
        parcel::unpack(file, &trusted.map_err(|error| error.within("`trusted_keys`"))?.concat())?;
    let (Index { version, handover: Handover { source, target, exported_at, .. }, .. }, project) =
        (&index, checked(snapshot));
    if index.project != settings.name {
        return Err(Error::conflict(format!(
            "it is a release of `{}`, and this project is `{}`",
            index.project, settings.name
        )));
    } else if settings.before(target) != Some(source) {
        return Err(Error::conflict(format!(
            "it goes from `{source}` to `{target}`, which backroom.toml does not have in that order"
        )));
    }
    project.ensure_valid()?;
    let hash = sha256(file);
    let action = Action {
        right: Right::Promote,
        name: "release.import",
        object: &format!("release {version}"),
        environment: Some(target),
    };
    context.change(action, |change| {
        let mut known = change.db.releases()?;
        let earlier = known.iter().position(|row| row.version == *version).map(|place| known.remove(place));
        let origin = Origin { handover: index.handover.clone(), creators: Vec::new(), signer, sha256: hash.clone(), imported_by: context.actor.name.clone() };
        let row = folded(&index, &known, origin, change.db.now()?)?;
        change.detail = json!({ "sha256": hash, "signer": row.origin().map(|origin| &origin.signer), "commit": row.commit, "snapshot": row.snapshot });
        match (earlier.as_ref().map(|earlier| (earlier, earlier.origin())), known.last()) {
            (Some((_, Some(origin))), _) if origin.sha256 == hash => return Ok(()),
            (Some((earlier, origin)), _) if origin.is_none() || earlier.snapshot != row.snapshot => {
                return Err(Error::conflict(format!("there is another release {version} here already")));
            }
            (Some((_, Some(origin))), _) if origin.handover.exported_at > *exported_at => {
                return Err(Error::conflict(format!("a later export of release {version} has been imported")));
            }
            (Some(_), _) if change.db.moves()?.iter().any(|one| one.version.as_ref() == Some(version)) => {
                return Err(Error::conflict(format!("release {version} has been promoted here, so it stays as it was imported")));
            }
            (Some(_), _) => change.db.set_notes(version, &row.notes.0)?,
            (None, Some(last)) if last.version > *version => {
                return Err(Error::conflict(format!("{version} does not rise above the last release here, {}", last.version)));
            }
            (None, _) => change.db.store_snapshot(&project.snapshot).and_then(|()| change.db.insert_release(&row, &index.loads))?,
        }
        change.db.set_origin(version, row.origin())?;
        let shelf = context.folder.join(STATE_FOLDER).join("imports");
        let kept = shelf.join(format!("{hash}.release"));
        std::fs::create_dir_all(shelf).and_then(|()| std::fs::write(&kept, file)).map_err(Error::file("write", &kept))
    })?;
    overview::release(context, version)
}

/// It carries the commits, the requests and the notes of those releases in its history that have never come here.
fn folded(index: &Index, known: &[ReleaseRow], origin: Origin, now: Moment) -> Result<ReleaseRow> {
    let is_here = |one: &&Contained| known.iter().any(|row| row.version == one.version);
    let has_come = |one: &&Contained| {
        is_here(one)
            || known
                .iter()
                .filter(|row| index.history.iter().any(|own| own.version == row.version))
                .filter_map(ReleaseRow::origin)
                .any(|origin| origin.creators.iter().any(|(version, _)| *version == one.version))
    };
    let new: Vec<&Contained> =
        index.history.iter().filter(|one| one.version == index.version || !has_come(one)).collect();
    let own = new.last().ok_or_else(|| Error::invalid("its history does not have the release itself"))?;
    let all = |part: fn(&Contained) -> &Vec<String>| distinct(new.iter().flat_map(|one| part(one).clone()));
    let creators = new.iter().map(|one| (one.version.clone(), one.created_by.clone())).collect();
    Ok(ReleaseRow {
        version: index.version.clone(),
        tag: index.tag.clone(),
        commit: index.commit.clone(),
        snapshot: index.snapshot.clone(),
        change_type: index.change_type,
        change_requests: Json(all(|one| &one.change_requests)),
        commits: Json(new.iter().rev().flat_map(|one| one.commits.clone()).collect()),
        parents: Json(index.history.iter().rev().filter(is_here).map(|one| one.version.clone()).collect()),
        notes: Json(Notes { comments: all(|one| &one.notes.comments), steps: all(|one| &one.notes.steps) }),
        created_by: own.created_by.clone(),
        created_at: own.created_at,
        modified_at: now,
        origin: Some(Json(Origin { creators, ..origin })),
    })
}
