//! Reads the clauses of a copybook's entries.

use super::picture::{Sign, Usage};
use super::words::{Sentence, sentences};
use crate::model::error::{Error, Result};
use crate::model::wording::excerpt;

const CLAUSES: [&str; 20] = [
    "REDEFINES",
    "PIC",
    "PICTURE",
    "USAGE",
    "SIGN",
    "LEADING",
    "TRAILING",
    "OCCURS",
    "VALUE",
    "VALUES",
    "JUST",
    "JUSTIFIED",
    "BLANK",
    "SYNC",
    "SYNCHRONIZED",
    "GLOBAL",
    "EXTERNAL",
    "DEPENDING",
    "POINTER",
    "INDEX",
];

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub line: usize,
    pub level: u8,
    /// None for a filler.
    pub name: Option<String>,
    pub redefines: Option<String>,
    pub picture: Option<String>,
    pub usage: Option<Usage>,
    pub sign: Option<Sign>,
    pub occurs: Option<usize>,
    pub depending_on: Option<String>,
    pub is_synchronized: bool,
}

/// Those that take up room.
pub fn entries(text: &str) -> Result<Vec<Entry>> {
    let entry =
        |sentence: &Sentence| read(sentence).map_err(|why| Error::invalid(format!("line {}: {why}", sentence.line)));
    sentences(text)?.iter().filter_map(|sentence| entry(sentence).transpose()).collect()
}

fn read(Sentence { line, words }: &Sentence) -> Result<Option<Entry>, String> {
    let mut words =
        words.iter().map(String::as_str).filter(|word| !["IS", "ARE", "ON", "TIMES"].contains(word)).peekable();
    let level = match words.next().map(|word| (word, word.parse())).unwrap_or(("", Ok(0))) {
        (_, Ok(66 | 88)) => return Ok(None),
        (_, Ok(77)) => 1,
        (_, Ok(level @ 1..=49)) => level,
        // DB2 puts its table's declaration above the record.
        ("EXEC", _) => return Ok(None),
        ("COPY", _) => return Err("COPY is not followed; put the other copybook's text in its place".into()),
        (word, _) => {
            return Err(format!("an entry starts with a level from 01 to 49, and this one with `{}`", excerpt(word)));
        }
    };
    let is_a_name = |word: &&str| !CLAUSES.contains(word) && Usage::named(word).is_none();
    let name = words.next_if(is_a_name).filter(|name| *name != "FILLER").map(str::to_owned);
    let mut entry = Entry { line: *line, level, name, ..Entry::default() };
    while let Some(word) = words.next() {
        let mut operand = || words.next().map(str::to_owned).ok_or_else(|| format!("nothing follows {word}"));
        let times =
            |text: String| text.parse().map_err(|_| format!("OCCURS needs a number, and `{}` is none", excerpt(&text)));
        match word {
            "REDEFINES" => entry.redefines = Some(operand()?),
            "PIC" | "PICTURE" if entry.picture.is_none() => entry.picture = Some(operand()?),
            "OCCURS" | "TO" => entry.occurs = Some(times(operand()?)?),
            "DEPENDING" => entry.depending_on = Some(operand()?),
            "OF" | "IN" => drop(operand()?),
            "VALUE" | "VALUES" => drop(if operand()? == "ALL" { Some(operand()?) } else { None }),
            "LEADING" | "TRAILING" => entry.sign.get_or_insert_default().is_leading = word == "LEADING",
            "SEPARATE" => entry.sign.get_or_insert_default().is_separate = true,
            "SYNC" | "SYNCHRONIZED" => entry.is_synchronized = true,
            "ASCENDING" | "DESCENDING" | "INDEXED" => {
                while words.next_if(|word| is_a_name(word) && word.parse::<u8>().is_err()).is_some() {}
            }
            "POINTER" | "INDEX" => (entry.picture, entry.usage) = (Some("9(9)".into()), Some(Usage::Binary)),
            "USAGE" | "SIGN" | "CHARACTER" | "JUST" | "JUSTIFIED" | "LEFT" | "RIGHT" | "BLANK" | "WHEN" | "ZERO"
            | "ZEROS" | "ZEROES" | "GLOBAL" | "EXTERNAL" => {}
            _ if word.parse::<u8>().is_ok() => return Err("this entry has no full stop before the next one".into()),
            _ => {
                entry.usage = Some(
                    Usage::named(word).ok_or_else(|| format!("`{}` is no clause that is read here", excerpt(word)))?,
                )
            }
        }
    }
    Ok(Some(entry))
}
