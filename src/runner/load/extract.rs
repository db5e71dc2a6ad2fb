//! Finds a load's files: at their source, or in a kept extract. One that keeps its extract copies them first.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use chrono::Utc;

use crate::files::extracts;
use crate::files::file_path::FilePath;
use crate::files::meter::Meter;
use crate::files::pending::PendingFile;
use crate::files::store::operations::Entry;
use crate::files::wrapping::pour;
use crate::model::definition::load::{FileSource, Load};
use crate::model::definition::transfer::Verify;
use crate::model::error::{Error, Result};
use crate::model::extract::{Extract, FORMAT, INDEX, KeptFile, folder_of, shelf_of};
use crate::model::moment::Moment;
use crate::model::period::Period;
use crate::runner::attempt::Attempt;

pub struct SourceFile {
    pub path: FilePath,
    pub entry: Entry,
    /// Where it came from, also when a kept copy is read.
    pub origin: String,
}

pub fn at_the_source(attempt: &Attempt, source: &FileSource) -> Result<Vec<SourceFile>> {
    let found = attempt.locator().locate(&source.file)?.matching()?;
    Ok(found.into_iter().map(|(path, entry)| SourceFile { origin: path.to_string(), path, entry }).collect())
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
        Ok(SourceFile { path, entry, origin: kept.origin.clone() })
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
    let store = |path: &str, content, origin: &FilePath| {
        let target = root.below(path);
        let mut pending = PendingFile::new(&target, &order.nonce, Verify::Hash, None)?;
        pour(content, pending.sink()?, (origin.failure("read"), target.failure("write")), || {})?;
        pending.publish()
    };
    let copy_all = || {
        let mut extract = Extract { format: FORMAT, kept_until: period.after(today), sources: BTreeMap::new() };
        // Each has a folder of its own, since a pattern can match files of one name.
        for (number, (name, file)) in
            (1..).zip(found.iter().flat_map(|(name, files)| files.iter().map(move |file| (*name, file))))
        {
            let path = format!("{number}/{}", root.file(&file.path.name())?.name());
            let sha256 = store(&path, file.path.open(0, file.entry.bytes)?, &file.path)?.sha256.unwrap_or_default();
            extract.sources.entry(name.clone()).or_default().push(KeptFile {
                origin: attempt.reporter.mask.apply(&file.origin),
                path,
                sha256,
            });
        }
        store(INDEX, Box::new(std::io::Cursor::new(serde_json::to_vec_pretty(&extract)?)), &root).map(|_| extract)
    };
    copy_all().inspect_err(|_| drop(std::fs::remove_dir_all(folder)))
}
