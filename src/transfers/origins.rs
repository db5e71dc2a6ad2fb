//! Follows a file back through the transfers that brought it. A hash is the link, so a file that was changed in between
//! has none.

use crate::model::error::Result;
use crate::model::file_transfer::{FileTransfer, TransferEnd};
use crate::model::moment::Moment;
use crate::repository::db::Db;
use crate::repository::transfers::TransferRow;

const MOST_STEPS: usize = 20;

/// The first step first. `file` is as it was read, and `at` is when.
pub fn origins(db: &mut Db<'_>, mut file: TransferEnd, mut at: Moment) -> Result<Vec<TransferRow>> {
    let mut steps: Vec<TransferRow> = Vec::new();
    while let Some(sha256) = file.sha256.as_deref().filter(|_| steps.len() < MOST_STEPS) {
        let candidates =
            db.transfers_that_wrote(sha256, at)?.into_iter().filter(|row| steps.iter().all(|step| step.id != row.id));
        let Some(step) = candidates
            .filter_map(|row| Some((closeness(&row.content.0, &file)?, row)))
            .rev()
            .max_by_key(|(closeness, _)| *closeness)
        else {
            break;
        };
        (file, at) = (step.1.content.0.from.clone(), step.1.content.0.started_at);
        // An inbox knows nothing of where its file was before.
        file.sha256.take_if(|_| step.1.inbox.is_some());
        steps.insert(0, step.1);
    }
    Ok(steps)
}

/// Two clear files may have one hash and nothing to do with each other, as two empty ones do. No two encryptions have.
fn closeness(transfer: &FileTransfer, file: &TransferEnd) -> Option<u8> {
    if transfer.to.name == file.name {
        return Some(2);
    }
    let was_moved_since = !transfer.recipients.is_empty()
        || (transfer.to.file_name() == file.file_name() && transfer.from.name != file.name);
    was_moved_since.then_some(1)
}
