//! Which of a project's files can be edited through the service.

use std::path::PathBuf;

use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::name::{check_name, name_taken};
use crate::model::wording::excerpt;
use crate::model::words::words;
use crate::project::snapshot::belongs;

const FOLDERS: [(Kind, &str, &str); 9] = [
    (Kind::Job, "jobs", ".toml"),
    (Kind::Batch, "batches", ".toml"),
    (Kind::Mart, "marts", ".toml"),
    (Kind::Policy, "policies", ".toml"),
    (Kind::Calendar, "calendars", ".toml"),
    (Kind::Mapping, "mappings", ".csv"),
    (Kind::Parameters, "environments", ".toml"),
    (Kind::Script, "scripts", ""),
    (Kind::Copybook, "copybooks", ""),
];

words! {
    #[schemars(rename = "FileKind")]
    pub enum Kind {
        Job,
        Batch,
        Mart,
        Policy,
        Calendar,
        Mapping,
        /// The `[params]` of the first environment, and nothing else of its file.
        Parameters,
        Script,
        Copybook,
    }
}

#[derive(Clone)]
pub struct Place {
    /// In the project.
    pub path: String,
    pub kind: Kind,
}

impl Kind {
    pub fn is_toml(self) -> bool {
        self.home().1 == ".toml"
    }

    /// The folder, and the ending of a file's name.
    fn home(self) -> (&'static str, &'static str) {
        FOLDERS.into_iter().find(|(kind, ..)| *kind == self).map_or(("", ""), |(_, folder, ending)| (folder, ending))
    }
}

impl Place {
    /// Settings, connections and DDL reach beyond the first environment's jobs, so they come through git alone.
    pub fn of(context: &Context, path: &str) -> Result<Self> {
        let (first, (top, rest)) = (context.settings.first_environment(), path.split_once('/').unwrap_or_default());
        context.ensure_hosted(first)?;
        context.ensure_the_folder_is_here()?;
        let is_plain = belongs(path)
            && !path.contains(char::is_control)
            && rest.split('/').all(|part| !["", ".", ".."].contains(&part));
        let own =
            FOLDERS.into_iter().find(|(_, folder, ending)| *folder == top && rest.to_lowercase().ends_with(ending));
        match own.map(|(kind, ..)| Self { path: path.to_owned(), kind }) {
            Some(place) if is_plain && (place.kind != Kind::Parameters || place.name() == first) => Ok(place),
            _ => Err(Error::not_found(format!(
                "`{}` cannot be edited here; jobs, batches, marts, policies, calendars, mappings, scripts, copybooks and the parameters of `{first}` can",
                excerpt(path)
            ))),
        }
    }

    /// Refuses a name that is taken. It may have folders before it, and its ending after it.
    pub fn for_new(context: &Context, kind: Kind, name: &str) -> Result<Self> {
        let (folder, ending) = kind.home();
        let name = name.trim().strip_suffix(ending).unwrap_or(name.trim());
        name.split('/').try_for_each(|part| check_name(&format!("a {kind}"), part))?;
        let place = Self::of(context, &format!("{folder}/{name}{ending}"))?;
        let is_runnable = matches!(kind, Kind::Job | Kind::Batch) && context.working()?.is_runnable(place.name());
        if is_runnable || place.content(context)?.is_some() {
            return Err(name_taken(place.name()));
        }
        Ok(place)
    }

    pub fn name(&self) -> &str {
        let file = self.path.rsplit('/').next().unwrap_or_default();
        &file[..file.len() - self.kind.home().1.len()]
    }

    /// A link could lead out of the project.
    pub fn on_disk(&self, context: &Context) -> Result<PathBuf> {
        let path = context.folder.join(&self.path);
        match path.ancestors().take_while(|part| *part != context.folder).any(|part| part.is_symlink()) {
            true => Err(Error::conflict(format!("{} is behind a symbolic link, so git does not hold it", self.path))),
            false => Ok(path),
        }
    }

    /// None if there is no such file.
    pub fn content(&self, context: &Context) -> Result<Option<Vec<u8>>> {
        match std::fs::read(self.on_disk(context)?) {
            Ok(content) => Ok(Some(content)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::invalid(format!("{} cannot be a file here: {error}", self.path))),
        }
    }
}
