//! Sees to it that a change made through a form or by key loses no comment.

use std::collections::HashMap;
use std::ops::Range;

use similar::TextDiff;
use toml_edit::RawString;
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// Those in the space around a key, a value or a heading.
pub fn within(space: Option<&RawString>) -> Vec<String> {
    let lines = space.and_then(RawString::as_str).unwrap_or_default().lines().map(str::trim);
    lines.filter(|line| line.starts_with('#')).map(str::to_owned).collect()
}

/// Puts each comment that went with a key back where it was, on a line of its own. `moved` are in another file now.
pub fn keep(before: &str, after: &str, moved: &[String]) -> String {
    let mut kept: HashMap<&str, usize> = HashMap::new();
    for text in spans(after, &[TokenKind::Comment]).map(|span| &after[span]).chain(moved.iter().map(String::as_str)) {
        *kept.entry(text.trim()).or_default() += 1;
    }
    let (changes, starts) = (TextDiff::from_lines(before, after), line_starts(after));
    let texts: Vec<_> = spans(after, &[TokenKind::MlBasicString, TokenKind::MlLiteralString]).collect();
    let mut lost = Vec::new();
    for span in spans(before, &[TokenKind::Comment]) {
        let text = before[span.clone()].trim();
        if let Some(left @ 1..) = kept.get_mut(text) {
            *left -= 1;
            continue;
        }
        let line = before[..span.start].matches('\n').count();
        let new_line = changes
            .ops()
            .iter()
            .find(|change| change.old_range().contains(&line))
            .map(|change| change.new_range().start);
        let mut at = new_line.and_then(|line| starts.get(line).copied()).unwrap_or(after.len());
        while let Some(text) = texts.iter().find(|text| text.start < at && at < text.end) {
            at = after[..text.start].rfind('\n').map_or(0, |end| end + 1);
        }
        lost.push((at, text));
    }
    lost.sort_by_key(|(at, _)| *at);
    let mut whole = after.to_owned();
    lost.into_iter().rev().for_each(|(at, text)| whole.insert_str(at, &format!("{text}\n")));
    whole
}

pub fn all_in(text: &str) -> Vec<String> {
    spans(text, &[TokenKind::Comment]).map(|span| text[span].trim().to_owned()).collect()
}

fn spans<'a>(text: &'a str, kinds: &'a [TokenKind]) -> impl Iterator<Item = Range<usize>> + 'a {
    Source::new(text)
        .lex()
        .filter(|token| kinds.contains(&token.kind()))
        .map(|token| token.span().start()..token.span().end())
}

fn line_starts(text: &str) -> Vec<usize> {
    [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
}
