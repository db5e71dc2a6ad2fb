//! What the written pages say of commands, keys and each other.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;

use super::reference::commands;
use super::{blocks, top};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = walkdir::WalkDir::new(top().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let all =
        docs.filter(|path| path.extension().is_some_and(|ending| ending == "md")).chain([top().join("README.md")]);
    all.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_command_that_they_show_exists_with_its_flags() {
    let (helps, mut wrong): (BTreeMap<_, _>, _) = (commands("").into_iter().collect(), Vec::new());
    let call = Regex::new(r"(?m)(?:^|`|&& |=\S+ )backroom ([a-z][^`#|&>\n]*)").unwrap();
    for (path, page) in pages().iter().filter(|(path, _)| !path.ends_with("reference/commands.md")) {
        let prose = blocks(page)
            .filter(|(language, _)| *language != "sh")
            .fold(page.clone(), |rest, (_, block)| rest.replace(block, ""));
        for line in call.captures_iter(&prose).map(|found| format!("{} ", &found[1])) {
            let help =
                helps.iter().find(|(words, _)| line.starts_with(&format!("{words} ")) || words.starts_with(&line));
            let flags = line
                .split([' ', '[', ']'])
                .filter(|word| word.starts_with("--") && !["--env", "--json", "--project"].contains(word));
            let is_right = help.is_some_and(|(_, help)| {
                flags.into_iter().all(|flag| help.split_whitespace().any(|word| word == flag))
            });
            wrong.extend((!is_right).then(|| format!("{}: backroom {line}", path.display())));
        }
    }
    assert!(wrong.is_empty() && helps.len() > 100, "{wrong:#?}");
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let (link, mut wrong) = (Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap(), Vec::new());
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (path, page) in pages() {
        for found in link.captures_iter(&page) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name("").join(&found[1]) };
            let has = |wanted: regex::Match<'_>| {
                let text = std::fs::read_to_string(&target).unwrap_or_default();
                text.lines().filter(|line| line.starts_with('#')).any(|heading| anchor(heading) == wanted.as_str())
            };
            wrong.extend(
                (!target.exists() || !found.get(2).is_none_or(has))
                    .then(|| format!("{}: {}", path.display(), &found[0])),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_example_is_toml() {
    for (path, page) in pages() {
        for (_, example) in blocks(&page).filter(|(language, _)| *language == "toml") {
            assert!(example.parse::<toml::Table>().is_ok(), "{}:\n{example}", path.display());
        }
    }
}
