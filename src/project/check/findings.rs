//! Collects problems, and finds the line of each.

use std::fmt::Display;

use crate::model::error::Result;
use crate::project::contents::Project;
use crate::project::document::line_of;
use crate::project::problem::{Problem, Severity};

pub struct Findings<'a> {
    pub project: &'a Project,
    pub problems: Vec<Problem>,
}

/// A key in a file, such as `steps.2.after`.
#[derive(Clone)]
pub struct Place<'a> {
    file: &'a str,
    key: String,
    mention: Option<String>,
}

pub fn at(file: &str, key: impl Display) -> Place<'_> {
    Place { file, key: key.to_string(), mention: None }
}

impl Place<'_> {
    /// Narrows a value of several lines to the one that holds this text.
    pub fn mentioning(self, text: impl Display) -> Self {
        Self { mention: Some(text.to_string()), ..self }
    }
}

impl<'a> Findings<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, problems: Vec::new() }
    }

    pub fn error(&mut self, place: Place<'_>, message: impl Display) {
        self.add(Severity::Error, place, message);
    }

    pub fn warn(&mut self, place: Place<'_>, message: impl Display) {
        self.add(Severity::Warning, place, message);
    }

    /// Reports the error, if there is one.
    pub fn expect<T>(&mut self, place: Place<'_>, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error(place, error)).ok()
    }

    fn add(&mut self, severity: Severity, place: Place<'_>, message: impl Display) {
        let content = self.project.snapshot.files.get(place.file).map_or(&[][..], |file| &file.content);
        let line = line_of(content, &place.key, place.mention.as_deref());
        self.problems.push(Problem { severity, ..Problem::error(place.file, line, message) });
    }
}
