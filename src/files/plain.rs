//! Reads the one usual spelling of a number or a date straight from its bytes. None leaves it to the careful readers.

use wide::u8x16;

/// So many digits always fit 63 bits.
const DIGITS: usize = 18;
const POWERS: [i64; DIGITS + 1] = {
    let (mut powers, mut index) = ([1; DIGITS + 1], 1);
    while index <= DIGITS {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};
/// In a year that is no leap year.
const DAYS_BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const DAYS_BEFORE_1970: i32 = 719_162;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// Up to eight characters, each less `0`, with zeros before them. All are worked on at once, since a loop over them
/// would end at a place that the processor cannot foresee.
#[derive(Clone, Copy)]
struct Word(u64);

/// Sixteen bytes at a time, of which the last may overlap those before.
#[inline(always)]
pub fn is_ascii_without_nul(bytes: &[u8]) -> bool {
    let Some(last) = bytes.last_chunk::<16>() else { return bytes.iter().all(|byte| (1..0x80).contains(byte)) };
    let strays = |part: &[u8; 16]| u8x16::from_array(*part) | (u8x16::from_array(*part) - u8x16::splat(1));
    bytes.as_chunks::<16>().0.iter().fold(strays(last), |all, part| all | strays(part)).to_bitmask() == 0
}

#[inline(always)]
pub fn int(bytes: &[u8]) -> Option<i64> {
    match bytes {
        [b'-', rest @ ..] => digits(rest).map(|value| -value),
        _ => digits(bytes),
    }
}

/// In units of its scale. Also gives the number of places that were written.
#[inline(always)]
pub fn decimal(bytes: &[u8], precision: u8, scale: u8) -> Option<(i64, usize)> {
    let (sign, unsigned) = bytes.strip_prefix(b"-").map_or((1, bytes), |rest| (-1, rest));
    if unsigned.len() > DIGITS || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (value, places) = match Word::of(unsigned) {
        Some(word) => word.without_point().and_then(|(word, places)| Some((word.value()?, places)))?,
        None => {
            match unsigned.iter().rposition(|byte| *byte == b'.').map(|at| (&unsigned[..at], &unsigned[at + 1..])) {
                Some((whole, places)) => (digits(whole)? * POWERS[places.len()] + digits(places)?, places.len()),
                None => (digits(unsigned)?, 0),
            }
        }
    };
    let value = value.checked_mul(*POWERS.get(usize::from(scale).checked_sub(places)?)?)?;
    POWERS.get(usize::from(precision)).is_none_or(|limit| value < *limit).then_some((sign * value, places))
}

/// Days since 1970.
#[inline(always)]
pub fn date(bytes: &[u8]) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = bytes else { return None };
    let [century, _, year, _, month, _, day, _] = Word::of(&[a, b, c, d, e, f, g, h])?.pairs()?.to_le_bytes();
    let (year, month, day) = (u32::from(century) * 100 + u32::from(year), usize::from(month), u32::from(day));
    let years = year.checked_sub(1)?;
    let is_leap = year.is_multiple_of(4) & (!year.is_multiple_of(100) | year.is_multiple_of(400));
    let before = |month: usize| Some(DAYS_BEFORE_MONTH.get(month)? + u32::from(is_leap & (month >= 2)));
    let in_year = before(month.checked_sub(1)?)? + day.checked_sub(1)?;
    let days = 365 * years + years / 4 - years / 100 + years / 400 + in_year;
    (in_year < before(month)?).then_some(days as i32 - DAYS_BEFORE_1970)
}

/// Microseconds since 1970.
pub fn timestamp(bytes: &[u8]) -> Option<i64> {
    let (day, &[b' ' | b'T', a, b, b':', c, d, b':', e, f, ref rest @ ..]) = bytes.split_at_checked(10)? else {
        return None;
    };
    let microseconds = match rest {
        [] => 0,
        [b'.', places @ ..] if places.len() <= 6 => digits(places)? * POWERS[6 - places.len()],
        _ => return None,
    };
    let (hour, minute, second) = (digits(&[a, b])?, digits(&[c, d])?, digits(&[e, f])?);
    let seconds = ((i64::from(date(day)?) * 24 + hour) * 60 + minute) * 60 + second;
    (hour < 24 && minute < 60 && second < 60).then_some(seconds * 1_000_000 + microseconds)
}

#[inline(always)]
fn digits(bytes: &[u8]) -> Option<i64> {
    let add = |value: i64, byte: &u8| byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0'));
    match Word::of(bytes) {
        Some(word) => word.value(),
        None => (1..=DIGITS).contains(&bytes.len()).then(|| bytes.iter().try_fold(0, add))?,
    }
}

impl Word {
    #[inline(always)]
    fn of(bytes: &[u8]) -> Option<Self> {
        let length = bytes.len();
        let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
        let four = |at: usize| Some(u64::from(u32::from_le_bytes(*bytes[at..].first_chunk()?)) << (8 * at));
        let word = match length {
            1..=3 => byte(0) | byte(length / 2) | byte(length - 1),
            4..=8 => four(0)? | four(length - 4)?,
            _ => return None,
        };
        Some(Self((word ^ (EACH_BYTE * u64::from(b'0'))) << (8 * (8 - length))))
    }

    /// The highest bit of each byte that is no digit.
    #[inline(always)]
    fn strays(self) -> u64 {
        (self.0 | self.0.wrapping_add(EACH_BYTE * (0x80 - 10))) & (EACH_BYTE * 0x80)
    }

    /// With the number of places after it.
    #[inline(always)]
    fn without_point(self) -> Option<(Self, usize)> {
        if self.strays() == 0 {
            return Some((self, 0));
        }
        let shift = self.strays().trailing_zeros() - 7;
        let (before, from_point) = (self.0 & !(u64::MAX << shift), self.0 >> shift);
        (from_point as u8 == b'.' ^ b'0')
            .then_some((Self(before << 8 | (from_point & !0xff) << shift), 7 - shift as usize / 8))
    }

    /// Four numbers of two digits, in every other byte.
    #[inline(always)]
    fn pairs(self) -> Option<u64> {
        (self.strays() == 0).then(|| (self.0 * 10 + (self.0 >> 8)) & 0x00ff_00ff_00ff_00ff)
    }

    #[inline(always)]
    fn value(self) -> Option<i64> {
        let pairs = self.pairs()?;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        Some(((fours & 0xffff) * 10_000 + (fours >> 32)).cast_signed())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::files::cells::{self, Cell};
    use crate::model::column::ColumnType;
    use crate::model::layout::Layout;

    #[test]
    fn finds_a_nul_or_a_high_byte_at_any_place() {
        for length in 0..50 {
            assert!(is_ascii_without_nul(&[1, 0x7f].repeat(25)[..length]));
            for (place, stray) in (0..length).flat_map(|place| [0, 0x80, 0xff].map(|stray| (place, stray))) {
                let mut bytes = vec![b'a'; length];
                bytes[place] = stray;
                assert!(!is_ascii_without_nul(&bytes), "{bytes:?}");
            }
        }
    }

    #[test]
    fn has_the_days_of_the_calendar_and_no_others() {
        for year in [0, 1, 4, 100, 1600, 1900, 1969, 1970, 2000, 2023, 2024, 2100, 9999] {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let text = format!("{year:04}-{month:02}-{day:02}");
                let real = chrono::NaiveDate::from_ymd_opt(year, month, day).filter(|_| year > 0);
                assert_eq!(date(text.as_bytes()), real.map(|date| date.to_epoch_days()), "{text}");
            }
        }
    }

    #[test]
    fn whatever_it_reads_the_careful_readers_read_alike() {
        let (mut random, mut read) = (ChaCha8Rng::seed_from_u64(11), 0);
        for _ in 0..60_000 {
            let mut text = ["-120.50", "7", "1234567.89", "999999999999999999", "2024-02-29", "1969-12-31 23:59:59.25"]
                .choose(&mut random)
                .unwrap()
                .to_string();
            for _ in 0..random.random_range(0..3) {
                let at = random.random_range(0..text.len());
                text.replace_range(
                    at..at + random.random_range(0..2),
                    ["0", "3", "9", ".", "-", " ", ":", "/"].choose(&mut random).unwrap(),
                );
            }
            let (precision, bytes) = (random.random_range(1..=38), text.as_bytes());
            let scale = random.random_range(0..=precision);
            for (kind, quick) in [
                (ColumnType::Int, int(bytes).map(Cell::Int)),
                (
                    ColumnType::Decimal { precision, scale },
                    decimal(bytes, precision, scale).map(|(value, _)| Cell::Decimal(value.into())),
                ),
                (ColumnType::Date, date(bytes).map(|days| Cell::Int(days.into()))),
                (ColumnType::Timestamp, timestamp(bytes).map(Cell::Int)),
            ] {
                if let Some(quick) = quick {
                    assert_eq!(cells::parse(&text, (kind, None), &Layout::default()), Ok(quick), "{text} as {kind}");
                    read += 1;
                }
            }
        }
        assert!(read > 20_000, "{read}");
    }
}
