//! All releases and moves, read at one time.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::release::{MoveKind, MoveState};
use crate::model::version::Version;
use crate::repository::db::Db;
use crate::repository::moves::MoveRow;
use crate::repository::releases::ReleaseRow;

pub struct Record {
    /// Oldest first, as are the moves.
    pub releases: Vec<ReleaseRow>,
    pub moves: Vec<MoveRow>,
}

/// The environment before a target.
pub fn source_of<'a>(context: &'a Context, target: &str) -> Result<&'a str> {
    context.settings.before(target).ok_or_else(|| {
        let later = context.settings.environments.get(1..).unwrap_or_default();
        Error::invalid(format!(
            "`{target}` runs the working folder, and takes no release; name a later environment with --env{}",
            hint("", later)
        ))
    })
}

impl Record {
    pub fn read(context: &Context) -> Result<Self> {
        context.repository.read(Self::of)
    }

    pub fn of(db: &mut Db<'_>) -> Result<Self> {
        Ok(Self { releases: db.releases()?, moves: db.moves()? })
    }

    pub fn release(&self, version: &Version) -> Result<&ReleaseRow> {
        let latest = self.releases.last().map_or("; `backroom release create` makes one".to_owned(), |last| {
            format!("; the latest is {}", last.version)
        });
        self.releases
            .iter()
            .find(|release| release.version == *version)
            .ok_or_else(|| Error::not_found(format!("there is no release {version}{latest}")))
    }

    pub fn last_done(&self, environment: &str) -> Option<&MoveRow> {
        self.moves.iter().rfind(|row| row.environment == environment && row.state == MoveState::Done)
    }

    /// Changes whenever what is live there does.
    pub fn basis(&self, environment: &str) -> i64 {
        self.last_done(environment).map_or(0, |row| row.id)
    }

    pub fn live(&self, environment: &str) -> Option<&Version> {
        self.last_done(environment)?.version.as_ref()
    }

    pub fn open(&self, environment: &str) -> Option<&MoveRow> {
        self.moves.iter().rfind(|row| row.environment == environment && row.state == MoveState::Open)
    }

    /// The last one that put it in another's place there.
    pub fn promotion_of(&self, version: &Version, environment: &str) -> Option<&MoveRow> {
        let own = |row: &&MoveRow| {
            row.environment == environment && row.version.as_ref() == Some(version) && row.previous != row.version
        };
        self.moves.iter().filter(own).rfind(|row| row.kind == MoveKind::Promotion && row.state == MoveState::Done)
    }

    /// Whether it has been live there, and has not been rolled back.
    pub fn has_passed(&self, version: &Version, environment: &str) -> bool {
        let earlier = |version: &&Version| self.promotion_of(version, environment)?.previous.as_ref();
        std::iter::successors(self.live(environment), earlier).any(|passed| passed == version)
    }

    /// This release, and those in its git history.
    pub fn contained<'a>(&'a self, version: &'a Version) -> BTreeSet<&'a Version> {
        let mut all = BTreeSet::from([version]);
        for release in self.releases.iter().rev() {
            if all.contains(&release.version) {
                all.extend(&release.parents.0);
            }
        }
        all
    }

    /// This release, and those in its git history that the environment has not had.
    pub fn span(&self, version: &Version, environment: &str) -> Vec<&ReleaseRow> {
        let (own, had) =
            (self.contained(version), self.live(environment).map(|live| self.contained(live)).unwrap_or_default());
        self.releases
            .iter()
            .filter(|release| own.contains(&release.version) && !had.contains(&release.version))
            .collect()
    }
}
