//! Who has created, approved and promoted a release, and under which rule.

use super::structure::{Block, Document, Section};
use crate::model::listing::cell;
use crate::model::moment::Moment;
use crate::model::release::{MoveKind, MoveState};
use crate::releases::approval::Approval;
use crate::releases::candidate::Candidate;
use crate::repository::moves::MoveRow;

/// Its last row is the promotion's.
pub fn sign_offs(candidate: &Candidate<'_>, document: &Document) -> Section {
    let Candidate { context, record, release, target, .. } = candidate;
    let row = |what: &str, who: &str, when: Option<Moment>, note: String| {
        [what.to_owned(), who.to_owned(), cell(when.map(|at| at.local(context.zone()))), note]
    };
    let mut rows = vec![row("Created by", &release.created_by, Some(release.created_at), String::new())];
    for earlier in record.moves.iter().filter(|earlier| earlier.state == MoveState::Done) {
        let what = match earlier.kind {
            MoveKind::Promotion if earlier.version.as_ref() == Some(&release.version) => "Promoted to",
            MoveKind::Rollback if earlier.previous.as_ref() == Some(&release.version) => "Rolled back in",
            _ => continue,
        };
        rows.push(row(
            &format!("{what} {} by", earlier.environment),
            &earlier.actor,
            earlier.finished_at,
            cell(earlier.details.0.reason.as_ref()),
        ));
    }
    rows.extend(document.approvals.iter().map(|Approval { approver, at, issued_by, git_emails, is_void }| {
        let addresses = if git_emails.is_empty() {
            "It has no git address on record".to_owned()
        } else {
            format!("It commits as {}", git_emails.join(", "))
        };
        let was_used = |used: &MoveRow| {
            used.started_at >= *at
                && document
                    .approvals
                    .iter()
                    .all(|later| later.at <= *at || later.at > used.started_at || later.approver != *approver)
        };
        let note = if *is_void && record.promotion_of(&release.version, target).is_some_and(was_used) {
            "For the earlier promotion, which was rolled back.".to_owned()
        } else if *is_void {
            "Void: the notes, or what is live in the target, have changed since.".to_owned()
        } else {
            format!("The account was issued by {issued_by}. {addresses}.")
        };
        row("Approved by", approver, Some(*at), note)
    }));
    if document.approvals.iter().all(|approval| approval.is_void) {
        rows.push(row(
            "Approved by",
            if candidate.gate.is_protected { "Nobody" } else { "Not needed" },
            None,
            String::new(),
        ));
    }
    rows.push(row("Promoted by", "Not yet", None, String::new()));
    let rule = Block::Text(format!("The rule in force: {}", candidate.gate.in_words(target)));
    Section::new("Sign-offs", [rule].into_iter().chain(Block::table(["", "Who", "When", "Note"], rows)), "")
}
