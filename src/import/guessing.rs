//! Finds the narrowest type that all of a column's values fit. It is only ever a proposal, for a person to read.

use crate::files::{cells, numbers};
use crate::model::column::{ColumnType, MAX_PRECISION};
use crate::model::definition::source::Column;
use crate::model::layout::Layout;
use crate::model::wording::{count, excerpt};

pub const NULL_WORDS: [&str; 7] = ["NULL", "null", "N/A", "n/a", "NA", "#N/A", "\\N"];
const DAYS: [[&str; 3]; 6] = [
    ["%d", "%m", "%Y"],
    ["%m", "%d", "%Y"],
    ["%d", "%m", "%y"],
    ["%m", "%d", "%y"],
    ["%d", "%b", "%y"],
    ["%y", "%m", "%d"],
];
const CLOCKS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];

/// The marks that a file's numbers show, where they are not a plain point.
pub fn marks(columns: &[Vec<String>]) -> (Option<char>, Option<char>) {
    let is_a_number =
        |text: &&String| numbers::may_be_thousands(text, ',') || numbers::float(text, &Layout::default()).is_ok();
    let numeric = columns
        .iter()
        .filter(|values| values.iter().all(|text| is_a_number(&text) || NULL_WORDS.contains(&text.as_str())));
    let (numbers, mut marks) = (Vec::from_iter(numeric.flatten()), (None, None));
    let has = |mark: char| numbers.iter().any(|text| text.contains(mark));
    let is_shown = |mark: char| numbers.iter().any(|text| numbers::evident_decimal_mark(text) == Some(mark));
    match (is_shown('.'), is_shown(',')) {
        (false, true) => marks = (Some(','), has('.').then_some('.')),
        (true, false) if has(',') => marks = (Some('.'), Some(',')),
        _ => {}
    }
    marks
}

/// `values` are those that are not NULL. Also gives what only a person can settle.
pub fn column(name: &str, values: &[&str], layout: &Layout) -> (Column, Option<String>) {
    let fits =
        |kind, format: Option<&str>| values.iter().all(|text| cells::parse(text, (kind, format), layout).is_ok());
    let of = |kind| Column::new(name, kind);
    // A zero in front makes it a code, such as a postcode.
    let is_a_code = |text: &&str| {
        matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..])
            || text.contains(' ') && text.len() > 11 && numbers::currency_in(text).is_none()
    };
    let has_all = |is_so: fn(&str) -> bool| values.iter().all(|text| is_so(text));
    if values.is_empty() {
        return (of(ColumnType::Text), Some(format!("`{name}` has no value in the sample, so it is text")));
    } else if fits(ColumnType::Bool, None) && !has_all(|text| text.len() == 1) {
        return (of(ColumnType::Bool), None);
    } else if fits(ColumnType::Float, None) && !values.iter().any(is_a_code) {
        let is_a_day =
            (name.contains("date") || name.ends_with("_on") || name.ends_with("_dt")) && fits(ColumnType::Date, None);
        let mut pointed = values.iter().filter(|text| text.contains('.')).peekable();
        let is_unsure = layout.decimal_mark.is_none()
            && pointed.peek().is_some()
            && pointed.all(|text| numbers::may_be_thousands(text, '.'));
        let doubt = is_unsure.then(|| format!("`{name}` has numbers such as 1.234; if the point sets off thousands, set `decimal_mark` and `thousands_mark`"));
        return (of(if is_a_day { ColumnType::Date } else { number_type(values, layout) }), doubt);
    }
    let mark = values[0].chars().find(|c| !c.is_alphanumeric() && *c != ':').unwrap_or('/').to_string();
    let formats = DAYS.iter().flat_map(|day| CLOCKS.map(|clock| (day.join(&mark) + clock, clock.is_empty())));
    let kind_of = |is_a_day| if is_a_day { ColumnType::Date } else { ColumnType::Timestamp };
    let fitting: Vec<(String, bool)> =
        formats.filter(|(format, is_a_day)| fits(kind_of(*is_a_day), Some(format))).collect();
    let unaided =
        [ColumnType::Date, ColumnType::Timestamp, ColumnType::Timestamptz].into_iter().find(|kind| fits(*kind, None));
    match (&fitting[..], unaided) {
        ([(format, is_a_day)], _) => (Column { format: Some(format.clone()), ..of(kind_of(*is_a_day)) }, format.contains("%y").then(|| format!("`{name}` is taken for dates from 1969 to 2068; set `century_window` for other years, or make it text if it is a code"))),
        ([(one, is_a_day), (other, _), ..], _) => (
            of(kind_of(*is_a_day)),
            Some(format!(
                "`{name}` may be \"{one}\" or \"{other}\"; give it the right `format`, or the load will refuse it"
            )),
        ),
        (_, Some(kind)) if !has_all(|text| text.bytes().all(|byte| byte.is_ascii_digit())) => (of(kind), None),
        _ if has_all(|text| numbers::may_be_thousands(text, ',') || text.parse::<i32>().is_ok())
            && values.iter().any(|text| text.contains(',')) =>
        {
            let doubt = format!(
                "`{name}` has numbers such as 1,234; say what the comma is with `decimal_mark` and `thousands_mark`, or the load will refuse them"
            );
            (of(ColumnType::Decimal { precision: 15, scale: 3 }), Some(doubt))
        }
        _ => (of(ColumnType::Text), stray_text(name, values, layout)),
    }
}

/// Among numbers, a rare text is a row of units or totals, or a fault.
fn stray_text(name: &str, values: &[&str], layout: &Layout) -> Option<String> {
    let is_text = |text: &&&str| cells::parse(text, (ColumnType::Float, None), layout).is_err();
    let strays: Vec<&&str> = values.iter().filter(is_text).collect();
    let first = strays.first().filter(|_| strays.len() * 4 <= values.len())?;
    Some(format!(
        "`{name}` is text only because of {} such as `{}`; if it is a number, give it that type",
        count(strays.len() as i64, "value"),
        excerpt(first)
    ))
}

/// With room for larger values than the sample has.
fn number_type(values: &[&str], layout: &Layout) -> ColumnType {
    let (mut digits, mut places) = (0, 0);
    for plain in values.iter().filter_map(|text| numbers::plain(text, layout).ok()) {
        let (whole, fraction) =
            plain.trim_start_matches('-').split_once('.').unwrap_or((plain.trim_start_matches('-'), ""));
        (digits, places) = (
            digits.max(whole.len()),
            places.max(if plain.contains(['e', 'E']) { usize::MAX / 2 } else { fraction.len() }),
        );
    }
    match (digits, places) {
        (..=18, 0) => ColumnType::Int,
        (_, 0) => ColumnType::Text,
        (..=26, ..=10) => {
            // Amounts that end in a zero are often saved without it.
            let scale = places.max(2);
            ColumnType::Decimal {
                precision: (digits + 2 + scale).clamp(15, MAX_PRECISION.into()) as u8,
                scale: scale as u8,
            }
        }
        _ => ColumnType::Float,
    }
}
