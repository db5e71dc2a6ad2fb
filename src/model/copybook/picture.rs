//! What a `PICTURE` and a `USAGE` say of how a field is stored.

use crate::model::column::{ColumnType, MAX_PRECISION};
use crate::model::layout::MAX_RECORD_BYTES;

const INT_DIGITS: usize = 18;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Usage {
    #[default]
    Display,
    Packed,
    Binary,
    /// Binary, and not held to the picture's digits.
    Native,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sign {
    pub is_leading: bool,
    pub is_separate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Text,
    /// UTF-16.
    National,
    /// A digit to a byte, and perhaps signs, a point and other marks for the eye.
    Zoned,
    Packed,
    Binary {
        is_signed: bool,
    },
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Picture {
    pub storage: Storage,
    pub bytes: usize,
    pub digits: usize,
    /// How many of its digits follow the point. Below zero, how many zeros follow them.
    pub scale: i32,
    /// Whether it is laid out for the eye.
    pub is_edited: bool,
    pub kind: ColumnType,
}

impl Usage {
    pub fn named(word: &str) -> Option<Self> {
        Some(match word.replace("COMPUTATIONAL", "COMP").as_str() {
            "DISPLAY" | "NATIONAL" => Self::Display,
            "COMP-3" | "PACKED-DECIMAL" => Self::Packed,
            "COMP" | "COMP-0" | "COMP-4" | "BINARY" => Self::Binary,
            "COMP-5" => Self::Native,
            "COMP-1" => Self::Single,
            "COMP-2" => Self::Double,
            _ => return None,
        })
    }
}

impl Picture {
    /// On failure, gives what is wrong with the item.
    pub fn of(written: Option<&str>, usage: Usage, sign: Sign) -> Result<Self, String> {
        let plain = |storage, bytes, kind| Self { storage, bytes, digits: 0, scale: 0, is_edited: false, kind };
        let written = match (usage, written) {
            (Usage::Single, _) => return Ok(plain(Storage::Float, 4, ColumnType::Float)),
            (Usage::Double, _) => return Ok(plain(Storage::Float, 8, ColumnType::Float)),
            (_, written) => written.ok_or("has neither a PIC nor items under it")?,
        };
        let runs = runs_of(written).ok_or_else(|| format!("has the picture `{written}`, which cannot be read"))?;
        let shown = count(&runs, "XAN9Z*+-$.,B0/CD") + count(&runs, "CD");
        let is_text = count(&runs, "XAN") > 0 || (count(&runs, "/") > 0 && count(&runs, ".V") == 0);
        match (is_text, usage) {
            (true, Usage::Display) if count(&runs, "N") > 0 => {
                return Ok(plain(Storage::National, 2 * shown, ColumnType::Text));
            }
            (true, Usage::Display) => return Ok(plain(Storage::Text, shown, ColumnType::Text)),
            (true, _) => return Err(format!("is stored as a number, and its picture `{written}` is that of text")),
            _ => {}
        }

        // The first of a floating sign or currency symbol is no digit.
        let floating = |runs: &[(char, usize)]| count(runs, "+-$");
        let own_places = ["+", "-", "$"].iter().filter(|symbol| count(&runs, symbol) > 0).count();
        let digits = count(&runs, "9Z*") + floating(&runs) - own_places;
        let (zeros, point) = (count(&runs, "P"), runs.iter().position(|(symbol, _)| "V.".contains(*symbol)));
        let first = |symbols: &str| runs.iter().position(|(symbol, _)| symbols.contains(*symbol));
        let scale = match point.map(|point| &runs[point..]) {
            _ if zeros > 0 && first("P") < first("9") => (zeros + digits) as i32,
            _ if zeros > 0 => -(zeros as i32),
            Some(after) if count(after, "9Z*") == 0 => floating(after) as i32,
            Some(after) => count(after, "9Z*") as i32,
            None => 0,
        };
        if digits == 0 || digits + zeros > usize::from(MAX_PRECISION) {
            return Err(format!("has the picture `{written}`, and a number has 1 to {MAX_PRECISION} digits"));
        }
        let binary = Storage::Binary { is_signed: count(&runs, "S") > 0 };
        let (storage, bytes) = match (usage, digits) {
            (Usage::Packed, _) => (Storage::Packed, digits / 2 + 1),
            (Usage::Binary | Usage::Native, ..=4) => (binary, 2),
            (Usage::Binary | Usage::Native, ..=9) => (binary, 4),
            (Usage::Binary | Usage::Native, ..=INT_DIGITS) => (binary, 8),
            (Usage::Binary | Usage::Native, _) => {
                (binary, (10_u128.pow(digits as u32).ilog2() as usize + 2).div_ceil(8))
            }
            _ => (Storage::Zoned, shown + usize::from(sign.is_separate)),
        };
        // A binary field can hold more than its picture says, and programs do put it there.
        let most = if storage == binary && scale != 0 { digits.max((bytes * 12).div_ceil(5)) } else { digits };
        let precision = (most + zeros).min(MAX_PRECISION.into()) as u8;
        let kind = match scale {
            ..=0 if digits + zeros <= INT_DIGITS => ColumnType::Int,
            _ => ColumnType::decimal(precision, scale.max(0) as u8)
                .ok_or_else(|| format!("has the picture `{written}`, which is no number"))?,
        };
        Ok(Self { storage, bytes, digits, scale, is_edited: shown > count(&runs, "9"), kind })
    }
}

/// As `ZZ9,99` and `Z.ZZ9,999` do.
pub fn shows_a_decimal_comma(written: &str) -> bool {
    let runs = runs_of(written).unwrap_or_default();
    let last = runs.iter().rposition(|(symbol, _)| ",.V".contains(*symbol)).filter(|last| runs[*last].0 == ',');
    last.is_some_and(|last| {
        count(&runs, ",") == 1
            && (count(&runs, ".") > 0
                || !count(&runs[last..], "9Z*").is_multiple_of(3) && count(&runs[last..], "+-$") < 2)
    })
}

pub fn with_marks_exchanged(character: char) -> char {
    match character {
        ',' => '.',
        '.' => ',',
        other => other,
    }
}

fn count(runs: &[(char, usize)], symbols: &str) -> usize {
    runs.iter().filter(|(symbol, _)| symbols.contains(*symbol)).map(|(_, times)| times).sum()
}

/// `S9(3)V99` has `S` once, `9` three times, and so on. `CR` and `DB` are `C` and `D`.
fn runs_of(written: &str) -> Option<Vec<(char, usize)>> {
    let text = written.replace("CR", "C").replace("DB", "D");
    let (mut runs, mut symbols) = (Vec::<(char, usize)>::new(), text.chars());
    while let Some(symbol) = symbols.next() {
        if symbol == '(' {
            let (times, rest) = symbols.as_str().split_once(')')?;
            runs.last_mut()?.1 = times.parse().ok().filter(|times| (1..=MAX_RECORD_BYTES).contains(times))?;
            symbols = rest.chars();
        } else {
            runs.push("XAN9SVPZ*+-$.,B0/CD".contains(symbol).then_some((symbol, 1))?);
        }
    }
    Some(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pictures_give_sizes_and_types() {
        for (written, usage, bytes, scale, kind) in [
            ("X(3)XX", Usage::Display, 5, 0, "text"),
            ("S9(7)V99", Usage::Packed, 5, 2, "decimal(9,2)"),
            ("9(4)", Usage::Binary, 2, 0, "int"),
            ("S9(20)", Usage::Binary, 9, 0, "decimal(20,0)"),
            ("SPP9(5)", Usage::Packed, 3, 7, "decimal(7,7)"),
            ("99PPP", Usage::Display, 2, -3, "int"),
            ("$$$,$$9.99CR", Usage::Display, 12, 2, "decimal(7,2)"),
            ("9(6).99-", Usage::Display, 10, 2, "decimal(8,2)"),
            ("99/99/99", Usage::Display, 8, 0, "text"),
        ] {
            let picture = Picture::of(Some(written), usage, Sign::default()).expect(written);
            assert_eq!(
                (picture.bytes, picture.scale, picture.kind.to_string().as_str()),
                (bytes, scale, kind),
                "{written}"
            );
        }
    }
}
