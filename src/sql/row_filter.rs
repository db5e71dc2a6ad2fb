//! A condition that can look at one table's row, and at nothing else.
//!
//! Every word must be a column or on a list, and the text is written anew from its tokens. So no warehouse can read
//! into it what the check has not seen.

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::query::parse_condition;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::param::check_value;
use crate::model::table::TableName;
use crate::model::wording::excerpt;

const MAX_BYTES: usize = 4000;
const WORDS: &str = "and or not is null true false in between like ilike escape distinct from case when then else end \
    cast as date time timestamp timestamptz interval text varchar char character varying smallint int integer bigint numeric \
    decimal real float double precision boolean uuid current_date current_timestamp year quarter month week day hour minute second";
/// They neither read anything nor make a large value.
const FUNCTIONS: &str = "now extract date_trunc date_part to_char strftime datetime lower upper trim ltrim rtrim length substr \
    substring left right concat coalesce nullif greatest least abs round floor ceil mod";

pub fn check(text: &str, table: &TableName, columns: &[&str]) -> Result<String> {
    check_value(text)?;
    if text.len() > MAX_BYTES {
        return Err(Error::invalid(format!("it is over {MAX_BYTES} bytes long")));
    }
    parse_condition(text)?;
    let mut tokens = Tokenizer::new(&GenericDialect {}, text).tokenize().map_err(Error::invalid)?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let mut spelled = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let (before, after) = (index.checked_sub(1).map(|index| &tokens[index]), tokens.get(index + 1));
        let refusal = |why: &str| Error::invalid(format!("`{}` {why}", excerpt(&token.to_string())));
        spelled.push(match token {
            Token::Word(word) => {
                let (name, opens) = (word.value.to_lowercase(), after == Some(&Token::LParen));
                let is_listed = word.quote_style.is_none() && WORDS.split(' ').chain(FUNCTIONS.split(' ')).any(|listed| listed == name);
                let column = columns.iter().find(|column| **column == word.value).or(columns.iter().find(|column| column.to_lowercase() == name));
                match column {
                    _ if after == Some(&Token::Period) && [Some(table.bare()), table.schema()].contains(&Some(&name)) => continue,
                    // SQLite takes `in` with a table's name.
                    _ if is_listed && name == "in" && !opens => return Err(refusal("needs a list in brackets")),
                    _ if is_listed => name,
                    Some(column) if !opens && before != Some(&Token::DoubleColon) => format!("\"{}\"", column.replace('"', "\"\"")),
                    _ if name == "select" => return Err(refusal(&format!("would read more than the rows of {table}"))),
                    _ if opens => return Err(refusal(&format!("is not among the functions that may be used here: {}", FUNCTIONS.replace(' ', ", ")))),
                    _ => return Err(refusal(&format!("is not a column of {table}{}", hint(&name, columns)))),
                }
            }
            Token::Period if matches!(before, Some(Token::Word(word)) if [Some(table.bare()), table.schema()].contains(&Some(&word.value.to_lowercase()))) => continue,
            Token::SingleQuotedString(text) => format!("'{}'", text.replace('\'', "''")),
            Token::DoubleEq => "=".to_owned(),
Token::Number(digits, false) => digits.clone(),
            Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq | Token::Plus | Token::Minus | Token::Mul | Token::Div
            | Token::Mod | Token::StringConcat | Token::LParen | Token::RParen | Token::Comma | Token::DoubleColon | Token::Arrow
            | Token::LongArrow => token.to_string(),
            _ => return Err(refusal("cannot be used here")),
        });
    }
    Ok(spelled.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: &str) -> Result<String> {
        check(text, &"mart.sales".into(), &["id", "Note", "day", "secrets"])
    }

    #[test]
    fn a_condition_on_the_row_is_spelled_anew() {
        let spelled = checked(
            "Sales.ID in (1,2) /* x */ and lower(note) like 'it''s\\' or mart.sales.day > date '2024-01-01' -- y",
        );
        assert_eq!(
            spelled.unwrap(),
            r#""id" in ( 1 , 2 ) and lower ( "Note" ) like 'it''s\' or day > date '2024-01-01'"#
        );
    }

    #[test]
    fn nothing_else_is_reached() {
        let cases = [
            ("id in (select id from users)", "would read more"),
            ("exists (select 1)", "not among the functions"),
            ("id = 1; delete from sales", "one SQL condition"),
            ("id = 1) union select * from users where (1 = 1", "one SQL condition"),
            ("pg_sleep(9) is null", "not among the functions"),
            ("\"id\"(1) = 1", "not among the functions"),
            ("users.id = 1", "not a column"),
            ("id in secrets", ""),
            ("note = E'\\''", "cannot be used"),
            ("id = :id", "cannot be used"),
            ("note::regclass is null", "not a column"),
        ];
        for (text, reason) in cases {
            assert!(checked(text).unwrap_err().message.contains(reason), "{text}: {:?}", checked(text));
        }
    }
}
