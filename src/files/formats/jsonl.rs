//! JSON Lines: an object on each line. Numbers are taken as they are written, so none is rounded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::decoding::Text;
use super::keyed::{self, MAX_DEPTH, PairReader, Pairs};
use super::lines::Lines;
use crate::files::record::{Form, Opened, too_long};
use crate::files::typing::text_of;
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_RECORD_BYTES;

struct Objects {
    lines: Lines,
    line: Vec<u8>,
}

/// In their order, and with any that come twice.
struct Members<'a>(Vec<(Name<'a>, &'a RawValue)>);

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn open(name: &str, text: Text, source: &LoadSource) -> Result<Opened> {
    let first = text.opening.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
    if source.skip_lines == 0 && (first.starts_with(b"[") || first == b"{") {
        let words = "is not JSON Lines, which has one whole object on each line; a `command` source such as `jq -c '.[]' FILE` makes that of it";
        return Err(Error::invalid(format!("{name} {words}")).quoting_nothing());
    }
    let (row_bytes, mut lines) = (text.line_bytes(), Lines::new(name, text.whole()));
    lines.skip(source.skip_lines.into())?;
    let opened = keyed::open(name, Objects { lines, line: Vec::new() }, &source.columns, "line")?;
    Ok(Opened { lines_above: source.skip_lines.into(), row_bytes, ..opened })
}

impl PairReader for Objects {
    fn read(&mut self, pairs: &mut Pairs) -> Result<bool> {
        if !self.lines.read_filled(&mut self.line)? {
            return Ok(false);
        }
        pairs.begin(self.lines.number);
        let added = text_of(&self.line, None).and_then(|text| add(pairs, "", text, 0));
        if let Err(why) = added {
            pairs.begin(self.lines.number);
            pairs.add("", &self.line, Form::Bare, true);
            pairs.record.spoil(format!("the line {why}"));
        }
        Ok(true)
    }
}

/// On failure, gives the end of a sentence.
fn add(pairs: &mut Pairs, outer: &str, object: &str, depth: usize) -> Result<(), String> {
    let explain = |error: serde_json::Error| match error.is_eof() {
        true => "ends before its JSON does; is the file cut short?".to_owned(),
        false if depth > 0 || error.column() == 0 => "is not a JSON object".to_owned(),
        false => format!("is not a JSON object, from character {} on", error.column()),
    };
    if depth > MAX_DEPTH {
        return Err(format!("is over the limit of {MAX_DEPTH} objects inside each other"));
    }
    for (Name(own), value) in serde_json::from_str::<Members<'_>>(object).map_err(explain)?.0 {
        let (name, json) = (if depth == 0 { own } else { format!("{outer}.{own}").into() }, value.get());
        match json.as_bytes() {
            b"null" => pairs.add(&name, b"", Form::Bare, false),
            [b'"', ..] => {
                let Name(text) =
                    serde_json::from_str(json).map_err(|_| "has half of a character in an escape".to_owned())?;
                pairs.add(&name, text.as_bytes(), Form::of_text(text.as_bytes()), false);
            }
            [b'{', ..] => {
                pairs.add(&name, json.as_bytes(), Form::Quoted, true);
                add(pairs, &name, json, depth + 1)?;
            }
            other => pairs.add(&name, other, Form::Number, false),
        }
        if pairs.record.bytes.len() > 4 * MAX_RECORD_BYTES {
            return Err(format!("has so much nested in it that {}", too_long("")));
        }
    }
    Ok(())
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
