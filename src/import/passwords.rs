//! Tells passwords in what is imported, so that they do not go into git.

const SECRET_WORDS: [&str; 6] = ["PASS", "PWD", "SECRET", "TOKEN", "KEY", "CREDENTIAL"];

/// A path, or a value that comes from elsewhere, is none.
pub fn is_secret(name: &str, value: &str) -> bool {
    let (name, value) = (name.to_uppercase(), value.trim_matches(['"', '\'']));
    let is_named_so = name
        .split(['_', '-'])
        .any(|word| SECRET_WORDS.iter().any(|secret| word.ends_with(secret)) || word.contains("PASSW"));
    (is_named_so && !value.is_empty() && !value.starts_with(['/', '~', '$', '`'])) || has_url_password(value)
}

/// The reason to leave the command out, if there is one. It does not quote the password.
pub fn objection_to(command: &str) -> Option<&'static str> {
    let words: Vec<&str> = command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
    let is_assigned = words
        .iter()
        .any(|word| word.split_once('=').is_some_and(|(name, value)| is_secret(name, value)) || has_url_password(word));
    let follows = |pair: &[&str]| ["Bearer", "--password", "--token"].contains(&pair[0]) && is_secret("TOKEN", pair[1]);
    let is_mysqls = command.contains("mysql")
        && words.iter().any(|word| word.strip_prefix("-p").is_some_and(|rest| is_secret("PASS", rest)));
    (is_assigned || is_mysqls || words.windows(2).any(follows)).then_some(
        "the command seems to hold a password, so it was left out; put a variable in its place, and import again",
    )
}

fn has_url_password(text: &str) -> bool {
    let user = text.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    user.and_then(|(user, _)| user.split_once(':'))
        .is_some_and(|(_, password)| !password.is_empty() && !password.starts_with('$'))
}

#[cfg(test)]
mod tests {
    use super::objection_to;

    #[test]
    fn passwords_are_told_from_paths_and_variables() {
        for command in [
            "PGPASSWORD=x psql",
            "psql postgres://u:p@h/d",
            "mysqldump -pSecret db",
            "curl -H 'Authorization: Bearer abc'",
        ] {
            assert!(objection_to(command).is_some(), "{command}");
        }
        for command in [
            "PGPASSWORD=$pw psql",
            "SSH_KEY_PATH=/k run",
            "psql postgres://u@h:5432/d",
            "mkdir -pv x",
            "load --keyspace=a",
        ] {
            assert!(objection_to(command).is_none(), "{command}");
        }
    }
}
