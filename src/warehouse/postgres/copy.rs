//! Encodes Arrow batches in the binary format of `COPY`.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use bytes::{BufMut, Bytes};

pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = b"\xff\xff";

/// PostgreSQL counts from 2000, and Arrow from 1970.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROSECONDS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub fn encode(batch: &RecordBatch) -> Bytes {
    let columns: Vec<_> = batch.columns().iter().map(|array| (array.nulls(), encoder(array))).collect();
    let mut out = Vec::with_capacity(batch.get_array_memory_size() * 2);
    for row in 0..batch.num_rows() {
        out.put_i16(columns.len() as i16);
        for (nulls, encode) in &columns {
            match nulls {
                Some(nulls) if nulls.is_null(row) => out.put_i32(-1),
                _ => encode(row, &mut out),
            }
        }
    }
    out.into()
}

fn encoder(array: &dyn Array) -> Encoder<'_> {
    macro_rules! fixed {
        ($arrow:ty, $convert:expr) => {{
            let values = array.as_primitive::<$arrow>().values();
            Box::new(move |row, out| field(out, &$convert(values[row]).to_be_bytes()))
        }};
    }
    match array.data_type() {
        DataType::Int64 => fixed!(Int64Type, i64::from),
        DataType::Float64 => fixed!(Float64Type, f64::from),
        DataType::Date32 => fixed!(Date32Type, |days: i32| days.saturating_sub(EPOCH_DAYS)),
        DataType::Timestamp(..) => {
            fixed!(TimestampMicrosecondType, |time: i64| time.saturating_sub(EPOCH_MICROSECONDS))
        }
        DataType::Boolean => {
            let values = array.as_boolean();
            Box::new(move |row, out| field(out, &[values.value(row).into()]))
        }
        DataType::Decimal128(_, scale) => {
            let values = array.as_primitive::<Decimal128Type>().values();
            Box::new(move |row, out| numeric(out, values[row], scale.unsigned_abs()))
        }
        _ => {
            let values = array.as_string::<i32>();
            Box::new(move |row, out| field(out, values.value(row).as_bytes()))
        }
    }
}

fn field(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_i32(bytes.len() as i32);
    out.put_slice(bytes);
}

/// A `numeric` is digits in base 10,000, aligned at the point, and the place of the first of them.
fn numeric(out: &mut Vec<u8>, value: i128, scale: u8) {
    let (mut digits, mut count) = ([0_u16; 12], 0);
    let mut rest = value.unsigned_abs();
    let mut places = u32::from((scale + 3) % 4 + 1);
    while rest > 0 {
        let (base, filler) = (10_u32.pow(places), 10_u32.pow(4 - places));
        // Dividing 128 bits is several times slower, and seldom needed.
        let (quotient, digit) = match u64::try_from(rest) {
            Ok(small) => ((small / u64::from(base)).into(), (small % u64::from(base)) as u32),
            Err(_) => (rest / u128::from(base), (rest % u128::from(base)) as u32),
        };
        digits[count] = (digit * filler) as u16;
        (rest, places, count) = (quotient, 4, count + 1);
    }
    out.put_i32(8 + 2 * count as i32);
    out.put_i16(count as i16);
    out.put_i16(count as i16 - i16::from(scale.div_ceil(4)) - 1);
    out.put_u16(if value < 0 { 0x4000 } else { 0 });
    out.put_u16(scale.into());
    digits[..count].iter().rev().for_each(|digit| out.put_u16(*digit));
}
