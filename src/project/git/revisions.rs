//! The past of one file.

use std::path::Path;

use chrono::DateTime;
use git2::{Commit, MergeFileInput, MergeFileOptions, MergeFileResult, ObjectType, Oid, Revwalk, Sort};

use super::local::Git;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;

/// A commit that has changed the file.
pub struct Revision {
    pub commit: String,
    pub author: String,
    pub at: Moment,
    pub message: String,
    /// None where there was no such file.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// The name that git has for this content.
pub fn version_of(content: &[u8]) -> Result<String> {
    Ok(Oid::hash_object(ObjectType::Blob, content)?.to_string())
}

pub fn is_a_version(text: &str) -> bool {
    Oid::from_str(text).is_ok_and(|id| id.to_string() == text)
}

/// Two changes of one text together, each with its label. Where they clash, both are there between markers.
pub fn merged_text(base: &str, (own_label, own): (&str, &str), (other_label, other): (&str, &str)) -> Result<String> {
    let mut options = MergeFileOptions::new();
    let merged =
        merge([base, own, other].map(str::as_bytes), Some(options.our_label(own_label).their_label(other_label)))?;
    Ok(String::from_utf8_lossy(merged.content()).into_owned())
}

/// None where the changes clash. Each side, and the result, is None where there is no such file.
pub(super) fn merged_cleanly(
    base: &Option<Vec<u8>>,
    own: &Option<Vec<u8>>,
    other: &Option<Vec<u8>>,
) -> Option<Option<Vec<u8>>> {
    match (base == own, base == other) {
        (true, false) => Some(other.clone()),
        (false, true) => Some(own.clone()),
        // What clashes is not their content.
        (true, true) => None,
        (false, false) => {
            let merged = merge([base.as_deref()?, own.as_deref()?, other.as_deref()?], None).ok()?;
            merged.is_automergeable().then(|| Some(merged.content().to_vec()))
        }
    }
}

fn merge(sides: [&[u8]; 3], options: Option<&mut MergeFileOptions>) -> Result<MergeFileResult> {
    let [base, own, other] = sides.map(|content| {
        let mut input = MergeFileInput::new();
        input.content(content);
        input
    });
    Ok(git2::merge_file(&base, &own, &other, options)?)
}

impl Git {
    /// Newest first. A merge counts only if it differs there from all that it merges.
    pub fn revisions(&self, path: &str, most: usize) -> Result<Vec<Revision>> {
        let mut walk = self.repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME)?;
        walk.push_head()?;
        self.revisions_in(walk, &self.prefix.join(path), most)
    }

    /// `path` is from the top of the work tree.
    pub(super) fn revisions_in(&self, walk: Revwalk<'_>, path: &Path, most: usize) -> Result<Vec<Revision>> {
        let mut found = Vec::new();
        let entry = |commit: &Commit<'_>| self.entry(commit, path);
        for id in walk {
            let commit = self.repository.find_commit(id?)?;
            let (own, earlier) = (entry(&commit), Vec::from_iter(commit.parents().map(|parent| entry(&parent))));
            if earlier.contains(&own) || (earlier.is_empty() && own.is_none()) {
                continue;
            }
            found.push(Revision {
                commit: commit.id().to_string(),
                author: String::from_utf8_lossy(commit.author().name_bytes()).into_owned(),
                at: DateTime::from_timestamp(commit.author().when().seconds(), 0).unwrap_or_default().into(),
                message: String::from_utf8_lossy(commit.message_bytes()).trim().to_owned(),
                before: earlier.first().copied().flatten().and_then(|id| self.blob(id)),
                after: own.and_then(|id| self.blob(id)),
            });
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    /// A folder of thousands of jobs is slow to read, so each version of it is read once for a file.
    fn entry(&self, commit: &Commit<'_>, path: &Path) -> Option<Oid> {
        let (parent, name) = (path.parent()?, Path::new(path.file_name()?));
        let folder = match parent.as_os_str().is_empty() {
            true => commit.tree_id(),
            false => commit.tree().ok()?.get_path(parent).ok()?.id(),
        };
        let read = || Some(self.repository.find_tree(folder).ok()?.get_path(name).ok()?.id());
        *self.entries.borrow_mut().entry((folder, name.to_owned())).or_insert_with(read)
    }

    /// As the last commit has it.
    pub fn committed_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.entry(&self.head()?, &self.prefix.join(path)).and_then(|id| self.blob(id)))
    }

    pub fn ignores(&self, path: &str) -> Result<bool> {
        Ok(self.repository.is_path_ignored(self.prefix.join(path))?)
    }

    pub fn message_of(&self, commit: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(self.find(commit)?.message_bytes()).trim().to_owned())
    }

    /// As git stores it, so that its name can be checked.
    pub fn commit_object(&self, commit: &str) -> Result<Vec<u8>> {
        Ok(self.repository.odb()?.read(self.find(commit)?.id())?.data().to_vec())
    }

    pub(super) fn find(&self, commit: &str) -> Result<Commit<'_>> {
        let found = Oid::from_str(commit).and_then(|id| self.repository.find_commit(id));
        found.map_err(|_| Error::not_found(format!("git has no commit {commit:.12}")))
    }

    pub(super) fn blob(&self, id: Oid) -> Option<Vec<u8>> {
        Some(self.repository.find_blob(id).ok()?.content().to_vec())
    }
}
