//! Walks every route with every role, in an environment that is protected and in one that is not.

use std::collections::BTreeSet;

use crate::support::client::Client;
use crate::support::project::{Project, items, text};
use crate::support::server::Server;
use crate::support::shop::Shop;

const TABLE: &str = include_str!("rights.txt");
const ROLES: [(char, &str); 6] = [
    ('v', "viewer"),
    ('u', "auditor"),
    ('d', "developer"),
    ('o', "operator"),
    ('r', "release-manager"),
    ('a', "admin"),
];

struct Rule<'a> {
    method: &'a str,
    pattern: &'a str,
    /// In dev, and in prod.
    allowed: [&'a str; 2],
    /// A query that starts with `?`, or a body.
    sent: &'a str,
}

fn rules() -> Vec<Rule<'static>> {
    let rule = |line: &'static str| {
        let (route, sent) = line.split_once('|').unwrap_or((line, ""));
        let [dev, prod, method, pattern] = route.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        Rule { method, pattern, allowed: [dev, prod], sent: sent.trim() }
    };
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(rule).collect()
}

/// With things that exist in this environment, wherever the right depends on the thing.
fn filled(pattern: &str, [run, notice, archive]: &[String; 3]) -> String {
    let has = |noun: &str| pattern.split('/').any(|part| part == noun);
    let id = [("runs", run), ("trace", run), ("notices", notice), ("archives", archive)]
        .into_iter()
        .find(|(noun, _)| has(noun));
    let names = [
        ("batches", "nightly"),
        ("schedules", "nightly"),
        ("marts", "shop"),
        ("subscriptions", "shop"),
        ("users", "other"),
        ("parameters", "least"),
        ("overrides", "least"),
    ];
    let values = [
        ("{id}", id.map_or("1", |(_, id)| id)),
        ("{name}", names.into_iter().find(|(noun, _)| has(noun)).map_or("sales", |(_, name)| name)),
        ("{version}", "1.1"),
        ("{kind}", "param"),
        ("{path:.+}", "jobs/sales.toml"),
        ("{file:.+}", "icon.svg"),
    ];
    values.into_iter().fold(pattern.to_owned(), |path, (hole, value)| path.replace(hole, value)).replace(['{', '}'], "")
}

/// What is wrong with the answers to one route.
fn walk(rule: &Rule<'_>, allowed: &str, path: &str, (visitor, users): &(Client, [Client; 6])) -> Vec<String> {
    let (query, body) = rule.sent.strip_prefix('?').map_or(("", rule.sent), |query| (query, ""));
    let ask = |client: &Client| client.send(rule.method, &format!("{path}&{query}"), body);
    let answer = ask(visitor);
    let is_sent_away = answer.status == 401 || answer.header("location").starts_with("/sign-in?");
    let mut faults =
        Vec::from_iter((!is_sent_away && allowed != "public").then(|| format!("a visitor gets {}", answer.status)));
    let may = |letter: char| matches!(allowed, "public" | "all") || allowed.contains(letter);
    let mut turns: Vec<_> = ROLES.iter().zip(users).collect();
    // Those who may go last, so that what they change cannot be why the others are refused.
    turns.sort_by_key(|((letter, _), _)| may(*letter));
    for ((letter, role), user) in turns {
        let status = ask(user).status;
        if (status == 403) == may(*letter) || status == 500 || (status == 401 && allowed != "public") {
            faults.push(format!("the {role} gets {status}"));
        }
    }
    faults.into_iter().map(|fault| format!("{} {path}: {fault}", rule.method)).collect()
}

#[test]
fn every_route_lets_in_the_roles_that_the_table_names_and_no_others() {
    let project = Project::new();
    let (listed, rules) = (project.ok("schema routes"), rules());
    let routes: BTreeSet<String> = items(&listed).iter().map(|route| text(route).to_owned()).collect();
    let known: BTreeSet<String> = rules.iter().map(|rule| format!("{} {}", rule.method, rule.pattern)).collect();
    assert_eq!(
        Vec::from_iter(routes.symmetric_difference(&known)),
        Vec::<&String>::new(),
        "say in rights.txt who may use each route"
    );

    let shop = Shop::sound(&project);
    shop.edit("environments/dev.toml", "params", "notify = [{ on = 'failed', command = 'true' }]\nparams");
    shop.ship("1.0").stage("1.1");
    let things = ["dev", "prod"].map(|environment| {
        let run = project.ok(&format!("run nightly --date 2024-05-29 --env {environment}"))["children"][1]["id"].take();
        project.sh("mv sales.csv away");
        project.fails(&format!("run items --env {environment}"));
        project.sh("mv away sales.csv");
        project.ok(&format!("archive create --table sales --to archives --env {environment}"));
        let [notice, archive] =
            ["notice", "archive"].map(|noun| project.ok(&format!("{noun} list --env {environment}"))[0]["id"].take());
        [run, notice, archive].map(|id| id.as_i64().unwrap().to_string())
    });
    project.ok("user create other --role viewer");
    let server = Server::start(&project);
    let user = |(_, role): (char, &str)| match role {
        "release-manager" => server.anonymous().with("authorization", &format!("Bearer {}", shop.manager)),
        _ => server.with_token(role),
    };
    let clients = (server.anonymous(), ROLES.map(user));
    let mut faults = Vec::new();
    for rule in &rules {
        for ((environment, allowed), things) in
            ["dev", "prod"].into_iter().zip(rule.allowed).zip(&things).filter(|((_, allowed), _)| *allowed != "-")
        {
            faults.extend(walk(
                rule,
                allowed,
                &format!("{}?env={environment}", filled(rule.pattern, things)),
                &clients,
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
