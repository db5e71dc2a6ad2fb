//! Where a database is: the address of a warehouse or of the repository.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::error::{Error, Result};
use super::file_address::{FileAddress, Host, Scheme};
use super::secret::Secret;

pub const DEFAULT_CONNECTION: &str = "warehouse";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Sqlite(PathBuf),
    Postgres(Secret),
}

impl Address {
    /// A relative SQLite path starts at `folder`. An error never quotes `text`, which may hold a password.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let text = text.trim();
        if let Some(path) = text.strip_prefix("sqlite:") {
            let path = path.strip_prefix("//").unwrap_or(path);
            if path.is_empty() || path == ":memory:" {
                return Err(Error::invalid("`sqlite:` must be followed by the path of a file"));
            }
            Ok(Self::Sqlite(folder.join(path).components().collect()))
        } else if is_postgres(text) {
            Ok(Self::Postgres(text.into()))
        } else {
            Err(Error::invalid("a database is given as `sqlite:PATH` or as a `postgres://` URL"))
        }
    }

    /// Empty where there is none.
    pub fn user(&self) -> &str {
        let Self::Postgres(url) = self else { return "" };
        let parts = UrlParts::of(url.expose());
        let as_option = parts.options().find_map(|option| option.strip_prefix("user="));
        as_option.or(parts.user.split(':').next()).unwrap_or_default()
    }

    /// Names the database without its user or password, so it may be stored and shown.
    pub fn location(&self) -> String {
        match self {
            Self::Sqlite(path) => format!("sqlite:{}", path.display()),
            Self::Postgres(url) => {
                let parts = UrlParts::of(url.expose());
                let placing =
                    |option: &&str| ["host=", "port=", "dbname=", "options="].iter().any(|key| option.starts_with(key));
                let options: Vec<&str> = parts.options().filter(placing).collect();
                let separator = if options.is_empty() { "" } else { "?" };
                format!("postgres://{}{separator}{}", parts.place, options.join("&"))
            }
        }
    }
}

pub fn is_postgres(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://")
}

/// The passwords in a connection's text, as written and as meant.
pub fn passwords(text: &str) -> Vec<String> {
    if !is_postgres(text) && Scheme::of(text).is_err() {
        return Vec::new();
    }
    // The path of a file may hold an `@` too.
    let origin = match FileAddress::parse(text).host {
        Host::Url(origin) if !is_postgres(text) => origin,
        _ => text.to_owned(),
    };
    let parts = UrlParts::of(&origin);
    let after_user = parts.user.split_once(':').map(|(_, password)| password);
    let as_option = parts.options().filter_map(|option| option.strip_prefix("password="));
    after_user
        .into_iter()
        .chain(as_option)
        .filter(|password| !password.is_empty())
        .flat_map(|password| [password.to_owned(), percent_decode_str(password).decode_utf8_lossy().into_owned()])
        .collect()
}

/// A connection's text as it may be shown. A reference to a secret is no password, and stays.
pub fn redacted(text: &str) -> String {
    let written = passwords(text).into_iter().filter(|password| !password.contains("{{"));
    written.fold(text.to_owned(), |text, password| {
        text.replace(&format!(":{password}@"), ":***@").replace(&format!("password={password}"), "password=***")
    })
}

/// PostgreSQL's URLs may list several hosts or none, which general URL parsers refuse.
pub struct UrlParts<'a> {
    pub user: &'a str,
    /// Hosts, ports and the database.
    pub place: &'a str,
    query: &'a str,
}

impl<'a> UrlParts<'a> {
    pub fn of(url: &'a str) -> Self {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let before_query = rest.find('?').filter(|mark| rest[..*mark].contains(['@', '/'])).unwrap_or(rest.len());
        let (user, rest) = match rest[..before_query].rfind('@') {
            Some(at) => (&rest[..at], &rest[at + 1..]),
            None => ("", rest),
        };
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        Self { user, place, query }
    }

    pub fn options(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.query.split('&').filter(|option| !option.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_never_holds_the_password() -> Result<()> {
        for url in [
            "postgres://etl:s3cret@db:5432/dw?sslmode=require",
            "postgresql://etl:s3@c/ret@db:5432/dw",
            "postgres://db:5432/dw?user=etl&password=s3cret",
        ] {
            assert_eq!(Address::parse(url, Path::new("/"))?.location(), "postgres://db:5432/dw");
            assert!(!redacted(url).contains("s3"), "{url}");
        }
        Ok(())
    }
}
