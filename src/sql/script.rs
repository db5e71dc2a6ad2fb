//! Splits a script into statements and finds their parameters. The text is otherwise left as it was written,
//! so a warehouse gets even syntax that only it understands.

use std::ops::Range;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use crate::model::error::{Error, Result};
use crate::model::param::{Param, ParamType, Params};

#[derive(Debug, PartialEq, Eq)]
pub struct Statement {
    /// As written, without the closing semicolon.
    pub text: String,
    /// Where it starts in the script, from 1.
    pub line: usize,
    /// Its unquoted words, in lower case.
    words: Vec<String>,
    /// Each `:name`, with its place in `text`.
    params: Vec<(String, Range<usize>)>,
}

impl Statement {
    /// The first word, such as `insert`.
    pub fn verb(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    pub fn params(&self) -> impl Iterator<Item = &str> {
        self.params.iter().map(|(name, _)| name.as_str())
    }

    /// The text with `$1`, `$2`… for its parameters, and their values in that order.
    ///
    /// Where `times_are_text`, a date sorts before its own midnight. So a midnight that opens a range, or ends it
    /// from outside, is given as the date, which is right for columns of either type.
    pub fn bind(&self, values: &Params, times_are_text: bool) -> Result<(String, Vec<Param>)> {
        let (mut text, mut names, mut copied) = (String::new(), Vec::new(), 0);
        for (name, place) in &self.params {
            if !names.contains(&name) {
                names.push(name);
            }
            let number = names.iter().take_while(|other| **other != name).count() + 1;
            let is_midnight = |param: &Param| param.kind == ParamType::Timestamp && param.value.ends_with(" 00:00:00");
            let as_date = times_are_text && values.get(name).is_some_and(is_midnight) && self.splits_below(place);
            text += &self.text[copied..place.start];
            text += &if as_date { format!("date(${number})") } else { format!("${number}") };
            copied = place.end;
        }
        let value = |name: &String| {
            values.get(name).cloned().ok_or_else(|| Error::invalid(format!("the parameter `{name}` has no value")))
        };
        Ok((text + &self.text[copied..], names.into_iter().map(value).collect::<Result<_>>()?))
    }

    /// Whether the parameter at this place is compared so that an equal value goes with the greater ones.
    fn splits_below(&self, place: &Range<usize>) -> bool {
        let (before, after) = (self.text[..place.start].trim_end().to_lowercase(), self.text[place.end..].trim_start());
        [">=", "<", "between"].iter().any(|operator| before.ends_with(operator))
            || after.starts_with("<=")
            || (after.starts_with('>') && !after.starts_with(">="))
    }

    /// Whether it starts or ends a transaction, which would part a job's rows from its ledger row.
    pub fn controls_transaction(&self) -> bool {
        match self.verb() {
            "begin" | "commit" | "end" | "abort" => true,
            "rollback" => !self.has_word("to"),
            "start" | "prepare" => self.words.get(1).is_some_and(|word| word == "transaction"),
            _ => false,
        }
    }

    pub fn refuses_transaction(&self) -> bool {
        self.verb() == "vacuum"
            || (["create", "drop", "reindex"].contains(&self.verb()) && self.has_word("concurrently"))
    }

    /// Whether the rows that it counts were added or changed, not read or deleted.
    pub fn writes_rows(&self) -> bool {
        let writing = ["insert", "update", "merge", "replace"];
        writing.contains(&self.verb()) || (self.verb() == "with" && writing[..3].iter().any(|word| self.has_word(word)))
    }

    /// The word after its verb that says what it is about, such as `table` or `function`.
    pub fn object(&self) -> &str {
        let is_adjective = |word: &&String| {
            ["or", "replace", "unique", "temp", "temporary", "unlogged", "materialized", "constraint", "recursive"]
                .contains(&word.as_str())
        };
        self.words.iter().skip(1).find(|word| !is_adjective(word)).map_or("", String::as_str)
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|other| other == word)
    }
}

/// On failure, gives the line and the reason.
pub fn split(script: &str) -> Result<Vec<Statement>, (usize, String)> {
    let script = script.trim_start_matches('\u{feff}');
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, script).with_unescape(false).tokenize_with_location();
    let tokens = tokens.map_err(|error| (error.location.line as usize, error.message.to_lowercase()))?;
    let mut offsets = Offsets { script, at: 0, location: Location::new(1, 1) };
    let mut statements = Vec::new();
    let mut open: Option<Open> = None;
    let mut previous = &Token::EOF;
    for token in &tokens {
        let place = offsets.of(token.span.start)..offsets.of(token.span.end);
        match &token.token {
            Token::Whitespace(_) => {}
            Token::SemiColon if open.as_ref().is_none_or(|open| open.blocks == 0) => {
                statements.extend(open.take().map(|open| open.close(script)));
            }
            other => {
                let line = token.span.start.line as usize;
                open.get_or_insert_with(|| Open { place: place.clone(), line, ..Open::default() })
                    .take(other, previous, place);
            }
        }
        previous = &token.token;
    }
    statements.extend(open.map(|open| open.close(script)));
    Ok(statements)
}

/// The same for two texts that differ only in comments, layout, line ends and the case of unquoted words.
pub fn meaning(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let Ok(tokens) = Tokenizer::new(&PostgreSqlDialect {}, &script).with_unescape(false).tokenize() else {
        return script;
    };
    let spelled = tokens.into_iter().filter_map(|token| match token {
        Token::Whitespace(_) => None,
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_lowercase()),
        other => Some(other.to_string()),
    });
    spelled.collect::<Vec<_>>().join(" ").trim_end_matches([';', ' ']).to_owned()
}

/// A statement whose end has not been seen yet.
#[derive(Default)]
struct Open {
    place: Range<usize>,
    line: usize,
    words: Vec<String>,
    params: Vec<(String, Range<usize>)>,
    /// Open `BEGIN` and `CASE` blocks in the body of a trigger or a function, whose semicolons end nothing.
    blocks: usize,
    /// In `a[1:n]` the colon is part of a slice.
    in_slice: bool,
    brackets: usize,
}

impl Open {
    fn take(&mut self, token: &Token, previous: &Token, place: Range<usize>) {
        self.place.end = place.end;
        match token {
            Token::LBracket => self.brackets += 1,
            Token::RBracket => self.brackets = self.brackets.saturating_sub(1),
            Token::Colon => {
                self.in_slice =
                    self.brackets > 0 && matches!(previous, Token::Word(_) | Token::Number(..) | Token::RParen)
            }
            Token::Word(word) if word.quote_style.is_none() && *previous == Token::Colon && !self.in_slice => {
                let start = self.place.start;
                self.params.push((word.value.clone(), place.start - 1 - start..place.end - start));
            }
            Token::Word(word) if word.quote_style.is_none() => {
                let word = word.value.to_lowercase();
                match word.as_str() {
                    "begin" if self.has_body() => self.blocks += 1,
                    "case" if self.blocks > 0 => self.blocks += 1,
                    "end" => self.blocks = self.blocks.saturating_sub(1),
                    _ => {}
                }
                self.words.push(word);
            }
            _ => {}
        }
    }

    fn has_body(&self) -> bool {
        let routine = |word: &String| ["trigger", "function", "procedure"].contains(&word.as_str());
        self.words.first().is_some_and(|word| word == "create") && self.words.iter().take(4).any(routine)
    }

    fn close(self, script: &str) -> Statement {
        Statement { text: script[self.place].to_owned(), line: self.line, words: self.words, params: self.params }
    }
}

/// Turns the tokenizer's lines and columns, asked for in rising order, into byte offsets.
struct Offsets<'a> {
    script: &'a str,
    at: usize,
    location: Location,
}

impl Offsets<'_> {
    fn of(&mut self, wanted: Location) -> usize {
        while self.location < wanted {
            let Some(c) = self.script[self.at..].chars().next() else { break };
            self.at += c.len_utf8();
            let Location { line, column } = self.location;
            self.location = if c == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
        }
        self.at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(script: &str) -> Vec<String> {
        split(script).unwrap().into_iter().map(|statement| statement.text).collect()
    }

    #[test]
    fn semicolons_in_strings_comments_and_bodies_end_nothing() {
        assert_eq!(texts("select 'é;'; -- a;\r\n;select $$;$$ /* ; */"), ["select 'é;'", "select $$;$$"]);
        let trigger =
            "create trigger t after insert on a begin update b set n = case when 1 then 2 end; delete from c; end";
        assert_eq!(texts(&format!("{trigger}; select 1")), [trigger, "select 1"]);
    }

    #[test]
    fn only_real_parameters_are_bound() {
        let statement = split("select :b::text, ':a', x[1:n], y[:a] from t where c=:b -- :z").unwrap().remove(0);
        let values = Params::from([("a".to_owned(), Param::int(1)), ("b".to_owned(), Param::text("x"))]);
        let (text, bound) = statement.bind(&values, false).unwrap();
        assert_eq!(text, "select $1::text, ':a', x[1:n], y[$2] from t where c=$1");
        assert_eq!(bound, [Param::text("x"), Param::int(1)]);
    }
}
