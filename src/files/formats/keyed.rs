//! Records whose values have names of their own, as in JSON and XML. A name inside another is `outer.inner`.

use std::collections::{HashMap, VecDeque};

use super::heading::too_wide;
use crate::files::record::{Form, Opened, Record, Records};
use crate::model::column::{ColumnType, column_name, heading_key};
use crate::model::definition::source::Column;
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_COLUMNS;
use crate::model::name::{nearest, quoted_list};
use crate::model::wording::excerpt;

pub const MAX_DEPTH: usize = 100;
/// Without `columns`, these first records or bytes give them.
const SEARCHED: (usize, usize) = (1000, 8 << 20);
const NAMES_REMEMBERED: usize = 10_000;

/// Its record has a name, then that one's value, and so on. After its own come those of what it is in.
#[derive(Default)]
pub struct Pairs {
    pub record: Record,
    /// For each of its own pairs, whether its value has others in it that have pairs too.
    holds_others: Vec<bool>,
}

pub trait PairReader: Send {
    /// For a record that does not fit the columns.
    const ADVICE: &str = "";

    /// False at the end.
    fn read(&mut self, pairs: &mut Pairs) -> Result<bool>;
}

struct Keyed<R> {
    reader: R,
    ahead: VecDeque<Pairs>,
    pairs: Pairs,
    columns: Vec<String>,
    is_declared: bool,
    /// The column of each name that has come, and whether it is that one's very name.
    places: HashMap<Vec<u8>, Option<usize>>,
    was_found: Vec<bool>,
}

impl Pairs {
    pub fn begin(&mut self, line: u64) {
        self.record.begin(line);
        self.holds_others.clear();
    }

    pub fn add(&mut self, name: &str, value: &[u8], form: Form, holds_others: bool) {
        self.record.push(name.as_bytes(), Form::Bare);
        self.record.push(value, form);
        self.holds_others.push(holds_others);
    }

    /// It is read only into a declared column that has no value yet.
    pub fn add_outer(&mut self, name: &str, value: &str) {
        [name, value].iter().for_each(|text| self.record.push(text.as_bytes(), Form::Bare));
    }
}

pub fn open(
    name: &str,
    mut reader: impl PairReader + 'static,
    declared: &[Column],
    unit: &'static str,
) -> Result<Opened> {
    let (mut ahead, mut bytes, mut pairs) = (VecDeque::new(), 0, Pairs::default());
    while ahead.len() < SEARCHED.0 && bytes < SEARCHED.1 && reader.read(&mut pairs)? {
        bytes += pairs.record.bytes.len();
        ahead.push_back(std::mem::take(&mut pairs));
    }
    let columns =
        if declared.is_empty() { columns_of(&ahead).map_err(|error| error.within(name))? } else { declared.to_vec() };
    let (row_bytes, names) =
        (bytes / ahead.len().max(1), columns.iter().map(|column| column_name(&column.name)).collect());
    let (is_declared, was_found) = (!declared.is_empty(), vec![false; columns.len()]);
    let keyed = Keyed { reader, ahead, pairs, columns: names, is_declared, places: HashMap::new(), was_found };
    Ok(Opened::new(keyed, columns, unit, row_bytes))
}

fn columns_of(records: &VecDeque<Pairs>) -> Result<Vec<Column>> {
    let (mut names, mut holders) = (Vec::<String>::new(), Vec::new());
    for Pairs { record, holds_others } in records {
        for (index, holds_others) in holds_others.iter().enumerate() {
            let name = column_name(&String::from_utf8_lossy(record.field(2 * index).bytes));
            let list = if *holds_others { &mut holders } else { &mut names };
            list.extend((!name.is_empty() && !list.contains(&name)).then_some(name));
            if list.len() > MAX_COLUMNS {
                return Err(too_wide());
            }
        }
    }
    names.retain(|name| !holders.contains(name));
    match records.iter().find_map(|pairs| pairs.record.flaw.clone()) {
        _ if !names.is_empty() => Ok(names.into_iter().map(|name| Column::new(name, ColumnType::Text)).collect()),
        Some(flaw) => Err(flaw),
        None => Err(Error::invalid("it has no record from which to learn the columns; list the `columns` to read")
            .quoting_nothing()),
    }
}

impl<R> Keyed<R> {
    fn place_of(&mut self, name: &[u8]) -> Option<usize> {
        self.places.get(name).copied().unwrap_or_else(|| {
            let text = String::from_utf8_lossy(name);
            let (exact, loose) = (column_name(&text), heading_key(&text));
            let place = self.columns.iter().position(|column| *column == exact);
            let place = place.or_else(|| self.columns.iter().position(|column| heading_key(column) == loose));
            self.places.extend((self.places.len() < NAMES_REMEMBERED).then(|| (name.to_owned(), place)));
            place
        })
    }
}

impl<R: PairReader> Records for Keyed<R> {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let mut pairs = std::mem::take(&mut self.pairs);
        match self.ahead.pop_front() {
            Some(first) => pairs = first,
            None if self.reader.read(&mut pairs)? => {}
            None => return Ok(false),
        }
        record.begin(pairs.record.line);
        record.flaw = pairs.record.flaw.take();
        let mut is_ours = false;
        for (index, holds_others) in pairs.holds_others.iter().enumerate() {
            let (name, value) = (pairs.record.field(2 * index).bytes, pairs.record.field(2 * index + 1));
            match self.place_of(name) {
                Some(place) if !record.field(place).is_blank() => {
                    record.spoil(format!(
                        "the column `{}` has more than one value here{}",
                        self.columns[place],
                        R::ADVICE
                    ));
                }
                Some(place) => {
                    record.set(place, value.bytes, value.form);
                    (is_ours, self.was_found[place]) = (true, true);
                }
                None if self.is_declared || *holds_others || value.is_blank() => {}
                None => {
                    let words = "which the first records have not; list the `columns` to read";
                    let flaw = Error::invalid(format!(
                        "the record has `{}`, {words}",
                        excerpt(&String::from_utf8_lossy(name))
                    ));
                    record.flaw.get_or_insert(flaw.or_discreetly(format!("the record has a name {words}")));
                }
            }
        }
        for index in (2 * pairs.holds_others.len()..pairs.record.len()).step_by(2) {
            let place = self.is_declared.then(|| self.place_of(pairs.record.field(index).bytes)).flatten();
            if let Some(place) = place.filter(|place| record.field(*place).is_blank()) {
                record.set(place, pairs.record.field(index + 1).bytes, Form::Bare);
                (is_ours, self.was_found[place]) = (true, true);
            }
        }
        if !is_ours {
            record.spoil(format!("the record has none of the columns{}", R::ADVICE));
            // All that there is to tell it by, and to show of it.
            record.set(self.columns.len(), &pairs.record.bytes, Form::Bare);
        }
        self.pairs = pairs;
        Ok(true)
    }

    /// A name may well be missing from every record. If one like it is there, that is more likely a slip.
    fn warning(&self) -> Option<String> {
        let unread = self.places.iter().filter(|(_, place)| place.is_none());
        let mut unread: Vec<String> = unread.map(|(name, _)| column_name(&String::from_utf8_lossy(name))).collect();
        unread.sort();
        let is_like_one = |column: &&String| {
            nearest(column, &unread).is_some() || unread.iter().any(|name| name.ends_with(&format!("_{column}")))
        };
        let missing =
            self.columns.iter().zip(&self.was_found).filter(|(_, was_found)| !**was_found).map(|(column, _)| column);
        let slips: Vec<&String> = missing.filter(is_like_one).collect();
        let advice = "though there are names like it; one inside another is written `outer_inner`";
        (!slips.is_empty()).then(|| format!("no record has {}, {advice}", quoted_list(slips)))
    }
}
