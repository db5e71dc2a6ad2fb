//! A file server's settings, with its URL taken apart.

use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

use super::operations::join;
use crate::model::definition::file_server::FileServer;
use crate::model::error::{Error, Result};
use crate::model::file_address::{FileAddress, Host, Scheme};
use crate::model::secret::Secret;

pub struct Server {
    pub scheme: Scheme,
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub settings: FileServer,
    /// The URL's path, where those of the connection start.
    base: String,
    project_dir: PathBuf,
}

impl Server {
    /// An error never quotes the URL, which may hold a password.
    pub fn of(settings: &FileServer, project_dir: &Path) -> Result<Self> {
        let (scheme, address) = (Scheme::of(&settings.url)?, FileAddress::parse(settings.url.trim()));
        let url = if let Host::Url(origin) = &address.host { Url::parse(origin).ok() } else { None };
        let url = url.filter(|url| {
            url.host_str().is_some_and(|host| !host.is_empty()) && url.query().is_none() && url.fragment().is_none()
        });
        let url = url.ok_or_else(|| Error::invalid(format!("the {scheme}:// URL has no valid host or port")))?;
        let decoded =
            |text: &str| (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned());
        Ok(Self {
            scheme,
            host: url.host_str().unwrap_or_default().to_owned(),
            port: url.port(),
            user: settings.user.clone().or_else(|| decoded(url.username())),
            password: settings.password.clone().or_else(|| Some(decoded(url.password()?)?.into())),
            settings: settings.clone(),
            base: address.path,
            project_dir: project_dir.to_owned(),
        })
    }

    /// The path as the server knows it.
    pub fn resolve(&self, path: &str) -> String {
        let (base, query) = self.base.split_once('?').filter(|_| self.scheme.is_web()).unwrap_or((&self.base, ""));
        let mut whole = if base.is_empty() { path.to_owned() } else { join(base, path.trim_start_matches('/')) };
        if !query.is_empty() {
            whole += &format!("{}{query}", if path.contains('?') { '&' } else { '?' });
        }
        match self.scheme {
            Scheme::Sftp => ["/~/", "~/"].iter().find_map(|home| whole.strip_prefix(home)).unwrap_or(&whole).to_owned(),
            // As for curl, a path starts where the login does, unless it has a second slash.
            Scheme::Ftp | Scheme::Ftps => whole.strip_prefix('/').unwrap_or(&whole).to_owned(),
            Scheme::S3 | Scheme::Http | Scheme::Https => whole.trim_start_matches('/').to_owned(),
        }
    }

    pub fn origin(&self) -> String {
        format!("{}://{}{}", self.scheme, self.host, self.port.map(|port| format!(":{port}")).unwrap_or_default())
    }

    /// Without the login and the query, so that it may be stored and shown.
    pub fn url_of(&self, path: &str) -> String {
        let resolved = self.resolve(path);
        let shown = match self.scheme {
            Scheme::Sftp => resolved.strip_prefix('/').map_or(format!("~/{resolved}"), str::to_owned),
            Scheme::Http | Scheme::Https => resolved.split('?').next().unwrap_or_default().to_owned(),
            _ => resolved,
        };
        format!("{}/{shown}", self.origin())
    }

    /// A file that a setting names.
    pub fn local_file(&self, path: &str) -> PathBuf {
        super::local::path_of(path, &self.project_dir)
    }

    /// Without the brackets of an IPv6 address.
    pub fn host_name(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn dial(&self, usual_port: u16) -> Result<TcpStream> {
        dial((self.host_name(), self.port.unwrap_or(usual_port)), self.settings.timeout()).map_err(Error::unavailable)
    }
}

pub fn dial(to: impl ToSocketAddrs, timeout: Duration) -> std::io::Result<TcpStream> {
    let mut tries = to.to_socket_addrs()?.map(|address| TcpStream::connect_timeout(&address, timeout));
    let first = tries.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let stream = first.or_else(|error| tries.flatten().next().ok_or(error))?;
    stream
        .set_read_timeout(Some(timeout))
        .and(stream.set_write_timeout(Some(timeout)))
        .and(stream.set_nodelay(true))?;
    Ok(stream)
}
