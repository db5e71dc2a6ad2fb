//! Finds a load's files: at their source, or in a kept extract. One that keeps its extract copies them first.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use chrono::Utc;

use super::control;
use super::source_file::{SourceFile, Stored};
use crate::files::extracts;
use crate::files::file_path::FilePath;
use crate::files::meter::Meter;
use crate::files::pending::PendingFile;
use crate::files::store::operations::Entry;
use crate::files::wrapping::pour;
use crate::model::definition::load::Load;
use crate::model::definition::source::LoadSource;
use crate::model::definition::transfer::Verify;
use crate::model::error::{Error, Result};
use crate::model::extract::{Extract, FORMAT, INDEX, KeptFile, folder_of, shelf_of};
use crate::model::moment::Moment;
use crate::model::period::Period;
use crate::runner::attempt::Attempt;

/// None for a command or a query.
pub fn at_the_source(attempt: &Attempt, source: &LoadSource) -> Result<Vec<SourceFile>> {
    let mut found = if source.is_a_file() { attempt.locator().locate(&source.file)?.matching()? } else { Vec::new() };
    let ending = source
        .control
        .as_ref()
        .and_then(|control| Some(format!(".{}", control.ending.as_ref()?.trim_start_matches('.'))));
    found.retain(|(path, _)| ending.as_ref().is_none_or(|ending| !path.name().ends_with(ending)));
    if found.is_empty() && source.is_a_file() {
        return Err(attempt.locator().locate(&source.file)?.missing());
    }
    let file = |(path, entry): (FilePath, Entry)| {
        let control =
            source.control.as_ref().map(|control| control::fetch(attempt, control, Some(&path))).transpose()?;
        Ok(SourceFile { control, ..SourceFile::new(path.to_string(), Stored::File(path, entry.bytes)) })
    };
    found.into_iter().map(file).collect()
}

/// For each source, in their order.
pub fn files_of(attempt: &Attempt, load: &Load) -> Result<Vec<Vec<SourceFile>>> {
    let order = &attempt.order;
    let id = order.from_extract.unwrap_or(order.batch_id);
    let folder = folder_of(&order.project_dir, &order.environment, id);
    let extract = match (order.from_extract, load.keep_extract.filter(|_| !order.dry_run)) {
        (None, None) => return load.from.values().map(|source| at_the_source(attempt, source)).collect(),
        (None, Some(period)) => keep(attempt, load, &folder, period)?,
        (Some(_), _) => extracts::read(&folder)?.ok_or_else(|| {
            Error::not_found(format!(
                "batch {id} has no kept extract: its job has no `keep_extract`, or it has expired or been purged"
            ))
        })?,
    };
    let root = attempt.locator().locate(&folder.to_string_lossy())?;
    let find = |kept: &KeptFile| {
        let path = root.below(&kept.path);
        let entry = path.entry()?.ok_or_else(|| path.missing())?;
        if order.from_extract.is_some() {
            let meter = Meter::default();
            meter.drain(path.open(0, entry.bytes)?).map_err(path.failure("read"))?;
            if meter.sha256() != kept.sha256 {
                return Err(Error::unavailable(format!("the kept extract {path} has been altered")));
            }
        }
        Ok(SourceFile {
            control: kept.control.clone(),
            ..SourceFile::new(kept.origin.clone(), Stored::File(path, entry.bytes))
        })
    };
    let of = |name: &String| {
        let kept = extract.sources.get(name).filter(|files| !files.is_empty());
        kept.ok_or_else(|| Error::conflict(format!("the extract of batch {id} has no source `{name}`")))?
            .iter()
            .map(find)
            .collect()
    };
    load.from.keys().map(of).collect()
}

/// An earlier attempt's extract stays until the sources have been found again.
fn keep(attempt: &Attempt, load: &Load, folder: &Path, period: Period) -> Result<Extract> {
    let order = &attempt.order;
    let today = Moment::from(Utc::now()).date_in(order.zone()?);
    let found = load
        .from
        .iter()
        .map(|(name, source)| Ok((name, at_the_source(attempt, source)?)))
        .collect::<Result<Vec<_>>>()?;
    extracts::remove_expired(&shelf_of(&order.project_dir, &order.environment), today);
    let _ = std::fs::remove_dir_all(folder);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(Error::file("create", folder))?;
    let root = attempt.locator().locate(&folder.to_string_lossy())?;
    let store = |path: &str, content, origin: &str| {
        let target = root.below(path);
        let mut pending = PendingFile::new(&target, &order.nonce, Verify::Hash, None)?;
        pour(content, pending.sink()?, (Error::file("read", origin.as_ref()), target.failure("write")), || {})?;
        pending.publish()
    };
    let copy_all = || {
        let mut extract = Extract { format: FORMAT, kept_until: period.after(today), sources: BTreeMap::new() };
        // Each has a folder of its own, since a pattern can match files of one name.
        for (number, (name, file)) in
            (1..).zip(found.iter().flat_map(|(name, files)| files.iter().map(move |file| (*name, file))))
        {
            let path = format!("{number}/{}", root.file(&file.name())?.name());
            let sha256 = store(&path, file.open()?, &file.origin)?.sha256.unwrap_or_default();
            extract.sources.entry(name.clone()).or_default().push(KeptFile {
                origin: attempt.reporter.mask.apply(&file.origin),
                path,
                sha256,
                control: file.control.clone(),
            });
        }
        store(INDEX, Box::new(std::io::Cursor::new(serde_json::to_vec_pretty(&extract)?)), INDEX).map(|_| extract)
    };
    copy_all().inspect_err(|_| drop(std::fs::remove_dir_all(folder)))
}
