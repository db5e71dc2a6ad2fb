//! Puts a document together, and writes the sections that say what it changes and how fit it is.

use super::readers::readers;
use std::cmp::Ordering;

use super::freezing::{MODIFIED, STATUS, emergency};
use super::procedure;
use super::safeguards::{recovery, support, way_back};
use super::sign_offs::sign_offs;
use super::structure::{Block, Cell, Document, FORMAT, Section};
use crate::model::connection::Address;
use crate::model::definition::environment::DEFAULT_POOL;
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::moment::Moment;
use crate::model::release::Origin;
use crate::model::wording::{count, distinct};
use crate::project::ddl::DOWN;
use crate::releases::approval::{self};
use crate::releases::candidate::Candidate;
use crate::releases::diff::{self, How, Kind};
use crate::releases::hard_coded::hide_passwords;
use crate::releases::impact;
use crate::releases::parameters::{self, with_environment};
use crate::releases::scorecard::card::{Check, Scorecard};
use crate::releases::scorecard::of_release::scorecard;
use crate::repository::releases::ReleaseRow;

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
        readers(candidate)?,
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
    let imported = candidate.release.origin().map(|Origin { handover, signer, sha256, imported_by, .. }| {
        let (by, at) = (&handover.exported_by, handover.exported_at.local(candidate.context.zone()));
        ("Imported", format!("By {imported_by}, from the file with the SHA-256 {sha256}, which {by} exported at {at} and {signer} signed. The batch IDs of its test evidence are those of that installation."))
    });
    let facts =
        Block::Facts(facts.into_iter().chain(imported).map(|(label, value)| (label.to_owned(), value)).collect());
    Section::new(
        "Release",
        document.overrides.iter().cloned().chain(left_out(candidate)).map(Block::Warning).chain([facts]),
        "",
    )
}

/// The earlier releases that git's history lacks, as after a hotfix or a rebase, where that loses something.
fn left_out(candidate: &Candidate<'_>) -> Vec<String> {
    let Candidate { record, release, target, .. } = candidate;
    let (contained, live) = (record.contained(&release.version), record.live(target));
    let others =
        record.releases.iter().filter(|other| other.version < release.version && !contained.contains(&other.version));
    let warning = |ReleaseRow { version, notes, .. }: &ReleaseRow| match live.cmp(&Some(version)) {
        Ordering::Equal => Some(format!(
            "Release {version}, which is live, is not in this release's git history. What only it has, such as a hotfix, is taken back."
        )),
        Ordering::Less if notes.0.steps.iter().any(|step| !candidate.steps().contains(step)) => Some(format!(
            "Release {version} is not in this release's git history, so its one-time steps are not carried over."
        )),
        _ => None,
    };
    others.filter_map(warning).collect()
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
            context.settings.executor_for(name, DEFAULT_POOL).map(|(_, executor)| hide_passwords(&executor.in_words()));
        let location = candidate.program_location(name) + &cell(executor.map(|command| format!(", run by {command}")));
        let mut facts = vec![
            ("Servers".to_owned(), lines(about(&is_server), "None is named under [about]".to_owned())),
            ("ETL program location".to_owned(), location),
            (
                "Database names".to_owned(),
                lines(
                    own.connections.databases.iter().map(|(name, text)| (name.clone(), database(text))).collect(),
                    "None".to_owned(),
                ),
            ),
        ];
        let url = |text: &String| {
            hide_passwords(&with_environment(project, name, |scope| parameters::in_general(scope, text)))
        };
        let servers: Vec<_> =
            own.connections.file_servers.iter().map(|(name, server)| (name.clone(), url(&server.url))).collect();
        facts.extend((!servers.is_empty()).then(|| ("File servers".to_owned(), lines(servers, String::new()))));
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
                link: candidate.link_to_evidence(*run),
                passed: None,
            },
            None if candidate.project.jobs.items[job].purge.is_some() => "Judged by its plan".into(),
            None => Cell { passed: Some(false), .."It has not succeeded".into() },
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
            cell(check.remedy.as_ref().map(|remedy| format!("\nTo mend it: {}", remedy.replace('`', "\""))))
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
