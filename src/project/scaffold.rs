//! Writes a ready-made project into a folder and puts it under git.

use std::path::Path;

use git2::{Repository, RepositoryInitOptions, Signature};
use rust_embed::Embed;

use super::snapshot::SETTINGS_FILE;
use crate::model::error::{Error, Result};

#[derive(Embed)]
#[folder = "demo/"]
struct Samples;

#[derive(Clone, Copy)]
pub enum Sample {
    /// What `init` writes.
    Starter,
    /// What `demo` writes.
    Retail,
}

/// Overwrites nothing. Inside another git repository `init` only writes the files, and returns false.
pub fn write(sample: Sample, folder: &Path, author: &str) -> Result<bool> {
    let (prefix, ignored) = match sample {
        Sample::Starter => ("starter/", ".backroom/\n"),
        Sample::Retail => ("retail/", ".backroom/\ndata/\n"),
    };
    let paths =
        Samples::iter().filter_map(|path| Some((path.strip_prefix(prefix)?.to_owned(), Samples::get(&path)?.data)));
    let mut files: Vec<_> = paths.collect();
    if let Some((taken, _)) = files.iter().find(|(path, _)| folder.join(path).exists()) {
        let taken = if folder.join(SETTINGS_FILE).exists() { SETTINGS_FILE } else { taken };
        return Err(Error::conflict(format!("{} already has {taken}; name a new or empty folder", folder.display())));
    }
    let own_name =
        std::path::absolute(folder).ok().and_then(|folder| Some(folder.file_name()?.to_string_lossy().into_owned()));
    for (path, content) in &mut files {
        if let (Sample::Starter, SETTINGS_FILE, Some(name)) = (sample, path.as_str(), &own_name) {
            let named = String::from_utf8_lossy(content).replacen(
                "\"warehouse\"",
                &toml::Value::from(name.as_str()).to_string(),
                1,
            );
            *content = named.into_bytes().into();
        }
        let path = folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(&path, &content))
            .map_err(Error::file("write", &path))?;
    }
    let ignore_file = folder.join(".gitignore");
    let mut rules = std::fs::read(&ignore_file).unwrap_or_default();
    if rules.last().is_some_and(|last| *last != b'\n') {
        rules.push(b'\n');
    }
    rules.extend(ignored.bytes());
    std::fs::write(&ignore_file, rules).map_err(Error::file("write", &ignore_file))?;

    let tracks_folder =
        |outer: Repository| !folder.canonicalize().is_ok_and(|folder| outer.is_path_ignored(folder).unwrap_or(false));
    // The demo makes tags and commits, which must not land in somebody's own history.
    if matches!(sample, Sample::Starter) && Repository::discover(folder).is_ok_and(tracks_folder) {
        return Ok(false);
    }
    let paths = files.iter().map(|(path, _)| path.as_str()).chain([".gitignore"]);
    commit_first(folder, paths, author).map_err(Error::file("make a git repository in", folder))?;
    Ok(true)
}

fn commit_first<'a>(folder: &Path, paths: impl Iterator<Item = &'a str>, author: &str) -> Result<(), git2::Error> {
    let repository = Repository::init_opts(folder, RepositoryInitOptions::new().initial_head("main"))?;
    let mut index = repository.index()?;
    for path in paths {
        index.add_path(Path::new(path))?;
    }
    index.write()?;
    let tree = repository.find_tree(index.write_tree()?)?;
    let signature = repository.signature().or_else(|_| Signature::now(author, &format!("{author}@localhost")))?;
    repository.commit(Some("HEAD"), &signature, &signature, "Start the project", &tree, &[])?;
    Ok(())
}
