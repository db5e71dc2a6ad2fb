//! The two rows of navigation: sections, and the pages of the one that is open.

use crate::model::role::Right;

/// Who gets a link to a page.
#[derive(Clone, Copy)]
pub enum Audience {
    /// Whoever sees the board.
    Public,
    Holders(Right),
    /// It shows accounts, which belong to no environment.
    AccountReaders,
}

pub struct Place {
    pub label: &'static str,
    pub path: &'static str,
    pub audience: Audience,
}

const EVERYBODY: Audience = Audience::Holders(Right::View);

const fn place(label: &'static str, path: &'static str, audience: Audience) -> Place {
    Place { label, path, audience }
}

pub const SECTIONS: [(&str, &[Place]); 8] = [
    ("Today", &[place("Today", "/today", Audience::Holders(Right::ReadLogs))]),
    (
        "Arrivals",
        &[
            place("Board", "/arrivals", Audience::Public),
            place("Timetable", "/timetable", Audience::Public),
            place("Marts", "/marts", Audience::Public),
            place("Announcements", "/announcements", Audience::Holders(Right::Announce)),
        ],
    ),
    (
        "Runs",
        &[
            place("Runs", "/runs", EVERYBODY),
            place("Calendar", "/calendar", EVERYBODY),
            place("Schedules", "/schedules", EVERYBODY),
            place("Transfers", "/transfers", EVERYBODY),
            place("Notices", "/notices", EVERYBODY),
            place("Disks", "/disks", Audience::Holders(Right::ReadLogs)),
        ],
    ),
    (
        "Jobs",
        &[
            place("Jobs", "/jobs", EVERYBODY),
            place("Batches", "/batches", EVERYBODY),
            place("Parameters", "/parameters", EVERYBODY),
            place("Overrides", "/overrides", EVERYBODY),
            place("Secrets", "/secrets", EVERYBODY),
            place("Edit", "/edit", Audience::Holders(Right::Edit)),
        ],
    ),
    ("Releases", &[place("Releases", "/releases", EVERYBODY), place("Scorecard", "/scorecard", EVERYBODY)]),
    (
        "Lineage",
        &[
            place("Lineage", "/lineage", EVERYBODY),
            place("Trace", "/trace", EVERYBODY),
            place("Usage", "/usage", EVERYBODY),
        ],
    ),
    (
        "Retention",
        &[
            place("Policies", "/policies", EVERYBODY),
            place("Holds", "/holds", Audience::Holders(Right::ReadLogs)),
            place("Archives", "/archives", EVERYBODY),
        ],
    ),
    (
        "Audit",
        &[
            place("Audit log", "/audit", Audience::Holders(Right::ReadAudit)),
            place("Users", "/users", Audience::AccountReaders),
        ],
    ),
];

/// Pages that belong to a place with another path.
const ANNEXES: [(&str, &str); 6] = [
    ("/steps", "/batches"),
    ("/rollback", "/releases"),
    ("/snapshots", "/releases"),
    ("/backfill", "/runs"),
    ("/git", "/edit"),
    ("/revisions", "/jobs"),
];

impl Place {
    pub fn has(&self, page: &str) -> bool {
        ANNEXES
            .into_iter()
            .find(|(annex, _)| page.starts_with(annex))
            .map_or(page, |(_, place)| place)
            .starts_with(self.path)
    }
}
