//! Who has changed a file, and how.

use schemars::JsonSchema;
use serde::Serialize;
use similar::TextDiff;

use super::place::{Kind, Place};
use super::texts::{self, Opened};
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::project::git::revisions::{Revision, merged_text, version_of};
use crate::releases::hard_coded::hide_passwords;

const MOST_REVISIONS: usize = 500;
const DIFFING_TIME: std::time::Duration = std::time::Duration::from_millis(200);

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "FileRevision")]
pub struct Entry {
    /// Null for what has been changed on the server and is not committed.
    pub commit: Option<String>,
    pub author: Option<String>,
    pub at: Option<Moment>,
    pub message: String,
    /// From the version before, in the unified format.
    pub diff: String,
    pub is_deletion: bool,
}

/// Newest first.
pub fn list(context: &Context, path: &str) -> Result<Vec<Entry>> {
    let (place, git) = (Place::of(context, path)?, context.git()?);
    let (committed, now, revisions) =
        (git.committed_file(path)?, place.content(context)?, git.revisions(path, MOST_REVISIONS)?);
    if revisions.is_empty() && now.is_none() {
        return Err(Error::not_found(format!("there has never been a file {path}")));
    }
    let entry = |before: Option<Vec<u8>>, after: Option<Vec<u8>>| Entry {
        commit: None,
        author: None,
        at: None,
        message: "Changed on the server, and not committed".to_owned(),
        diff: difference(context, &place, before.as_deref(), after.as_deref()),
        is_deletion: after.is_none(),
    };
    let uncommitted = Some(entry(committed, now)).filter(|entry| !entry.diff.is_empty());
    let past = revisions.into_iter().map(|Revision { commit, author, at, message, before, after }| Entry {
        commit: Some(commit),
        author: Some(author),
        at: Some(at),
        message,
        ..entry(before, after)
    });
    Ok(uncommitted
        .into_iter()
        .chain(past.filter(|entry| place.kind != Kind::Parameters || !entry.diff.is_empty()))
        .collect())
}

/// The file as it is now, with the text that it had after this commit.
pub fn reopen(context: &Context, path: &str, commit: &str) -> Result<Opened> {
    let opened = texts::open(context, path)?;
    let found = context.git()?.revisions(path, MOST_REVISIONS)?.into_iter().find(|one| one.commit == commit);
    let found = found.ok_or_else(|| Error::not_found(format!("that commit has not changed {path}")))?;
    Ok(Opened { text: texts::text_of(&Place::of(context, path)?, found.after.as_deref())?, ..opened })
}

/// For an edit that came too late: the file as it is now with the edit merged in, and what has changed meanwhile.
pub fn catch_up(context: &Context, path: &str, base: Option<&str>, text: &str) -> Result<(Opened, String)> {
    let (opened, place) = (texts::open(context, path)?, Place::of(context, path)?);
    let past = context.git()?.revisions(path, MOST_REVISIONS)?.into_iter().filter_map(|one| one.after);
    let base = past.into_iter().find(|content| version_of(content).ok().as_deref() == base);
    let diff = difference(context, &place, base.as_deref(), place.content(context)?.as_deref());
    let text = match opened.version {
        Some(_) => merged_text(&texts::text_of(&place, base.as_deref())?, ("yours", text), ("theirs", &opened.text))?,
        None => text.to_owned(),
    };
    Ok((Opened { text, ..opened }, diff))
}

pub fn message_of(context: &Context, commit: &str) -> Option<String> {
    context.git().ok()?.message_of(commit).ok()
}

pub(super) fn difference(context: &Context, place: &Place, before: Option<&[u8]>, after: Option<&[u8]>) -> String {
    let [before, after] = [before, after].map(|content| {
        let text = texts::text_of(place, content)
            .unwrap_or_else(|_| format!("(no text that can be shown, of {} bytes)\n", content.map_or(0, <[u8]>::len)));
        if context.may(Right::Edit, None) { text } else { hide_passwords(&text) }
    });
    TextDiff::configure()
        .timeout(DIFFING_TIME)
        .diff_lines(&before, &after)
        .unified_diff()
        .missing_newline_hint(false)
        .to_string()
}

impl Tabular for Entry {
    const HEADINGS: &[&str] = &["commit", "author", "at", "message", "diff"];

    fn cells(&self) -> Vec<String> {
        vec![
            cell(self.commit.as_ref()),
            cell(self.author.as_ref()),
            cell(self.at),
            self.message.clone(),
            self.diff.clone(),
        ]
    }
}
