//! What `check` finds.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::error::Error;
use crate::model::wording::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub severity: Severity,
    pub message: String,
}

impl Problem {
    pub fn error(file: &str, line: usize, message: impl Display) -> Self {
        Self { file: file.to_owned(), line, severity: Severity::Error, message: message.to_string() }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.is_error() { "" } else { "warning: " };
        write!(f, "{}:{}: {label}{}", self.file, self.line, self.message)
    }
}

/// One error that lists every problem, or none when there are only warnings.
pub fn refusal(problems: &[Problem]) -> Option<Error> {
    let errors: Vec<String> = problems.iter().filter(|problem| problem.is_error()).map(Problem::to_string).collect();
    let summary = format!("the project has {}", count(errors.len() as i64, "problem"));
    (!errors.is_empty()).then(|| Error::invalid(format!("{summary}\n{}", errors.join("\n"))))
}
