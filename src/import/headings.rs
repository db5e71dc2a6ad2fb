//! What a spreadsheet's columns mean, by their headings.

use chrono_tz::Tz;

use crate::model::column::heading_key;

/// What each column may be headed, without case, spaces and punctuation. The first is what it is called here, and of
/// two columns that name a job or its command, the one that comes first here counts.
const HEADINGS: [&[&str]; 14] = [
    &["name", "jobname", "job", "taskname", "task", "processname", "process", "stepname", "step", "jobid"],
    &["command", "cmd", "commandline", "script", "scriptpath", "scriptname", "program", "executable"],
    &["time", "start", "starts", "runtime", "runsat", "runat", "at", "when"],
    &["days", "runson", "runon", "calendar", "recurrence"],
    &["after", "runsafter", "runafter", "upstream", "waitsfor", "needs", "requires"],
    &["batch", "group", "stream", "workflow", "box"],
    &["timezone", "zone", "tz"],
    &["description", "notes", "note", "comment", "comments", "purpose"],
    &["owner", "contact", "team"],
    &["recovery", "recoveryprocedure", "onfailure", "ifitfails", "runbook"],
    &["retries", "retry"],
    &["timeout"],
    &["enabled", "active", "isactive", "isenabled", "status", "state", "inuse"],
    &["disabled", "inactive", "retired"],
];
/// For other headings, a word in them can say enough.
const WORDS: [(&str, &[&str]); 3] = [
    (
        "after",
        &["depends", "dependency", "dependencies", "predecessor", "predecessors", "prerequisite", "prerequisites"],
    ),
    ("days", &["day", "days", "weekday", "weekdays", "frequency"]),
    ("time", &["time", "times", "schedule", "cron"]),
];
/// With one of these, a time or a day is not when the job starts.
const OTHER_TIMES: [&str; 14] = [
    "end",
    "finish",
    "last",
    "next",
    "avg",
    "average",
    "duration",
    "elapsed",
    "max",
    "sla",
    "retention",
    "keep",
    "created",
    "updated",
];

/// Also gives how good a heading it is: the lower, the better. `heading` is as a column is named, with underscores.
pub fn meaning(heading: &str) -> Option<(&'static str, usize)> {
    let (key, words) = (heading_key(heading), heading.split('_').collect::<Vec<_>>());
    let exact =
        HEADINGS.into_iter().find_map(|known| Some((known[0], known.iter().position(|spelling| *spelling == key)?)));
    let by_word = || {
        WORDS
            .into_iter()
            .find(|(_, signs)| words.iter().any(|word| signs.contains(word)))
            .map(|(meaning, _)| (meaning, 0))
    };
    exact.or_else(|| by_word().filter(|_| !words.iter().any(|word| OTHER_TIMES.contains(word))))
}

/// As in "Time (UTC)". Gives the word too if it only looks like a zone, so that it is not passed over.
pub fn zone_in(heading: &str) -> Option<String> {
    let last = heading.rsplit_once('_')?.1.to_uppercase();
    let is_like_one = (2..=4).contains(&last.len()) && last.ends_with('T') && last != "AT";
    (last.parse::<Tz>().is_ok() || is_like_one).then_some(last)
}
