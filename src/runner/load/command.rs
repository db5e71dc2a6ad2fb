//! Starts a source's command, and keeps its output for the load to read as it comes.

use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use super::source_file::{SourceFile, Stored};
use crate::files::spool::Spool;
use crate::model::error::{Error, Result};
use crate::model::state::Stream;
use crate::runner::attempt::Attempt;
use crate::runner::shell::{self, LAST_WORDS};

/// The output ends, for its readers, only when the command has succeeded.
pub fn start(attempt: &Arc<Attempt>, source: &str, text: &str) -> Result<SourceFile> {
    let (spool, mut filler) = Spool::scratch(&attempt.workspace.folder)?;
    // A load that is stopped has no use for its last words.
    attempt.group_is_silent.store(true, Ordering::Release);
    let mut child =
        shell::spawn(attempt, shell::command(attempt, &text.replace("\r\n", "\n"), true)?.stdout(Stdio::piped()))?;
    let (output, errors) =
        child.stdout.take().zip(child.stderr.take()).ok_or_else(|| Error::internal("the command has no output"))?;
    let ((said, complaint), attempt) = (mpsc::channel(), Arc::clone(attempt));
    std::thread::spawn(move || said.send(shell::relay(&attempt, Stream::Stderr, errors)));
    std::thread::spawn(move || {
        let outcome = filler.pour(output).and_then(|()| match child.wait().map_err(Error::internal)? {
            status if status.success() => Ok(()),
            status => Err(shell::failure(status, complaint.recv_timeout(LAST_WORDS).ok().flatten())),
        });
        filler.end(outcome);
    });
    Ok(SourceFile::new(format!("command:{source}"), Stored::Output(spool)))
}
