//! The working folder's own repository: what is committed, new commits, and the tags of releases.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, ObjectType, Oid, Repository, RepositoryState, Signature, Tree, TreeWalkMode, TreeWalkResult};

use crate::crypto::digest::sha256;
use crate::model::definition::settings::STATE_FOLDER;
use crate::model::error::{Error, Result};
use crate::model::release::Commit;
use crate::model::snapshot::{Snapshot, SnapshotFile};
use crate::model::version::Version;
use crate::project::snapshot::{belongs, of_files, tops};

const FILES_NAMED: usize = 10;

pub struct Git {
    pub(super) repository: Repository,
    pub(super) folder: PathBuf,
    /// The project's folder within the work tree.
    pub(super) prefix: PathBuf,
    /// By a folder's tree and a name in it.
    pub(super) entries: RefCell<HashMap<(Oid, PathBuf), Option<Oid>>>,
}

/// Who a tag or a commit is by, where git's own settings name nobody.
pub struct Signer<'a> {
    pub name: &'a str,
    pub email: Option<String>,
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::unavailable(format!("git: {}", error.message()))
    }
}

impl Git {
    pub fn open(folder: &Path) -> Result<Self> {
        let not_kept = |cause: &str| {
            Error::conflict(format!(
                "releases and editing need the project in git ({cause}); run `git init`, and commit it"
            ))
        };
        let repository = Repository::discover(folder).map_err(|error| not_kept(error.message()))?;
        let top = repository.workdir().and_then(|top| top.canonicalize().ok());
        let prefix = top
            .and_then(|top| Some(folder.strip_prefix(top).ok()?.to_owned()))
            .ok_or_else(|| not_kept("it has no work tree"))?;
        repository.head().map_err(|_| not_kept("nothing is committed"))?;
        Ok(Self { repository, folder: folder.to_owned(), prefix, entries: RefCell::default() })
    }

    /// While it is kept, no other thread or process of Backroom changes the working folder.
    pub fn take_turn(&self) -> Result<File> {
        let turn = self.lock("folder")?;
        match self.repository.state() {
            RepositoryState::Clean => Ok(turn),
            _ => Err(Error::conflict("git is in the middle of a merge or a rebase on the server; finish that first")),
        }
    }

    pub fn lock(&self, name: &str) -> Result<File> {
        let folder = self.folder.join(STATE_FOLDER);
        let path = folder.join(format!("{name}.lock"));
        let file = std::fs::create_dir_all(folder).and_then(|()| File::create(&path));
        file.and_then(|file| file.lock().map(|()| file)).map_err(Error::file("lock", &path))
    }

    pub fn ensure_on(&self, branch: &str) -> Result<()> {
        let head = self.repository.head()?;
        let own = String::from_utf8_lossy(head.shorthand_bytes());
        (own == branch)
            .then_some(())
            .ok_or_else(|| Error::conflict(format!("the working folder is on `{own}`; check `{branch}` out there")))
    }

    pub fn head_commit(&self) -> Result<String> {
        Ok(self.head()?.id().to_string())
    }

    pub(super) fn head(&self) -> Result<git2::Commit<'_>> {
        Ok(self.repository.head()?.peel_to_commit()?)
    }

    pub(super) fn snapshot_of(&self, top: &Tree<'_>) -> Result<Snapshot> {
        let mut entries = Vec::new();
        if let Some(tree) = self.own_part(top) {
            tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
                let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
                if entry.kind() == Some(ObjectType::Blob) && belongs(&path) {
                    entries.push((path.clone(), entry.id(), entry.filemode()));
                }
                if belongs(&format!("{path}/file")) { TreeWalkResult::Ok } else { TreeWalkResult::Skip }
            })?;
        }
        let mut files = BTreeMap::new();
        for (path, id, mode) in entries {
            if mode == i32::from(FileMode::Link) {
                return Err(Error::conflict(format!(
                    "{path} is a symbolic link, so git does not hold its content; commit the file itself"
                )));
            }
            let content = self.repository.find_blob(id)?.content().to_vec();
            files.insert(
                path,
                SnapshotFile {
                    sha256: sha256(&content),
                    executable: mode == i32::from(FileMode::BlobExecutable),
                    content,
                },
            );
        }
        of_files(files)
    }

    /// The last commit and its snapshot, if the working folder differs from that in nothing but line ends.
    pub fn committed(&self, working: &Snapshot) -> Result<(String, Snapshot)> {
        let head = self.head()?;
        let files = self.snapshot_of(&head.tree()?)?.files;
        let plain = |files: &BTreeMap<String, SnapshotFile>, path: &String| {
            files.get(path).map(|file| file.content.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<_>>())
        };
        let all = working.files.keys().chain(files.keys().filter(|path| !working.files.contains_key(*path)));
        let differing: Vec<&str> =
            all.filter(|path| plain(&working.files, path) != plain(&files, path)).map(String::as_str).collect();
        if !differing.is_empty() {
            let more = if differing.len() > FILES_NAMED { " and more" } else { "" };
            return Err(Error::conflict(format!(
                "a release is a commit, and these are uncommitted: {}{more}",
                differing[..differing.len().min(FILES_NAMED)].join(", ")
            )));
        }
        Ok((head.id().to_string(), of_files(files)?))
    }

    /// False too if the earlier commit is gone, as after history has been rewritten.
    pub fn leads_to(&self, earlier: &str, commit: &str) -> bool {
        let descends = || self.repository.graph_descendant_of(Oid::from_str(commit)?, Oid::from_str(earlier)?);
        earlier == commit || descends().unwrap_or(false)
    }

    /// Those that lead to `commit` and to none of `earlier`, apart from those that only record a document or change
    /// another project. Newest first, each with its message.
    pub fn commits<'a>(
        &self,
        commit: &str,
        mut earlier: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<(Commit, String)>> {
        let mut walk = self.repository.revwalk()?;
        walk.push(Oid::from_str(commit)?)?;
        earlier.try_for_each(|id| walk.hide(Oid::from_str(id)?))?;
        let mut commits = Vec::new();
        for id in walk {
            let commit = self.repository.find_commit(id?)?;
            let (message, is_merge) =
                (String::from_utf8_lossy(commit.message_bytes()).into_owned(), self.only_merges(&commit));
            let before = commit.parents().next();
            let is_empty = before.as_ref().is_some_and(|before| before.tree_id() == commit.tree_id());
            let changes = before.map(|before| self.entries_in(&before)).unwrap_or_default() != self.entries_in(&commit);
            if !changes && !is_empty {
                continue;
            }
            let author = commit.author();
            let helpers = message.lines().filter_map(|line| {
                Some(line.to_lowercase().strip_prefix("co-authored-by:")?.split(['<', '>']).nth(1)?.to_owned())
            });
            // Whoever only merged the work of others did not write it.
            let emails = [String::from_utf8_lossy(author.email_bytes()).to_lowercase()]
                .into_iter()
                .filter(|_| !is_merge)
                .chain(helpers)
                .collect();
            let (author, summary) = (
                String::from_utf8_lossy(author.name_bytes()).into_owned(),
                message.lines().next().unwrap_or_default().to_owned(),
            );
            commits.push((Commit { id: commit.id().to_string(), author, emails, summary }, message));
        }
        Ok(commits)
    }

    /// Several projects can share a git repository.
    pub fn tag_name(&self, version: &Version) -> String {
        let folder = self.prefix.to_string_lossy().replace(|c: char| !c.is_alphanumeric() && !"/_-".contains(c), "-");
        if folder.is_empty() { format!("v{version}") } else { format!("{folder}/v{version}") }
    }

    /// A tag that is on that commit already is left as it is.
    pub fn tag(&self, name: &str, commit: &str, signer: &Signer<'_>) -> Result<()> {
        let target = self.repository.find_object(Oid::from_str(commit)?, None)?;
        match self.repository.find_reference(&format!("refs/tags/{name}")).and_then(|tag| tag.peel_to_commit()) {
            Ok(tagged) if tagged.id() == target.id() => Ok(()),
            Ok(tagged) => {
                Err(Error::conflict(format!("git has a tag {name} on another commit, {:.12}", tagged.id().to_string())))
            }
            Err(_) => Ok(self
                .repository
                .tag(name, &target, &self.signature(signer)?, &format!("Release {name}\n"), false)
                .map(drop)?),
        }
    }

    /// Commits these files as the working folder has them, or lacks them, and nothing else, whatever else is staged or
    /// ignored. None if the last commit has them so.
    pub fn commit(&self, files: &[&str], message: &str, signer: &Signer<'_>) -> Result<Option<String>> {
        let (head, mut update, mut index) = (self.head()?, TreeUpdateBuilder::new(), self.repository.index()?);
        index.read(false)?;
        for (file, path) in files.iter().map(|file| (file, self.prefix.join(file))) {
            let is_there = self.folder.join(file).exists();
            if is_there { index.add_path(&path) } else { index.remove_path(&path) }?;
            match index.get_path(&path, 0) {
                Some(entry) if entry.mode == u32::from(FileMode::BlobExecutable) => {
                    update.upsert(path, entry.id, FileMode::BlobExecutable)
                }
                Some(entry) => update.upsert(path, entry.id, FileMode::Blob),
                None if head.tree()?.get_path(&path).is_ok() => update.remove(path),
                None => continue,
            };
        }
        let tree = self.repository.find_tree(update.create_updated(&self.repository, &head.tree()?)?)?;
        index.write()?;
        if tree.id() == head.tree_id() {
            return Ok(None);
        }
        let signature = self.signature(signer)?;
        Ok(Some(self.repository.commit(Some("HEAD"), &signature, &signature, message, &tree, &[&head])?.to_string()))
    }

    /// Commits all that has changed in the snapshot's folders.
    pub fn commit_definitions(&self, message: &str, signer: &Signer<'_>) -> Result<()> {
        let (head, mut index, signature) = (self.head()?, self.repository.index()?, self.signature(signer)?);
        index.add_all(tops().map(|top| self.prefix.join(top)), git2::IndexAddOption::DEFAULT, None)?;
        index.write()?;
        let tree = self.repository.find_tree(index.write_tree()?)?;
        Ok(self.repository.commit(Some("HEAD"), &signature, &signature, message, &tree, &[&head]).map(drop)?)
    }

    /// Whether it is what git makes of its two parents unaided, with no conflict resolved and no edit.
    fn only_merges(&self, commit: &git2::Commit<'_>) -> bool {
        let unaided = || {
            self.repository.merge_commits(&commit.parent(0)?, &commit.parent(1)?, None)?.write_tree_to(&self.repository)
        };
        commit.parent_count() == 2 && unaided().is_ok_and(|tree| tree == commit.tree_id())
    }

    pub(super) fn signature(&self, Signer { name, email }: &Signer<'_>) -> Result<Signature<'static>> {
        Ok(match email {
            Some(email) => Signature::now(name, email),
            None => self
                .repository
                .signature()
                .or_else(|_| Signature::now(name, &format!("{}@localhost", name.trim_start_matches("os:")))),
        }?)
    }

    fn own_part<'a>(&'a self, tree: &Tree<'a>) -> Option<Tree<'a>> {
        if self.prefix.as_os_str().is_empty() {
            Some(tree.clone())
        } else {
            self.repository.find_tree(tree.get_path(&self.prefix).ok()?.id()).ok()
        }
    }

    /// Those of the project's folder, without the documents.
    fn entries_in(&self, commit: &git2::Commit<'_>) -> Vec<(Vec<u8>, Oid)> {
        let top = commit.tree().ok();
        let own = top.as_ref().and_then(|top| self.own_part(top));
        let entries = own.iter().flatten().filter(|entry| entry.name_bytes() != b"releases");
        entries.map(|entry| (entry.name_bytes().to_vec(), entry.id())).collect()
    }
}
