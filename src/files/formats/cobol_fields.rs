//! Writes a COBOL field's value out as text.

use encoding_rs::{Encoding, UTF_16BE};

use crate::files::numbers::unpunched;
use crate::model::copybook::picture::{Picture, Storage, with_marks_exchanged};
use crate::model::definition::source::Floats;

pub struct Decoder {
    /// The character of each byte, for EBCDIC.
    pub characters: Option<Vec<char>>,
    pub encoding: &'static Encoding,
    pub floats: Floats,
    pub has_commas: bool,
    pub keeps_padding: bool,
}

impl Decoder {
    /// Leaves `out` empty for a field that was never given a value. False if the bytes are no such number.
    pub fn decode(&self, picture: &Picture, bytes: &[u8], out: &mut String) -> bool {
        let space = if self.characters.is_some() { 0x40 } else { b' ' };
        out.clear();
        match picture.storage {
            Storage::Text | Storage::National => self.text(picture, bytes, out),
            Storage::Zoned | Storage::Packed
                if bytes.iter().all(|byte| *byte == space) || bytes.iter().all(|byte| *byte == 0) =>
            {
                Some(())
            }
            Storage::Zoned => self.zoned(picture, bytes).map(|(units, scale)| write(units, picture.digits, scale, out)),
            Storage::Packed => packed(bytes).map(|units| write(units, picture.digits, picture.scale, out)),
            Storage::Binary { is_signed } => {
                let start = if is_signed && bytes[0] >= 0x80 { -1 } else { 0 };
                let units =
                    bytes.iter().try_fold(start, |all: i128, byte| all.checked_mul(256)?.checked_add((*byte).into()));
                units.map(|units| write(units, picture.digits, picture.scale, out))
            }
            Storage::Float => self.float(bytes).map(|text| *out = text),
        }
        .is_some()
    }

    /// For a message: its characters if they could not be taken for a number, and otherwise its bytes.
    pub fn shown(&self, picture: &Picture, bytes: &[u8]) -> String {
        let text: String = bytes.iter().map(|byte| self.character(*byte)).collect();
        let is_telling = picture.storage == Storage::Zoned && text.chars().all(|c| c.is_alphabetic() || c == ' ');
        if is_telling { text.trim().to_owned() } else { format!("x'{}'", hex::encode_upper(bytes)) }
    }

    fn character(&self, byte: u8) -> char {
        self.characters.as_ref().map_or(byte.into(), |characters| characters[usize::from(byte)])
    }

    /// Programs pad with low values as freely as with spaces.
    fn text(&self, picture: &Picture, bytes: &[u8], out: &mut String) -> Option<()> {
        let spaced = |character| if character == '\0' { ' ' } else { character };
        match (picture.storage, &self.characters) {
            (Storage::National, _) => out.extend(UTF_16BE.decode_without_bom_handling(bytes).0.chars().map(spaced)),
            (_, Some(characters)) => out.extend(bytes.iter().map(|byte| spaced(characters[usize::from(*byte)]))),
            (_, None) => out
                .extend(self.encoding.decode_without_bom_handling_and_without_replacement(bytes)?.chars().map(spaced)),
        }
        if !self.keeps_padding {
            out.truncate(out.trim_end_matches(' ').len());
        }
        Some(())
    }

    /// Its digits as one number, and how many of them follow the point.
    fn zoned(&self, picture: &Picture, bytes: &[u8]) -> Option<(i128, i32)> {
        let (mut units, mut places, mut sign, mut digits, mut is_past_digits) = (0_i128, None, None, 0, false);
        let shown = bytes.iter().rposition(|byte| self.character(*byte) != ' ')? + 1;
        let mut rest = &bytes[..shown];
        if let [before @ .., first, second] = rest
            && picture.is_edited
            && matches!([*first, *second].map(|byte| self.character(byte)), ['C', 'R'] | ['D', 'B'])
        {
            (rest, sign) = (before, Some(-1));
        }
        for (index, byte) in rest.iter().enumerate() {
            let (character, is_at_an_end) = (self.character(*byte), index == 0 || index + 1 == bytes.len());
            let punched = match self.characters {
                Some(_) => (matches!(byte >> 4, 0xa..=0xe) && byte & 15 < 10)
                    .then(|| (byte & 15, matches!(byte >> 4, 0xb | 0xd))),
                None => unpunched(character).map(|(digit, sign)| (digit as u8 - b'0', !sign.is_empty())),
            };
            let digit = match (character, punched) {
                ('0'..='9', _) => character as u8 - b'0',
                (_, Some((digit, is_negative))) if is_at_an_end && sign.is_none() => {
                    sign = Some(if is_negative { -1 } else { 1 });
                    digit
                }
                _ => {
                    let character = if self.has_commas { with_marks_exchanged(character) } else { character };
                    match character {
                        '+' | '-' if sign.is_none() => sign = Some(if character == '-' { -1 } else { 1 }),
                        '.' if places.is_none() => places = Some(0),
                        ' ' => {}
                        ',' | '$' | '*' if picture.is_edited => {}
                        _ => return None,
                    }
                    is_past_digits |= digits > 0 && !picture.is_edited && character != '.';
                    continue;
                }
            };
            units = units.checked_mul(10)?.checked_add(digit.into()).filter(|_| !is_past_digits)?;
            (digits, places) = (digits + 1, places.map(|places| places + 1));
        }
        // With implied places, digits that stop short of the field's end could stand for any power of ten.
        let is_whole = places.is_some()
            || picture.is_edited
            || picture.scale == 0
            || shown + 1 >= bytes.len() + usize::from(digits < picture.digits);
        (digits > 0 && is_whole).then_some((units * sign.unwrap_or(1), places.unwrap_or(picture.scale)))
    }

    fn float(&self, bytes: &[u8]) -> Option<String> {
        Some(match (self.floats, bytes.len()) {
            (Floats::Ieee, 4) => f32::from_be_bytes(bytes.try_into().ok()?).to_string(),
            (Floats::Ieee, _) => f64::from_be_bytes(bytes.try_into().ok()?).to_string(),
            // A sign, a power of 16 in excess of 64, and a fraction.
            (Floats::Ibm, length) => {
                let fraction = bytes[1..].iter().fold(0_u64, |all, byte| all << 8 | u64::from(*byte));
                let power = 4 * (i32::from(bytes[0] & 0x7f) - 64) - 8 * (length as i32 - 1);
                (fraction as f64 * 2_f64.powi(power) * if bytes[0] >= 0x80 { -1.0 } else { 1.0 }).to_string()
            }
        })
    }
}

fn packed(bytes: &[u8]) -> Option<i128> {
    let halves = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).take(2 * bytes.len() - 1);
    let units = { halves }
        .try_fold(0_i128, |all, digit| all.checked_mul(10)?.checked_add(digit.into()).filter(|_| digit < 10))?;
    match bytes.last()? & 15 {
        0xb | 0xd => Some(-units),
        0xa.. => Some(units),
        _ => None,
    }
}

/// With the zeros before it, which a date or an account number needs.
fn write(units: i128, digits: usize, scale: i32, out: &mut String) {
    let (mut buffer, places) = (itoa::Buffer::new(), scale.max(0) as usize);
    let own = buffer.format(units.unsigned_abs());
    out.extend((units < 0).then_some('-'));
    out.extend(std::iter::repeat_n('0', digits.max(places + 1).saturating_sub(own.len())));
    out.push_str(own);
    match scale {
        ..=0 => out.extend(std::iter::repeat_n('0', scale.unsigned_abs() as usize)),
        _ => out.insert(out.len() - places, '.'),
    }
}
