//! A document, as it is frozen and as its JSON has it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::batch_id::BatchId;
use crate::model::moment::Moment;
use crate::model::version::{ChangeType, Version};
use crate::releases::approval::Approval;
use crate::releases::diff::Change;
use crate::releases::parameters::ParameterEdit;
use crate::releases::scorecard::card::Scorecard;

pub const FORMAT: u32 = 1;

/// `sections` is the document as people read it. The rest is the same for programs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    pub format: u32,
    pub title: String,
    pub version: Version,
    pub source: String,
    pub target: String,
    pub replaces: Option<Version>,
    pub tag: String,
    pub commit: String,
    pub snapshot: String,
    pub change_type: ChangeType,
    pub change_requests: Vec<String>,
    pub last_modified: Moment,
    /// Null in a draft.
    pub promoted_at: Option<Moment>,
    /// What an approval is bound to.
    pub binding: String,
    pub approvals: Vec<Approval>,
    /// Every emergency override that this release has had, in words.
    pub overrides: Vec<String>,
    pub changes: Vec<Change>,
    pub parameters: Vec<ParameterEdit>,
    /// Each job, and why.
    pub affected: BTreeMap<String, String>,
    pub marts: Vec<String>,
    pub evidence: BTreeMap<String, BatchId>,
    /// By connection, the DDL that is run, in order.
    pub ddl: BTreeMap<String, Vec<String>>,
    pub drift: Vec<String>,
    pub scorecard: Scorecard,
    /// Where its links start.
    pub url: String,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Section {
    pub id: String,
    pub title: String,
    /// A step of the procedure.
    pub is_step: bool,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(String),
    /// What a reader must not miss.
    Warning(String),
    List(Vec<String>),
    Facts(Vec<(String, String)>),
    Table {
        headings: Vec<String>,
        rows: Vec<Vec<Cell>>,
    },
    Code {
        caption: String,
        text: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cell {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Block {
    /// None without rows.
    pub fn table<C: Into<Cell>, const N: usize>(
        headings: [&str; N],
        rows: impl IntoIterator<Item = [C; N]>,
    ) -> Option<Self> {
        let rows: Vec<Vec<Cell>> = rows.into_iter().map(|row| row.map(Into::into).into()).collect();
        (!rows.is_empty()).then(|| Self::Table { headings: headings.map(str::to_owned).into(), rows })
    }

    pub fn list(items: impl IntoIterator<Item = String>) -> Option<Self> {
        Some(Vec::from_iter(items)).filter(|items| !items.is_empty()).map(Self::List)
    }
}

impl Section {
    /// One with nothing in it says so.
    pub fn new(title: &str, blocks: impl IntoIterator<Item = Block>, if_empty: &str) -> Self {
        let mut blocks: Vec<Block> = blocks.into_iter().collect();
        blocks.extend(blocks.is_empty().then(|| Block::Text(if_empty.to_owned())));
        Self { id: title.to_lowercase().replace(' ', "-"), title: title.to_owned(), is_step: false, blocks }
    }
}

impl Document {
    pub fn folder(&self) -> String {
        format!("releases/{}/{}", self.version, self.target)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.sections
            .iter()
            .flat_map(|section| &section.blocks)
            .filter_map(|block| if let Block::Warning(text) = block { Some(text) } else { None })
    }

    pub fn section_mut(&mut self, id: &str) -> Option<&mut Vec<Block>> {
        Some(&mut self.sections.iter_mut().find(|section| section.id == id)?.blocks)
    }
}
