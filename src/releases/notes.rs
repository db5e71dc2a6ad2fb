//! A release's comments and one-time steps, and ticking those off.

use serde_json::json;

use super::hard_coded::hide_passwords;
use super::record::Record;
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::release::{MoveState, Notes, OneTimeStep};
use crate::model::role::Right;
use crate::model::version::Version;
use crate::model::wording::distinct;
use crate::repository::db::Db;
use crate::repository::moves::MoveRow;
use crate::repository::releases::ReleaseRow;

const LONGEST_NOTE: usize = 4000;
const MOST_NOTES: usize = 100;

pub(super) fn tidied(Notes { comments, steps }: &Notes) -> Result<Notes> {
    let tidy = |text: &String| {
        hide_passwords(text.trim()).replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n', " ")
    };
    let [comments, steps] =
        [comments, steps].map(|texts| texts.iter().map(tidy).filter(|text| !text.is_empty()).collect::<Vec<_>>());
    match comments.len() + steps.len() <= MOST_NOTES
        && comments.iter().chain(&steps).all(|text| text.chars().count() <= LONGEST_NOTE)
    {
        true => Ok(Notes { comments, steps }),
        false => Err(Error::invalid(format!(
            "a release has at most {MOST_NOTES} comments and steps, of {LONGEST_NOTE} characters each"
        ))),
    }
}

/// Without repeats.
pub(super) fn of_all(releases: &[&ReleaseRow], part: fn(&Notes) -> &Vec<String>) -> Vec<String> {
    distinct(releases.iter().flat_map(|release| part(&release.notes.0).clone()))
}

/// A document that is frozen stays as it is.
pub fn edit(context: &Context, version: &Version, edit: impl FnOnce(Notes) -> Notes) -> Result<Notes> {
    context.change(
        Action {
            right: Right::Release,
            name: "release.note",
            object: &format!("release {version}"),
            environment: None,
        },
        |change| {
            let record = Record::of(change.db)?;
            let (release, mut open) =
                (record.release(version)?, record.moves.iter().filter(|row| row.state == MoveState::Open));
            if let Some(open) =
                open.find(|row| row.version.as_ref().is_some_and(|going| record.contained(going).contains(version)))
            {
                return Err(Error::conflict(format!(
                    "a {} holds `{}`; change the notes when it has ended",
                    open.kind, open.environment
                )));
            }
            let notes = tidied(&edit(release.notes.0.clone()))?;
            change.detail = serde_json::to_value(&notes)?;
            if notes != release.notes.0 {
                change.db.set_notes(&release.version, &notes)?;
            }
            Ok(notes)
        },
    )
}

/// Steps count from 1. With the last one, the release's new schedules start.
pub fn tick(context: &Context, environment: &str, version: &Version, number: usize) -> Result<Vec<OneTimeStep>> {
    context.change(
        Action {
            right: Right::Promote,
            name: "release.tick",
            object: &format!("release {version}"),
            environment: Some(environment),
        },
        |change| {
            let record = Record::of(change.db)?;
            let promotion = record
                .promotion_of(&record.release(version)?.version, environment)
                .filter(|_| record.has_passed(version, environment));
            let mut row = promotion.cloned().ok_or_else(|| {
                Error::conflict(format!("release {version} has not been promoted to `{environment}`"))
            })?;
            let (count, now) = (row.details.0.steps.len(), change.db.now()?);
            let step = number.checked_sub(1).and_then(|index| row.details.0.steps.get_mut(index));
            let step = step.ok_or_else(|| {
                Error::not_found(format!("there is no step {number}; release {version} has {count} in `{environment}`"))
            })?;
            step.done_by.get_or_insert(context.actor.name.clone());
            step.done_at.get_or_insert(now);
            change.detail = json!({ "step": number, "text": step.text });
            if row.details.0.steps.iter().all(|step| step.done_by.is_some()) {
                let_schedules_go(change.db, &mut row)?;
            }
            change.db.save_move(&row).map(|()| row.details.0.steps)
        },
    )
}

pub(super) fn pauser(version: &Version) -> String {
    format!("release {version}")
}

/// The row is left to the caller to save.
pub(super) fn let_schedules_go(db: &mut Db<'_>, row: &mut MoveRow) -> Result<()> {
    for name in std::mem::take(&mut row.details.0.paused) {
        let mut schedule = db.schedule(&row.environment, &name)?;
        if schedule.pause.0.take_if(|pause| Some(&pause.by) == row.version.as_ref().map(pauser).as_ref()).is_some() {
            schedule.resumed_at = Some(db.now()?);
            db.save_schedule(&schedule)?;
        }
    }
    Ok(())
}
