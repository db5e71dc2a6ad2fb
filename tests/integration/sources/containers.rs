//! Zip archives and workbooks, and the limits on what a small file may unfold to.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{fails_with, replacing};
use crate::support::project::Project;

fn zipped(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Its second sheet, `Orders`, has these rows. Style 1 is a date.
pub fn workbook(rows: &str) -> Vec<u8> {
    let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |id, kind, target| format!("<Relationship Id='{id}' Type='{kinds}/{kind}' Target='{target}'/>");
    let sheets =
        relation("a", "worksheet", "worksheets/sheet1.xml") + &relation("b", "worksheet", "worksheets/sheet2.xml");
    zipped(&[
        ("_rels/.rels", &format!("<Relationships>{}</Relationships>", relation("w", "officeDocument", "xl/workbook.xml"))),
        ("xl/workbook.xml", &format!("<workbook xmlns:r='{kinds}'><sheets><sheet name='Notes' sheetId='1' r:id='a'/><sheet name='Orders' sheetId='2' r:id='b'/></sheets></workbook>")),
        ("xl/_rels/workbook.xml.rels", &format!("<Relationships>{sheets}</Relationships>")),
        ("xl/styles.xml", "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs></styleSheet>"),
        ("xl/sharedStrings.xml", "<sst><si><t>Order ID</t></si><si><t>Due</t></si><si><t>Amount</t></si><si><t>Report</t></si></sst>"),
        ("xl/worksheets/sheet1.xml", "<worksheet><sheetData/></worksheet>"),
        ("xl/worksheets/sheet2.xml", &format!("<worksheet><sheetData><row r='1'><c r='A1' t='s'><v>3</v></c></row>
            <row r='3'><c r='B3' t='s'><v>0</v></c><c r='C3' t='s'><v>1</v></c><c r='D3' t='s'><v>2</v></c></row>{rows}</sheetData></worksheet>")),
    ])
}

#[test]
fn a_workbook_gives_the_values_that_its_cells_show() {
    let project = Project::new();
    let source = |sheet: &str| {
        format!("file = 'in.xlsx'\nsheet = '{sheet}'\ncolumns = ['order_id int', 'due date', 'amount decimal(8,2)']")
    };
    let rows = "<row r='4'><c r='B4'><v>1</v></c><c r='C4' s='1'><v>45441</v></c><c r='D4'><f>0.1+0.2</f><v>0.30000000000000004</v></c></row>
        <row r='6'><c r='B6'><v>2</v></c><c r='D6' t='inlineStr'><is><t>1,234.50</t></is></c></row>";
    replacing(&project, &source("Orders")).write("in.xlsx", workbook(rows)).ok("run j");
    assert_eq!(project.warehouse().rows("select order_id, due, amount from t"), ["1|2024-05-29|0.3", "2|NULL|1234.5"]);

    project.write("in.xlsx", workbook("<row r='4'><c r='B4'><v>1</v></c><c r='D4' t='e'><v>#DIV/0!</v></c></row>"));
    fails_with(&project, "row 4");
    fails_with(
        replacing(&project, "file = 'in.xlsx'\nsheet = 'Orders'\ncolumns = ['amount']"),
        "`#DIV/0!` is not a valid value",
    );
    project.write("in.xlsx", workbook("<row r='4'><c r='D4'><f>1+1</f><v></v></c></row>"));
    fails_with(&project, "a formula with no saved result");
    fails_with(replacing(&project, &source("Order")), "`Orders`");
    fails_with(project.write("in.xlsx", "order_id,due,amount\n"), "in.xlsx");
}

#[test]
fn a_zip_archive_gives_its_files_or_those_that_a_pattern_names() {
    let project = Project::new();
    let members = [("b.csv", "n\n2\n"), ("in/a.csv", "n\n1\n"), ("__MACOSX/._b.csv", "\0"), ("read me.txt", "Hello\n")];
    let archive = zipped(&members);
    replacing(&project, "file = 'in.zip'\nmember = '*.csv'\ncolumns = ['n int']").write("in.zip", &archive).ok("run j");
    assert_eq!(project.warehouse().rows("select n from t order by n"), ["1", "2"]);

    fails_with(replacing(&project, "file = 'in.zip'\ncolumns = ['n int']"), "say which to read with `member`");
    fails_with(replacing(&project, "file = 'in.zip'\nmember = '*.xml'"), "*.xml");
    fails_with(project.write("in.zip", &archive[..archive.len() / 2]), "in.zip");
}

#[test]
fn a_file_that_unfolds_without_end_is_refused() {
    let project = Project::new();
    let [header, row] = ["n,pad\n".to_owned(), format!("1,{}\n", "x".repeat(1 << 20))]
        .map(|text| zstd::encode_all(text.as_bytes(), 1).unwrap());
    replacing(&project, "file = 'in.csv.zst'\ncolumns = ['n']")
        .write("in.csv.zst", [header, row.repeat(4000)].concat());
    fails_with(&project, "`max_expansion`");
}

#[test]
fn a_record_past_the_limit_is_refused_in_every_format() {
    let project = Project::new();
    let long = "x".repeat(17 << 20);
    for (name, content) in [
        ("in.csv", format!("a\n{long}\n")),
        ("in.jsonl", format!("{{\"a\":\"{long}\"}}\n")),
        ("in.xml", format!("<r><o><a>{long}</a></o></r>")),
    ] {
        fails_with(replacing(&project, &format!("file = '{name}'")).write(name, content), "16 MiB");
    }
}
