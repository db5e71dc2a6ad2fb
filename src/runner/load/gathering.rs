//! Gets each of a load's sources ready to be read: finds its files, or starts its command or its query.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use super::source_file::{Opener, SourceFile};
use super::{command, control, extract, unloading};
use crate::model::copybook::items::MAX_COPYBOOK_BYTES;
use crate::model::copybook::text_of;
use crate::model::definition::load::Load;
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::lineage::wiring::Wiring;
use crate::runner::attempt::Attempt;
use crate::warehouse::watermarks::Mark;

/// By source.
pub type Marks = BTreeMap<String, Mark>;

#[derive(Default)]
pub struct Gathered {
    pub opener: Opener,
    pub files: Vec<SourceFile>,
    /// For a query: where its watermark is to be once it is loaded, and where its columns come from.
    pub highest: Option<String>,
    pub wiring: Option<Wiring>,
}

/// For each source, in their order. A resubmission reads none.
pub fn gather(attempt: &Arc<Attempt>, load: &Load, marks: &Marks) -> Result<Vec<Gathered>> {
    if attempt.order.intake.resubmission.is_some() {
        return load.from.values().map(|source| Gathered::of_files(attempt, source, Vec::new())).collect();
    }
    let one = |((name, source), files): ((&String, &LoadSource), _)| match &source.command {
        Some(text) => {
            let control = source.control.as_ref().map(|control| control::fetch(attempt, control, None)).transpose()?;
            Gathered::of_files(attempt, source, vec![SourceFile { control, ..command::start(attempt, name, text)? }])
        }
        None if source.query.is_some() => Gathered::of_query(attempt, (name, source), marks.get(name).cloned(), true),
        None => Gathered::of_files(attempt, source, files),
    };
    load.from.iter().zip(extract::files_of(attempt, load)?).map(one).collect()
}

/// Only as far as it takes to know a source's columns.
pub fn outline(attempt: &Arc<Attempt>, name: &str, source: &LoadSource) -> Result<Gathered> {
    match source {
        _ if !source.columns.is_empty() => {
            Ok(Gathered { opener: Opener { settings: source.clone(), ..Opener::default() }, ..Gathered::default() })
        }
        LoadSource { command: Some(_), .. } => Err(Error::invalid(format!(
            "the source `{name}` is a command, which is not run for this; list its `columns`"
        ))
        .quoting_nothing()),
        LoadSource { query: Some(_), .. } => Gathered::of_query(attempt, (name, source), None, false),
        _ => Gathered::of_files(
            attempt,
            source,
            extract::at_the_source(attempt, &LoadSource { control: None, ..source.clone() })?,
        ),
    }
}

impl Gathered {
    fn of_files(attempt: &Attempt, source: &LoadSource, files: Vec<SourceFile>) -> Result<Self> {
        let mut opener =
            Opener { settings: source.clone(), keyring: attempt.keyring()?, scratch: attempt.workspace.folder.clone() };
        if let Some(address) = source.copybook.as_ref().filter(|_| source.copybook_text.is_none() && !files.is_empty())
        {
            let (path, mut content) = (attempt.locator().locate(address)?, Vec::new());
            let entry = path.entry()?.ok_or_else(|| path.missing())?;
            path.open(0, entry.bytes)?
                .take(MAX_COPYBOOK_BYTES as u64 + 1)
                .read_to_end(&mut content)
                .map_err(path.failure("read"))?;
            opener.settings.copybook_text = Some(text_of(&content));
        }
        let files = files.into_iter().map(|file| file.unpacked(&opener)).collect::<Result<Vec<_>>>()?.concat();
        Ok(Self { opener, files, ..Self::default() })
    }

    fn of_query(
        attempt: &Arc<Attempt>,
        source: (&str, &LoadSource),
        mark: Option<Mark>,
        reads_rows: bool,
    ) -> Result<Self> {
        let unloading::Unloading { file, highest, wiring } = unloading::start(attempt, source, mark, reads_rows)?;
        Ok(Self { highest, wiring: Some(wiring), ..Self::of_files(attempt, source.1, vec![file])? })
    }
}
