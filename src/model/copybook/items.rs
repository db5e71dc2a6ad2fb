//! A copybook as a tree of items, and as the flat list of fields that become columns.

use std::collections::{BTreeMap, HashMap};
use std::iter::Peekable;

use super::entries::{Entry, entries};
use super::picture::{Picture, Sign, Storage, Usage, shows_a_decimal_comma, with_marks_exchanged};
use crate::model::column::{column_name, heading_key};
use crate::model::definition::source::LoadSource;
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_RECORD_BYTES;
use crate::model::name::hint;

pub const MAX_COPYBOOK_BYTES: usize = 4 << 20;
const MAX_FIELDS: usize = 100_000;

pub struct Copybook {
    items: Vec<Item>,
    pub fields: Vec<Field>,
    /// Of its longest record.
    pub bytes: usize,
    /// Whether its edited numbers have decimal commas.
    pub has_commas: bool,
}

/// One occurrence of an item that has a picture and a name.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub picture: Picture,
    /// Whether its bytes may be another item's, with nothing to say whose they are.
    pub is_doubtful: bool,
    /// From its own name outwards, until that of the record.
    path: Vec<String>,
    /// `_2_1`
    subscripts: String,
}

/// Gives the value of a field that stands at an offset in the record at hand.
pub type Peek<'a> = dyn FnMut(&Field, usize) -> Option<String> + 'a;

struct Item {
    entry: Entry,
    picture: Option<Picture>,
    children: Vec<Item>,
    is_overlaid: bool,
    /// The field that says how many occurrences a record has.
    counter: Option<usize>,
    /// A field, and the values of it for which a record has this item.
    condition: Option<(usize, Vec<String>)>,
}

struct Walk<'a, 'b> {
    fields: &'a [Field],
    /// None lays out the longest record.
    peek: Option<&'a mut Peek<'b>>,
    offsets: &'a mut Vec<Option<usize>>,
}

impl Copybook {
    /// `when` gives, for some items, a condition such as `KIND = A, B`.
    pub fn parse(text: &str, LoadSource { when, decimal_mark, .. }: &LoadSource) -> Result<Self> {
        if text.len() > MAX_COPYBOOK_BYTES {
            return Err(Error::invalid(format!("it is over the limit of {} MiB", MAX_COPYBOOK_BYTES >> 20)));
        }
        let mut entries = entries(text)?;
        // `DECIMAL-POINT IS COMMA` stands in the program, and holds for all of its pictures.
        let has_commas = *decimal_mark == Some(',')
            || entries.iter().flat_map(|entry| &entry.picture).any(|picture| shows_a_decimal_comma(picture));
        for picture in entries.iter_mut().flat_map(|entry| &mut entry.picture).filter(|_| has_commas) {
            *picture = picture.chars().map(with_marks_exchanged).collect();
        }
        let mut items = nest(&mut entries.into_iter().peekable(), 0, Default::default())?;
        let too_large = |what: String| Err(Error::invalid(format!("its record is over the limit of {what}")));
        if items.iter().map(Item::leaves).fold(0, usize::saturating_add) > MAX_FIELDS {
            return too_large(format!("{MAX_FIELDS} fields"));
        }
        let (mut fields, mut unused) = (Vec::new(), Vec::from_iter(when.keys()));
        let inherited = Field {
            name: String::new(),
            picture: Picture::of(Some("X"), Usage::Display, Sign::default()).map_err(Error::internal)?,
            is_doubtful: false,
            path: Vec::new(),
            subscripts: String::new(),
        };
        for item in &mut items {
            item.flatten(&inherited, (when, &mut unused), &mut fields)?;
        }
        if let Some(name) = unused.first() {
            let known = fields.iter().flat_map(|field| &field.path);
            return Err(Error::invalid(format!(
                "it has no item `{name}`, which `when` names{}",
                hint(&name.to_uppercase(), known)
            )));
        } else if fields.is_empty() {
            return Err(Error::invalid("it describes no field"));
        }
        tell_apart(&mut fields);
        let bytes = Walk { fields: &fields, peek: None, offsets: &mut Vec::new() }
            .over(&items, 0, true)
            .map_err(Error::invalid)?;
        if bytes > MAX_RECORD_BYTES {
            too_large(format!("{} MiB", MAX_RECORD_BYTES >> 20))
        } else {
            Ok(Self { items, fields, bytes, has_commas })
        }
    }

    /// Finds where each field is in one record, if that has it. Gives the record's length, or what is wrong with it.
    pub fn place(&self, peek: &mut Peek<'_>, offsets: &mut Vec<Option<usize>>) -> Result<usize, String> {
        offsets.clear();
        Walk { fields: &self.fields, peek: Some(peek), offsets }.over(&self.items, 0, true)
    }

    /// Whether all records have the same fields in the same places.
    pub fn is_rigid(&self) -> bool {
        fn is_rigid(item: &Item) -> bool {
            item.counter.is_none() && item.condition.is_none() && item.children.iter().all(is_rigid)
        }
        self.items.iter().all(is_rigid)
    }

    /// Whether a byte of it could be taken for the end of a line.
    pub fn has_binary_fields(&self) -> bool {
        self.fields.iter().any(|field| !matches!(field.picture.storage, Storage::Text | Storage::Zoned))
    }
}

/// The items below a level. A group's usage and sign go for all that is in it.
fn nest(entries: &mut Peekable<impl Iterator<Item = Entry>>, above: u8, inherited: (Usage, Sign)) -> Result<Vec<Item>> {
    let mut items: Vec<Item> = Vec::new();
    while let Some(mut entry) = entries.next_if(|entry| entry.level > above) {
        let (line, shown) = (entry.line, entry.name.clone().unwrap_or("FILLER".into()));
        let wrong = |why: String| Error::invalid(format!("line {line}: {shown} {why}"));
        let (usage, sign) = (entry.usage.unwrap_or(inherited.0), entry.sign.unwrap_or(inherited.1));
        let children = nest(entries, entry.level, (usage, sign))?;
        if entry.picture.is_some() && !children.is_empty() {
            return Err(wrong("has a PIC, and items under it too".into()));
        }
        let is_signed = entry.sign.is_some() || entry.picture.as_ref().is_some_and(|picture| picture.starts_with('S'));
        let sign = if is_signed { sign } else { Sign::default() };
        let picture = children.is_empty().then(|| Picture::of(entry.picture.as_deref(), usage, sign));
        let picture = picture.transpose().map_err(wrong)?;
        let area = items.iter().rposition(|item| item.entry.redefines.is_none()).unwrap_or(0);
        match &entry.redefines {
            // Each record of a file is another way to read the same bytes.
            _ if entry.level == 1 => entry.redefines = items.first().map(|_| String::new()),
            Some(other) if items[area..].iter().all(|item| item.entry.name.as_deref().unwrap_or("FILLER") != other) => {
                return Err(wrong(format!("redefines {other}, which is not the item before it")));
            }
            _ => {}
        }
        let is_overlaid = entry.redefines.is_some();
        items.get_mut(area).into_iter().for_each(|first| first.is_overlaid |= is_overlaid);
        items.push(Item { entry, picture, children, is_overlaid, counter: None, condition: None });
    }
    Ok(items)
}

/// Puts the names of their groups before names that several fields have.
fn tell_apart(fields: &mut [Field]) {
    let mut depths = vec![1; fields.len()];
    loop {
        let mut times: HashMap<String, usize> = HashMap::new();
        for (field, depth) in fields.iter_mut().zip(&depths) {
            let words: Vec<&str> = field.path[..*depth].iter().rev().map(String::as_str).collect();
            field.name = column_name(&words.join(" ")) + &field.subscripts;
            *times.entry(field.name.clone()).or_default() += 1;
        }
        let clashing = fields
            .iter()
            .zip(&mut depths)
            .filter(|(field, depth)| times[&field.name] > 1 && **depth < field.path.len());
        if clashing.map(|(_, depth)| *depth += 1).count() == 0 {
            let mut seen: HashMap<String, usize> = HashMap::new();
            for field in fields.iter_mut().filter(|field| times[&field.name] > 1) {
                let number = *seen.entry(field.name.clone()).and_modify(|number| *number += 1).or_insert(1);
                field.name += &format!("_{number}");
            }
            return;
        }
    }
}

impl Item {
    fn leaves(&self) -> usize {
        let own = self.children.iter().map(Self::leaves).fold(0, usize::saturating_add).max(1);
        own.saturating_mul(self.entry.occurs.unwrap_or(1).max(1))
    }

    fn flatten(
        &mut self,
        outer: &Field,
        (when, unused): (&BTreeMap<String, String>, &mut Vec<&String>),
        fields: &mut Vec<Field>,
    ) -> Result<()> {
        let (name, line) = (self.entry.name.as_ref(), self.entry.line);
        let earlier = |wanted: &str| {
            let found = fields.iter().rposition(|field| heading_key(&field.path[0]) == heading_key(wanted));
            found.filter(|found| fields[*found].subscripts.is_empty()).ok_or_else(|| {
                Error::invalid(format!(
                    "line {line}: this item goes by {}, which is no single field before it",
                    wanted.trim()
                ))
            })
        };
        self.counter = self.entry.depending_on.as_deref().map(earlier).transpose()?;
        if let Some((key, text)) =
            when.iter().find(|(key, _)| name.is_some_and(|name| heading_key(name) == heading_key(key)))
        {
            let wrong = || Error::invalid(format!("`{text}` is not a condition such as \"KIND = A, B\""));
            let (field, values) = text.split_once('=').ok_or_else(wrong)?;
            let values = values.split(',').map(|value| value.trim().trim_matches(['\'', '"']).to_owned());
            self.condition = Some((earlier(field)?, values.collect()));
            unused.retain(|other| *other != key);
        }
        let path: Vec<String> = name.into_iter().chain(&outer.path).cloned().collect();
        let is_doubtful = self.condition.is_none() && (self.is_overlaid || outer.is_doubtful);
        for number in 1..=self.entry.occurs.unwrap_or(1) {
            let subscripts =
                outer.subscripts.clone() + &self.entry.occurs.map_or(String::new(), |_| format!("_{number}"));
            let own = Field { path: path.clone(), subscripts, is_doubtful, ..outer.clone() };
            for child in &mut self.children {
                child.flatten(&own, (when, unused), fields)?;
            }
            fields.extend(self.picture.filter(|_| self.entry.name.is_some()).map(|picture| Field { picture, ..own }));
        }
        Ok(())
    }
}

impl Walk<'_, '_> {
    /// Gives where the items end.
    fn over(&mut self, items: &[Item], mut end: usize, is_there: bool) -> Result<usize, String> {
        let mut area = end;
        for item in items {
            area = if item.entry.redefines.is_some() { area } else { end };
            let is_there = is_there && self.meets(item.condition.as_ref());
            let (most, mut at) = (item.entry.occurs.unwrap_or(1), area);
            let count = if is_there { self.count(item.counter, most)? } else { most };
            for number in 0..most {
                let (is_there, mut after) = (is_there && number < count, at);
                match item.picture {
                    None => after = self.over(&item.children, at, is_there)?,
                    Some(Picture { storage, bytes, .. }) => {
                        if item.entry.is_synchronized && matches!(storage, Storage::Binary { .. } | Storage::Float) {
                            after =
                                after.next_multiple_of(if storage == Storage::Float { bytes } else { bytes.min(4) });
                        }
                        self.offsets.extend(item.entry.name.as_ref().map(|_| is_there.then_some(after)));
                        after += bytes;
                    }
                }
                at = if number < count { after } else { at };
            }
            end = end.max(at);
        }
        Ok(end)
    }

    fn value(&mut self, field: usize) -> Option<String> {
        self.peek.as_mut()?(&self.fields[field], (*self.offsets.get(field)?)?)
    }

    fn meets(&mut self, condition: Option<&(usize, Vec<String>)>) -> bool {
        let Some((field, values)) = condition.filter(|_| self.peek.is_some()) else { return true };
        let found = self.value(*field).unwrap_or_default();
        let number = |text: &str| text.parse::<i64>().ok();
        values
            .iter()
            .any(|value| value == found.trim() || number(value).is_some_and(|value| Some(value) == number(&found)))
    }

    fn count(&mut self, counter: Option<usize>, most: usize) -> Result<usize, String> {
        let Some(field) = counter.filter(|_| self.peek.is_some()) else { return Ok(most) };
        let count = self.value(field).and_then(|text| text.parse().ok()).filter(|count| *count <= most);
        count.ok_or_else(|| format!("`{}` is not a count of 0 to {most} occurrences", self.fields[field].name))
    }
}
