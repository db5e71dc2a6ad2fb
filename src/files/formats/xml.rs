//! XML in which one kind of element is a row, and its attributes and the elements in it are the values.
//!
//! No entity that a document declares is expanded, and nothing outside it is fetched.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Take};

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::decoding::Text;
use super::keyed::{self, MAX_DEPTH, PairReader, Pairs};
use crate::files::record::{Form, Opened, too_long};
use crate::files::store::operations::Stream;
use crate::model::column::heading_key;
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_RECORD_BYTES;
use crate::model::name::quoted_list;
use crate::model::wording::excerpt;

/// How many values of an element around the records are kept, and of how many bytes each.
const MOST_OUTER: (usize, usize) = (200, 4096);

struct Elements {
    name: String,
    reader: Reader<Take<BufReader<Stream>>>,
    buffer: Vec<u8>,
    /// The record's element, and those that it must be in, from the outside inwards. Empty until the first one.
    wanted: Vec<String>,
    is_told: bool,
    /// The elements that are open.
    open: Vec<Element>,
    has_a_root: bool,
    number: u64,
    /// For a message: elements with others in them that were passed over.
    others: Vec<String>,
}

#[derive(Default)]
struct Element {
    name: String,
    /// From the record's element.
    path: String,
    /// In a record, with that of the elements in it.
    text: String,
    has_own_text: bool,
    holds_others: bool,
    /// Around the records: its attributes, and the plain elements that it has had so far.
    values: BTreeMap<String, String>,
}

pub fn open(name: &str, text: Text, source: &LoadSource) -> Result<Opened> {
    let mut reader = Reader::from_reader(text.whole().take(0));
    reader.config_mut().expand_empty_elements = true;
    let parts = source.record.iter().flat_map(|path| path.split('/')).filter(|part| !part.is_empty());
    let wanted: Vec<String> = parts.map(|part| heading_key(part.rsplit(':').next().unwrap_or(part))).collect();
    let (buffer, open, others) = Default::default();
    let elements = Elements {
        name: name.to_owned(),
        reader,
        buffer,
        is_told: !wanted.is_empty(),
        wanted,
        open,
        has_a_root: false,
        number: 0,
        others,
    };
    keyed::open(name, elements, &source.columns, "record")
}

impl Element {
    fn keep(&mut self, name: &str, value: &str) {
        if self.values.len() < MOST_OUTER.0 && name.len() + value.len() <= MOST_OUTER.1 {
            self.values.insert(format!("{}.{name}", self.name), value.to_owned());
        }
    }
}

impl Elements {
    fn next(&mut self, pairs: &mut Pairs) -> Result<bool> {
        let mut record_depth = None;
        loop {
            if record_depth.is_none() {
                self.reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
            }
            self.buffer.clear();
            let event = self.reader.read_event_into(&mut self.buffer);
            if self.reader.get_ref().limit() == 0 {
                return Err(too_long("; if a row is a smaller element, name it in `record`"));
            }
            let text = match event.map_err(explain)? {
                Event::Start(start) => {
                    let start = start.into_owned();
                    self.enter(&start, &mut record_depth, pairs)?;
                    continue;
                }
                Event::End(_) => {
                    if self.leave(record_depth, pairs) {
                        return Ok(true);
                    }
                    continue;
                }
                Event::Text(text) => text.xml10_content(),
                Event::CData(text) => text.xml10_content(),
                Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(explain)? {
                    Some(character) => character.to_string().into(),
                    None => resolve_xml_entity(&entity.xml10_content()).map(Into::into).ok_or_else(|| {
                        let words = "is none of XML's own five entities, and no other is expanded";
                        Error::invalid(format!("`&{};` {words}", excerpt(&entity.xml10_content())))
                            .or_discreetly(format!("an entity {words}"))
                    })?,
                },
                Event::Eof => return self.ensure_whole().map(|()| false),
                _ => continue,
            };
            let is_wanted = |element: &&mut Element| record_depth.is_some() || !element.holds_others;
            if let Some(element) = self.open.last_mut().filter(is_wanted) {
                element.has_own_text |= !text.trim_ascii().is_empty();
                element.text += &text;
                if element.text.len() > MAX_RECORD_BYTES {
                    return Err(too_long(""));
                }
            }
        }
    }

    /// True at the end of a record.
    fn leave(&mut self, record_depth: Option<usize>, pairs: &mut Pairs) -> bool {
        let Element { name, path, text, has_own_text, holds_others, .. } = self.open.pop().unwrap_or_default();
        let (is_the_record, value) = (record_depth == Some(self.open.len() + 1), text.trim_ascii());
        if record_depth.is_some() && (has_own_text || !(holds_others || is_the_record)) {
            pairs.add(if is_the_record { &name } else { &path }, value.as_bytes(), Form::Bare, false);
        }
        match self.open.last_mut().filter(|_| !is_the_record) {
            Some(outer) if record_depth.is_some() => outer.text += &text,
            Some(outer) if !holds_others => outer.keep(&name, value),
            _ => {}
        }
        if is_the_record {
            self.open
                .iter()
                .rev()
                .flat_map(|outer| &outer.values)
                .for_each(|(name, value)| pairs.add_outer(name, value));
        } else if record_depth.is_none() && self.others.len() < 10 && !self.others.contains(&name) {
            self.others.push(name);
        }
        is_the_record
    }

    fn enter(&mut self, start: &BytesStart<'_>, record_depth: &mut Option<usize>, pairs: &mut Pairs) -> Result<()> {
        let name = start.local_name().into_inner().to_owned();
        let inside =
            |outer: &str, name: &str| if outer.is_empty() { name.to_owned() } else { format!("{outer}.{name}") };
        let path = self.open.last_mut().and_then(|outer| {
            outer.holds_others = true;
            record_depth.map(|_| inside(&outer.path, &name))
        });
        let path = path.unwrap_or_default();
        self.has_a_root = true;
        self.open.push(Element { name, path: path.clone(), ..Element::default() });
        if self.open.len() > MAX_DEPTH {
            return Err(Error::invalid(format!("it is over the limit of {MAX_DEPTH} elements inside each other"))
                .quoting_nothing());
        } else if record_depth.is_none() && self.is_at_a_record()? {
            (*record_depth, self.number) = (Some(self.open.len()), self.number + 1);
            pairs.begin(self.number);
        } else if self.is_told && record_depth.is_some() && self.is_at_a_record()? {
            pairs.record.spoil("the record has another one in it; say which are rows with a path in `record`, such as \"orders/order\"");
        }
        for attribute in start.attributes() {
            let attribute = attribute.map_err(|error| explain(error.into()))?;
            if !["xmlns", "xsi:", "xml:"].iter().any(|own| attribute.key.into_inner().starts_with(own)) {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(explain)?;
                let name = attribute.key.local_name().into_inner();
                match self.open.last_mut().filter(|_| record_depth.is_none()) {
                    Some(outer) => outer.keep(name, &value),
                    None => pairs.add(&inside(&path, name), value.as_bytes(), Form::Bare, false),
                }
            }
        }
        if pairs.record.bytes.len() > 4 * MAX_RECORD_BYTES { Err(too_long("")) } else { Ok(()) }
    }

    /// Unless the source says which they are, the records are all that is in the root.
    fn is_at_a_record(&mut self) -> Result<bool> {
        let names = || self.open.iter().rev().map(|element| heading_key(&element.name));
        if self.is_told || self.open.len() != 2 {
            return Ok(self.is_told && names().take(self.wanted.len()).eq(self.wanted.iter().rev().cloned()));
        }
        let own = &self.open[1].name;
        self.wanted.extend(self.wanted.is_empty().then(|| own.clone()));
        let words = format!(
            "its root has both `{}` and `{}` in it; say which element is a row with `record`",
            excerpt(&self.wanted[0]),
            excerpt(own)
        );
        (self.wanted[0] == *own).then_some(true).ok_or_else(|| Error::invalid(words).quoting_nothing())
    }

    fn ensure_whole(&mut self) -> Result<()> {
        let is_over = self.reader.get_mut().fill_buf().is_ok_and(<[u8]>::is_empty);
        let words = match self.open.last() {
            Some(Element { name, .. }) => format!("it ends inside `{}`; is the file cut short?", excerpt(name)),
            None if !self.has_a_root || !is_over => "it is not XML: it has no element".to_owned(),
            // Only a root that has nothing in it surely has no rows.
            None if self.number == 0 && self.others.len() > 1 => {
                format!("it has no element that `record` names, only {}", quoted_list(&self.others))
            }
            None => return Ok(()),
        };
        Err(Error::invalid(words).quoting_nothing())
    }
}

impl PairReader for Elements {
    const ADVICE: &str = "; if a row is another element, name it in `record`";

    fn read(&mut self, pairs: &mut Pairs) -> Result<bool> {
        self.next(pairs)
            .map_err(|error| error.within(format!("{}, near byte {}", self.name, self.reader.buffer_position())))
    }
}

fn explain(error: quick_xml::Error) -> Error {
    match error {
        quick_xml::Error::Io(error) => Error::unavailable(error),
        quick_xml::Error::Encoding(_) => {
            Error::invalid("it is not UTF-8; set the source's `encoding`, such as \"windows-1252\"").quoting_nothing()
        }
        other => Error::invalid(format!("it is not well-formed XML: {:.200}", other.to_string()))
            .or_discreetly("it is not well-formed XML"),
    }
}
