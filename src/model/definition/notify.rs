//! An environment's `[[notify]]` and `[smtp]`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::spellings::OneOrMore;
use super::values::one_or_more;
use crate::model::error::{Error, Result};
use crate::model::notice::NoticeKind;
use crate::model::wording::excerpt;

/// One route: which notices it takes, and where they go.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// For `notice test` and overrides.
    pub name: Option<String>,
    /// The kinds of notice that it takes.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub on: Vec<String>,
    /// Only notices about these jobs or batches.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub jobs: Vec<String>,
    /// Only notices about these marts.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub marts: Vec<String>,
    /// One of a mart's `support` levels. Such a route gets a notice only when that level's turn has come.
    pub level: Option<String>,
    /// Addresses.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub email: Vec<String>,
    /// A URL to which the notice is posted as JSON.
    pub webhook: Option<String>,
    /// Signs a webhook's body.
    pub signing_key: Option<String>,
    /// Reads the notice as a line of JSON.
    pub command: Option<String>,
    /// Those that a command gets as environment variables.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    /// Its name or address.
    pub host: String,
    /// By default as `tls` says.
    pub port: Option<u16>,
    /// How the connection is encrypted.
    #[serde(default)]
    pub tls: SmtpTls,
    /// The certificate authority to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// To sign in.
    pub user: Option<String>,
    /// To sign in.
    pub password: Option<String>,
    /// The sender's address.
    pub from: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SmtpTls {
    #[default]
    Starttls,
    Implicit,
    None,
}

/// What a notice is about, as far as routes care.
#[derive(Debug, Default)]
pub struct Concern {
    /// The job or batch itself.
    pub name: Option<String>,
    /// For a failure, the batches that it makes fail.
    pub speaks_for: Vec<String>,
    pub marts: Vec<String>,
    /// False for what only a route that names it wants to hear: a step's success, or a tolerated failure.
    pub is_headline: bool,
}

impl Notify {
    pub fn channel(&self) -> &'static str {
        match (&self.webhook, &self.command) {
            (Some(_), _) => "webhook",
            (_, Some(_)) => "command",
            _ => "email",
        }
    }

    /// What it is for. An edit can change a route's default name, but a mended address does not change this.
    pub fn purpose(&self) -> String {
        format!("{} {:?} {:?} {:?} {:?}", self.channel(), self.on, self.jobs, self.marts, self.level)
    }

    pub fn takes(&self, kind: NoticeKind) -> bool {
        self.on.iter().any(|word| word.parse() == Ok(kind))
    }

    /// A route that lists both jobs and marts takes what concerns any of them.
    pub fn covers(&self, concern: &Concern) -> bool {
        if self.jobs.is_empty() && self.marts.is_empty() {
            return concern.is_headline;
        }
        concern.name.iter().chain(&concern.speaks_for).any(|name| self.jobs.contains(name))
            || concern.marts.iter().any(|mart| self.marts.contains(mart))
    }

    /// The settings that may hold `{{ name }}`, each with its key.
    pub fn templates(&self) -> Vec<(&'static str, &String)> {
        let emails = self.email.iter().map(|address| ("email", address));
        let webhook = [("webhook", &self.webhook), ("signing_key", &self.signing_key)];
        emails.chain(webhook.into_iter().filter_map(|(key, text)| Some((key, text.as_ref()?)))).collect()
    }
}

impl Smtp {
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(match self.tls {
            SmtpTls::Starttls => 587,
            SmtpTls::Implicit => 465,
            SmtpTls::None => 25,
        })
    }

    pub fn templates(&self) -> Vec<(&'static str, &String)> {
        let keys = [("host", Some(&self.host)), ("user", self.user.as_ref()), ("password", self.password.as_ref())];
        keys.into_iter().filter_map(|(key, text)| Some((key, text?))).chain([("from", &self.from)]).collect()
    }
}

/// Addresses, with or without names, parted by commas or semicolons.
pub fn mailboxes(text: &str) -> Result<Vec<lettre::message::Mailbox>> {
    let parsed = text.replace(';', ",").trim().trim_end_matches(',').parse::<lettre::message::Mailboxes>();
    let list = parsed.ok().map(Vec::from).filter(|list| !list.is_empty());
    list.ok_or_else(|| Error::invalid(format!("`{}` is not an e-mail address", excerpt(text))))
}

pub fn is_web_address(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|parsed| ["http", "https"].contains(&parsed.scheme()))
}
