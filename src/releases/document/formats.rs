//! Writes a document in each of its formats.

use askama::Template;

use super::structure::{Block, Document};
use super::{markdown, word};
use crate::model::error::{Error, Result};
use crate::model::words::words;

words! {
    pub enum Format {
        Html,
        Md,
        Docx,
        Json,
    }
}

/// It stands alone, and loads nothing.
#[derive(Template)]
#[template(path = "release_document.html")]
struct Page<'a> {
    document: &'a Document,
}

impl Format {
    pub fn write(self, document: &Document) -> Result<Vec<u8>> {
        match self {
            Self::Html => Ok(Page { document }.render().map_err(Error::internal)?.into()),
            Self::Md => Ok(markdown::write(document).into()),
            Self::Docx => word::write(document),
            Self::Json => Ok((serde_json::to_string_pretty(document)? + "\n").into()),
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Html => "text/html; charset=utf-8",
            Self::Md => "text/markdown; charset=utf-8",
            Self::Docx => "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
            Self::Json => "application/json",
        }
    }
}
