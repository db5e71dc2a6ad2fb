//! Mailpit, a real SMTP server, on loopback. It wants TLS and a password.

use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;

use super::client::Client;
use super::process::{Running, eventually, free_port};
use super::project::{Project, text};

pub const MAIL_PASSWORD: &str = "letters-p@ss";

pub struct Mailpit {
    api: Client,
    _process: Running,
}

impl Mailpit {
    /// `tls` is `starttls` or `tls`. It takes mail for `example.com` only.
    pub fn start(project: &Project, port: u16, tls: &str) -> Self {
        let api_port = free_port();
        project.write("mail.users", format!("etl:{MAIL_PASSWORD}"));
        let arguments = format!(
            "--smtp 127.0.0.1:{port} --listen 127.0.0.1:{api_port} --database mail-{api_port}.db --disable-version-check --smtp-disable-rdns \
             --smtp-tls-cert server.crt --smtp-tls-key server.key --smtp-require-{tls} --smtp-auth-file mail.users --smtp-allowed-recipients @example.com$"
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
