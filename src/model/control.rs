//! What a control file or a trailer says of a data file.

use regex::{Regex, RegexBuilder};

use super::column::{column_name, heading_key};
use super::error::{Error, Result};

/// In the order in which a pattern's mistake lists them.
pub const MEASURES: [&str; 7] = ["rows", "lines", "bytes", "sha256", "sha1", "md5", "file"];

/// The words by which control files call those, without case or punctuation.
const SYNONYMS: [(&str, &[&str]); 5] = [
    ("rows", &["rows", "rowcount", "records", "recordcount", "count"]),
    ("bytes", &["bytes", "size", "filesize", "bytecount"]),
    ("sha256", &["sha256", "sha256sum"]),
    ("sha1", &["sha1", "sha1sum"]),
    ("md5", &["md5", "md5sum"]),
];

/// A line's text, with `{name}` or `{name:width}` for each value, and `*` for anything.
pub struct Pattern {
    regex: Regex,
    pub names: Vec<String>,
}

/// A measure or a column, and what it is said to come to.
pub type Claim = (String, String);

impl Pattern {
    pub fn parse(text: &str) -> Result<Self> {
        let wrong =
            || Error::invalid(format!("`{text}` is not a line such as \"TRL|{{rows}}|{{amount}}\" or \"T{{rows:9}}\""));
        let literal = |text: &str| {
            let words = |part: &str| part.split(' ').map(regex::escape).collect::<Vec<_>>().join(r"\s*");
            text.replace('"', "").split('*').map(words).collect::<Vec<_>>().join(".*?")
        };
        let (mut regex, mut names, mut rest) = (r"^\s*".to_owned(), Vec::new(), text.trim());
        while let Some((before, after)) = rest.split_once('{') {
            let (inner, after) = after.split_once('}').ok_or_else(wrong)?;
            let (name, width) = inner.split_once(':').map_or((inner, None), |(name, width)| (name, Some(width)));
            let width = width.map(|width| width.trim().parse::<u8>().map_err(|_| wrong())).transpose()?;
            let value = width.map_or(r"\s*\S.*?".to_owned(), |width| format!(".{{{width}}}"));
            regex += &format!("{}({value})", literal(before));
            names.push(column_name(name));
            rest = after;
        }
        // A trailer is padded to the width of the records, with spaces or with delimiters.
        let regex = RegexBuilder::new(&format!(r"{regex}{}[\s,;|]*$", literal(rest))).case_insensitive(true).build();
        Ok(Self { regex: regex.map_err(|_| wrong())?, names })
    }

    /// None for a line of another shape.
    pub fn read(&self, line: &str) -> Option<Vec<Claim>> {
        // Padded, since the spaces at the end of a line are easily lost.
        let line = format!("{}{:255}", line.replace(['"', '\0'], ""), "");
        let values = self.regex.captures(&line)?;
        let claims = self.names.iter().zip(values.iter().skip(1).flatten()).filter(|(name, _)| !name.is_empty());
        Some(claims.map(|(name, value)| (name.clone(), value.as_str().trim().to_owned())).collect())
    }
}

/// Each pattern must fit a line. One with `{file}` takes only the line for this file.
pub fn claims_by_patterns(text: &str, patterns: &[String], file: &str) -> Result<Vec<Claim>> {
    let mut all = Vec::new();
    for written in patterns {
        let pattern = Pattern::parse(written)?;
        let is_ours = |claims: &Vec<Claim>| claims.iter().all(|(name, value)| name != "file" || names(value, file));
        // A heading has the shape of the line below it, and no digits.
        let has_digits = |claims: &Vec<Claim>| {
            claims.iter().all(|(name, value)| name == "file" || value.contains(|c: char| c.is_ascii_digit()))
        };
        let found = text.lines().filter_map(|line| pattern.read(line)).filter(is_ours).find(has_digits);
        let lacking = || Error::invalid(format!("it has no line like `{written}` for {file}")).quoting_nothing();
        all.extend(found.ok_or_else(lacking)?.into_iter().filter(|(name, _)| name != "file"));
    }
    Ok(all)
}

/// Reads `name=value` and `name: value`, what `sha256sum` and its kin print, or a number alone, which is the rows.
/// Also gives the names that mean nothing here.
pub fn claims_by_custom(text: &str, columns: &[String], file: &str) -> (Vec<Claim>, Vec<String>) {
    let (mut claims, mut unknown) = (Vec::new(), Vec::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, file));
        if let Some(hash) = hash_named(first) {
            claims.extend(names(rest, file).then(|| (hash.to_owned(), first.to_owned())));
        } else if let Some((name, value)) = line.split_once(['=', ':']) {
            let (key, value) = (heading_key(name), value.trim().trim_end_matches(',').trim_matches('"'));
            let is_its_total = |column: &&String| {
                let own = heading_key(column);
                ["", "total", "sum"].iter().any(|word| [format!("{word}{own}"), format!("{own}{word}")].contains(&key))
            };
            let measure = SYNONYMS.iter().find(|(_, words)| words.contains(&key.as_str())).map(|(name, _)| *name);
            let hash = hash_named(value).filter(|_| ["hash", "checksum"].contains(&key.as_str()));
            match measure.or(hash).or(columns.iter().find(is_its_total).map(String::as_str)) {
                Some(known) => claims.push((known.to_owned(), value.to_owned())),
                None if ["file", "filename"].contains(&key.as_str()) => {
                    claims.extend((!names(value, file)).then(|| ("file".to_owned(), value.to_owned())))
                }
                None => unknown.push(name.trim().to_owned()),
            }
        } else if line == text.trim() && line.bytes().all(|byte| byte.is_ascii_digit()) {
            claims.push(("rows".to_owned(), line.to_owned()));
        }
    }
    (claims, unknown)
}

fn hash_named(value: &str) -> Option<&'static str> {
    let by_length = [(64, "sha256"), (40, "sha1"), (32, "md5")].into_iter().find(|(length, _)| *length == value.len());
    by_length.filter(|_| value.bytes().all(|byte| byte.is_ascii_hexdigit())).map(|(_, name)| name)
}

/// By its last part, as it is stored or as it was before it was compressed or encrypted.
fn names(written: &str, file: &str) -> bool {
    let written = written.trim().trim_start_matches('*').rsplit(['/', '\\']).next().unwrap_or_default();
    file.strip_prefix(written).is_some_and(|rest| {
        rest.split('.').all(|ending| ["", "gz", "zst", "zip", "age"].contains(&ending.to_lowercase().as_str()))
    }) && !written.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(claims: Option<Vec<Claim>>) -> String {
        claims.into_iter().flatten().map(|(name, value)| format!("{name}={value} ")).collect()
    }

    #[test]
    fn patterns_take_values_by_delimiter_or_by_width() {
        for (pattern, line, expected) in [
            ("TRL|{rows}|{amount}", "TRL|000012|-1,234.50||", "rows=000012 amount=-1,234.50 "),
            ("T{:8}{rows:5}{Net Amount:6}", "T2024052900012  1250", "rows=00012 net_amount=1250 "),
            ("EOF,*,{rows}", "\"eof\",\"a b\",\"7\"", "rows=7 "),
            ("{rows} rows selected.", "12 rows  selected.", "rows=12 "),
            ("TRL|{rows}", "17|Ann", ""),
        ] {
            assert_eq!(shown(Pattern::parse(pattern).expect("valid").read(line)), expected, "{pattern}");
        }
    }

    #[test]
    fn usual_control_files_need_no_pattern() {
        let text = format!("Record Count: 3\nTOTAL_AMOUNT=9.50\nsender=erp\n{0}  in/b.csv\n{0} *a.csv", "f".repeat(32));
        let (claims, unknown) = claims_by_custom(&text, &["amount".to_owned()], "a.csv.gz");
        assert_eq!(shown(Some(claims)), format!("rows=3 amount=9.50 md5={} ", "f".repeat(32)));
        assert_eq!(unknown, ["sender"]);
    }
}
