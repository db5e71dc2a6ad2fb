//! Holds a file against what its control file and its trailer say of it.

use std::io::Read;

use arrow::datatypes::{Decimal128Type, DecimalType};
use encoding_rs_io::DecodeReaderBytes;
use openssl::hash::{Hasher, MessageDigest};

use super::input::Input;
use super::source_file::{Opener, SourceFile, Stored};
use crate::files::cells::{self, Cell};
use crate::files::file_path::FilePath;
use crate::files::meter::Meter;
use crate::files::store::operations::Stream;
use crate::files::wrapping::take_off;
use crate::model::column::{ColumnType, MAX_PRECISION};
use crate::model::control::{Claim, MEASURES, Pattern, claims_by_custom, claims_by_patterns};
use crate::model::conversion::Wrapping;
use crate::model::definition::source::Control;
use crate::model::error::{Error, Result};
use crate::model::extract::ControlFile;
use crate::model::layout::{IMPLIED, Layout};
use crate::model::name::quoted_list;
use crate::model::wording::excerpt;
use crate::runner::attempt::Attempt;

const MAX_CONTROL_BYTES: u64 = 4 << 20;

pub struct Verification<'a> {
    file: &'a SourceFile,
    opener: &'a Opener,
    /// The control file's.
    claims: Vec<Claim>,
    trailer: Option<Pattern>,
}

/// Fetches the control file of a data file, or of a command.
pub fn fetch(attempt: &Attempt, control: &Control, data: Option<&FilePath>) -> Result<ControlFile> {
    let mut candidates = Vec::from_iter(control.file.iter().map(|file| attempt.locator().locate(file)));
    if let Some((ending, data)) = control.ending.as_deref().zip(data) {
        let (name, ending) = (data.name(), ending.trim_start_matches('.'));
        let stems = std::iter::successors(Some(name.as_str()), |name| Some(name.rsplit_once('.')?.0));
        candidates
            .extend(stems.filter(|stem| !stem.is_empty()).map(|stem| data.folder().file(&format!("{stem}.{ending}"))));
    }
    let candidates = candidates.into_iter().collect::<Result<Vec<_>>>()?;
    for path in &candidates {
        if let Some(entry) = path.entry()? {
            let content = at_most(path.open(0, entry.bytes)?).map_err(path.failure("read"))?;
            return Ok(ControlFile { name: attempt.reporter.mask.apply(&path.to_string()), hex: hex::encode(content) });
        }
    }
    let sought: Vec<String> = candidates.iter().map(ToString::to_string).collect();
    Err(Error::unavailable(format!("there is no control file {}", sought.join(" or "))))
}

fn at_most(stream: impl Read) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    match stream.take(MAX_CONTROL_BYTES + 1).read_to_end(&mut content).map_err(Error::unavailable)? as u64 {
        ..=MAX_CONTROL_BYTES => Ok(content),
        _ => Err(Error::invalid(format!("it is over the limit of {} MiB", MAX_CONTROL_BYTES >> 20)).quoting_nothing()),
    }
}

impl<'a> Verification<'a> {
    /// Before the first row, since it has the file add up the columns that are spoken of.
    pub fn begin(file: &'a SourceFile, opener: &'a Opener, input: &mut Input) -> Result<Self> {
        let is_exact = |kind| matches!(kind, ColumnType::Int | ColumnType::Decimal { .. });
        let names = input.file.schema.fields().iter().zip(input.file.columns());
        let exact: Vec<String> =
            names.filter(|(_, column)| is_exact(column.kind)).map(|(field, _)| field.name().clone()).collect();
        let claims = file.control.iter().zip(&opener.settings.control).map(|(control, settings)| {
            let stored = Box::new(std::io::Cursor::new(hex::decode(&control.hex).map_err(Error::invalid)?));
            let clear =
                at_most(DecodeReaderBytes::new(take_off(Wrapping::of(&control.name).0, stored, &opener.keyring)?));
            let read = clear.and_then(|clear| {
                claims_in(String::from_utf8_lossy(&clear).trim_start_matches('\u{feff}'), settings, &exact, file)
            });
            read.map_err(|error| error.within(&control.name))
        });
        let claims = { claims }.next().transpose()?.unwrap_or_default();
        let trailer = opener.settings.trailer.as_deref().map(Pattern::parse).transpose()?;
        let spoken_of = claims.iter().map(|(name, _)| name).chain(trailer.iter().flat_map(|pattern| &pattern.names));
        for name in spoken_of.filter(|name| !name.is_empty() && !MEASURES.contains(&name.as_str())) {
            let index = input.file.schema.index_of(name).ok().filter(|_| exact.contains(name));
            let wrong = || {
                format!(
                    "`{{{name}}}` is neither an int or decimal column of {}, nor one of {}",
                    file.origin,
                    quoted_list(MEASURES)
                )
            };
            input.file.totals.insert(index.ok_or_else(|| Error::invalid(wrong()).quoting_nothing())?, 0);
        }
        Ok(Self { file, opener, claims, trailer })
    }

    /// Once the file has been read to its end. Gives what has been verified, in words.
    pub fn conclude(self, input: &Input) -> Result<Vec<String>> {
        let in_trailer = self.trailer.as_ref().zip(input.file.trailer.as_ref()).map(|(pattern, trailer)| {
            let lacking = format!(
                "{} does not end with a trailer like `{}`",
                self.file.origin,
                self.opener.settings.trailer.as_deref().unwrap_or_default()
            );
            let error = Error::invalid(format!("{lacking}, but with `{}`; is it cut short?", excerpt(&trailer.text())));
            pattern.read(&trailer.text()).map(|claims| (claims, &trailer.body)).ok_or(error.or_discreetly(lacking))
        });
        let in_trailer = in_trailer.transpose()?.map(|(claims, body)| ("its trailer".to_owned(), claims, Some(body)));
        let in_control = self.file.control.as_ref().map(|control| (control.name.clone(), self.claims.clone(), None));
        let mut verified = Vec::new();
        for (whose, claims, body) in in_control.into_iter().chain(in_trailer) {
            for (name, said) in &claims {
                if let Some(found) = self.contradiction(input, (name, said), body)? {
                    let what =
                        if MEASURES.contains(&name.as_str()) { name.clone() } else { format!("the total of `{name}`") };
                    let differs = format!("{} does not agree with {whose} in {what}", self.file.origin);
                    return Err(Error::invalid(format!(
                        "{differs}: that says {}, and the file has {found}",
                        excerpt(said)
                    ))
                    .or_discreetly(differs));
                }
            }
            verified.push(format!(
                "{} agrees with {whose} in {}",
                self.file.origin,
                quoted_list(claims.iter().map(|(name, _)| name))
            ));
        }
        Ok(verified)
    }

    /// What the file has, if that is not what is said. A size or a hash may be of the file as it is stored, or of its content.
    fn contradiction(&self, input: &Input, (name, said): (&str, &str), body: Option<&Meter>) -> Result<Option<String>> {
        let (table, meters) = (&input.file, body.map_or(vec![&input.stored, input.content()], |body| vec![body]));
        let found: Vec<String> = match name {
            "rows" => vec![table.rows_read.to_string()],
            "lines" => {
                vec![(table.rows_read + table.lines_above as i64 + i64::from(table.trailer.is_some())).to_string()]
            }
            "bytes" => meters
                .iter()
                .map(|meter| meter.bytes().to_string())
                .chain(self.file.stored.bytes().filter(|_| body.is_none()).map(|bytes| bytes.to_string()))
                .collect(),
            "sha256" => meters
                .iter()
                .map(|meter| meter.sha256())
                .chain(self.file.member.iter().map(|(_, hash)| hash.clone()))
                .collect(),
            "sha1" | "md5" => {
                let kind = if name == "md5" { MessageDigest::md5() } else { MessageDigest::sha1() };
                let stored = self.digest(kind, self.file.stored.open()?)?;
                let content = (!stored.eq_ignore_ascii_case(said))
                    .then(|| self.digest(kind, self.file.content(self.opener, &Meter::default())?));
                [stored].into_iter().chain(content.transpose()?).collect()
            }
            // A control file claims a name only where it is another one.
            "file" => {
                return Ok(
                    Some(self.file.name()).filter(|_| body.is_none() && matches!(self.file.stored, Stored::File(..)))
                );
            }
            _ => return Ok(self.other_total(input, name, said)),
        };
        let number = || said.replace([',', '.', ' '], "").parse::<u64>().ok().map(|number| number.to_string());
        let agrees = found.iter().any(|found| found.eq_ignore_ascii_case(said) || Some(found) == number().as_ref());
        Ok(found.into_iter().next().filter(|_| !agrees))
    }

    fn other_total(&self, input: &Input, name: &str, said: &str) -> Option<String> {
        let index = input.file.schema.index_of(name).ok()?;
        let (column, total) = (&input.file.columns()[index], *input.file.totals.get(&index)?);
        let scale = if let ColumnType::Decimal { scale, .. } = column.kind { scale } else { 0 };
        // A total of digits alone may have its decimal mark left out.
        let agrees = |layout: &Layout| {
            let kind = ColumnType::Decimal { precision: MAX_PRECISION, scale };
            [None, Some(IMPLIED)]
                .into_iter()
                .any(|format| cells::parse(said, (kind, format), layout) == Ok(Cell::Decimal(total)))
        };
        (!agrees(input.file.layout()) && !agrees(&Layout::default()))
            .then(|| Decimal128Type::format_decimal(total, MAX_PRECISION, scale as i8))
    }

    fn digest(&self, kind: MessageDigest, mut stream: Stream) -> Result<String> {
        let mut hasher = Hasher::new(kind).map_err(Error::internal)?;
        std::io::copy(&mut stream, &mut hasher).map_err(self.file.failure())?;
        hasher.finish().map(hex::encode).map_err(Error::internal)
    }
}

fn claims_in(text: &str, settings: &Control, columns: &[String], file: &SourceFile) -> Result<Vec<Claim>> {
    let (text, name) = (text.replace('\r', "\n"), file.origin.rsplit('/').next().unwrap_or_default());
    if !settings.lines.is_empty() {
        return claims_by_patterns(&text, &settings.lines, name);
    }
    let (claims, unknown) = claims_by_custom(&text, columns, name);
    let advice = "say what its lines look like with `lines`, such as \"count={rows}\"";
    // One that sounds like a figure must not pass for verified.
    let is_a_figure =
        |name: &&String| ["total", "sum", "count", "hash"].iter().any(|word| name.to_lowercase().contains(word));
    match unknown.iter().find(is_a_figure) {
        Some(name) => Err(format!("it is not clear what its `{}` is of; {advice}", excerpt(name))),
        None if claims.is_empty() => Err(format!("it says nothing of {name} that can be checked; {advice}")),
        None => Ok(claims),
    }
    .map_err(|words| Error::invalid(words).quoting_nothing())
}
