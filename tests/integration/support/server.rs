//! `backroom serve` on a free port.

use super::client::Client;
use super::process::Running;
use super::project::{Project, text};

pub const PASSWORD: &str = "correct horse battery";

pub struct Server<'a> {
    project: &'a Project,
    pub url: String,
    /// The one that creates the first admin, or signs in to the demo.
    pub link: Option<String>,
    pub process: Running,
}

impl<'a> Server<'a> {
    pub fn start(project: &'a Project) -> Self {
        Self::of(project, "serve")
    }

    pub fn of(project: &'a Project, command: &str) -> Self {
        let mut process = project.spawn(&format!("{command} --listen 127.0.0.1:0 --json"));
        let said = process.announcement();
        Self { project, url: text(&said["url"]).to_owned(), link: said["link"].as_str().map(str::to_owned), process }
    }

    pub fn anonymous(&self) -> Client {
        Client::new(&self.url)
    }

    /// A new user, named after the role, who has a token.
    pub fn with_token(&self, role: &str) -> Client {
        self.anonymous().with("authorization", &format!("Bearer {}", self.project.token(role)))
    }

    /// A new user, named after the role, who has `PASSWORD`.
    pub fn add_user(&self, role: &str) {
        self.project
            .call_with(&format!("user create {role} --role {role} --password-stdin"), PASSWORD, |call| call)
            .exited(0);
    }

    pub fn signed_in(&self, role: &str) -> Client {
        self.add_user(role);
        let answer = self.anonymous().post_form("/sign-in", &[("name", role), ("password", PASSWORD)]).is(303);
        self.anonymous().with("cookie", answer.cookie())
    }
}
