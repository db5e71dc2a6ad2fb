//! Damages valid files and copybooks at random. A reader may refuse them, but must end, and account for every record.
//!
//! `BACKROOM_FUZZ_ROUNDS` makes it a long run.

use std::io::Cursor;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::files::table_file::TableFile;
use crate::model::control::{Pattern, claims_by_custom};
use crate::model::definition::source::LoadSource;
use crate::model::error::Fault;

const COLUMNS: &str = "columns = ['id int', 'amount decimal(9,2)', 'at timestamp', 'note']";
const COPYBOOK: &str = "000100 01 R.\n 05 KIND PIC X.\n 05 N PIC 9.\n 05 A PIC S9(3)V9 COMP-3.\n 05 B REDEFINES A PIC X(3).\n 05 T OCCURS 0 TO 2 DEPENDING ON N.\n  10 C PIC S9(4) COMP SYNC.\n  10 D PIC $Z9.9CR.\n 05 E PIC SPP9 SIGN LEADING SEPARATE.\n 05 F COMP-1.\n  88 OK VALUE 'A. B'.\n";
const PIECES: [&[u8]; 24] = [
    b"\"",
    b",",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xc3\xa9",
    b" ",
    b".",
    b"-",
    b"9",
    b"99999999999",
    b"{",
    b"}",
    b"<",
    b"</a>",
    b"&",
    b"(",
    b"P",
    b"V",
    b" OCCURS 9 ",
    b" 01 ",
    b"\\u",
    b":",
];

fn samples() -> Vec<(String, Vec<u8>)> {
    let fixed = "format = 'fixed'\ncolumns = [{ name = 'id', type = 'decimal(5,2)', width = 3, format = 'implied' }, { name = 'note', width = 4 }]";
    let copybook = "copybook = 'c'\nwhen = { A = 'KIND = A' }";
    let record = b"\xc1\xf1\x01\x23\x4d\0\0\x07\x5b\x40\xf1\x4b\xf5\xc3\xd9\x60\xf3\x41\x10\0\0";
    [
        (
            format!("{COLUMNS}\ntrailer = 'T,{{rows}}'"),
            b"Title\n\nid,amount,at,note\n1,\"1,234.50\",5/29/2024 2:30 PM,\"a\"\"b\"\n2,(7.5),2024-05-29,\nT,2\n"
                .to_vec(),
        ),
        (String::new(), b"a;b\n1;x\n2;\"y\n\"\n".to_vec()),
        (fixed.to_owned(), "12}café\n001x\n".into()),
        (format!("{fixed}\nrecord_length = 7\nencoding = 'cp037'"), b"\xf1\xf2\xd0\x81\x82\x83\x84".repeat(3)),
        (
            format!("format = 'jsonl'\n{COLUMNS}"),
            b"{\"id\":1,\"amount\":1e2,\"note\":{\"a\":[1]}}\n{\"at\":\"2024-05-29T10:00:00\",\"note\":\"\\u00e9\"}\n"
                .to_vec(),
        ),
        (
            "format = 'xml'".to_owned(),
            b"<?xml version='1.0'?><r><a id='1'><b>x &amp; &#233;</b><c><d/></c></a><a><b><![CDATA[y]]></b></a></r>"
                .to_vec(),
        ),
        (format!("{copybook}\nframing = 'variable'"), [b"\0\x19\0\0", &record[..]].concat().repeat(2)),
        (format!("{copybook}\nrecord_length = 21"), record.repeat(2)),
    ]
    .into()
}

fn damage(random: &mut ChaCha8Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.random_range(0..4) {
        let (at, other) = (random.random_range(0..=bytes.len()), random.random_range(0..sample.len()));
        let end = bytes.len().min(at + random.random_range(0..4));
        match random.random_range(0..8) {
            0 => bytes.truncate(at),
            1 | 2 => drop(bytes.splice(at..end, [random.random()])),
            3 => drop(bytes.splice(at..at, sample[other..].iter().copied().take(30))),
            _ => drop(bytes.splice(at..end, PIECES.choose(random).unwrap().iter().copied())),
        }
    }
    bytes
}

#[test]
fn readers_survive_damaged_files() {
    let rounds = std::env::var("BACKROOM_FUZZ_ROUNDS").map_or(600, |rounds| rounds.parse().unwrap());
    let mut random = ChaCha8Rng::seed_from_u64(rounds);
    for (settings, sample) in samples() {
        let (mut source, mut rows): (LoadSource, _) = (toml::from_str(&settings).unwrap(), 0);
        for _ in 0..rounds {
            let bytes = damage(&mut random, &sample);
            source.copybook_text =
                Some(String::from_utf8_lossy(&damage(&mut random, COPYBOOK.as_bytes())).into_owned());
            let read = TableFile::of_stream("f", Box::new(Cursor::new(bytes.clone())), &source).and_then(|mut file| {
                let (mut given, mut rejected) = (0, 0);
                while let Some(batch) = file.next_batch(&mut |_| {
                    rejected += 1;
                    Ok(())
                })? {
                    given += batch.num_rows() as i64;
                }
                assert_eq!((file.rows_read, file.rows_rejected), (given + rejected, rejected), "{bytes:?}");
                Ok(given)
            });
            assert!(read.as_ref().err().is_none_or(|error| error.fault == Fault::Invalid), "{read:?} for {bytes:?}");
            rows += read.unwrap_or(0) as u64;
        }
        assert!(rows > rounds / 20, "only {rows} rows with {settings}");
    }
}

#[test]
fn control_lines_survive_damage() {
    let (mut random, mut claims) = (ChaCha8Rng::seed_from_u64(2), 0);
    for _ in 0..200 {
        let [pattern, line] = [&b"T*|{rows:3}{amount}"[..], b"Tx|0121.5\nrows: 3"]
            .map(|text| String::from_utf8_lossy(&damage(&mut random, text)).into_owned());
        claims += Pattern::parse(&pattern)
            .ok()
            .and_then(|pattern| pattern.read(line.lines().next()?))
            .map_or(0, |found| found.len());
        claims += claims_by_custom(&line, &[], "f").0.len();
    }
    assert!(claims > 100, "{claims}");
}
