//! Drafts a load from an uploaded file. The file is kept outside git, and the draft reads it until it is told otherwise.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::{Kind, Place};
use crate::context::job_users::hand_over;
use crate::context::{Action, Context};
use crate::import::sample;
use crate::model::definition::settings::{SAMPLES, STATE_FOLDER};
use crate::model::definition::source::LoadSource;
use crate::model::definition::target::Mode;
use crate::model::error::{Error, Result};
use crate::model::role::Right;

const LONGEST_NAME: usize = 100;
const DRAFTS_LAST: Duration = Duration::from_secs(7 * 24 * 3600);

/// What a sample cannot say for itself.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Hints {
    pub encoding: Option<String>,
    /// Lines above the header.
    pub skip_lines: Option<u32>,
    /// Of a workbook.
    pub sheet: Option<String>,
    /// The XML element, or the copybook's record, that is one row.
    pub record: Option<String>,
    /// Its path in the project.
    pub copybook: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "DraftOfALoad")]
pub struct Draft {
    /// Where to save it. Nothing has been saved yet.
    pub path: String,
    pub text: String,
    /// What the sample does not settle.
    pub doubts: Vec<String>,
}

pub fn draft(context: &Context, job: &str, (file, content): (&str, &[u8]), hints: Hints) -> Result<Draft> {
    context.require(Right::Edit, None)?;
    let (place, Hints { encoding, skip_lines, sheet, record, copybook }) =
        (Place::for_new(context, Kind::Job, job)?, hints);
    remove_abandoned(context)?;
    let copybook = copybook.map(|path| Place::of(context, &path)?.on_disk(context)).transpose()?;
    let (folder, first) = (folder_of(context, place.name()), context.settings.first_environment());
    let path = folder.join(harmless(file));
    let action = Action { right: Right::Edit, name: "sample.upload", object: &place.path, environment: Some(first) };
    context.change(action, |change| {
        change.detail = serde_json::json!({ "file": path.file_name().map(|name| name.display().to_string()), "bytes": content.len() });
        remove(context, place.name());
        // A folder that is still there is the job's user's, who could have left a link in it.
        let made = fs::create_dir_all(folder.with_file_name("")).and_then(|()| fs::create_dir(&folder));
        made.and_then(|()| fs::write(&path, content)).map_err(Error::file("write", &path))
    })?;
    let known = LoadSource { encoding, skip_lines: skip_lines.unwrap_or(0), sheet, record, ..LoadSource::default() };
    let proposal =
        sample::propose(&context.folder, place.name(), (&path, copybook.as_deref()), known, (Mode::Append, &[]))
            .map_err(|error| {
                remove(context, place.name());
                Error::invalid(error.message.replace(&format!("{}/", folder.display()), ""))
            })?;
    context
        .job_user(first)?
        .map(|user| hand_over(&folder, &user))
        .transpose()
        .map_err(Error::file("hand over", &folder))?;
    let briefly = |text: &String| text.replace(&format!("{}/", folder.display()), "");
    Ok(Draft {
        path: place.path,
        text: briefly(&proposal.definition),
        doubts: proposal.doubts.iter().map(briefly).collect(),
    })
}

/// Those of drafts that were never saved.
fn remove_abandoned(context: &Context) -> Result<()> {
    let (project, shelf) = (context.working()?, fs::read_dir(folder_of(context, "")));
    for entry in shelf.into_iter().flatten().flatten() {
        let (name, age) =
            (entry.file_name().to_string_lossy().into_owned(), entry.metadata().and_then(|own| own.modified()));
        if !project.jobs.files.contains_key(&name)
            && age.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > DRAFTS_LAST))
        {
            remove(context, &name);
        }
    }
    Ok(())
}

pub(super) fn remove(context: &Context, job: &str) {
    let _ = fs::remove_dir_all(folder_of(context, job));
}

fn folder_of(context: &Context, job: &str) -> PathBuf {
    context.folder.join(STATE_FOLDER).join(SAMPLES).join(job)
}

/// With its ending, which tells its format, and nothing that a path, a pattern or a template would read otherwise.
fn harmless(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_");
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..].trim_start_matches('.');
    if name.is_empty() { "sample".to_owned() } else { name.to_owned() }
}
