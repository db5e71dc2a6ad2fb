//! Merges a fetched commit in memory, and touches the working folder only once the result is whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use git2::build::CheckoutBuilder;
use git2::{CheckoutNotificationType, FileMode, IndexEntry, MergeOptions, Oid, Sort};

use super::local::{Git, Signer};
use super::revisions::merged_cleanly;
use crate::model::error::{Error, Result};
use crate::model::snapshot::Snapshot;

/// The bits of an index entry's flags that say which side of a conflict it is.
const STAGE: u16 = 0x3000;
const VERSIONS_COMPARED: usize = 100;

pub enum Merged {
    /// What is checked out has all of it.
    Nothing,
    Conflicts(Vec<Conflict>),
    Ready(Pending),
}

/// Each side is None where it has no such file.
pub struct Conflict {
    /// From the project's folder. One outside of it starts with a slash, and is from the top of the work tree.
    pub path: String,
    pub base: Option<Vec<u8>>,
    pub ours: Option<Vec<u8>>,
    pub theirs: Option<Vec<u8>>,
}

pub struct Pending {
    head: Oid,
    theirs: Oid,
    tree: Oid,
}

pub struct Change {
    /// From the top of the work tree.
    pub path: PathBuf,
    /// From the project's folder, if it is in that.
    pub own_path: Option<PathBuf>,
    pub is_now_a_link: bool,
}

impl Git {
    /// `resolved` has the content of conflicting files by their paths, or None to delete one.
    pub fn merge(&self, commit: &str, resolved: &BTreeMap<String, Option<Vec<u8>>>) -> Result<Merged> {
        let (head, theirs) = (self.head()?, self.find(commit)?);
        let tips = [head.id(), theirs.id()];
        let fork = self.repository.merge_base(head.id(), theirs.id());
        let fork = fork.map_err(|_| Error::conflict("the branch has no commit in common with the working folder"))?;
        if fork == theirs.id() {
            return Ok(Merged::Nothing);
        }
        let mut index = self.repository.merge_commits(&head, &theirs, Some(MergeOptions::new().find_renames(false)))?;
        let mut left = Vec::new();
        let conflicts = index.conflicts()?.collect::<Result<Vec<_>, _>>()?;
        for found in conflicts {
            let [base, ours, theirs] =
                [&found.ancestor, &found.our, &found.their].map(|side| self.blob(side.as_ref()?.id));
            let Some(entry) = found.our.or(found.their).or(found.ancestor) else { continue };
            let whole = PathBuf::from(String::from_utf8_lossy(&entry.path).into_owned());
            let path = whole.strip_prefix(&self.prefix).map_or(Path::new("/").join(&whole), Path::to_owned);
            let path = path.display().to_string();
            let later_base = self.version_in_common(&whole, fork, tips)?;
            let settled = || merged_cleanly(later_base.as_ref()?, &ours, &theirs);
            let Some(content) = resolved.get(&path).cloned().or_else(settled) else {
                left.push(Conflict { path, base: later_base.unwrap_or(base), ours, theirs });
                continue;
            };
            index.conflict_remove(&whole)?;
            if let Some(content) = content {
                index.add(&IndexEntry { id: self.repository.blob(&content)?, flags: entry.flags & !STAGE, ..entry })?;
            }
        }
        Ok(match left.is_empty() {
            true => Merged::Ready(Pending {
                head: head.id(),
                theirs: theirs.id(),
                tree: index.write_tree_to(&self.repository)?,
            }),
            false => Merged::Conflicts(left),
        })
    }

    /// A squash gives the branch a version that was made here, with nothing in its history to say so. That is then the
    /// base from which both sides have gone on. The inner None is a deletion.
    fn version_in_common(&self, path: &Path, fork: Oid, tips: [Oid; 2]) -> Result<Option<Option<Vec<u8>>>> {
        let [ours, theirs] = tips.map(|tip| {
            let mut walk = self.repository.revwalk()?;
            walk.set_sorting(Sort::TOPOLOGICAL).and_then(|()| walk.push(tip)).and_then(|()| walk.hide(fork))?;
            self.revisions_in(walk, path, VERSIONS_COMPARED)
        });
        let theirs = theirs?;
        Ok(ours?.into_iter().map(|own| own.after).find(|own| theirs.iter().any(|other| other.after == *own)))
    }

    pub fn changes(&self, pending: &Pending) -> Result<Vec<Change>> {
        let (old, new) = (self.repository.find_commit(pending.head)?.tree()?, self.repository.find_tree(pending.tree)?);
        let difference = self.repository.diff_tree_to_tree(Some(&old), Some(&new), None)?;
        let change = |delta: git2::DiffDelta<'_>| {
            let file = delta.new_file();
            Some(Change {
                path: file.path()?.to_owned(),
                own_path: file.path()?.strip_prefix(&self.prefix).ok().map(Path::to_owned),
                is_now_a_link: file.mode() == FileMode::Link,
            })
        };
        Ok(difference.deltas().filter_map(change).collect())
    }

    pub fn snapshot_at(&self, commit: &str) -> Result<Snapshot> {
        self.snapshot_of(&self.find(commit)?.tree()?)
    }

    pub fn snapshot_after(&self, pending: &Pending) -> Result<Snapshot> {
        self.snapshot_of(&self.repository.find_tree(pending.tree)?)
    }

    /// It overwrites no file that differs from the last commit. Gives the commit that is then checked out.
    pub fn conclude(&self, pending: &Pending, message: &str, signer: &Signer<'_>) -> Result<String> {
        let (tree, signature) = (self.repository.find_tree(pending.tree)?, self.signature(signer)?);
        let parents = [self.repository.find_commit(pending.head)?, self.repository.find_commit(pending.theirs)?];
        let commit = match self.repository.graph_descendant_of(pending.theirs, pending.head)? {
            true => pending.theirs,
            false => self.repository.commit(None, &signature, &signature, message, &tree, &parents.each_ref())?,
        };
        let (mut in_the_way, mut options) = (Vec::new(), CheckoutBuilder::new());
        options.safe().overwrite_ignored(false).notify_on(CheckoutNotificationType::CONFLICT).notify(
            |_, path, _, _, _| {
                in_the_way.extend(path.map(|path| path.display().to_string()));
                true
            },
        );
        let checked_out = self.repository.checkout_tree(tree.as_object(), Some(&mut options));
        drop(options);
        if !in_the_way.is_empty() {
            return Err(Error::conflict(format!(
                "it would overwrite what is uncommitted on the server, in {}; commit that, or move it away",
                in_the_way.join(", ")
            )));
        }
        checked_out?;
        self.repository.head()?.set_target(commit, message.lines().next().unwrap_or_default())?;
        Ok(commit.to_string())
    }

    /// How many commits that are checked out are not in this one. None count if all their changes are, as after a squash.
    pub fn ahead_of(&self, commit: &str) -> Result<usize> {
        let (head, other) = (self.head()?, self.find(commit)?);
        Ok(if head.tree_id() == other.tree_id() {
            0
        } else {
            self.repository.graph_ahead_behind(head.id(), other.id())?.0
        })
    }
}
