//! Shows where the working folder and its branch clash, and merges them as a user decides. Both histories stay.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::following::{self, Status};
use super::history::difference;
use super::place::{Kind, Place};
use super::{saving, texts};
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::project::git::local::Git;
use crate::project::git::merging::{Conflict, Merged};
use crate::project::git::revisions::merged_text;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Conflicts {
    /// A hash of the conflicts. A resolution must name it.
    pub base: String,
    pub files: Vec<Clash>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Clash {
    pub path: String,
    /// What each side has changed. Empty for a file that cannot be edited here.
    pub here: String,
    pub there: String,
    /// Both together, with markers. Null where a side has deleted the file, or it cannot be edited here.
    pub text: Option<String>,
    /// For the latter: only the branch's version can be taken.
    pub is_theirs_alone: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    pub base: String,
    /// By path.
    pub files: BTreeMap<String, Choice>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Here,
    There,
    Text(String),
}

pub fn show(context: &Context) -> Result<Conflicts> {
    context.require(Right::Edit, None)?;
    following::remote(context)?;
    let (base, found) = find(&context.git()?);
    let clash = |conflict: Conflict| {
        let (place, Conflict { path, base, ours, theirs }) =
            (editable(context, &conflict).map(|(place, _)| place), conflict);
        let [here, there] = [&ours, &theirs]
            .map(|side| place.as_ref().map(|place| difference(context, place, base.as_deref(), side.as_deref())));
        let text = place.as_ref().filter(|_| ours.is_some() && theirs.is_some()).and_then(|place| {
            let [base, ours, theirs] = [&base, &ours, &theirs].map(|side| texts::text_of(place, side.as_deref()).ok());
            merged_text(&base?, ("here", &ours?), ("the branch", &theirs?)).ok()
        });
        Clash {
            path,
            here: here.unwrap_or_default(),
            there: there.unwrap_or_default(),
            text,
            is_theirs_alone: place.is_none(),
        }
    };
    Ok(Conflicts { base, files: found.into_iter().map(clash).collect() })
}

pub fn resolve(context: &Context, resolution: &Resolution) -> Result<Status> {
    context.require(Right::Edit, None)?;
    let (remote, git, status) = (following::remote(context)?, context.git()?, following::status(context)?);
    let (exchange, turn) = (git.lock("exchange")?, git.take_turn()?);
    git.ensure_on(&remote.branch)?;
    let (base, found) = find(&git);
    let (Some(theirs), true) = (git.fetched(), base == resolution.base && !found.is_empty()) else {
        return Err(Error::conflict("one of these files has changed since you opened the conflict; look at it again"));
    };
    status.ensure_not_rewritten(&git, &theirs)?;
    let (mut resolved, mut edited) = (BTreeMap::new(), Vec::new());
    for conflict in found {
        let (editable, Conflict { path, ours, theirs, .. }) = (editable(context, &conflict), conflict);
        let choice =
            resolution.files.get(&path).ok_or_else(|| Error::invalid(format!("say what becomes of {path}")))?;
        let side = if matches!(choice, Choice::Here) { ours } else { theirs };
        let content = match (choice, &editable) {
            (Choice::There, None) => side,
            (_, None) => {
                return Err(Error::invalid(format!("{path} cannot be edited here, so only the branch's can be taken")));
            }
            (Choice::Text(text), Some((place, frame))) => Some(texts::content_for(place, text, frame.as_deref())?),
            (_, Some((place, frame))) if place.kind == Kind::Parameters => {
                Some(texts::content_for(place, &texts::text_of(place, side.as_deref())?, frame.as_deref())?)
            }
            _ => side,
        };
        edited.extend(editable.map(|(place, _)| place));
        resolved.insert(path, content);
    }
    let Merged::Ready(pending) = git.merge(&theirs, &resolved)? else {
        return Err(Error::internal("a conflict is left"));
    };
    saving::vetted(context, git.snapshot_after(&pending)?, &edited)?;
    let paths: Vec<&str> = resolved.keys().map(String::as_str).collect();
    let message = format!("Merge {}\n\nResolves {}.\n", remote.branch, paths.join(", "));
    following::conclude(context, &git, &pending, &message, status.accepts(&theirs))?;
    drop((turn, exchange));
    following::sync(context, false)
}

/// With the content that a text is written into. An environment's file is editable only if all but its parameters
/// merges cleanly.
fn editable(context: &Context, Conflict { path, base, ours, theirs }: &Conflict) -> Option<(Place, Option<Vec<u8>>)> {
    let place = Place::of(context, path).ok()?;
    if place.kind != Kind::Parameters {
        return Some((place, theirs.clone()));
    }
    let params = texts::text_of(&place, theirs.as_deref()).ok()?;
    let [base, ours, theirs] = [base, ours, theirs]
        .map(|side| String::from_utf8(texts::content_for(&place, &params, Some(side.as_deref()?)).ok()?).ok());
    let rest = merged_text(&base?, ("", &ours?), ("", &theirs?)).ok().filter(|rest| !rest.contains("<<<<<<<"))?;
    Some((place, Some(rest.into())))
}

/// With a hash of them, which changes to other files leave as it is.
fn find(git: &Git) -> (String, Vec<Conflict>) {
    let Some(Ok(Merged::Conflicts(found))) = git.fetched().map(|theirs| git.merge(&theirs, &BTreeMap::new())) else {
        return Default::default();
    };
    let sides = |one: &Conflict| {
        format!("{} {:?}", one.path, [&one.base, &one.ours, &one.theirs].map(|side| side.as_ref().map(sha256)))
    };
    (sha256(String::from_iter(found.iter().map(sides))), found)
}
