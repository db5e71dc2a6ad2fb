//! FTP and FTPS, in passive mode. It asks only for what every server has: names, sizes and times.

use std::io::{self, Read};

use chrono::NaiveDateTime;
use suppaftp::types::FileType;
use suppaftp::{FtpError, FtpResult, ImplFtpStream, Mode, Status, TransferStream};

use super::ftp_tls::{Resuming, Secured};
use super::operations::{Entry, Sink, Store, Stream, folders_down_to, join, tls_failure};
use super::server::{Server, dial};
use crate::files::paths::is_match;
use crate::model::error::{Error, Result};
use crate::model::file_address::Scheme;
use crate::model::secret::Secret;

const PORT: u16 = 21;
const IMPLICIT_TLS_PORT: u16 = 990;

pub struct Ftp {
    control: ImplFtpStream<Secured>,
    /// Where the login starts.
    home: String,
}

/// Only the server's last word tells the end of a file from a broken connection.
struct Download(Option<TransferStream<Secured>>);

impl Ftp {
    pub fn connect(server: &Server) -> Result<Self> {
        let settings = &server.settings;
        let socket = server.dial(if settings.implicit_tls { IMPLICIT_TLS_PORT } else { PORT })?;
        let (peer, timeout) = (socket.peer_addr().map_err(Error::unavailable)?.ip(), settings.timeout());
        let control = match server.scheme {
            Scheme::Ftps if settings.implicit_tls => {
                let mut control = ImplFtpStream::connect_secure_implicit_with_stream(
                    socket,
                    Resuming::new(server)?,
                    server.host_name(),
                )?;
                ["PBSZ 0", "PROT P"]
                    .into_iter()
                    .try_for_each(|command| control.custom_command(command, &[Status::CommandOk]).map(drop))?;
                control
            }
            Scheme::Ftps => {
                ImplFtpStream::connect_with_stream(socket)?.into_secure(Resuming::new(server)?, server.host_name())?
            }
            _ => ImplFtpStream::connect_with_stream(socket)?,
        };
        // Whatever host the server names for the data, it is the server itself that gets them.
        let mut control = control.passive_stream_builder(move |named| {
            dial((peer, named.port()), timeout).map_err(FtpError::ConnectionError)
        });
        control.set_mode(if peer.is_ipv6() { Mode::ExtendedPassive } else { Mode::Passive });
        let user = server.user.as_deref().unwrap_or("anonymous");
        let signed_in = control.login(user, server.password.as_ref().map_or("", Secret::expose));
        signed_in.map_err(|error| Error::from(error).within(format!("cannot sign in as {user}")))?;
        control.transfer_type(FileType::Binary)?;
        Ok(Self { home: control.pwd()?, control })
    }

    fn is_folder(&mut self, path: &str) -> Result<bool> {
        let entered = unless_refused(self.control.cwd(path))?.is_some();
        if entered {
            self.control.cwd(&self.home)?;
        }
        Ok(entered)
    }
}

impl Store for Ftp {
    fn list(&mut self, folder: &str, pattern: &str) -> Result<Vec<(String, Entry)>> {
        // From inside, since servers read a folder's name as options or as a pattern of their own.
        if !folder.is_empty() && unless_refused(self.control.cwd(folder))?.is_none() {
            return Ok(Vec::new());
        }
        let names = unless_refused(self.control.nlst(pattern.starts_with('.').then_some("-a")))?;
        self.control.cwd(&self.home)?;
        let mut entries = Vec::new();
        for name in names
            .iter()
            .flatten()
            .map(|name| name.strip_prefix("./").unwrap_or(name))
            .filter(|name| is_match(pattern.as_ref(), name.as_ref()))
        {
            entries.extend(self.entry(&join(folder, name))?.map(|entry| (name.to_owned(), entry)));
        }
        Ok(entries)
    }

    fn entry(&mut self, path: &str) -> Result<Option<Entry>> {
        let Some(bytes) = unless_refused(self.control.size(path))? else {
            return Ok(self.is_folder(path)?.then(Entry::folder));
        };
        let modified = self.control.mdtm(path).ok().and_then(|time| time.to_string().parse::<NaiveDateTime>().ok());
        Ok(Some(Entry {
            bytes: Some(bytes as u64),
            modified: modified.map(|time| time.and_utc().into()),
            ..Entry::default()
        }))
    }

    fn open(&mut self, path: &str, offset: u64) -> Result<Stream> {
        self.control.resume_transfer(offset as usize)?;
        Ok(Box::new(Download(Some(self.control.retr_as_stream(path)?))))
    }

    fn create(&mut self, path: &str, offset: u64) -> Result<Box<dyn Sink>> {
        self.control.resume_transfer(offset as usize)?;
        Ok(Box::new(self.control.put_with_stream(path)?))
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        Ok(self.control.rename(from, to)?)
    }

    /// Some servers do.
    fn renames_over_files(&self) -> bool {
        false
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        self.control.rm(path).or_else(|refusal| if self.entry(path)?.is_none() { Ok(()) } else { Err(refusal.into()) })
    }

    fn make_folder(&mut self, path: &str) -> Result<()> {
        for folder in folders_down_to(path) {
            if !self.is_folder(folder)? {
                self.control
                    .mkdir(folder)
                    .or_else(|refusal| self.is_folder(folder)?.then_some(()).ok_or(Error::from(refusal)))?;
            }
        }
        Ok(())
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.as_mut().map_or(Ok(0), |stream| stream.read(buffer))?;
        match self.0.take_if(|_| length == 0 && !buffer.is_empty()) {
            Some(ended) => Sink::finish(Box::new(ended)).map(|()| 0),
            None => Ok(length),
        }
    }
}

impl Sink for TransferStream<Secured> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        (*self).finish().map_err(|error| io::Error::other(Error::from(error)))
    }
}

/// FTP has one answer for a file that is missing, one that is forbidden, and often for a folder that is empty.
fn unless_refused<T>(outcome: FtpResult<T>) -> Result<Option<T>> {
    match outcome {
        Err(FtpError::UnexpectedResponse(answer))
            if matches!(answer.status, Status::FileUnavailable | Status::RequestFileActionIgnored) =>
        {
            Ok(None)
        }
        other => Ok(Some(other?)),
    }
}

impl From<FtpError> for Error {
    fn from(error: FtpError) -> Self {
        match error {
            FtpError::UnexpectedResponse(answer) => {
                Self::unavailable(format!("the server answered {}", String::from_utf8_lossy(&answer.body).trim()))
            }
            FtpError::ConnectionError(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Self::unavailable("the server has been silent for longer than its `timeout`")
            }
            FtpError::SecureError(why) => tls_failure(why),
            other => Self::unavailable(other),
        }
    }
}
