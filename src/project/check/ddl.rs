//! Checks the files under `ddl/`.

use super::connections::check_connection;
use super::findings::{Findings, at};
use crate::project::ddl::{DOWN, parts, path};
use crate::project::problem::Problem;
use crate::sql::script::split;

pub fn check(findings: &mut Findings<'_>) {
    let snapshot = &findings.project.snapshot;
    for file in snapshot.files.keys().filter(|file| file.starts_with("ddl/") && file.to_lowercase().contains(".sql")) {
        let Some((connection, name, _)) = parts(file) else {
            findings.error(
                at(file, ""),
                "a DDL file is called ddl/CONNECTION/0001_name.sql, and its down script 0001_name.down.sql",
            );
            continue;
        };
        check_connection(findings, file, "", connection);
        if !snapshot.files.contains_key(&path(connection, name)) {
            findings.error(at(file, ""), format!("this down script has no {name}.sql"));
        } else if !file.ends_with(DOWN)
            && [".down", "_down", "-down"].iter().any(|ending| {
                name.to_lowercase()
                    .strip_suffix(ending)
                    .is_some_and(|up| snapshot.files.contains_key(&path(connection, up)))
            })
        {
            findings.error(at(file, ""), format!("this would be applied as DDL; a down script's name ends in {DOWN}"));
        }
        let mut report = |line, message: &str| findings.problems.push(Problem::error(file, line, message));
        match snapshot.text(file).map(split) {
            None => report(1, "this file is not UTF-8 text; save it as UTF-8"),
            Some(Err((line, reason))) => report(line, &format!("the SQL cannot be read: {reason}")),
            Some(Ok(statements)) => {
                for statement in statements {
                    if statement.controls_transaction() {
                        report(
                            statement.line,
                            "a connection's DDL runs in one transaction, which Backroom opens and commits; take this statement out",
                        );
                    } else if statement.refuses_transaction() {
                        report(
                            statement.line,
                            "this cannot run in a transaction; make it a SQL job with `transaction = false`",
                        );
                    } else if let Some(name) = statement.params().next() {
                        report(statement.line, &format!("DDL takes no parameters, so `:{name}` is not filled in"));
                    }
                }
            }
        }
    }
}
