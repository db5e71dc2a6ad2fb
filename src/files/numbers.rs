//! Reads numbers from text, exactly or not at all.

use std::borrow::Cow;

use crate::model::column::ColumnType;
use crate::model::decimal::{self, Misfit};
use crate::model::layout::Layout;

/// On failure, each gives the end of a sentence that starts with the value.
pub fn int(text: &str, layout: &Layout) -> Result<i64, String> {
    let plain = plain(text, layout)?;
    plain.parse().or_else(|_| {
        let whole = decimal::parse(&plain, 19, 0).and_then(|value| value.try_into().map_err(|_| Misfit::TooLarge));
        // Spreadsheets show a long identifier as 1.23457E+11, having dropped its last digits.
        let whole =
            whole.and_then(|value| if plain.contains(['e', 'E']) { Err(Misfit::NotANumber) } else { Ok(value) });
        let grouped =
            plain.split_once('.').is_some_and(|(_, places)| places.len() == 3) && layout.decimal_mark.is_none();
        match whole {
            Ok(_) if grouped => {
                Err("may be a whole number or thousands; say which with `decimal_mark` and `thousands_mark`".into())
            }
            whole => whole.map_err(|misfit| explain(misfit, text, ColumnType::Int)),
        }
    })
}

pub fn decimal(text: &str, precision: u8, scale: u8, layout: &Layout) -> Result<i128, String> {
    decimal::parse(&plain(text, layout)?, precision, scale)
        .map_err(|misfit| explain(misfit, text, ColumnType::Decimal { precision, scale }))
}

pub fn float(text: &str, layout: &Layout) -> Result<f64, String> {
    let value = plain(text, layout)?.parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| explain(Misfit::NotANumber, text, ColumnType::Float))
}

/// The number with a point as its decimal mark, and no thousands marks.
fn plain<'a>(text: &'a str, layout: &Layout) -> Result<Cow<'a, str>, String> {
    let point = layout.decimal_mark.unwrap_or('.');
    if point == '.' && layout.thousands_mark.is_none() {
        return Ok(text.into());
    }
    let (whole, places) = text.split_once(point).map_or((text, None), |(whole, places)| (whole, Some(places)));
    let is_mark =
        |c: char| layout.thousands_mark.is_some_and(|mark| c == mark || (mark.is_whitespace() && c.is_whitespace()));
    let groups: Vec<&str> = whole.split(is_mark).collect();
    // Groups of two are India's way; the last group always has three digits.
    let grouped = groups.len() == 1
        || (groups[groups.len() - 1].len() == 3 && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3)));
    if !grouped || groups.iter().any(|group| group.contains('.')) {
        return Err("does not follow this source's `decimal_mark` and `thousands_mark`".into());
    }
    Ok(places.map_or_else(|| groups.concat(), |places| format!("{}.{places}", groups.concat())).into())
}

fn explain(misfit: Misfit, text: &str, kind: ColumnType) -> String {
    let only_marks = text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "+-.,'’".contains(c));
    match misfit {
        Misfit::TooManyPlaces => format!("has more decimal places than {kind} keeps"),
        Misfit::TooLarge => format!("is too large for {kind}"),
        Misfit::NotANumber if only_marks && text.contains(|c: char| c.is_ascii_digit()) => {
            format!("is not a valid {kind}; if numbers are written this way, set `decimal_mark` or `thousands_mark`")
        }
        Misfit::NotANumber => format!("is not a valid {kind}"),
    }
}
