//! Gives the fields of one file their columns' types: the usual spellings quickly, and all others with care.

use encoding_rs::Encoding;

use super::builder::Builder;
use super::cells::{self, Cell};
use super::record::{Field, Form, UNSAVED};
use super::{numbers, plain, times};
use crate::model::column::ColumnType;
use crate::model::definition::source::Column;
use crate::model::error::Error;
use crate::model::layout::Layout;
use crate::model::wording::excerpt;

pub struct Typing {
    pub columns: Vec<Column>,
    pub layout: Layout,
    for_stored_numbers: Layout,
    nulls: Vec<String>,
    trim: bool,
    /// For each column, whether no setting changes how its usual spelling is read.
    pub is_usual: Vec<bool>,
    /// A number such as 1.234 has been taken to have decimals.
    has_trusted_a_point: bool,
    /// A number such as 12,5 or 1.234,50 has shown that points set off thousands.
    has_shown_a_comma: bool,
    currencies: Vec<Option<char>>,
    /// For each column, whether its dates have had the day before the month.
    orders: Vec<Option<bool>>,
}

pub enum Misfit {
    Rejected(Error),
    /// Rows that have been taken already may be wrong.
    Fatal(Error),
}

impl Misfit {
    pub fn within(self, place: String) -> Self {
        match self {
            Self::Rejected(error) => Self::Rejected(error.within(place)),
            Self::Fatal(error) => Self::Fatal(error.within(place)),
        }
    }
}

impl Typing {
    pub fn new(columns: Vec<Column>, layout: Layout, nulls: &[String], trim: bool) -> Self {
        let may_be_null = nulls.iter().any(|null| null.contains(|c: char| c.is_ascii_digit()));
        let is_usual = |column: &Column| match column.kind {
            ColumnType::Text => nulls.is_empty() && !trim,
            ColumnType::Decimal { .. } if layout.decimal_mark == Some(',') => false,
            _ => column.format.is_none() && !may_be_null,
        };
        Self {
            is_usual: columns.iter().map(is_usual).collect(),
            currencies: vec![None; columns.len()],
            orders: vec![None; columns.len()],
            for_stored_numbers: layout.with_plain_numbers(),
            nulls: nulls.to_vec(),
            has_trusted_a_point: layout.decimal_mark.or(layout.thousands_mark).is_some(),
            has_shown_a_comma: false,
            columns,
            layout,
            trim,
        }
    }

    pub fn changes_nothing(&self) -> bool {
        self.nulls.is_empty() && !self.trim
    }

    /// Whether all of a record is text that a warehouse takes.
    pub fn is_clean(&self, bytes: &[u8]) -> bool {
        plain::is_ascii_without_nul(bytes) || text_of(bytes, self.layout.encoding).is_ok()
    }

    /// For a field of a clean record, in a usual column. False leaves it to [`Self::cell`].
    #[inline(always)]
    pub fn append_if_plain(&self, Field { bytes, form }: Field<'_>, builder: &mut Builder) -> bool {
        if bytes.is_empty() || form == Form::Faulty {
            return false;
        }
        match builder.kind {
            ColumnType::Text => Some(bytes).map(|text| builder.push_text(text)),
            ColumnType::Int => plain::int(bytes).map(|value| builder.push_int(value)),
            ColumnType::Decimal { precision, scale } => plain::decimal(bytes, precision, scale)
                .filter(|(_, places)| {
                    *places != 3 || form == Form::Number || (self.has_trusted_a_point && !self.has_shown_a_comma)
                })
                .map(|(value, _)| builder.push_decimal(value.into())),
            ColumnType::Date => plain::date(bytes).map(|days| builder.push_date(days)),
            ColumnType::Timestamp => plain::timestamp(bytes).map(|value| builder.push_int(value)),
            _ => None,
        }
        .is_some()
    }

    pub fn cell<'a>(&mut self, index: usize, field: Field<'a>) -> Result<Cell<'a>, Misfit> {
        let flaw = |words: String| Error::invalid(format!("the value {words}")).quoting_nothing();
        let text = text_of(field.bytes, self.layout.encoding).map_err(|words| Misfit::Rejected(flaw(words)))?;
        let Some(text) = self.unless_null(text, field.form) else { return Ok(Cell::Null) };
        let Column { kind, format, .. } = &self.columns[index];
        let (format, layout) = match field.form {
            Form::Time => (None, &self.layout),
            Form::Number => (format.as_deref(), &self.for_stored_numbers),
            Form::Bare | Form::Quoted | Form::Faulty => (format.as_deref(), &self.layout),
        };
        let explain = |reason: String| {
            let means_null =
                ["null", "n/a", "na", "#n/a", "none", "nan", "\\n", "-"].contains(&text.trim().to_lowercase().as_str());
            let advice = if means_null { "; if it stands for no value, list it in `nulls`" } else { "" };
            Error::invalid(format!("`{}` {reason}{advice}", excerpt(text))).or_discreetly(format!("the value {reason}"))
        };
        if field.form == Form::Faulty {
            let words = if text == UNSAVED {
                "is a formula with no saved result; open the workbook in a spreadsheet, and save it"
            } else {
                "is not a valid value"
            };
            return Err(Misfit::Rejected(explain(words.to_owned())));
        }
        let cell = cells::parse(text, (*kind, format), layout).map_err(explain).map_err(Misfit::Rejected)?;
        if kind.is_temporal()
            && format.is_none()
            && let Some(own) = times::has_the_day_first(text)
            && *self.orders[index].get_or_insert(own) != own
        {
            let words = "has its day and month in another order than the dates above it; give the column a `format`";
            return Err(Misfit::Rejected(explain(words.to_owned())));
        }
        if !kind.is_number() {
            return Ok(cell);
        }
        if let Some(own) = numbers::currency_in(text)
            && let usual = *self.currencies[index].get_or_insert(own)
            && usual != own
        {
            return Err(Misfit::Rejected(explain(format!(
                "is in another currency than the {usual} above it; read the column as text"
            ))));
        }
        if layout.decimal_mark.is_none() && layout.thousands_mark.is_none() {
            self.has_trusted_a_point |= numbers::may_be_thousands(text, '.');
            self.has_shown_a_comma |= numbers::evident_decimal_mark(text) == Some(',');
            if self.has_trusted_a_point && self.has_shown_a_comma {
                let words = "is in a file that has decimal commas, and numbers such as 1.234 too; say what those are with `decimal_mark` and `thousands_mark`";
                return Err(Misfit::Fatal(explain(words.to_owned())));
            }
        }
        Ok(cell)
    }

    pub fn unless_null<'a>(&self, text: &'a str, form: Form) -> Option<&'a str> {
        let is_quoted = form == Form::Quoted;
        let text = if self.trim && !is_quoted { text.trim() } else { text };
        (is_quoted || !(text.is_empty() || self.nulls.iter().any(|null| null == text.trim()))).then_some(text)
    }
}

/// A decoder puts U+FFFD for what it cannot read. On failure, gives the end of a sentence.
pub fn text_of<'a>(bytes: &'a [u8], decoded_from: Option<&'static Encoding>) -> Result<&'a str, String> {
    match (str::from_utf8(bytes), decoded_from) {
        (Err(_), _) => Err("is not UTF-8; set the source's `encoding`, such as \"windows-1252\"".into()),
        _ if bytes.contains(&0) => Err("holds a NUL character, which text in a warehouse cannot".into()),
        (Ok(text), Some(encoding)) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err(format!("is not valid {}; is that the file's `encoding`?", encoding.name()))
        }
        (Ok(text), _) => Ok(text),
    }
}
