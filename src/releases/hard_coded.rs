//! Finds the hosts, absolute paths and passwords that are written into a text, and hides the passwords.

use std::sync::LazyLock;

use regex::{Captures, Regex, RegexBuilder};

const HIDDEN: &str = "***";

/// Where a text comes from, which decides what a slash means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Shell,
    Sql,
    /// A path, or a parameter's value.
    Setting,
}

type Patterns = LazyLock<Vec<Regex>>;

/// In each, the last group is the thing itself. What starts with `$`, `{` or `:` is a reference.
static PASSWORDS: Patterns = LazyLock::new(|| {
    compiled(&[
        r"\b[a-z][a-z0-9+.-]*://[^\s/:@'\x22]*:([^\s/$@{*][^\s/]*)@",
        r"\b[a-z][a-z0-9+.-]*://[^\s/:@'\x22]*:([^\s/$@{*\d][^\s@'\x22]*)@",
        r"(?:password|passwd|_pwd|_pass|;pwd)\s?=\s?(?:'([^'${][^']*)'|\x22([^\x22${][^\x22]*)\x22)",
        r"(?:password|passwd|_pwd|_pass|;pwd)=([^\s'\x22${:&;)`][^\s'\x22&;]*)",
        r"\bsqlplus\b.*?\s\w+/([^\s@$'\x22][^\s@]*)@",
        r"(?:--password|\bsshpass\s+-p)\s+['\x22]?([^\s'\x22$-][^\s'\x22]*)",
        r"\b(?:password|identified\s+by)\s+'([^']+)'",
        r"\bcurl\b.*\s(?:-u|--user)\s+['\x22]?[^\s:]+:([^\s'\x22$][^\s'\x22]*)",
        r"\bmysql\w*\b.*\s-p([^\s'\x22$]\S*)",
    ])
});
/// In SQL these are as likely the names of columns.
static TOKENS: Patterns = LazyLock::new(|| {
    compiled(&[
        r"(?:secret|token|(?:api|access)_?key)\s?=\s?(?:'([^'${][^']*)'|\x22([^\x22${][^\x22]*)\x22)",
        r"(?:secret|token|(?:api|access)_?key)=([^\s'\x22${:&;)`][^\s'\x22&;]*)",
        r"\bauthorization:\s*\w+\s+([^\s'\x22${][^\s'\x22]*)",
    ])
});
static HOSTS: Patterns = LazyLock::new(|| {
    compiled(&[
        r"\b[a-z][a-z0-9+.-]*://(?:[^\s/@]*@)?([a-z0-9][a-z0-9.-]*)(?::\d+)?(?:[\s/'\x22?]|$)",
        r"(?:^|[\s=@'\x22])((?:\d{1,3}\.){3}\d{1,3})(?:[\s:/'\x22]|$)",
        r"(?:\b(?:pg)?host=|--host[= ]|\b(?:psql|mysql|pg_dump|pg_restore)\b.*\s-h\s*)['\x22]?([a-z][a-z0-9.-]*)",
        r"(?:^|[;|&(]|\b(?:then|do|exec)\s)\s*(?:ssh|sftp|ftp)\s+(?:-\w\s+\S+\s+)*(?:[\w$.-]+@)?([a-z][a-z0-9.-]*)(?:\s|$)",
        r"\b(?:scp|rsync)\b.*\s(?:[\w$.-]+@)?([a-z][a-z0-9.-]*):",
    ])
});
/// In SQL such a name is as likely a schema, a table and a column.
static DOMAINS: Patterns = LazyLock::new(|| {
    compiled(&[r"(?:^|[\s='\x22])((?:[a-z0-9-]+\.)+(?:com|net|org|io|internal|local|corp|lan))(?:[\s:/'\x22]|$)"])
});
static SHELL_PATHS: Patterns =
    LazyLock::new(|| compiled(&[r"(?:^|[\s=<>(])['\x22]?((?:/[a-z_][\w.-]*)+/?|[a-z]:\\\S+)(?:[\s'\x22);*$]|$)"]));
static SQL_PATHS: Patterns =
    LazyLock::new(|| compiled(&[r"\b(?:from|to|attach|database|into|program)\s+'(/[^']+|[a-z]:\\[^']+)'"]));
static SETTING_PATHS: Patterns = LazyLock::new(|| compiled(&[r"^\s*(?:sqlite:)?((?:/|~/|[a-z]:[\\/]|\\\\)[\w{].*)"]));
/// `sed '/^x/d'` and `awk '/total/'` name no file.
static FILTERS: Patterns =
    LazyLock::new(|| compiled(&[r"\b(?:sed|g?awk|e?grep|perl)\s+(?:-\S+\s+)*('[^']*'|\x22[^\x22]*\x22|/\S+)"]));

/// The same on every machine.
const UNIVERSAL: [&str; 6] = ["/dev/", "/bin/", "/usr/bin/", "/sbin/", "/usr/sbin/", "/proc/"];

fn compiled(patterns: &[&str]) -> Vec<Regex> {
    patterns
        .iter()
        .filter_map(|pattern| RegexBuilder::new(pattern).case_insensitive(true).multi_line(true).build().ok())
        .collect()
}

fn own_part<'a>(found: &Captures<'a>) -> Option<regex::Match<'a>> {
    found.iter().skip(1).flatten().last()
}

fn found<'a>(patterns: &[Regex], text: &'a str) -> Vec<&'a str> {
    patterns
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text))
        .filter_map(|found| Some(own_part(&found)?.as_str()))
        .collect()
}

fn replaced(patterns: &[Regex], text: &str, by: &str) -> String {
    let replace = |found: &Captures<'_>| {
        let (whole, part) = (found.get_match(), own_part(found).map_or(0..0, |part| part.range()));
        format!(
            "{}{by}{}",
            &whole.as_str()[..part.start.saturating_sub(whole.start())],
            &whole.as_str()[part.end.saturating_sub(whole.start())..]
        )
    };
    patterns.iter().fold(text.to_owned(), |text, pattern| pattern.replace_all(&text, replace).into_owned())
}

/// In words, and never quoting a password. The text should have no comments.
pub fn find(text: &str, language: Language) -> Vec<String> {
    let has_password =
        !found(&PASSWORDS, text).is_empty() || (language != Language::Sql && !found(&TOKENS, text).is_empty());
    let mut findings = Vec::from_iter(has_password.then(|| "a password".to_owned()));
    let text = replaced(&FILTERS, &hide_passwords(text), "");
    let (domains, paths): (&[Regex], &[Regex]) = match language {
        Language::Shell => (&DOMAINS, &SHELL_PATHS),
        Language::Sql => (&[], &SQL_PATHS),
        Language::Setting => (&DOMAINS, &SETTING_PATHS),
    };
    findings.extend(
        [found(&HOSTS, &text), found(domains, &text)].concat().into_iter().map(|host| format!("the host {host}")),
    );
    let is_particular = |path: &&str| !UNIVERSAL.iter().any(|start| path.starts_with(start));
    findings.extend(found(paths, &text).into_iter().filter(is_particular).map(|path| format!("the path {path}")));
    findings.sort();
    findings.dedup();
    findings
}

pub fn hide_passwords(text: &str) -> String {
    replaced(&TOKENS, &hide_passwords_in_sql(text), HIDDEN)
}

pub fn hide_passwords_in_sql(text: &str) -> String {
    replaced(&PASSWORDS, text, HIDDEN)
}

/// Whether a setting, by its key, holds a secret that is written out.
pub fn is_written_secret(key: &str, value: &str) -> bool {
    let key = format!("_{}", key.to_lowercase().replace(['.', '-'], "_"));
    let endings = [
        "password",
        "passwd",
        "passphrase",
        "_pass",
        "_pwd",
        "_pw",
        "secret",
        "token",
        "apikey",
        "api_key",
        "access_key",
        "secret_key",
        "private_key",
        "signing_key",
        "webhook",
    ];
    endings.iter().any(|ending| key.ends_with(ending))
        && !["", "true", "false"].contains(&value)
        && !value.contains("{{")
}

pub fn shown(key: &str, value: &str) -> String {
    if is_written_secret(key, value) { HIDDEN.to_owned() } else { hide_passwords(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_in_is_found() {
        let cases = [
            ("psql -h db1 -c 'select 1'", "the host db1"),
            ("curl https://erp.example.com/x", "the host erp.example.com"),
            ("scp etl@erp1:out.csv .", "the host erp1"),
            ("ping 10.0.0.7", "the host 10.0.0.7"),
            ("cp \"/srv/in/$business_date.csv\" .", "the path /srv/in/"),
            ("cd /data", "the path /data"),
            ("sed -n '/^a/p' /mnt/a.txt", "the path /mnt/a.txt"),
            ("PGPASSWORD=hunter2 psql", "a password"),
            ("export API_TOKEN='hunter2'", "a password"),
            ("psql \"postgres://etl:hunter2@$host/dw\"", "a password"),
            ("mysql -uroot -phunter2", "a password"),
            ("sqlplus -s scott/hunter2@$sid", "a password"),
            ("isql 'Uid=etl;Pwd=hunter2'", "a password"),
            ("psql postgres://etl:a/hunter2@$host", "a password"),
            ("curl -H 'Authorization: Bearer hunter2' $url", "a password"),
            ("cd out && sftp erp1", "the host erp1"),
        ];
        for (text, expected) in cases {
            assert_eq!(find(text, Language::Shell), [expected], "{text}");
            assert!(!hide_passwords(text).contains("hunter2"), "{text}");
        }
        assert_eq!(find("copy t from '/tmp/t.csv'", Language::Sql), ["the path /tmp/t.csv"]);
        assert_eq!(find("C:\\extracts\\a.csv", Language::Setting).len(), 1);
        assert_eq!(hide_passwords("create role r password 'hunter2';"), "create role r password '***';");
    }

    #[test]
    fn references_and_look_alikes_are_not() {
        let shell = "test -s \"$erp\"/a.csv 2>/dev/null; /usr/bin/env awk '/total/' x | sed /a/d; echo $((a / b)) >&2; PGPASSWORD=\"$pw\" psql -h \"$host\"; curl \"https://$host/a\"; mail ops@example.com; echo ftp upload done";
        assert_eq!(find(shell, Language::Shell), [""; 0]);
        assert_eq!(find("select s.net, a /b, '/x' from s where token = 'n/a'", Language::Sql), [""; 0]);
        assert_eq!(find("{{ project_dir }}/data/a.csv", Language::Setting), [""; 0]);
    }
}
