//! What a promotion writes on a document.

use chrono_tz::Tz;

use super::structure::{Block, Cell, Document};
use crate::model::listing::cell;
use crate::model::moment::Moment;
use crate::repository::moves::MoveRow;

pub const STATUS: &str = "Status";
pub const MODIFIED: &str = "Last modified date";

/// Adds only what the promotion itself has brought about.
pub fn freeze(document: &mut Document, promotion: &MoveRow, at: Moment, zone: Tz) {
    (document.promoted_at, document.last_modified) = (Some(at), at);
    note_override(document, promotion, zone);
    if let Some(blocks) = document.section_mut("release") {
        for (label, value) in blocks
            .iter_mut()
            .filter_map(|block| if let Block::Facts(facts) = block { Some(facts) } else { None })
            .flatten()
        {
            match label.as_str() {
                STATUS => *value = format!("Promoted to {}, and frozen", promotion.environment),
                MODIFIED => *value = at.local(zone),
                _ => {}
            }
        }
    }
    let runs: Vec<String> = promotion.details.0.runs.iter().map(ToString::to_string).collect();
    let note = if runs.is_empty() {
        "No DDL was run.".to_owned()
    } else {
        format!("The DDL has the batch ID {}.", runs.join(", "))
    };
    if let Some(Block::Table { rows, .. }) = document.section_mut("sign-offs").and_then(|blocks| blocks.last_mut()) {
        rows.pop();
        rows.push(
            [
                "Promoted by".to_owned(),
                promotion.actor.clone(),
                at.local(zone),
                [cell(emergency(promotion, zone)), note].join(" ").trim().to_owned(),
            ]
            .map(Cell::from)
            .into(),
        );
    }
}

pub fn note_override(document: &mut Document, promotion: &MoveRow, zone: Tz) {
    if let Some(warning) = emergency(promotion, zone).filter(|text| !document.overrides.contains(text)) {
        document.overrides.push(warning.clone());
        document
            .section_mut("release")
            .into_iter()
            .for_each(|blocks| blocks.insert(0, Block::Warning(warning.clone())));
    }
}

pub fn emergency(row: &MoveRow, zone: Tz) -> Option<String> {
    Some(format!(
        "Emergency override in {} by {}, {}: {}",
        row.environment,
        row.actor,
        row.started_at.local(zone),
        row.details.0.emergency.as_ref()?
    ))
}
