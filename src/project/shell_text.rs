//! What can be told from the text of a shell command without running it.

use std::collections::BTreeSet;

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn mentions(text: &str, word: &str) -> bool {
    text.split(|c| !is_name_char(c)).any(|other| other == word)
}

/// The variables that the text expands, neither sets itself nor gives a default for.
pub fn needed_variables(text: &str) -> BTreeSet<&str> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let after_dollars = lines.flat_map(|line| line.split('$').skip(1));
    let expanded = after_dollars.filter_map(|rest| {
        let braced = rest.strip_prefix('{');
        let rest = braced.unwrap_or(rest);
        let (name, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
        let has_default = braced.is_some() && after.trim_start_matches(':').starts_with(['-', '=', '+']);
        (!name.is_empty() && !has_default).then_some(name)
    });
    expanded.filter(|name| !sets(text, name)).collect()
}

fn sets(text: &str, name: &str) -> bool {
    text.split(['\n', ';', '|', '&', '(', '{']).any(|command| {
        let keywords = ["do", "then", "else", "while", "if", "export", "local", "readonly", "IFS="];
        let mut words =
            command.split_whitespace().skip_while(|word| keywords.contains(word) || word.starts_with("IFS="));
        match words.next() {
            Some("for") => words.next() == Some(name),
            Some("read") => words.any(|word| word == name),
            Some(first) => first.split_once('=').is_some_and(|(target, _)| target == name),
            None => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_own_variables_are_not_parameters() {
        let text = "for table in a b; do n=1; echo region=$region \"${erp}/$table\" $n ${opt:-x}; done\n# $old";
        assert_eq!(needed_variables(text), BTreeSet::from(["erp", "region"]));
    }
}
