//! What a statement of DDL is about.

use super::script::Statement;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Tables,
    Security,
    Packages,
}

pub fn topic(statement: &Statement) -> Topic {
    match (statement.verb(), statement.object()) {
        ("grant" | "revoke", _) | (_, "role" | "user" | "group" | "policy" | "default") => Topic::Security,
        ("alter", _)
            if statement.has_word("security")
                || (statement.has_word("owner") && statement.has_word("to") && !statement.has_word("rename")) =>
        {
            Topic::Security
        }
        (_, "function" | "procedure" | "trigger" | "aggregate" | "extension" | "routine") => Topic::Packages,
        _ => Topic::Tables,
    }
}

/// SQLite has no users, stored functions or comments on objects. Its own triggers are not PostgreSQL's.
pub fn is_foreign_to_sqlite(statement: &Statement) -> bool {
    let is_its_own_trigger = statement.object() == "trigger"
        && !statement.has_word(if statement.verb() == "drop" { "on" } else { "execute" });
    match statement.verb() {
        "comment" | "grant" | "revoke" => true,
        "create" | "alter" | "drop" => topic(statement) != Topic::Tables && !is_its_own_trigger,
        _ => false,
    }
}
