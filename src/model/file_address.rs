//! Where a file is, as people write it: a path, a URL, or a file server's connection with a path.

use percent_encoding::percent_decode_str;

use super::error::{Error, Result};
use super::name::{check_name, hint};
use super::wording::excerpt;
use super::words::words;

const MAX_NAME_BYTES: usize = 255;
/// What programs call a file until it is whole.
const TEMPORARY_ENDINGS: [&str; 8] = [".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "~"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileAddress {
    pub host: Host,
    /// As written. Only on the web does it have percent signs for other characters, and perhaps a query.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    Local,
    /// A file server under `[connections]`.
    Connection(String),
    /// A URL up to its path.
    Url(String),
}

words! {
    pub enum Scheme {
        Sftp,
        Ftp,
        Ftps,
        Https,
        Http,
        S3,
    }
}

impl FileAddress {
    pub fn parse(text: &str) -> Self {
        let at = |host, path: &str| Self { host, path: path.to_owned() };
        match text.split_once(':').filter(|(name, _)| check_name("", name).is_ok()) {
            Some(("file", rest)) if rest.starts_with("//") => {
                at(Host::Local, &percent_decode_str(&rest[2..]).decode_utf8_lossy())
            }
            Some((scheme, rest)) if rest.starts_with("//") => {
                let (origin, path) =
                    text.split_at(rest[2..].find('/').map_or(text.len(), |slash| scheme.len() + 3 + slash));
                at(Host::Url(origin.to_owned()), path)
            }
            Some((name, path)) => at(Host::Connection(name.to_owned()), path),
            None => at(Host::Local, text),
        }
    }

    pub fn connection(&self) -> Option<&str> {
        if let Host::Connection(name) = &self.host { Some(name) } else { None }
    }

    /// Text that [`Self::parse`] reads back.
    pub fn text(&self) -> String {
        match &self.host {
            Host::Local => self.path.clone(),
            Host::Connection(name) => format!("{name}:{}", self.path),
            Host::Url(origin) => format!("{origin}{}", self.path),
        }
    }

    /// The end of its path, without a web address's query.
    pub fn name(&self) -> &str {
        let has_query = matches!(&self.host, Host::Url(origin) if Scheme::of(origin).is_ok_and(Scheme::is_web));
        let path = self.path.split_once('?').filter(|_| has_query).map_or(self.path.as_str(), |(path, _)| path);
        path.rsplit('/').next().unwrap_or_default()
    }
}

impl Scheme {
    pub fn of(url: &str) -> Result<Self> {
        let scheme = url.trim().split_once("://").and_then(|(scheme, _)| scheme.to_lowercase().parse().ok());
        scheme.ok_or_else(|| {
            Error::invalid("a file server's URL starts with sftp://, ftp://, ftps://, https://, http:// or s3://")
        })
    }

    pub fn is_web(self) -> bool {
        matches!(self, Self::Http | Self::Https)
    }
}

pub fn unknown_server<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Error {
    Error::invalid(format!(
        "`{name}` is not a file server under [connections] (a local path with a colon starts with ./){}",
        hint(name, known)
    ))
}

pub fn has_wildcard(path: &str) -> bool {
    path.contains(['*', '?'])
}

/// A pattern takes such a file only if it asks for that very ending.
pub fn is_unfinished(path: &str, pattern: &str) -> bool {
    let ending = |path: &str| TEMPORARY_ENDINGS.into_iter().find(|ending| path.to_lowercase().ends_with(ending));
    ending(path).is_some_and(|own| Some(own) != ending(pattern))
}

/// For a name that somebody else has chosen. One that passes stays inside the folder that it is joined to.
pub fn check_file_name(name: &str) -> Result<()> {
    let flaw = if name.trim().is_empty() || matches!(name, "." | "..") {
        "it names no file".to_owned()
    } else if name.contains(|c: char| c.is_control() || matches!(c, '/' | '\\')) {
        "it holds a slash or a control character".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("it is over {MAX_NAME_BYTES} bytes long")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("`{}` cannot be a file's name: {flaw}", excerpt(name))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_an_address_is_told_apart() {
        let url = |origin: &str| Host::Url(origin.to_owned());
        for (text, host, name) in [
            ("data/12:00.csv", Host::Local, "12:00.csv"),
            ("./erp:a.csv", Host::Local, "erp:a.csv"),
            ("erp:out/a?.csv", Host::Connection("erp".to_owned()), "a?.csv"),
            ("sftp://etl@host:22/out/a?.csv", url("sftp://etl@host:22"), "a?.csv"),
            ("https://host/a.csv.age?to=x/y", url("https://host"), "a.csv.age"),
            ("s3://bucket", url("s3://bucket"), ""),
        ] {
            let address = FileAddress::parse(text);
            assert_eq!((&address.host, address.name(), address.text().as_str()), (&host, name, text));
        }
    }

    #[test]
    fn a_name_that_could_leave_its_folder_is_refused() {
        for name in ["", "..", "../a", "/etc/a", "..\\a", "a\r\nDELE b", "a\0"] {
            assert!(check_file_name(name).is_err(), "{name:?}");
        }
        assert!(check_file_name("..größe *.csv").is_ok());
    }
}
