//! Reads the one usual spelling of a number or a date straight from its bytes. None leaves it to the careful readers.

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
    let (mut value, mut point) = (0_i64, None);
    if unsigned.len() > DIGITS || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    for (index, byte) in unsigned.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => value = value * 10 + i64::from(digit),
            _ if *byte == b'.' && point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    let places = point.map_or(0, |point| unsigned.len() - point - 1);
    let value = value.checked_mul(*POWERS.get(usize::from(scale).checked_sub(places)?)?)?;
    POWERS.get(usize::from(precision)).is_none_or(|limit| value < *limit).then_some((sign * value, places))
}

/// Days since 1970.
#[inline(always)]
pub fn date(bytes: &[u8]) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = bytes else { return None };
    let (year, month, day) = (digits(&[a, b, c, d])? as u32, digits(&[e, f])? as usize, digits(&[g, h])? as u32);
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
    (1..=DIGITS).contains(&bytes.len()).then(|| bytes.iter().try_fold(0, add))?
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
        for _ in 0..40_000 {
            let mut text = ["-120.50", "7", "999999999999999999", "2024-02-29", "1969-12-31 23:59:59.25"]
                .choose(&mut random)
                .unwrap()
                .to_string();
            for _ in 0..random.random_range(0..3) {
                let at = random.random_range(0..text.len());
                text.replace_range(
                    at..at + random.random_range(0..2),
                    ["0", "3", "9", ".", "-", " "].choose(&mut random).unwrap(),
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
