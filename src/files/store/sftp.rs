//! SFTP, through libssh2.

use std::io::{self, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use chrono::DateTime;
use ssh2::{ErrorCode, FileStat, KeyboardInteractivePrompt, MethodType, OpenFlags, OpenType, Prompt, Session};

use super::host_key::{self, SSH_PORT};
use super::operations::{Entry, Sink, Store, Stream, folders_down_to, join};
use super::server::Server;
use crate::model::error::{Error, Result};
use crate::model::secret::Secret;

/// The library sends as many requests at once as one buffer holds, which is what makes a far server quick.
const WINDOW_BYTES: usize = 2 << 20;
const NO_SUCH_FILE: ErrorCode = ErrorCode::SFTP(2);
const NO_COMMON_ALGORITHM: ErrorCode = ErrorCode::Session(-5);
const END_OF_FOLDER: ErrorCode = ErrorCode::Session(-16);
const KEY_REFUSED: [ErrorCode; 2] = [ErrorCode::Session(-18), ErrorCode::Session(-19)];
const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

pub struct Sftp(ssh2::Sftp);

struct Writing(ssh2::File);

/// Many servers take a password only as the answer to a question.
struct Answer<'a>(&'a str);

impl Sftp {
    pub fn connect(server: &Server) -> Result<Self> {
        let session = greet_known_host(server)?;
        sign_in(&session, server)?;
        Ok(Self(session.sftp()?))
    }
}

fn greet_known_host(server: &Server) -> Result<Session> {
    let mut refusal = None;
    for kind in host_key::KINDS {
        let mut session = Session::new()?;
        session.set_timeout(server.settings.timeout().as_millis().try_into().unwrap_or(u32::MAX));
        session.set_tcp_stream(server.dial(SSH_PORT)?);
        session.method_pref(MethodType::HostKey, kind)?;
        match session.handshake().map(|()| host_key::check(&session, server)) {
            Ok(Ok(())) => return Ok(session),
            Ok(Err(error)) => refusal = refusal.or(Some(error)),
            Err(error) if error.code() == NO_COMMON_ALGORITHM => {}
            Err(error) => return Err(refusal.unwrap_or(Error::from(error).within("the SSH handshake has failed"))),
        }
    }
    Err(refusal.unwrap_or(Error::unavailable("the server has no SSH algorithm in common with Backroom")))
}

fn sign_in(session: &Session, server: &Server) -> Result<()> {
    let settings = &server.settings;
    let user = server.user.as_deref().ok_or_else(|| Error::invalid("SFTP needs a user, as in sftp://USER@HOST"))?;
    let key_file = settings.key_file.as_deref().map(|path| server.local_file(path));
    let named = key_file
        .map(|path| std::fs::read_to_string(&path).map(Secret::from).map_err(Error::file("read", &path)))
        .transpose()?;
    let mut keys: Vec<Secret> = settings.private_key.iter().cloned().chain(named).collect();
    if keys.is_empty() && server.password.is_none() {
        keys.extend(
            USUAL_KEYS.iter().filter_map(|path| Some(std::fs::read_to_string(server.local_file(path)).ok()?.into())),
        );
    }
    let mut why = "the connection has no `password`, `private_key` or `key_file`";
    // A server may want both a key and a password, and then refuses the first.
    for key in &keys {
        let text = key.expose().trim_start_matches('\u{feff}').trim().replace("\r\n", "\n") + "\n";
        why = match session.userauth_pubkey_memory(user, None, &text, settings.passphrase.as_ref().map(Secret::expose))
        {
            Ok(()) => return Ok(()),
            Err(error) if KEY_REFUSED.contains(&error.code()) => "the server has refused the key",
            Err(_) => "the private key cannot be read; is it whole, and is its `passphrase` right?",
        };
    }
    if let Some(password) = server.password.as_ref().map(Secret::expose) {
        let _ = match session.auth_methods(user)?.split(',').any(|method| method == "password") {
            true => session.userauth_password(user, password),
            false => session.userauth_keyboard_interactive(user, &mut Answer(password)),
        };
        why = "the server has refused the password";
    }
    session.authenticated().then_some(()).ok_or_else(|| Error::unavailable(format!("cannot sign in as {user}: {why}")))
}

impl Store for Sftp {
    fn list(&mut self, folder: &str, _: &str) -> Result<Vec<(String, Entry)>> {
        let Some(mut open) = unless_missing(self.0.opendir(if folder.is_empty() { "." } else { folder }))? else {
            return Ok(Vec::new());
        };
        let mut entries = Vec::new();
        loop {
            // Not `Sftp::readdir`, which joins each name to the folder and so hides one that leads out of it.
            let (name, stat) = match open.readdir() {
                Err(error) if error.code() == END_OF_FOLDER => return Ok(entries),
                other => other?,
            };
            let name = name.to_string_lossy().into_owned();
            let entry =
                if stat.file_type().is_symlink() { self.entry(&join(folder, &name))? } else { Some(entry_of(&stat)) };
            entries.extend(entry.map(|entry| (name, entry)));
        }
    }

    fn entry(&mut self, path: &str) -> Result<Option<Entry>> {
        Ok(unless_missing(self.0.stat(Path::new(path)))?.as_ref().map(entry_of))
    }

    fn open(&mut self, path: &str, offset: u64) -> Result<Stream> {
        let mut file = self.0.open(path)?;
        file.seek(SeekFrom::Start(offset)).map_err(Error::unavailable)?;
        Ok(Box::new(BufReader::with_capacity(WINDOW_BYTES, file)))
    }

    fn create(&mut self, path: &str, offset: u64) -> Result<Box<dyn Sink>> {
        let flags = if offset == 0 { OpenFlags::WRITE | OpenFlags::TRUNCATE } else { OpenFlags::WRITE };
        let mut file = self.0.open_mode(path, flags, 0o666, OpenType::File)?;
        file.seek(SeekFrom::Start(offset)).map_err(Error::unavailable)?;
        Ok(Box::new(BufWriter::with_capacity(WINDOW_BYTES, Writing(file))))
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        Ok(self.0.rename(Path::new(from), Path::new(to), None)?)
    }

    fn renames_over_files(&self) -> bool {
        false
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        unless_missing(self.0.unlink(Path::new(path))).map(drop)
    }

    fn make_folder(&mut self, path: &str) -> Result<()> {
        let is_there = |folder: &str| self.0.stat(Path::new(folder)).is_ok();
        for folder in folders_down_to(path).filter(|_| !is_there(path)).filter(|folder| !is_there(folder)) {
            self.0.mkdir(Path::new(folder), 0o777).or_else(|error| is_there(folder).then_some(()).ok_or(error))?;
        }
        Ok(())
    }
}

impl Write for Writing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Writing {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        // It is an extension, which not every server has.
        let _ = self.0.fsync();
        Ok(self.0.close()?)
    }
}

impl KeyboardInteractivePrompt for Answer<'_> {
    fn prompt<'a>(&mut self, _: &str, _: &str, questions: &[Prompt<'a>]) -> Vec<String> {
        vec![self.0.to_owned(); questions.len()]
    }
}

fn entry_of(stat: &FileStat) -> Entry {
    let modified = stat.mtime.and_then(|seconds| DateTime::from_timestamp(seconds.try_into().ok()?, 0));
    Entry { is_folder: stat.is_dir(), bytes: stat.size, modified: modified.map(Into::into), tag: None }
}

fn unless_missing<T>(outcome: Result<T, ssh2::Error>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code() == NO_SUCH_FILE => Ok(None),
        other => Ok(Some(other?)),
    }
}

impl From<ssh2::Error> for Error {
    fn from(error: ssh2::Error) -> Self {
        Self::unavailable(error.message())
    }
}
