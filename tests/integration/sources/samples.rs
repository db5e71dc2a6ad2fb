//! `job create --sample`.

use super::containers::workbook;
use crate::support::assert_has;
use crate::support::project::{Project, each};

#[test]
fn it_proposes_a_job_that_loads_the_sample() {
    let project = Project::new();
    let sample = "\u{feff}Order ID;Post Code;Due;Amount;Paid\r\n1;01234;29.05.2024;1.234,50;yes\r\n2;99999;03.04.2024;N/A;no\r\n";
    let proposal = project.write("in/orders.csv", sample).ok("job create orders --sample in/orders.csv");
    assert_eq!(each(&proposal["columns"], "name"), "order_id post_code due amount paid");
    project.ok("run orders");
    assert_eq!(
        project.warehouse().rows("select order_id, post_code, due, amount, paid from orders"),
        ["1|01234|2024-05-29|1234.5|1", "2|99999|2024-04-03|NULL|0"]
    );
    project.call("job create orders --sample in/orders.csv").refused(1, "already has");
}

#[test]
fn ebcdic_is_not_taken_for_a_western_text() {
    let project = Project::new();
    project.write("cards.dat", b"\xF0\xF0\xF1\xC1\xC2\x40\x40".repeat(50));
    project.call("job create cards --sample cards.dat").refused(2, "looks like EBCDIC");
    project.write("names.csv", b"n;name\n1;\xF1\xF2\xF0\xEE\xF3\xF1\xF2\n").ok("job create names --sample names.csv");
}

#[test]
fn it_says_what_the_sample_does_not_settle() {
    let project = Project::new();
    project.write("a.csv", b"due,name,born,at,land,n\n03/04/2025,Zo\xeb,25/05/55,13:05:45,NA,NA\n03/04/2025,Al,24/06/62,14:10:50,DE,1.000\n").ok("job create a --sample a.csv");
    let definition = project.read("jobs/a.toml");
    for doubt in [
        "windows-1252 is a guess",
        "%d/%m/%Y",
        "`century_window`",
        "\"at\",",
        "`NA` in the text of `land`",
        "such as 1.234",
    ] {
        assert_has(&definition, doubt);
    }
}

#[test]
fn it_reads_other_formats() {
    let project = Project::new();
    project.write(
        "a.xlsx",
        workbook("<row r='4'><c r='B4'><v>7</v></c><c r='C4' s='1'><v>45441</v></c><c r='D4'><v>2.5</v></c></row>"),
    );
    project.write("b.jsonl", r#"{"order": {"id": 7}, "due": "2024-05-29", "amount": 2.5}"#);
    project.write("c.xml", "<all><one order_id='7'><due>2024-05-29</due><amount>2.5</amount></one></all>");
    for (name, sample) in [("a", "a.xlsx --sheet Orders"), ("b", "b.jsonl"), ("c", "c.xml")] {
        let proposal = project.ok(&format!("job create {name} --sample {sample}"));
        assert_has(&each(&proposal["columns"], "type"), "int date decimal(");
        project.ok(&format!("run {name}"));
        assert_eq!(project.warehouse().value(&format!("select order_id, due, amount from {name}")), "7|2024-05-29|2.5");
    }
}
