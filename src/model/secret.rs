//! Values that must not be seen, and the mask that hides them in text.

use std::fmt::{self, Debug};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_SECRET_BYTES: usize = 16 * 1024;
const HIDDEN: &str = "***";

/// It has no `Display`, and its `Debug` hides it. It is serialised only into orders.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

impl Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

pub fn url_encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Keeps its slashes.
pub fn url_encoded_path(path: &str) -> String {
    path.split('/').map(url_encoded).collect::<Vec<_>>().join("/")
}

#[derive(Clone, Default)]
pub struct Mask {
    forms: Vec<String>,
}

impl Mask {
    /// Covers each secret as it is, line by line, and as URLs, JSON and base64 spell it.
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut forms = Vec::new();
        for secret in secrets.into_iter().map(Secret::expose) {
            let json = serde_json::Value::from(secret).to_string();
            forms.extend([secret.to_owned(), url_encoded(secret), json[1..json.len() - 1].to_owned()]);
            forms.push(super::wording::excerpt(secret));
            // A lone brace from a key file would otherwise hide every brace in the log.
            forms.extend(secret.lines().map(str::trim).filter(|line| line.len() >= 4).map(str::to_owned));
            if secret.len() >= 6 {
                // Whole groups of three bytes read the same whatever surrounds them, as in `user:password`.
                let groups = (0..3).map(|start| &secret.as_bytes()[start..]).map(|rest| &rest[..rest.len() / 3 * 3]);
                forms.extend(groups.map(|bytes| STANDARD_NO_PAD.encode(bytes)).filter(|form| form.len() >= 8));
                forms.push(STANDARD_NO_PAD.encode(secret));
            }
        }
        forms.retain(|form| !form.trim().is_empty());
        forms.sort();
        forms.dedup();
        Self { forms }
    }

    pub fn apply(&self, text: &str) -> String {
        self.apply_up_to(text, text.len())
    }

    /// Masks, then cuts at `limit` bytes of the original, so that no cut leaves half a secret.
    pub fn apply_up_to(&self, text: &str, limit: usize) -> String {
        let limit = text.floor_char_boundary(limit);
        let found = self.forms.iter().flat_map(|form| text.match_indices(form.as_str()));
        let mut spans: Vec<(usize, usize)> = found.map(|(start, form)| (start, start + form.len())).collect();
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans.into_iter().take_while(|(start, _)| *start < limit) {
            if start >= done {
                masked.push_str(&text[done..start]);
                masked.push_str(HIDDEN);
            }
            done = done.max(end);
        }
        masked.push_str(&text[done.min(limit)..limit]);
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_overlapping_encoded_and_cut_secrets() {
        let mask = Mask::new(&["abcdef".into(), "defg@h".into(), "line one\nline two".into()]);
        assert_eq!(mask.apply("x abcdefg@h y"), "x *** y");
        assert_eq!(mask.apply("?p=defg%40h YWJjZGVm"), "?p=*** ***");
        assert_eq!(mask.apply("line two"), "***");
        assert_eq!(mask.apply_up_to("12 abcdef 34", 5), "12 ***");
    }

    #[test]
    fn hides_base64_at_every_alignment() {
        let mask = Mask::new(&["correct-horse-battery".into()]);
        for user in ["a:", "ab:", "abc:"] {
            let masked = mask.apply(&STANDARD_NO_PAD.encode(format!("{user}correct-horse-battery\n")));
            assert!(masked.contains(HIDDEN) && masked.len() < 15, "{masked}");
        }
    }
}
