//! Value for value, from either kind of warehouse into either.

use crate::support::database::Backend;
use crate::support::project::Project;
use arrow::util::display::array_value_to_string;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

const TABLE: &str = r#"create table odd (id bigint primary key, "a, ""b""" text, exact numeric(12,4), ratio double precision, flag boolean, day date, wall timestamp, instant timestamptz"#;
const ROWS: &str = r#"insert into odd (id, "a, ""b""", exact, ratio, flag, day, wall, instant) values
    (1, null, null, null, null, null, null, null),
    (2, '', -0.0001, 0.1, true, '0001-01-01', '2024-02-29 23:59:59.999999', '2024-03-31 01:30:00.500+00:00'),
    (3, ' "x",
\. é😀 ', 99999999.9999, 1.7976931348623157e308, false, '9999-12-31', '1900-01-01 00:00:00', '1880-01-01 00:00:00+00:00'),
    (-9223372036854775807, '007', 5, 5e-324, null, null, null, null), (5, '\x00', 1.5, 2, null, null, null, null), (6, 'NULL', 0, -1e-7, null, null, null, null)"#;

/// Gives a project with nothing but the bag, and the table `back`.
fn carry(from: &Project, to: Backend) -> Project {
    let (bag, other) = (from.archived_by("archive create --table odd --to vault"), Project::on(to));
    other.copy_in(&from.path(&bag), "bag");
    other.ok("archive restore --yes bag --table odd");
    other
}

fn filled(backend: Backend) -> Project {
    let project = Project::on(backend);
    project.write("backroom.toml", "name = 'trial'\nenvironments = ['dev', 'prod']\ntimezone = 'Europe/Amsterdam'");
    let (own, values) = match backend {
        Backend::Sqlite => ("wide decimal_blob(38,10), bytes blob", "bytes = x'00ff0a'"),
        Backend::Postgres => ("wide numeric(38,10), bytes bytea", r"bytes = '\x00ff0a'"),
    };
    for sql in [
        &format!("{TABLE}, {own})"),
        ROWS,
        &format!("update odd set wide = '1234567890123456789012345678.0123456789', {values} where id = 2"),
    ] {
        project.warehouse().rows(sql);
    }
    project
}

fn all(project: &Project) -> Vec<String> {
    project.warehouse().rows("select * from odd order by id")
}

#[test]
fn sqlite_gets_back_each_value_in_its_own_storage_class() {
    let project = filled(Backend::Sqlite);
    project.warehouse().rows("alter table odd add column anything");
    project
        .warehouse()
        .rows("update odd set anything = case id when 1 then 1 when 2 then '1' when 3 then 1.0 when 5 then x'31' end");
    let (other, classes) =
        (carry(&project, Backend::Sqlite), "select typeof(anything), typeof(exact), hex(bytes) from odd order by id");
    assert_eq!((all(&other), other.warehouse().rows(classes)), (all(&project), project.warehouse().rows(classes)));
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn rows_come_back_the_same_by_way_of_the_other_warehouse() {
    for (home, away) in [(Backend::Sqlite, Backend::Postgres), (Backend::Postgres, Backend::Sqlite)] {
        let project = filled(home);
        assert_eq!(all(&carry(&carry(&project, away), home)), all(&project));
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn postgresqls_own_types_are_kept() {
    let project = filled(Backend::Postgres);
    project.warehouse().rows(r#"create type mood as enum ('calm');
        alter table odd add j jsonb, add list int[], add span interval, add pad char(4), add small real, add free numeric, add m mood;
        update odd set j = '{"a": [1, "x"]}', list = '{1,NULL}', span = '-1 mon 2 days 00:00:03', pad = 'a', small = 0.1, free = 'NaN', m = 'calm', ratio = 'NaN', day = 'infinity' where id = 1"#);
    assert_eq!(all(&carry(&project, Backend::Postgres)), all(&project));
    assert_eq!(
        carry(&project, Backend::Sqlite).warehouse().value("select free, ratio, day, list from odd where id = 1"),
        "NaN|NaN|infinity|{1,NULL}"
    );
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_value_that_would_be_rounded_restores_nothing() {
    let (project, other) = (filled(Backend::Sqlite), Project::on(Backend::Postgres));
    project.warehouse().rows("update odd set exact = 1.23456 where id = 1");
    other.copy_in(&project.path(&project.archived_by("archive create --table odd --to vault")), "bag");
    other.call("archive restore --yes bag --table odd").refused(1, "would not keep every value");
    assert!(!other.warehouse().has_table("odd"));
}

#[test]
fn a_restore_touches_no_rows_and_takes_no_damaged_bag() {
    let project = Project::new();
    let bag = project.with_sales("").archived_by("archive create --table sales --to vault --where id<3");
    project.call(&format!("archive restore --yes {bag} --table sales")).refused(1, "has rows already");
    project.ok(&format!("archive restore --yes {bag} --table old_items --dimension items"));
    assert_eq!(project.warehouse().value("select sku from old_items"), "nail");
    project
        .sh(&format!("mv {bag}/data/rows/sales.csv outside.csv; ln -s \"$PWD/outside.csv\" {bag}/data/rows/sales.csv"));
    project.call(&format!("archive restore --yes {bag} --table back")).refused(1, "is not followed");
    assert!(!project.warehouse().has_table("back"));
}

/// Each column's type, and its value in the row whose ID is 2.
fn in_parquet(project: &Project, bag: &str) -> Vec<String> {
    let file = std::fs::File::open(project.path(&format!("{bag}/data/rows/odd.parquet"))).unwrap();
    let batch = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap().next().unwrap().unwrap();
    let row = (0..6).find(|row| array_value_to_string(batch.column(0), *row).unwrap() == "2").unwrap();
    assert_eq!((batch.num_rows(), batch.column(1).null_count()), (6, 1));
    batch
        .columns()
        .iter()
        .map(|column| format!("{} {}", column.data_type(), array_value_to_string(column, row).unwrap()))
        .collect()
}

on_both_databases!(parquet_has_the_types_that_hold_every_value);

fn parquet_has_the_types_that_hold_every_value(project: &Project) {
    let project = filled(project.backend());
    let typed = in_parquet(&project, &project.archived_by("archive create --table odd --to vault --parquet"));
    let expected = [
        "Int64 2",
        "Utf8 ",
        "Decimal128(12, 4) -0.0001",
        "Float64 0.1",
        "Boolean true",
        "Date32 0001-01-01",
        "Timestamp(µs) 2024-02-29T23:59:59.999999",
        "Timestamp(µs, \"UTC\") 2024-03-31T01:30:00.500Z",
        "Decimal128(38, 10) 1234567890123456789012345678.0123456789",
        "Binary 00ff0a",
    ];
    assert_eq!(typed, expected);
    project.warehouse().rows("update odd set day = 'infinity', exact = 'NaN' where id = 6");
    project.ok("archive create --table odd --to vault");
    let migrated = project.ok("archive refresh 2 --parquet");
    let bag = format!("vault/{}", migrated["name"].as_str().unwrap());
    let widened = in_parquet(&project, &bag);
    assert_eq!([&widened[2], &widened[3], &widened[5]], ["Utf8 -0.0001", expected[3], "Utf8 0001-01-01"]);
    project.ok(&format!("archive restore --yes {bag} --table back"));
    project.call("archive refresh 3 --parquet").refused(1, "as Parquet already");
}
