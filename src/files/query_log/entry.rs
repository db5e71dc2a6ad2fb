//! What one entry of a log tells.

use crate::model::moment::Moment;

/// None for a heading or a blank line. The error says how it is damaged, and quotes no SQL.
pub type Found = Result<Option<Entry>, String>;

pub struct Entry {
    pub at: Moment,
    /// None for anything else that a server logs.
    pub statement: Option<Statement>,
}

pub struct Statement {
    pub sql: String,
    pub user: String,
    pub database: Option<String>,
    pub application: Option<String>,
    /// Its session and its number in that, where the log gives them.
    pub serial: Option<String>,
}
