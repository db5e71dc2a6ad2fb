//! Checks a source under `[load.from]`.

use std::collections::BTreeSet;

use super::connections::check_connection;
use super::findings::{Findings, at};
use crate::model::column::{column_name, heading_key};
use crate::model::control::Pattern;
use crate::model::conversion::format_ending;
use crate::model::copybook::items::Copybook;
use crate::model::copybook::picture::Storage;
use crate::model::definition::load::Load;
use crate::model::definition::source::{Format, LoadSource, WATERMARK_PARAM, Watermark};
use crate::model::definition::target::{Mode, TableTarget};
use crate::model::layout::Layout;
use crate::model::name::{check_variable, hint};
use crate::model::template::is_template;
use crate::sql::script::split;

const MOST_RANGES: u8 = 32;

/// A key under the source, and what is wrong with it.
type Mistakes = Vec<(String, String)>;

pub fn check(findings: &mut Findings<'_>, (file, key): (&str, &str), source: &LoadSource, load: &Load) {
    let place = |setting: &str| at(file, format!("{key}.{setting}"));
    let mut mistakes = Layout::checked(source).err().unwrap_or_default();
    mistakes
        .extend([misplaced_keys(source), in_columns(source), in_verification(source), in_query(source, load)].concat());
    if load.keep_extract.is_some() && !source.is_a_file() {
        findings.error(
            at(file, "load.keep_extract"),
            "only files are kept; to keep what a command or a query gives, load it into a file first",
        );
    }
    mistakes.into_iter().for_each(|(setting, message)| findings.error(place(&setting), message));
    if source.watermark.is_some() && load.tables().iter().any(|target| target.mode == Mode::Replace) {
        findings.warn(place("watermark"), "with `replace`, the table holds only what the last run has found new");
    }
    source.connection.iter().for_each(|name| check_connection(findings, file, &format!("{key}.connection"), name));
    for name in &source.secrets {
        findings.expect(place("secrets"), check_variable("a secret", name));
    }

    let (project, path) = (findings.project, source.copybook.as_deref().unwrap_or_default());
    match project.copybook_of(source).map(|text| Copybook::parse(&text, source)) {
        Some(Err(error)) => findings.error(place("copybook"), error.within(path)),
        Some(Ok(copybook))
            if source.floats.is_none()
                && copybook.fields.iter().any(|field| field.picture.storage == Storage::Float) =>
        {
            let words = "COMP-1 and COMP-2 are taken to be IBM's hexadecimal floats in EBCDIC, and IEEE's otherwise; say which with `floats`";
            findings.warn(place("copybook"), words)
        }
        None if path.starts_with("copybooks/") && !is_template(path) => {
            let others = project.snapshot.files.keys().filter(|other| other.starts_with("copybooks/"));
            findings.error(place("copybook"), format!("there is no file {path}{}", hint(path, others)))
        }
        _ => {}
    }
}

fn those_that_hold<const N: usize>(faults: [(&str, bool, &str); N]) -> Mistakes {
    faults
        .into_iter()
        .filter(|(_, is_so, _)| *is_so)
        .map(|(key, _, message)| (key.to_owned(), message.to_owned()))
        .collect()
}

fn misplaced_keys(source: &LoadSource) -> Mistakes {
    use Format::{Copybook, Csv, Fixed, Jsonl, Xlsx, Xml};
    let (is_a_query, format) = (source.query.is_some(), source.format_of(&source.file));
    let kinds = [!source.file.is_empty(), source.command.is_some(), is_a_query];
    let mut mistakes = those_that_hold([
        (
            "file",
            kinds.iter().filter(|is_set| **is_set).count() > 1,
            "a source has exactly one of `file`, `command` and `query`",
        ),
        (
            "query",
            is_a_query != source.connection.is_some(),
            "`connection` and `query` go together; a file on a server is written \"name:path\"",
        ),
        ("secrets", !source.secrets.is_empty() && source.command.is_none(), "`secrets` are for a `command`"),
        ("watermark", source.watermark.is_some() && !is_a_query, "a `watermark` is for a `query`"),
        ("parallel", source.parallel.is_some() && !is_a_query, "`parallel` is for a `query`"),
        ("format", format == Copybook && source.copybook.is_none(), "name the `copybook` that describes the records"),
        ("copybook_text", source.copybook_text.is_some(), "the text belongs in a file under copybooks/"),
        (
            "file",
            format_ending(&source.file) == "xls" && source.format.is_none(),
            "the old .xls is not read; save it as .xlsx or .csv",
        ),
    ]);
    // Only the files in an archive, or that a pattern or a parameter gives, say what their format is.
    let ending = format_ending(&source.file);
    let is_known = source.format.is_some()
        || format != Csv
        || !(ending == "zip" || ending.contains(['*', '?']) || source.file.ends_with(['*', '}']));
    let keys: [(&str, bool, &[Format]); 15] = [
        ("format", source.format.is_some(), &[format]),
        ("control", source.control.is_some(), &[format]),
        ("header", source.header.is_some(), &[Csv, Fixed, Xlsx]),
        ("delimiter", source.delimiter.is_some(), &[Csv]),
        ("quote", source.quote.is_some(), &[Csv]),
        ("encoding", source.encoding.is_some(), &[Csv, Fixed, Copybook, Jsonl, Xml]),
        ("skip_lines", source.skip_lines > 0, &[Csv, Fixed, Copybook, Jsonl, Xlsx]),
        ("trailer", source.trailer.is_some(), &[Csv, Fixed, Copybook, Jsonl]),
        ("sheet", source.sheet.is_some(), &[Xlsx]),
        ("record", source.record.is_some(), &[Xml]),
        ("record_length", source.record_length.is_some(), &[Fixed, Copybook]),
        ("copybook", source.copybook.is_some(), &[Copybook]),
        ("framing", source.framing.is_some(), &[Copybook]),
        ("floats", source.floats.is_some(), &[Copybook]),
        ("when", !source.when.is_empty(), &[Copybook]),
    ];
    for (key, ..) in keys
        .into_iter()
        .filter(|(_, is_set, formats)| *is_set && (is_a_query || (is_known && !formats.contains(&format))))
    {
        let what = if is_a_query { "a `query`".to_owned() } else { format!("the format `{format}`") };
        mistakes.push((key.to_owned(), format!("`{key}` means nothing for {what}")));
    }
    mistakes
}

fn in_columns(source: &LoadSource) -> Mistakes {
    let (mut seen, mut mistakes) = (BTreeSet::new(), Mistakes::new());
    for (index, column) in source.columns.iter().enumerate() {
        let mut wrong = |message: String| mistakes.push((format!("columns.{index}"), message));
        if heading_key(&column.name).is_empty() {
            wrong("a column needs a name with a letter or a digit in it".to_owned());
        } else if !seen.insert(column_name(&column.name)) {
            wrong(format!("the column `{}` is listed twice", column.name));
        }
    }
    mistakes
}

fn in_verification(source: &LoadSource) -> Mistakes {
    let control = source.control.as_ref();
    let mut mistakes = those_that_hold([
        (
            "control",
            control.is_some_and(|control| control.file.is_some() == control.ending.is_some()),
            "`control` has exactly one of `file` and `ending`",
        ),
        (
            "control",
            source.command.is_some() && control.is_some_and(|control| control.ending.is_some()),
            "a command's control file is named with `file`",
        ),
    ]);
    let lines = control.iter().flat_map(|control| &control.lines).map(|line| ("control.lines", line));
    for (key, text) in lines.chain(source.trailer.iter().map(|line| ("trailer", line))) {
        let is_weak = |name: &String| key == "trailer" && ["md5", "sha1"].contains(&name.as_str());
        match Pattern::parse(text) {
            Ok(pattern) if pattern.names.iter().any(is_weak) => {
                mistakes.push((key.to_owned(), "a trailer's hash is `{sha256}`".to_owned()))
            }
            parsed => mistakes.extend(parsed.err().map(|error| (key.to_owned(), error.message))),
        }
    }
    mistakes
}

fn in_query(source: &LoadSource, load: &Load) -> Mistakes {
    let Some(statements) = source.query.as_deref().map(|text| split(text).unwrap_or_default()) else {
        return Vec::new();
    };
    let (watermark, overlap) = (source.watermark.as_ref(), source.watermark.as_ref().map(Watermark::overlap));
    let any_table = |is_so: fn(&TableTarget) -> bool| watermark.is_some() && load.tables().iter().any(is_so);
    let is_a_select = matches!(&statements[..], [one] if ["select", "with", "values", "table"].contains(&one.verb()));
    let names_it = statements.iter().any(|statement| statement.params().any(|name| name == WATERMARK_PARAM));
    let mut mistakes = those_that_hold([
        ("query", !is_a_select, "a source's `query` is one `select`"),
        (
            "watermark",
            names_it && watermark.is_some_and(|watermark| watermark.start.is_none()),
            "a query that uses `:watermark` needs a `start`",
        ),
        (
            "watermark",
            watermark.is_some() && load.file().is_some(),
            "a watermark is kept beside a table's rows; for a file, select by `:window_start` and `:window_end`",
        ),
        (
            "watermark",
            matches!(overlap, Some(Ok(Some(_)))) && any_table(TableTarget::only_adds),
            "`overlap` reads rows again, so the table needs a `key` by which to know them",
        ),
        (
            "watermark",
            any_table(|target| target.close_missing || matches!(target.mode, Mode::Hierarchy | Mode::Bridge)),
            "a watermark gives only the rows that have changed, and `close_missing`, a hierarchy and a bridge need all",
        ),
        (
            "watermark",
            any_table(TableTarget::only_adds)
                && load.from.values().any(|other| other.watermark.is_none() && other.whole != Some(true)),
            "the load's other sources would be added again with every run; give each a watermark, or `whole = true` if it is reference data",
        ),
        (
            "parallel",
            source.parallel.as_ref().is_some_and(|parallel| !(1..=MOST_RANGES).contains(&parallel.ranges)),
            "`ranges` is 1 to 32",
        ),
    ]);
    mistakes.extend(overlap.and_then(Result::err).map(|error| ("watermark".to_owned(), error.message)));
    mistakes
}
