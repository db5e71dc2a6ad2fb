//! Splits a copybook into sentences of words, whether it keeps to the columns of a punched card or not.

use crate::model::error::{Error, Result};

const SEQUENCE_COLUMNS: usize = 6;
const LAST_COLUMN: usize = 72;
const CARD_COLUMNS: usize = 80;

/// The words up to a full stop, in upper case. A literal is one word, with its quotes.
pub struct Sentence {
    pub line: usize,
    pub words: Vec<String>,
}

pub fn sentences(text: &str) -> Result<Vec<Sentence>> {
    let (mut all, mut open): (Vec<Sentence>, Option<Sentence>) = (Vec::new(), None);
    for (line, written) in (1..).zip(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").split(['\n', '\r'])) {
        let (code, continues) = code_of(written);
        for (index, (word, ends)) in words_in(code).into_iter().enumerate() {
            if open.is_none() && ["EJECT", "SKIP1", "SKIP2", "SKIP3"].contains(&word.as_str()) {
                continue;
            }
            let words = &mut open.get_or_insert(Sentence { line, words: Vec::new() }).words;
            match words.last_mut() {
                Some(last) if continues && index == 0 => *last += &word,
                _ => words.extend((!word.is_empty()).then_some(word)),
            }
            all.extend(open.take_if(|_| ends).filter(|sentence| !sentence.words.is_empty()));
        }
    }
    match open {
        Some(Sentence { line, .. }) => {
            Err(Error::invalid(format!("line {line}: this entry has no full stop; is the copybook cut short?")))
        }
        None => Ok(all),
    }
}

/// Without sequence numbers, comments and the card's label. Also whether it continues the line before.
fn code_of(line: &str) -> (&str, bool) {
    let mut code = line.trim_end_matches(['\x1a', ' ', '\t']);
    if let Some((before, label)) = code.split_at_checked(LAST_COLUMN).filter(|_| code.len() <= CARD_COLUMNS) {
        let fills_the_card = code.len() == CARD_COLUMNS && !label.contains([' ', '.']);
        let is_a_label = (before.trim_end().ends_with('.') && !label.contains('.'))
            || (fills_the_card && label.contains(|c: char| c.is_ascii_digit()));
        code = if is_a_label { before } else { code };
    }
    if let Some((sequence, rest)) = code.split_at_checked(SEQUENCE_COLUMNS) {
        let is_a_tag =
            sequence.chars().all(|c| c.is_ascii_alphanumeric()) && sequence.contains(|c: char| c.is_ascii_digit());
        if (is_a_tag || sequence.trim().is_empty()) && (rest.is_empty() || rest.starts_with([' ', '\t', '*', '/', '-']))
        {
            code = rest;
        }
    }
    match code.strip_prefix('-') {
        Some(rest) => (rest, true),
        None if code.trim_start().starts_with(['*', '/']) => ("", false),
        None => (code, false),
    }
}

/// Each with whether a full stop follows it.
fn words_in(code: &str) -> Vec<(String, bool)> {
    let mut quote = None;
    let is_a_gap = |c: char| {
        quote = if quote == Some(c) { None } else { quote.or("'\"".contains(c).then_some(c)) };
        quote.is_none() && c.is_whitespace()
    };
    let words = code.split(is_a_gap).filter(|word| !word.is_empty()).take_while(|word| !word.starts_with("*>"));
    let word = |word: &str| {
        let bare = word.strip_suffix(['.', ',', ';']).unwrap_or(word);
        (bare.to_uppercase(), word.ends_with('.'))
    };
    words.map(word).collect()
}
