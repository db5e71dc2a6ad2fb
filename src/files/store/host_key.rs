//! Makes sure that an SSH server is the one that is meant, before it gets a password or a file.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use sha2::{Digest, Sha256};
use ssh2::{CheckResult, KnownHostFileKind, Session};

use super::server::Server;
use crate::model::error::{Error, Result};

pub const SSH_PORT: u16 = 22;
/// A server has a key of several of these kinds, and shows the one that it is asked for.
pub const KINDS: [&str; 3] =
    ["ssh-ed25519", "ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521", "rsa-sha2-512,rsa-sha2-256,ssh-rsa"];
const USUAL_FILES: [&str; 2] = ["~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts"];

pub fn check(session: &Session, server: &Server) -> Result<()> {
    let (key, _) = session.host_key().ok_or_else(|| Error::unavailable("the server has shown no host key"))?;
    let fingerprint = format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(key)));
    let pinned = &server.settings.host_key;
    let spelled = [STANDARD.encode(key), fingerprint.clone()];
    let verdict = match pinned
        .iter()
        .flat_map(|text| text.split_whitespace())
        .any(|word| spelled.iter().any(|own| own == word))
    {
        true => CheckResult::Match,
        false if pinned.is_empty() || server.settings.known_hosts.is_some() => look_up(session, server, key)?,
        false => CheckResult::Mismatch,
    };
    let host = &server.host;
    match verdict {
        CheckResult::Match => Ok(()),
        CheckResult::NotFound if pinned.is_empty() => Err(Error::unavailable(format!(
            "the host key of {host} is not known; if its owner confirms {fingerprint}, give that as the connection's `host_key`"
        ))),
        _ => Err(Error::unavailable(format!(
            "the host key of {host} is {fingerprint}, which is not the one expected; the server has a new key, or is not the one that is meant"
        ))),
    }
}

fn look_up(session: &Session, server: &Server, key: &[u8]) -> Result<CheckResult> {
    let text = match server.settings.known_hosts.as_deref().map(|path| server.local_file(path)) {
        Some(path) => std::fs::read_to_string(&path).map_err(Error::file("read", &path))?,
        None => USUAL_FILES.map(|path| std::fs::read_to_string(server.local_file(path)).unwrap_or_default()).join("\n"),
    };
    let mut known = session.known_hosts().map_err(Error::internal)?;
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty()) {
        if line.starts_with("@revoked") && line.contains(&STANDARD.encode(key)) {
            return Ok(CheckResult::Mismatch);
        }
        // The library knows neither markers nor every kind of key, and one such line must not hide the others.
        let _ = known.read_str(line, KnownHostFileKind::OpenSSH);
    }
    Ok(known.check_port(server.host_name(), server.port.unwrap_or(SSH_PORT), key))
}
