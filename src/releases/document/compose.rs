//! Puts a document together, apart from its procedure, and freezes it.

use std::collections::BTreeSet;

use chrono_tz::Tz;

use super::procedure;
use super::structure::{Block, Cell, Document, FORMAT, Section};
use crate::model::connection::Address;
use crate::model::definition::environment::DEFAULT_POOL;
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::moment::Moment;
use crate::model::release::{MoveKind, MoveState};
use crate::model::wording::{count, distinct};
use crate::project::ddl::DOWN;
use crate::releases::approval::{self, Approval};
use crate::releases::candidate::Candidate;
use crate::releases::diff::{self, How, Kind, shortened};
use crate::releases::hard_coded::hide_passwords;
use crate::releases::impact;
use crate::releases::parameters::{self, with_environment};
use crate::releases::scorecard::card::{Check, Scorecard};
use crate::releases::scorecard::of_release::scorecard;
use crate::repository::moves::MoveRow;

const STATUS: &str = "Status";
const MODIFIED: &str = "Last modified date";
const COMMITS_LISTED: usize = 50;

pub fn draft(candidate: &Candidate<'_>) -> Result<Document> {
    let Candidate { context, record, release, source, target, project, changes, affected, .. } = candidate;
    let (version, span, zone) = (&release.version, candidate.span(), context.zone());
    let approvals = context.repository.read(|db| approval::approvals(db, record, version, target))?;
    let emergencies = record.moves.iter().filter(|row| row.version.as_ref() == Some(version));
    let mut document = Document {
        format: FORMAT,
        title: format!("Data mart release document: {} {version} for {target}", context.settings.name),
        version: version.clone(),
        source: (*source).to_owned(),
        target: (*target).to_owned(),
        replaces: candidate.live.as_ref().map(|(live, _)| live.clone()),
        tag: release.tag.clone(),
        commit: release.commit.clone(),
        snapshot: release.snapshot.clone(),
        change_type: diff::change_type(changes, candidate.old(), project),
        change_requests: distinct(span.iter().flat_map(|release| release.change_requests.0.clone())),
        last_modified: span
            .iter()
            .map(|release| release.modified_at)
            .chain(approvals.iter().map(|approval| approval.at))
            .fold(release.modified_at, Moment::max),
        promoted_at: None,
        binding: approval::binding(record, version, target)?,
        approvals,
        overrides: distinct(emergencies.filter_map(|row| emergency(row, zone))),
        changes: changes.clone(),
        parameters: parameters::edits(candidate.old(), project, target),
        affected: affected.clone(),
        marts: impact::marts(project, changes, affected),
        evidence: candidate.evidence.clone(),
        ddl: candidate
            .rehearsal
            .found
            .iter()
            .filter(|(_, found)| !found.pending.is_empty())
            .map(|(name, found)| (name.clone(), found.pending.clone()))
            .collect(),
        drift: candidate.drift.clone(),
        scorecard: scorecard(candidate)?,
        url: context.url()?,
        sections: Vec::new(),
    };
    let mut sections = vec![summary(candidate, &document), environments(candidate), what_changes(candidate, &document)];
    sections.extend(procedure::sections(candidate, &document)?);
    sections.extend([
        marts(candidate, &document),
        test_evidence(candidate),
        scores(&document.scorecard, candidate),
        Section::new(
            "Drift",
            Block::list(document.drift.clone()),
            &format!(
                "None was found in {target}: no override is in force, and its tables are as the last release left them."
            ),
        ),
        recovery(candidate),
        support(candidate, &document),
        way_back(candidate),
        sign_offs(candidate, &document),
    ]);
    document.sections = sections;
    Ok(document)
}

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

fn emergency(row: &MoveRow, zone: Tz) -> Option<String> {
    Some(format!(
        "Emergency override in {} by {}, {}: {}",
        row.environment,
        row.actor,
        row.started_at.local(zone),
        row.details.0.emergency.as_ref()?
    ))
}

fn summary(candidate: &Candidate<'_>, document: &Document) -> Section {
    let Document { version, source, target, replaces, change_type, change_requests, scorecard, .. } = document;
    let facts = [
        ("Release number", version.to_string()),
        (
            "Change type",
            if replaces.is_some() {
                change_type.to_string()
            } else {
                format!("{change_type} (the first release in {target})")
            },
        ),
        (
            "Change request numbers",
            if change_requests.is_empty() { "None".to_owned() } else { change_requests.join(", ") },
        ),
        ("Source environment", source.clone()),
        ("Target environment", target.clone()),
        ("Replaces", replaces.as_ref().map_or("Nothing".to_owned(), ToString::to_string)),
        (
            "RAM scorecard",
            format!("{}: {}", if scorecard.perfect { "Perfect" } else { "Not perfect" }, scorecard.in_words()),
        ),
        (STATUS, "Draft: it is frozen at promotion".to_owned()),
        ("Documentation file name", format!("{}/release.html (also .md, .docx and .json)", document.folder())),
        (MODIFIED, document.last_modified.local(candidate.context.zone())),
    ];
    let facts = Block::Facts(facts.into_iter().map(|(label, value)| (label.to_owned(), value)).collect());
    let bypassed = replaces.as_ref().filter(|live| !candidate.record.contained(version).contains(live)).map(|live| {
        format!("Release {live}, which is live, is not in this release's git history. What only it has, such as a hotfix, is taken back.")
    });
    Section::new("Release", document.overrides.iter().cloned().chain(bypassed).map(Block::Warning).chain([facts]), "")
}

fn environments(candidate: &Candidate<'_>) -> Section {
    let Candidate { context, project, source, target, .. } = candidate;
    let describe = |name: &str| -> Option<Vec<(String, String)>> {
        let own = project.environments.items.get(name)?;
        let about = |is_meant: &dyn Fn(&str) -> bool| {
            own.about
                .iter()
                .filter(|(key, _)| is_meant(key))
                .map(|(key, text)| (key.replace('_', " "), hide_passwords(text)))
                .collect::<Vec<_>>()
        };
        let (is_server, is_location) =
            (|key: &str| key.contains("server") || key.contains("host"), |key: &str| key.ends_with("program_location"));
        let lines = |facts: Vec<(String, String)>, otherwise: String| {
            if facts.is_empty() {
                otherwise
            } else {
                facts.iter().map(|(key, text)| format!("{key}: {text}")).collect::<Vec<_>>().join("\n")
            }
        };
        let database = |text: &String| {
            let text = with_environment(project, name, |scope| parameters::in_general(scope, text));
            Address::parse(&text, "".as_ref()).map_or(hide_passwords(&text), |address| address.location())
        };
        let executor =
            context.settings.executor_for(name, DEFAULT_POOL).map(|(_, executor)| hide_passwords(&executor.command));
        let location = candidate.program_location(name) + &cell(executor.map(|command| format!(", run by {command}")));
        let mut facts = vec![
            ("Servers".to_owned(), lines(about(&is_server), "None is named under [about]".to_owned())),
            ("ETL program location".to_owned(), location),
            (
                "Database names".to_owned(),
                lines(
                    own.connections.iter().map(|(name, text)| (name.clone(), database(text))).collect(),
                    "None".to_owned(),
                ),
            ),
        ];
        facts.extend(about(&|key| !is_server(key) && !is_location(key)));
        Some(facts)
    };
    let both = [source, target].map(|name| describe(name).unwrap_or_default());
    let row = |label: String| {
        let [from, to] =
            both.each_ref().map(|facts| cell(facts.iter().find(|(other, _)| *other == label).map(|(_, text)| text)));
        [label, from, to]
    };
    let rows = distinct(both.iter().flatten().map(|(label, _)| label.clone())).into_iter().map(row);
    Section::new(
        "Environments",
        Block::table(["", &format!("Source: {source}"), &format!("Target: {target}")], rows),
        "",
    )
}

fn what_changes(candidate: &Candidate<'_>, document: &Document) -> Section {
    let tally = |kind: &Kind| {
        let of = |how| {
            document
                .changes
                .iter()
                .filter(|change| change.kind == *kind && change.how == how && !change.file.ends_with(DOWN))
                .count()
        };
        let parts: Vec<String> = [How::Added, How::Changed, How::Removed]
            .into_iter()
            .filter(|how| of(*how) > 0)
            .map(|how| format!("{} {how}", of(how)))
            .collect();
        (!parts.is_empty() && !matches!(kind, Kind::Settings | Kind::Environment))
            .then(|| format!("{}: {}", kind.plural(), parts.join(", ")))
    };
    let mut items: Vec<String> = <Kind as strum::VariantArray>::VARIANTS.iter().filter_map(tally).collect();
    items
        .extend((!document.parameters.is_empty()).then(|| format!("Parameters: {} edited", document.parameters.len())));
    items.extend((!document.changes.is_empty()).then(|| {
        format!(
            "Affected, with all that is downstream: {} and {}",
            count(document.affected.len() as i64, "job"),
            count(document.marts.len() as i64, "mart")
        )
    }));
    let span = candidate.span();
    let commits: Vec<_> = span.iter().rev().flat_map(|release| &release.commits.0).collect();
    let rows = commits
        .iter()
        .take(COMMITS_LISTED)
        .map(|commit| [format!("{:.12}", commit.id), commit.author.clone(), hide_passwords(&commit.summary)]);
    let more = commits
        .len()
        .checked_sub(COMMITS_LISTED + 1)
        .map(|more| Block::Text(format!("And {} before these.", count(more as i64 + 1, "commit"))));
    let nothing = Block::Text(format!("Nothing changes in meaning for {}.", document.target));
    Section::new(
        "What changes",
        [Block::list(items).or(Some(nothing)), Block::table(["Commit", "Author", "Summary"], rows), more]
            .into_iter()
            .flatten(),
        "",
    )
}

fn marts(candidate: &Candidate<'_>, document: &Document) -> Section {
    let project = &candidate.project;
    let kept = document.marts.iter().map(|name| {
        let mart = &project.marts.items[name];
        let promise = mart.promised_by.as_ref().map(|promise| promise.in_words(project.settings.timezone.0));
        [
            project.title_of(name).to_owned(),
            mart.owner.clone().unwrap_or("Nobody is named".into()),
            promise.unwrap_or("No promise".into()),
            mart.tables.iter().map(|table| table.as_str()).collect::<Vec<_>>().join(", "),
        ]
    });
    let removed = candidate
        .old()
        .into_iter()
        .flat_map(|old| old.marts.iter())
        .filter(|(name, ..)| !project.marts.items.contains_key(*name));
    let removed = removed.map(|(name, _, mart)| {
        [name.to_owned(), cell(mart.owner.as_ref()), "The mart is removed".to_owned(), String::new()]
    });
    Section::new(
        "Marts affected",
        Block::table(["Mart", "Owner", "Promised by", "Tables"], kept.chain(removed)),
        "None.",
    )
}

fn test_evidence(candidate: &Candidate<'_>) -> Section {
    let row = |(job, why): (&String, &String)| {
        let run = match candidate.evidence.get(job) {
            Some(run) => Cell {
                text: format!("{run}{}", cell(candidate.set_by_hand.get(job))),
                link: Some(format!("/runs/{run}")),
                passed: None,
            },
            None if candidate.project.jobs.items[job].purge.is_some() => "Judged by its plan".into(),
            None => Cell { passed: Some(false), .."It has not run".into() },
        };
        [job.into(), why.into(), run]
    };
    let headings = ["Job", "Affected because", &format!("Batch ID in {}", candidate.source)];
    Section::new(
        "Test evidence",
        Block::table(headings, candidate.affected.iter().map(row)),
        "None is needed, since no job is affected.",
    )
}

fn scores(scorecard: &Scorecard, candidate: &Candidate<'_>) -> Section {
    let row = |check: &Check| {
        let evidence = format!(
            "{}{}",
            check.evidence,
            cell(check.remedy.as_ref().map(|remedy| format!("\nTo mend it: {remedy}")))
        );
        let result = Cell { passed: Some(check.passed), ..if check.passed { "Pass" } else { "Fail" }.into() };
        [
            check.area.title().into(),
            (&check.name).into(),
            result,
            Cell { link: check.findings[0].link.clone(), ..evidence.into() },
        ]
    };
    let lead = format!(
        "{}. The warehouses of {} were inspected at {}.",
        scorecard.in_words(),
        candidate.target,
        candidate.rehearsal.at.local(candidate.context.zone())
    );
    Section::new(
        "RAM scorecard",
        [Block::Text(lead)]
            .into_iter()
            .chain(Block::table(["Area", "Check", "Result", "Evidence"], scorecard.checks.iter().map(row))),
        "",
    )
}

fn recovery(candidate: &Candidate<'_>) -> Section {
    let project = &candidate.project;
    let batches = candidate
        .changes
        .iter()
        .filter(|change| change.kind == Kind::Batch && project.recovery_of(&change.name).is_some())
        .map(|change| &change.name);
    let row = |name: &String| {
        let owner = project
            .jobs
            .items
            .get(name)
            .map_or_else(|| project.batches.items[name].owner.clone(), |job| job.owner.clone());
        [
            name.clone(),
            owner.unwrap_or_default(),
            project.recovery_of(name).map_or("None is written down.".to_owned(), |text| hide_passwords(text)),
        ]
    };
    Section::new(
        "Recovery procedures",
        Block::table(["Job", "Owner", "If it fails"], batches.chain(candidate.affected.keys()).map(row)),
        "None, since no job is affected.",
    )
}

fn support(candidate: &Candidate<'_>, document: &Document) -> Section {
    let project = &candidate.project;
    let row = |name: &String| {
        let mart = &project.marts.items[name];
        let levels: Vec<String> =
            (1..).zip(&mart.support).map(|(number, level)| format!("{number}. {level}")).collect();
        [
            project.title_of(name).to_owned(),
            if levels.is_empty() { "None is named".to_owned() } else { levels.join("\n") },
            humantime::format_duration(mart.escalate_after()).to_string(),
        ]
    };
    Section::new(
        "Support levels",
        Block::table(["Mart", "Levels, in order", "Time before the next is told"], document.marts.iter().map(row)),
        "None, since no mart is affected.",
    )
}

fn way_back(candidate: &Candidate<'_>) -> Section {
    let Candidate { target, live, project, .. } = candidate;
    let Some((live, _)) = live else {
        return Section::new(
            "The way back",
            [],
            &format!("There is none: this is the first release in {target}. To stop its work, pause its schedules."),
        );
    };
    let added: BTreeSet<&String> = candidate
        .changes
        .iter()
        .filter(|change| change.kind == Kind::Ddl && change.how == How::Added && !change.file.ends_with(DOWN))
        .map(|change| &change.file)
        .collect();
    let ddl = if added.is_empty() {
        "No DDL is taken back."
    } else {
        "It first shows what these down scripts would drop, and then runs them."
    };
    let lead = format!(
        "The command \"backroom release rollback --env {target}\" makes release {live} live again. {ddl} Rows that have been loaded meanwhile stay."
    );
    let scripts = added.into_iter().rev().map(|file| {
        let down = format!("{}{DOWN}", file.trim_end_matches(".sql"));
        project.snapshot.text(&down).map_or_else(
            || Block::Warning(format!("{file} has no down script, so it cannot be taken back.")),
            |text| Block::Code { caption: down.clone(), text: shortened(text) },
        )
    });
    Section::new("The way back", [Block::Text(lead)].into_iter().chain(scripts), "")
}

/// Its last row is the promotion's.
fn sign_offs(candidate: &Candidate<'_>, document: &Document) -> Section {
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
