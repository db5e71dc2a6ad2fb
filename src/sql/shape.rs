//! A statement without its literals and comments. It is made for each line of a query log, in one pass and with no
//! tokens, so that only a shape that is new has to be parsed.

use sqlparser::keywords::ALL_KEYWORDS;

const LONGEST_SHOWN: usize = 1000;

/// Each text becomes `''` and each number `1`, and a list of them after `in` becomes one.
pub fn shape(sql: &str) -> String {
    // Some warehouses take a backslash in any text for an escape.
    scan(sql, false).or_else(|_| scan(sql, true)).unwrap_or_else(|start| start + "'")
}

/// For a shape that could not be parsed, where any word may be part of a literal: only keywords and known names stay.
pub fn disguised(shape: &str, is_known: impl Fn(&str) -> bool) -> String {
    let keep = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_in_a_word(c));
        let is_plain = word.is_empty()
            || is_known(&word.to_lowercase())
            || ALL_KEYWORDS.binary_search(&word.to_uppercase().as_str()).is_ok();
        if is_plain { piece.to_owned() } else { format!("?{}", &piece[word.len()..]) }
    };
    format!(
        "{:.LONGEST_SHOWN$}",
        shape
            .split_inclusive(|c| !is_in_a_word(c))
            .take(LONGEST_SHOWN)
            .map(keep)
            .collect::<String>()
            .replace("''", "?")
    )
}

pub fn words(shape: &str) -> impl Iterator<Item = &str> {
    shape.split(|c| !is_in_a_word(c)).filter(|word| !word.is_empty())
}

fn is_in_a_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Where a text is never closed, gives what came before it.
fn scan(mut rest: &str, has_escapes: bool) -> Result<String, String> {
    let (mut shape, mut list_end, mut may_be_a_comment) = (String::with_capacity(rest.len()), None, false);
    while let Some(first) = rest.chars().next() {
        let (length, literal) = match rest.as_bytes() {
            [b'\'', ..] => (quoted(rest, has_escapes), Some("''")),
            [b'e' | b'E', b'\'', ..] => (quoted(&rest[1..], true).map(|length| length + 1), Some("''")),
            [b'n' | b'N' | b'x' | b'X' | b'b' | b'B', b'\'', ..] => {
                (quoted(&rest[1..], has_escapes).map(|length| length + 1), Some("''"))
            }
            [b'"' | b'`', ..] => (quoted(rest, false), None),
            [b'-', b'-', ..] => (Some(rest.find(['\n', '\r']).unwrap_or(rest.len())), Some(" ")),
            [b'/', b'*', ..] => (Some(rest[2..].find("*/").map_or(rest.len(), |end| end + 4)), Some(" ")),
            [b'$', b'0'..=b'9', ..] | [b'0'..=b'9', ..] => {
                (Some(rest.find(|c| !is_in_a_word(c) && c != '.').unwrap_or(rest.len())), Some("1"))
            }
            [b'$', ..] if let Some(tag) = dollar_tag(rest) => {
                (rest[tag.len()..].find(tag).map(|end| end + 2 * tag.len()), Some("''"))
            }
            _ if is_in_a_word(first) => (Some(rest.find(|c| !is_in_a_word(c)).unwrap_or(rest.len())), None),
            _ => (Some(first.len_utf8()), (first.is_whitespace() || first.is_control()).then_some(" ")),
        };
        let Some(length) = length else { return Err(shape) };
        let piece;
        (piece, rest) = rest.split_at(length);
        // What is an operator in one warehouse begins a comment in another, which the parser must see the end of.
        may_be_a_comment |= piece == "#" || (piece == "/" && rest.starts_with('/'));
        match literal {
            _ if piece == "\n" && std::mem::take(&mut may_be_a_comment) => shape += "\n ",
            Some(" ") => shape.extend((!shape.is_empty() && !shape.ends_with(' ')).then_some(' ')),
            Some(_) if let Some(end) = list_end.filter(|end: &usize| shape[*end..].trim() == ",") => {
                shape.truncate(end)
            }
            Some(literal) => {
                list_end = [" in (", " in(", " in ( "]
                    .iter()
                    .any(|start| shape.ends_with(start))
                    .then_some(shape.len() + literal.len());
                shape += literal;
            }
            None => shape.extend(piece.chars().map(|c| if c.is_control() { ' ' } else { c.to_ascii_lowercase() })),
        }
    }
    Ok(shape)
}

/// The length of what its first character opens.
fn quoted(text: &str, has_escapes: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        at += memchr::memchr2(bytes[0], b'\\', bytes.get(at..)?)? + 1;
        match bytes[at - 1] {
            b'\\' => at += usize::from(has_escapes),
            quote if bytes.get(at) == Some(&quote) => at += 1,
            _ => return Some(at),
        }
    }
}

fn dollar_tag(text: &str) -> Option<&str> {
    let end = text[1..].find(|c: char| !c.is_alphanumeric() && c != '_')? + 1;
    text[end..].starts_with('$').then(|| &text[..=end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_literal_or_comment_is_left() {
        let cases = [
            (
                "SELECT c1,\n 2.5e3 FROM \"A'b\" -- Ann\nWHERE x IN (1, 'b''c', $2) /* Bob */;",
                "select c1, 1 from \"a'b\" where x in (1) ;",
            ),
            (r"select E'a\'b', 'c\', $q$ it's $$ $q$, N'é', size'x'", "select '', '', '', '', size''"),
            (r"select 'O\'Brien' from t", "select '' from t"),
            ("select a from t where b = 'cut of", "select a from t where b = '"),
        ];
        assert_eq!(cases.map(|(sql, _)| shape(sql)), cases.map(|(_, expected)| expected));
        assert_eq!(
            disguised(&shape("selct * from t where b = \"Smith\" or 7"), |word| word == "t"),
            "? * from t where ? = \"?\" or ?"
        );
    }
}
