//! What a run's note says of a target's changes, where its counts alone would puzzle.

use crate::model::report::Changes;
use crate::model::wording::count;

pub fn of(changes: Changes, has_read_rows: bool) -> Vec<String> {
    let rows = |rows| count(rows, "row");
    let purged =
        (changes.purged > 0).then(|| format!("left out {} from dates that have been purged", rows(changes.purged)));
    let inferred = (changes.inferred > 0).then(|| format!("inferred {}", count(changes.inferred, "member")));
    let unwritten = match changes {
        _ if changes.written() > 0 => None,
        Changes { removed: 1.., .. } => Some(format!("took {} as deleted", rows(changes.removed))),
        Changes { deleted: 1.., .. } => Some(format!("deleted {} and added none", rows(changes.deleted))),
        Changes { closed: 1.., .. } => {
            Some(format!("closed {} that the extract lacks", count(changes.closed, "member")))
        }
        Changes { unchanged: 1.., .. } => {
            Some(format!("nothing new: the table already has the {}", rows(changes.unchanged)))
        }
        _ if !has_read_rows => Some("nothing new: the source has no rows".to_owned()),
        Changes { offered: 0, .. } => Some("nothing new: the query gave no rows".to_owned()),
        _ => None,
    };
    [purged, inferred, unwritten].into_iter().flatten().collect()
}
