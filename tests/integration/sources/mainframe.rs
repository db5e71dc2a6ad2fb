//! Records that a COBOL copybook describes, and public files against the values that their makers expect.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::RawValue;

use super::{fails_with, replacing};
use crate::support::project::Project;

type Row = BTreeMap<String, String>;

const ORDERS: &str = "
       01  ORDER-RECORD.
           05  KIND            PIC X.
               88  IS-A-SALE   VALUE 'S'.
           05  PLACED-ON       PIC 9(6).
           05  SALE.
               10  AMOUNT      PIC S9(3)V99 COMP-3.
           05  REFUND REDEFINES SALE.
               10  REASON      PIC X(3).
           05  LINE-COUNT      PIC S9(4) COMP.
           05  QUANTITY        PIC S99 OCCURS 1 TO 2 DEPENDING ON LINE-COUNT.
";

#[test]
fn variable_records_with_redefines_occurs_and_two_digit_years() {
    let project = Project::new();
    let source = "file = 'in.dat'\ncopybook = 'copybooks/orders.cpy'\nframing = 'variable'\ncentury_window = 1950
        when = { SALE = 'KIND = S', REFUND = 'KIND = R' }
        columns = [{ name = 'placed_on', type = 'date', format = '%y%m%d' }, 'amount decimal(5,2)', 'reason', 'quantity_1 int', 'quantity_2 int']";
    let sale = "00140000 e2 f0f5f0f1f0f2 12345d 0002 f0c1 f1d2";
    let refund = "00120000 d9 f9f9f1f2f3f1 c1c2c3 0001 f0f7";
    let records = |parts: &[&str]| project.write("in.dat", hex::decode(parts.concat().replace(' ', "")).unwrap());
    replacing(&project, source).write("copybooks/orders.cpy", ORDERS);
    records(&[sale, refund]).ok("run j");
    assert_eq!(
        project.warehouse().rows("select placed_on, amount, reason, quantity_1, quantity_2 from t"),
        ["2005-01-02|-123.45|NULL|1|-12", "1999-12-31|NULL|ABC|7|NULL"]
    );

    fails_with(records(&[refund, &sale.replace("12345d", "1f345d")]), "record 2");
    fails_with(records(&[refund, &sale[..sale.len() - 2]]), "record 2");
    project.write("copybooks/orders.cpy", ORDERS.replace("REDEFINES SALE", "REDEFINES SAIL"));
    assert!(project.call("check").exited(2).stdout.contains("SAIL"));
}

fn with_public(folder: &str) -> Project {
    let project = Project::new();
    project.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(folder), "");
    project
}

/// Through a CSV file, which keeps every digit.
fn rows_of(project: &Project, source: &str) -> Vec<Row> {
    project.job("j", &format!("load.max_rejects = 2\nload.into.file = 'out.csv'\n[load.from.s]\n{source}")).ok("run j");
    csv::Reader::from_path(project.path("out.csv")).unwrap().deserialize().map(Result::unwrap).collect()
}

/// Numbers without the zeros that say nothing, and text without its control characters and spaces.
fn plain(value: &str) -> String {
    let value = value.replace(|c: char| c.is_control() || c.is_whitespace(), "");
    match value.parse::<f64>() {
        Ok(0.0) => String::new(),
        Ok(_) if value.contains('.') => value.trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => value,
    }
}

#[track_caller]
fn assert_as_expected(rows: &[Row], json_lines: &str) {
    assert!(!json_lines.is_empty() && rows.len() >= json_lines.lines().count());
    for (row, line) in rows.iter().zip(json_lines.lines()) {
        let expected: BTreeMap<String, Box<RawValue>> = serde_json::from_str(line).unwrap();
        for (name, value) in expected.iter().filter(|(name, _)| !["File_Id", "Record_Id"].contains(&name.as_str())) {
            let (ours, theirs) =
                (&row[&name.to_lowercase()], serde_json::from_str(value.get()).unwrap_or(value.get().to_owned()));
            if name.contains("FLOAT")
                || name.contains("DOUBLE")
                || value.get().contains('E') && !value.get().starts_with('"')
            {
                assert_eq!(ours.parse::<f32>(), theirs.parse::<f32>(), "{name}");
            } else {
                assert_eq!(plain(ours), plain(&theirs), "{name} in {line:.40}");
            }
        }
    }
}

#[test]
#[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
fn cobrixs_files_give_its_values() {
    let project = with_public("mainframe/cobrix");
    let read = |file: &str, copybook: &str, more: &str| {
        rows_of(&project, &format!("file = '{file}'\ncopybook = '{copybook}.cob'\n{more}"))
    };
    assert_as_expected(&read("test3_data/*", "test3_copybook", ""), &project.read("test3_expected/test3.txt"));

    let mut every_type = read("test6_data/*", "test6_copybook", "floats = 'ieee'");
    every_type.sort_by_key(|row| row["id"].parse::<u32>().unwrap());
    assert_as_expected(&every_type, &project.read("test6_expected/test6.txt"));

    for (page, expected) in [("cp037", "cp037_ext"), ("cp273", "cp273"), ("cp500", "cp500"), ("cp1140", "cp1140")] {
        let rows = read("test9_data/*", "test9_copybook", &format!("encoding = '{page}'"));
        assert_as_expected(&rows, &project.read(&format!("test9_expected/test9_{expected}.txt")));
    }

    // Its last records have letters for digits, which Cobrix takes for NULL, and a load rejects.
    let sound: Vec<String> =
        project.read("test19_display_num_expected/test19.txt").lines().take(5).map(str::to_owned).collect();
    assert_as_expected(&read("test19_display_num/*", "test19_display_num", ""), &sound.join("\n"));
}

#[test]
#[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
fn carddemos_files_equal_their_ascii_twins_but_for_the_known_records() {
    let project = with_public("mainframe/carddemo");
    for (name, copybook, differing) in
        [("acctdata", "CVACT01Y", Some(49)), ("discgrp", "CVTRA02Y", Some(34)), ("trantype", "CVTRA03Y", None)]
    {
        let read = |file: String, more: &str| {
            rows_of(&project, &format!("file = 'data/{file}'\ncopybook = 'cpy/{copybook}.cpy'\n{more}"))
        };
        let ebcdic = read(format!("EBCDIC/*.{}.PS", name.to_uppercase()), "");
        let ascii = read(format!("ASCII/{name}.txt"), "encoding = 'ascii'");
        assert!(ebcdic.len() == ascii.len() && ascii.len() >= 7);
        let unlike =
            (1..).zip(ebcdic.iter().zip(&ascii)).filter(|(_, (one, other))| one != other).map(|(number, _)| number);
        assert_eq!(Vec::from_iter(unlike), Vec::from_iter(differing), "{name}");
    }
}

#[test]
#[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
fn csvkits_files_of_fixed_width_give_its_values() {
    let project = with_public("fixed-width");
    let column = |row: Row| {
        format!(
            "{{ name = '{}', start = {}, width = {} }},",
            row["column"],
            row["start"].parse::<u8>().unwrap() + 1,
            row["length"]
        )
    };
    let columns: String = rows_of(&project, "file = 'testfixed_schema.csv'").into_iter().map(column).collect();
    let expected = rows_of(&project, "file = 'testfixed_converted.csv'");
    for file in ["testfixed", "testfixed_skip_lines"] {
        assert_eq!(rows_of(&project, &format!("file = '{file}'\ncolumns = [{columns}]")), expected);
    }
}
