//! Reads a bag's tag files, and notes what is wrong with them.

use encoding_rs::{Encoding, UTF_8};

use super::bag::DECLARATION;
use crate::model::wording::excerpt;

#[derive(Default)]
pub struct Findings {
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

/// What `bagit.txt` says, or else what is likeliest.
pub struct Declaration {
    /// Version 1.0 forbids some of what the drafts allowed.
    pub is_strict: bool,
    encoding: &'static Encoding,
}

/// A manifest's line.
pub struct Listed {
    pub checksum: String,
    pub path: String,
    /// Before any percent signs were decoded.
    pub literal: String,
}

impl Declaration {
    pub fn read(content: &[u8], findings: &mut Findings) -> Self {
        let mut wrong = |what: String| findings.problems.push(format!("{DECLARATION} {what}"));
        let text = String::from_utf8_lossy(content);
        if text.starts_with('\u{feff}') {
            wrong("starts with a byte-order mark".into());
        }
        let lines: Vec<&str> = lines(text.trim_start_matches('\u{feff}')).map(|(_, line)| line).collect();
        if text.replace("\r\n", "\n").split_terminator(['\r', '\n']).count() > 2 {
            wrong("has more than two lines".into());
        }
        let mut value = |index: usize, label: &str| match lines
            .get(index)
            .and_then(|line| line.strip_prefix(label)?.split_once(':'))
        {
            Some((gap, value)) if gap.trim().is_empty() => {
                if !gap.is_empty() {
                    wrong(format!("has whitespace between `{label}` and its colon"));
                }
                Some(value.trim())
            }
            _ => {
                wrong(format!("lacks `{label}` on line {}", index + 1));
                None
            }
        };
        let (version, label) = (value(0, "BagIt-Version"), value(1, "Tag-File-Character-Encoding"));
        let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        match version {
            None | Some("0.93" | "0.94" | "0.95" | "0.96" | "0.97" | "1.0") => {}
            Some(other) if other.split_once('.').is_some_and(|(major, minor)| is_number(major) && is_number(minor)) => {
                wrong(format!("has the version {other}, and only 0.93 to 0.97 and 1.0 are known"))
            }
            Some(other) => wrong(format!("has `{}` for a version number, which is written as 1.0", excerpt(other))),
        }
        let encoding = label.and_then(|label| {
            // Without a byte-order mark, UTF-16 is big-endian everywhere but in a browser.
            let found =
                Encoding::for_label(if label.eq_ignore_ascii_case("utf-16") { b"utf-16be" } else { label.as_bytes() });
            found.or_else(|| {
                wrong(format!("names the unknown encoding `{}`", excerpt(label)));
                None
            })
        });
        Self { is_strict: version == Some("1.0"), encoding: encoding.unwrap_or(UTF_8) }
    }

    pub fn decode(&self, name: &str, content: &[u8], findings: &mut Findings) -> String {
        if self.encoding == UTF_8 && content.starts_with("\u{feff}".as_bytes()) {
            let list = if self.is_strict { &mut findings.problems } else { &mut findings.warnings };
            list.push(format!("{name} starts with a byte-order mark"));
        }
        let (text, _, is_damaged) = self.encoding.decode(content);
        findings
            .problems
            .extend(is_damaged.then(|| format!("{name} is not in {}, as {DECLARATION} says", self.encoding.name())));
        text.into_owned()
    }

    pub fn manifest(&self, name: &str, text: &str, findings: &mut Findings) -> Vec<Listed> {
        let read = |(number, line): (usize, &str)| {
            let Some((checksum, path)) =
                first_word(line).filter(|(checksum, _)| checksum.bytes().all(|byte| byte.is_ascii_hexdigit()))
            else {
                findings.problems.push(format!("line {number} of {name} is not a checksum and a path"));
                return None;
            };
            let bare = path
                .strip_prefix('*')
                .inspect(|_| findings.warnings.push(format!("{name} marks paths with *, as md5sum does")));
            let literal = inside(name, bare.unwrap_or(path), findings)?;
            Some(Listed { checksum: checksum.to_lowercase(), path: self.unescaped(&literal), literal })
        };
        lines(text).filter_map(read).collect()
    }

    /// The paths that `fetch.txt` names. Nothing is ever fetched.
    pub fn fetched(&self, text: &str, findings: &mut Findings) -> Vec<String> {
        let read = |(number, line): (usize, &str)| {
            let rest = first_word(line).and_then(|(_, rest)| first_word(rest));
            match rest.filter(|(length, _)| *length == "-" || length.parse::<u64>().is_ok()) {
                Some((_, path)) => inside("fetch.txt", path, findings).map(|path| self.unescaped(&path)),
                None => {
                    findings.problems.push(format!("line {number} of fetch.txt is not a URL, a length and a path"));
                    None
                }
            }
        };
        lines(text).filter_map(read).collect()
    }

    /// Each label with the first line of its value.
    pub fn info<'a>(&self, name: &str, text: &'a str, findings: &mut Findings) -> Vec<(&'a str, &'a str)> {
        let mut elements = Vec::new();
        for (number, line) in lines(text) {
            match line.split_once(':') {
                _ if line.starts_with([' ', '\t']) && !elements.is_empty() => {}
                Some((label, _)) if self.is_strict && label != label.trim() => {
                    findings.problems.push(format!("line {number} of {name} has whitespace around its label"))
                }
                Some((label, value)) if !label.trim().is_empty() => elements.push((label.trim(), value.trim())),
                _ => findings.problems.push(format!("line {number} of {name} is not a label, a colon and a value")),
            }
        }
        elements
    }

    fn unescaped(&self, path: &str) -> String {
        let plain = path.replace("%0A", "\n").replace("%0a", "\n").replace("%0D", "\r").replace("%0d", "\r");
        if self.is_strict { plain.replace("%25", "%") } else { plain }
    }
}

/// Numbered, without blank ones. They end in LF, CR or both.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r'))).filter(|(_, line)| !line.trim().is_empty())
}

fn first_word(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.split_once([' ', '\t'])?;
    Some((word, rest.trim_start_matches([' ', '\t']))).filter(|(word, rest)| !word.is_empty() && !rest.is_empty())
}

/// The path in its plainest spelling, unless some system would take it to lead out of the bag.
fn inside(name: &str, path: &str, findings: &mut Findings) -> Option<String> {
    let is_rooted =
        path.starts_with(['/', '\\', '~']) || path.get(1..3).is_some_and(|rest| matches!(rest, ":\\" | ":/"));
    if is_rooted || path.split(['/', '\\']).any(|part| part == "..") {
        findings.problems.push(format!("{name} has the path {}, which leads outside the bag", excerpt(path)));
        return None;
    }
    let plain = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
    findings.warnings.extend((plain != path).then(|| format!("{name} has paths with a needless ./ or slash")));
    Some(plain)
}
