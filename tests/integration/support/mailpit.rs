//! Mailpit, a real SMTP server, on loopback. It wants TLS and a password.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::Value;

use super::client::Client;
use super::process::{Running, eventually};
use super::project::{Project, text};

pub const MAIL_PASSWORD: &str = "letters-p@ss";

pub struct Mailpit {
    api: Client,
    _process: Running,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Writes `mail.crt`, which is its own authority, and `mail.key`.
pub fn certify(project: &Project) {
    let arguments = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout mail.key -out mail.crt";
    Running::start(Command::new("openssl").args(arguments.split(' ')).current_dir(project.path("")), "")
        .wait()
        .exited(0);
}

impl Mailpit {
    /// `tls` is `starttls` or `tls`. It takes mail for `example.com` only.
    pub fn start(project: &Project, port: u16, tls: &str) -> Self {
        let api_port = free_port();
        project.write("mail.users", format!("etl:{MAIL_PASSWORD}"));
        let arguments = format!(
            "--smtp 127.0.0.1:{port} --listen 127.0.0.1:{api_port} --database mail-{api_port}.db --disable-version-check --smtp-disable-rdns \
             --smtp-tls-cert mail.crt --smtp-tls-key mail.key --smtp-require-{tls} --smtp-auth-file mail.users --smtp-allowed-recipients @example.com$"
        );
        let mut command = Command::new(std::env::var("BACKROOM_TEST_MAILPIT").unwrap());
        let process = Running::start(command.args(arguments.split_whitespace()).current_dir(project.path("")), "");
        eventually("Mailpit", || {
            TcpStream::connect(("127.0.0.1", api_port)).and(TcpStream::connect(("127.0.0.1", port))).ok()
        });
        Self { api: Client::new(&format!("http://127.0.0.1:{api_port}")), _process: process }
    }

    /// Oldest first, each in full.
    pub fn messages(&self) -> Vec<Value> {
        let listed = self.api.get("/api/v1/messages").is(200).json();
        let in_full =
            |summary: &Value| self.api.get(&format!("/api/v1/message/{}", text(&summary["ID"]))).is(200).json();
        listed["messages"].as_array().unwrap().iter().rev().map(in_full).collect()
    }

    pub fn wait_for(&self, count: usize) -> Vec<Value> {
        eventually("mail", || Some(self.messages()).filter(|messages| messages.len() >= count))
    }
}
