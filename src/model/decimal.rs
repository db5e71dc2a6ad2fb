//! Reads decimal numbers exactly: a value that would have to be rounded is refused.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    NotANumber,
    TooManyPlaces,
    TooLarge,
}

/// The value of `text` times ten to the power of `scale`, in at most `precision` digits.
pub fn parse(text: &str, precision: u8, scale: u8) -> Result<i128, Misfit> {
    let (negative, unsigned) = match text.as_bytes() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        all => (false, all),
    };
    // Zeros are held back until a later digit needs them, so that `1.5000…0` never overflows.
    let (mut digits, mut held_zeros, mut shift) = (Some(0_i128), 0_i64, i64::from(scale));
    let (mut seen_digit, mut seen_point) = (false, false);
    for (index, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => {
                seen_digit = true;
                shift -= i64::from(seen_point);
                held_zeros += 1;
                if byte != b'0' {
                    digits = digits.and_then(|d| shifted(d, held_zeros)?.checked_add(i128::from(byte - b'0')));
                    held_zeros = 0;
                }
            }
            b'.' if !seen_point => seen_point = true,
            b'e' | b'E' if seen_digit => {
                let exponent = &text[text.len() - unsigned.len() + index + 1..];
                shift += i64::from(exponent.parse::<i32>().map_err(|_| Misfit::NotANumber)?);
                break;
            }
            _ => return Err(Misfit::NotANumber),
        }
    }
    shift += held_zeros;
    match digits {
        _ if !seen_digit => Err(Misfit::NotANumber),
        Some(0) => Ok(0),
        _ if shift < 0 => Err(Misfit::TooManyPlaces),
        _ => digits
            .and_then(|digits| shifted(digits, shift))
            .filter(|value| *value < 10_i128.pow(precision.into()))
            .map(|value| if negative { -value } else { value })
            .ok_or(Misfit::TooLarge),
    }
}

fn shifted(value: i128, places: i64) -> Option<i128> {
    match value {
        0 => Some(0),
        _ => value.checked_mul(10_i128.checked_pow(places.try_into().ok()?)?),
    }
}

/// The digits between the first and the last that are not zero, which is what a double must hold.
pub fn significant_digits(text: &str) -> usize {
    let trimmed = text.trim_matches(|c: char| !matches!(c, '1'..='9'));
    trimmed.bytes().filter(u8::is_ascii_digit).count()
}

/// To the 15 digits that spreadsheets and SQLite show, so that 0.1 + 0.2 is 0.3. A whole number that is exact stays.
pub fn as_shown(number: f64) -> String {
    let plain = number.to_string();
    if plain.len() <= 15 || (number.fract() == 0.0 && number.abs() < 2_f64.powi(53)) {
        plain
    } else {
        format!("{number:.14e}").parse::<f64>().map_or(plain, |rounded| rounded.to_string())
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{Decimal128Type, DecimalType};
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn reads_what_fits_and_refuses_the_rest() {
        assert_eq!(parse(".0000", 15, 4), Ok(0));
        assert_eq!(parse("-1.50", 3, 1), Ok(-15));
        assert_eq!(parse("1.2E+3", 6, 2), Ok(120_000));
        assert_eq!(parse(&format!("1.5{}", "0".repeat(60)), 3, 2), Ok(150));
        assert_eq!(parse("1.005", 10, 2), Err(Misfit::TooManyPlaces));
        assert_eq!(parse("1000", 5, 2), Err(Misfit::TooLarge));
        assert_eq!(parse(&"9".repeat(39), 38, 0), Err(Misfit::TooLarge));
        for text in ["", "-", ".", "1,234", "1.2.3", "e5", "1e", "NaN", "１"] {
            assert_eq!(parse(text, 10, 2), Err(Misfit::NotANumber), "{text}");
        }
    }

    #[test]
    fn reads_back_whatever_arrow_prints() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..5000 {
            let precision: u8 = random.random_range(1..=38);
            let scale = random.random_range(0..=precision);
            let limit = 10_i128.pow(precision.into());
            let value = random.random_range(1 - limit..limit);
            let text = Decimal128Type::format_decimal(value, precision, scale as i8);
            assert_eq!(parse(&text, precision, scale), Ok(value), "{text}");
        }
    }
}
