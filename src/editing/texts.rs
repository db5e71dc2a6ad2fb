//! A file as the text that a user edits: with plain line ends, and without what is not theirs to change.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use toml_edit::{DocumentMut, Item, Key, RawString, Table};

use super::comments;
use super::keys::parse;
use super::place::{Kind, Place};
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::role::Right;
use crate::project::git::revisions::version_of;

const BYTE_ORDER_MARK: &str = "\u{feff}";
const PARAMS: &str = "params";

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "DefinitionFile")]
pub struct Listed {
    pub path: String,
    pub kind: Kind,
    /// Those that `check` finds in it, without warnings.
    pub problems: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "DefinitionText")]
pub struct Opened {
    pub path: String,
    pub kind: Kind,
    /// A change must name it as its `base`. Null if there is no such file yet.
    pub version: Option<String>,
    pub text: String,
}

pub fn list(context: &Context) -> Result<Arc<[Listed]>> {
    context.require(Right::Edit, None)?;
    let project = context.working()?;
    let listed = |Place { path, kind }| Listed {
        problems: project.problems.iter().filter(|one| one.is_error() && one.file == path).count(),
        path,
        kind,
    };
    context.ensure_the_folder_is_here()?;
    let all =
        || Ok(project.snapshot.files.keys().filter_map(|path| Place::of(context, path).ok()).map(listed).collect());
    context.lately(format!("the files of {}", project.snapshot.id), all)
}

pub fn open(context: &Context, path: &str) -> Result<Opened> {
    context.require(Right::Edit, None)?;
    let place = Place::of(context, path)?;
    let content = place.content(context)?;
    let (version, text) = (content.as_deref().map(version_of).transpose()?, text_of(&place, content.as_deref())?);
    Ok(Opened { path: place.path, kind: place.kind, version, text })
}

pub fn open_existing(context: &Context, path: &str) -> Result<Opened> {
    let opened = open(context, path)?;
    if opened.version.is_some() { Ok(opened) } else { Err(Error::not_found(format!("there is no file {path}"))) }
}

pub fn text_of(place: &Place, content: Option<&[u8]>) -> Result<String> {
    let text = whole_text(place, content)?;
    if place.kind != Kind::Parameters {
        return Ok(text);
    }
    let (mut whole, mut part) = (environment(place, &text)?, DocumentMut::new());
    if let Some((key, mut params)) = whole.remove_entry(PARAMS) {
        // A comment above the heading may be the last line of the table before, such as an old connection.
        params.as_table_mut().into_iter().for_each(|table| table.decor_mut().clear());
        part.insert_formatted(&key, params);
    }
    Ok(part.to_string().trim_start().to_owned())
}

/// What to write for this text, in the manner of the file that is there.
pub(super) fn content_for(place: &Place, text: &str, current: Option<&[u8]>) -> Result<Vec<u8>> {
    let (old, mut text) = (whole_text(place, current)?, plain(text));
    if text.contains('\0') {
        return Err(Error::invalid("the text holds a NUL character"));
    }
    if text.lines().any(|line| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")) {
        return Err(Error::invalid(format!(
            "{} still has the markers of a conflict; keep the lines that you want, and delete those",
            place.path
        )));
    }
    if place.kind == Kind::Parameters {
        let edited = with_params(environment(place, &old)?, parse(&text)?)?;
        text = comments::keep(&old, &edited, &comments::all_in(&text_of(place, current)?));
    }
    if text == old {
        return Ok(current.unwrap_or_default().to_vec());
    }
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    let current = current.unwrap_or_default();
    let has_returns = memchr::memchr(b'\n', current).is_some_and(|end| current[..end].ends_with(b"\r"));
    let mark = if current.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
    Ok(format!("{mark}{}", if has_returns { text.replace('\n', "\r\n") } else { text }).into())
}

/// A browser sends every line end as two characters.
pub fn plain(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n")
}

fn whole_text(place: &Place, content: Option<&[u8]>) -> Result<String> {
    let text = str::from_utf8(content.unwrap_or_default()).map(plain);
    text.map_err(|_| Error::conflict(format!("{} is not UTF-8 text, so it cannot be edited here", place.path)))
}

/// The parser's message would quote a line, which may be a connection.
fn environment(place: &Place, text: &str) -> Result<DocumentMut> {
    parse(text).map_err(|_| Error::conflict(format!("{} is not valid TOML; mend it in git", place.path)))
}

fn with_params(mut whole: DocumentMut, mut part: DocumentMut) -> Result<String> {
    let (params, mut loose) = (part.remove_entry(PARAMS), comments::within(Some(part.trailing())));
    if let Some((other, _)) = part.iter().next() {
        return Err(Error::invalid(format!(
            "`{other}` is not under [params]; the rest of an environment is changed in git"
        )));
    }
    let (key, mut params) = params.unwrap_or((Key::new(PARAMS), Item::Table(Table::new())));
    if let Some(table) = params.as_table_mut() {
        let old = whole.get(PARAMS).and_then(Item::as_table).filter(|old| old.is_dotted() == table.is_dotted());
        loose.splice(0..0, comments::within(table.decor().prefix()));
        *table.decor_mut() = old.map(|old| old.decor().clone()).unwrap_or_default();
        table.set_position(old.and_then(Table::position));
        // Before the heading or after the last key, they would be out of the part that is shown.
        let loose: String = loose.iter().map(|comment| format!("{comment}\n")).collect();
        if let Some((mut last, _)) = table.iter_mut().last() {
            let own = last.leaf_decor().prefix().and_then(RawString::as_str).unwrap_or_default().to_owned();
            last.leaf_decor_mut().set_prefix(loose + &own);
        } else if !loose.is_empty() {
            table.decor_mut().set_suffix(format!("\n{}", loose.trim_end()));
        }
    }
    whole.insert_formatted(&key, params);
    Ok(whole.to_string())
}

impl Tabular for Listed {
    const HEADINGS: &[&str] = &["path", "kind", "problems"];

    fn cells(&self) -> Vec<String> {
        vec![self.path.clone(), self.kind.to_string(), self.problems.to_string()]
    }
}
