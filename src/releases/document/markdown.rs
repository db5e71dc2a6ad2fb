//! A document as GitHub's Markdown. Users' text stays text.

use super::structure::{Block, Cell, Document};

pub fn write(document: &Document) -> String {
    let mut parts = vec![format!("# {}", escaped(&document.title))];
    for section in &document.sections {
        parts.push(format!("{} {}", if section.is_step { "###" } else { "##" }, section.title));
        parts.extend(section.blocks.iter().map(|block| of_block(block, &document.url)));
    }
    parts.join("\n\n") + "\n"
}

fn of_block(block: &Block, url: &str) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let table = |headings: Vec<String>, rows: Vec<Vec<String>>| {
        let rule = vec!["---".to_owned(); headings.len()];
        [headings, rule].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
    };
    let of_cell = |Cell { text, link, passed }: &Cell| match link {
        Some(link) => format!("[{}](<{url}{link}>)", escaped(text)),
        None if *passed == Some(false) => format!("**{}**", escaped(text)),
        None => escaped(text),
    };
    match block {
        Block::Text(text) => escaped(text),
        Block::Warning(text) => format!("> **{}**", escaped(text)),
        Block::List(items) => items.iter().map(|item| format!("- {}", escaped(item))).collect::<Vec<_>>().join("\n"),
        Block::Facts(facts) => table(
            vec![String::new(); 2],
            facts.iter().map(|(label, value)| vec![label.clone(), escaped(value)]).collect(),
        ),
        Block::Table { headings, rows } => table(
            headings.iter().map(|heading| escaped(heading)).collect(),
            rows.iter().map(|row| row.iter().map(of_cell).collect()).collect(),
        ),
        Block::Code { caption, text } => {
            let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
            format!("{}:\n\n{fence}\n{text}\n{fence}", escaped(caption))
        }
    }
}

/// An underscore inside a word, and a sign that only counts at the start of a line, are otherwise left readable.
fn escaped(text: &str) -> String {
    let (letters, mut safe): (Vec<char>, String) = (text.trim().chars().collect(), String::new());
    for (at, letter) in letters.iter().enumerate() {
        let is_in_a_word = at > 0
            && letters[at - 1].is_alphanumeric()
            && letters.get(at + 1).is_some_and(|next| next.is_alphanumeric());
        let opens_a_list = matches!(letter, '.' | ')')
            && at > 0
            && letters[..at].iter().all(char::is_ascii_digit)
            && letters.get(at + 1).is_none_or(|next| *next == ' ');
        match letter {
            '\n' => safe += "<br>",
            '<' => safe += "&lt;",
            '&' => safe += "&amp;",
            '_' if is_in_a_word => safe.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => safe.extend(['\\', *letter]),
            '#' | '-' | '+' | '>' | '=' if at == 0 => safe.extend(['\\', *letter]),
            _ if opens_a_list => safe.extend(['\\', *letter]),
            _ => safe.push(if letter.is_control() { ' ' } else { *letter }),
        }
    }
    safe
}
