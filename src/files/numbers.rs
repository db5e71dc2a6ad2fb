//! Reads numbers from text as people and spreadsheets write them, exactly or not at all.

use std::borrow::Cow;

use crate::model::column::ColumnType;
use crate::model::decimal::{self, Misfit};
use crate::model::layout::Layout;

const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];
/// The last digit with a sign punched over it, from 0 to 9.
const PUNCHED: [(&str, &str); 3] = [("{ABCDEFGHI", ""), ("}JKLMNOPQR", "-"), ("pqrstuvwxy", "-")];
const EITHER_WAY: &str = "may have decimals or thousands; say which with `decimal_mark` and `thousands_mark`";

/// On failure, each gives the end of a sentence that starts with the value.
pub fn int(text: &str, layout: &Layout) -> Result<i64, String> {
    let plain = plain(text, layout)?;
    plain.parse().or_else(|_| {
        let whole = decimal::parse(&plain, 19, 0).and_then(|value| value.try_into().map_err(|_| Misfit::TooLarge));
        // Spreadsheets show a long identifier as 1.23457E+11, having dropped its last digits.
        let whole =
            whole.and_then(|value| if plain.contains(['e', 'E']) { Err(Misfit::NotANumber) } else { Ok(value) });
        match layout.decimal_mark.is_none() && may_be_thousands(text, '.') {
            true => Err(EITHER_WAY.into()),
            false => whole.map_err(|misfit| explain(misfit, text, ColumnType::Int)),
        }
    })
}

pub fn decimal(text: &str, precision: u8, scale: u8, layout: &Layout) -> Result<i128, String> {
    decimal::parse(&plain(text, layout)?, precision, scale).map_err(|misfit| match misfit {
        Misfit::TooManyPlaces if layout.decimal_mark.is_none() && may_be_thousands(text, '.') => {
            explain(misfit, text, ColumnType::Decimal { precision, scale })
                + "; if the point sets off thousands, set `decimal_mark` and `thousands_mark`"
        }
        _ => explain(misfit, text, ColumnType::Decimal { precision, scale }),
    })
}

pub fn float(text: &str, layout: &Layout) -> Result<f64, String> {
    let value = plain(text, layout)?.parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| explain(Misfit::NotANumber, text, ColumnType::Float))
}

/// Digits with no decimal mark, as a number of so many places. Anything else stays as it is.
pub fn with_implied_places(text: &str, places: u8, point: char) -> Cow<'_, str> {
    let (mut sign, mut digits) = (String::new(), String::new());
    for (index, character) in text.char_indices() {
        let is_at_an_end = sign.is_empty() && (index == 0 || index + 1 == text.len());
        match unpunched(character) {
            _ if character.is_ascii_digit() => digits.push(character),
            _ if is_at_an_end && "+-".contains(character) => sign.push(character),
            Some((digit, own)) if is_at_an_end => {
                digits.push(digit);
                sign += own;
            }
            _ => return text.into(),
        }
    }
    let padded = format!("{digits:0>width$}", width = usize::from(places) + 1);
    let (whole, fraction) = padded.split_at(padded.len() - usize::from(places));
    match (digits.is_empty(), places) {
        (true, _) => text.into(),
        (_, 0) => format!("{sign}{whole}").into(),
        _ => format!("{sign}{whole}{point}{fraction}").into(),
    }
}

/// The digit and the sign for which a letter stands.
pub fn unpunched(character: char) -> Option<(char, &'static str)> {
    PUNCHED.iter().find_map(|(letters, sign)| Some((char::from(b'0' + letters.find(character)? as u8), *sign)))
}

pub fn currency_in(text: &str) -> Option<char> {
    text.chars().find(|character| CURRENCIES.contains(character))
}

/// Whether it is like 1.234, with this mark.
pub fn may_be_thousands(text: &str, mark: char) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    undressed(text).1.split_once(mark).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && rest.len() == 3
            && is_digits(first)
            && is_digits(rest)
    })
}

/// What its own marks show. Of two kinds the later is the decimal mark, and one that comes twice is not.
pub fn evident_decimal_mark(text: &str) -> Option<char> {
    let last = text.chars().rfind(|character| ".,".contains(*character))?;
    match text.matches(last).count() {
        1 => (!may_be_thousands(text, last)).then_some(last),
        _ => Some(if last == '.' { ',' } else { '.' }),
    }
}

/// Whether it is negative, and the rest without sign, brackets and currency.
fn undressed(text: &str) -> (bool, &str) {
    fn bare(text: &str) -> &str {
        text.trim_matches(|character: char| character.is_whitespace() || CURRENCIES.contains(&character))
    }
    let text = bare(text);
    let negative = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-'));
    match negative.or_else(|| text.strip_prefix('(')?.strip_suffix(')')) {
        Some(rest) => (true, bare(rest)),
        None => (false, bare(text.strip_prefix('+').or_else(|| text.strip_suffix('+')).unwrap_or(text))),
    }
}

/// The number with a point as its decimal mark, and no thousands marks.
pub fn plain<'a>(text: &'a str, layout: &Layout) -> Result<Cow<'a, str>, String> {
    let (is_negative, unsigned) = undressed(text);
    if unsigned.starts_with(['+', '-']) || !unsigned.contains(|c: char| c.is_ascii_digit()) {
        return Ok(text.into());
    }
    let is_told = layout.decimal_mark.or(layout.thousands_mark).is_some();
    if !is_told && may_be_thousands(text, ',') {
        return Err(EITHER_WAY.into());
    }
    let point = layout.decimal_mark.or_else(|| evident_decimal_mark(text).filter(|_| !is_told)).unwrap_or('.');
    let (whole, places) = unsigned.split_once(point).map_or((unsigned, None), |(whole, places)| (whole, Some(places)));
    if point == '.' && unsigned.len() == text.len() && whole.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(text.into());
    }
    let is_mark = |c: char| match layout.thousands_mark {
        Some(mark) => c == mark || (mark.is_whitespace() && c.is_whitespace()),
        None => c.is_whitespace() || "'’".contains(c) || ((!is_told || places.is_some()) && ".,".contains(c)),
    };
    let groups: Vec<&str> = whole.split(is_mark).collect();
    let is_grouped = match &groups[..] {
        // Groups of two are India's way.
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && last.len() == 3
                && middle.iter().all(|group| group.len() == 3 || (group.len() == 2 && point == '.'))
        }
        _ => true,
    };
    if !is_grouped || groups.iter().any(|group| group.contains(['.', ','])) {
        return if is_told {
            Err("does not follow this source's `decimal_mark` and `thousands_mark`".into())
        } else {
            Ok(text.into())
        };
    }
    let (sign, fraction) = (if is_negative { "-" } else { "" }, places.map(|places| format!(".{places}")));
    Ok(format!("{sign}{}{}", groups.concat(), fraction.unwrap_or_default()).into())
}

fn explain(misfit: Misfit, text: &str, kind: ColumnType) -> String {
    let only_marks = text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "+-.,'’".contains(c));
    match misfit {
        Misfit::TooManyPlaces => format!("has more decimal places than {kind} keeps"),
        Misfit::TooLarge => format!("is too large for {kind}"),
        Misfit::NotANumber if text.ends_with('%') => {
            "is a percentage, which may mean that number or a hundredth of it; read it as text, and convert it in the `query`".into()
        }
        Misfit::NotANumber if only_marks && text.contains(|c: char| c.is_ascii_digit()) => {
            format!("is not a valid {kind}; if numbers are written this way, set `decimal_mark` or `thousands_mark`")
        }
        Misfit::NotANumber => format!("is not a valid {kind}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_has_one_meaning_and_names_the_setting_for_the_rest() {
        let read = |text: &str| decimal(text, 12, 2, &Layout::default());
        for text in
            ["1234.5", "1,234.50", "1.234,50", "1 234,5", "1'234.50", "$1,234.50", "1.234,50\u{a0}€", "1.2345E+3"]
        {
            assert_eq!(read(text), Ok(123_450), "{text}");
        }
        for text in ["(12.50)", "12.50-", "−12,5", "-$12.50", "$(12.50)"] {
            assert_eq!(read(text), Ok(-1250), "{text}");
        }
        assert_eq!([read("1,234,567"), read("1.234.567"), read("12,34,567")], [const { Ok(123_456_700) }; 3]);
        for text in ["1,234", "1.234", "1,23,4", "1.2.3", "29.05.2024", "--5", "1 2"] {
            assert!(read(text).is_err_and(|why| why.contains("`decimal_mark`")), "{text}: {:?}", read(text));
        }
    }

    #[test]
    fn implied_places_take_signs_at_either_end() {
        for (text, expected) in
            [("0001234", "00012.34"), ("123}", "-12.30"), ("5-", "-0.05"), ("12.5", "12.5"), ("1A1", "1A1")]
        {
            assert_eq!(with_implied_places(text, 2, '.'), expected);
        }
    }
}
