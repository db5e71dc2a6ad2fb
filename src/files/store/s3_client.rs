//! Signs requests for one bucket, and sends them. Credentials come from the connection or from the `AWS_` variables,
//! and never from a metadata address.

use std::sync::Arc;
use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use ureq::Agent;
use ureq::http::{Request, StatusCode};
use url::Url;

use super::server::Server;
use super::web_client::{Answer, agent, text_of};
use crate::files::impersonation::is_in_a_guise;
use crate::model::error::{Error, Result};

const SIGNATURE_LIFE: Duration = Duration::from_secs(3600);
const TRIES: u32 = 4;

pub struct Client {
    pub bucket: Bucket,
    pub credentials: Option<Credentials>,
    agent: Agent,
}

impl Client {
    pub fn new(server: &Server) -> Result<Arc<Self>> {
        let settings = &server.settings;
        let or_variable = |own: &Option<String>, names: [&str; 2]| {
            own.clone().or_else(|| names.iter().find_map(|name| std::env::var(name).ok()))
        };
        let region =
            or_variable(&settings.region, ["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".to_owned());
        let endpoint = or_variable(&settings.endpoint, ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        // Amazon's certificate does not cover a bucket with a dot in its name as a host.
        let style =
            if endpoint.is_some() || server.host.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let endpoint = Url::parse(endpoint.unwrap_or(format!("https://s3.{region}.amazonaws.com")).trim());
        let wrong = || Error::invalid("an S3 `endpoint` is an https:// or http:// URL");
        let endpoint = endpoint.map_err(|_| wrong())?;
        let credentials = match (&settings.access_key, &settings.secret_key, &settings.session_token) {
            (Some(key), Some(secret), None) => Some(Credentials::new(key, secret.expose())),
            (Some(key), Some(secret), Some(token)) => {
                Some(Credentials::new_with_token(key, secret.expose(), token.expose()))
            }
            // The server's own are not an environment's user's.
            (None, None, _) => Credentials::from_env().filter(|_| !is_in_a_guise()),
            _ => return Err(Error::invalid("`access_key` and `secret_key` go together")),
        };
        let ca_file = settings.ca_file.as_deref().map(|path| server.local_file(path));
        let agent = agent(&endpoint, ca_file.as_deref(), settings.timeout())?;
        Ok(Arc::new(Self {
            bucket: Bucket::new(endpoint, style, server.host.clone(), region).map_err(|_| wrong())?,
            credentials,
            agent,
        }))
    }

    /// None for what does not exist. S3 asks its clients to try again when it is busy.
    pub fn find<'a, A: S3Action<'a>>(
        &self,
        mut action: A,
        headers: &[(&'static str, String)],
        body: Option<&[u8]>,
    ) -> Result<Option<Answer>> {
        headers.iter().for_each(|(name, value)| action.headers_mut().insert(*name, value.clone()));
        let send = || {
            let request = Request::builder().method(A::METHOD.to_str()).uri(action.sign(SIGNATURE_LIFE).as_str());
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
            match body {
                Some(bytes) => self.agent.run(request.body(bytes)?),
                None => self.agent.run(request.body(())?),
            }
        };
        let mut answer = send()?;
        for tries in 1..TRIES {
            if answer.status().is_server_error() {
                std::thread::sleep(Duration::from_millis(100) * 3_u32.pow(tries));
                answer = send()?;
            }
        }
        match answer.status() {
            status if status.is_success() => Ok(Some(answer)),
            status => match text_of(answer)? {
                said if status == StatusCode::NOT_FOUND
                    && element(&said, "Code").as_deref() != Some("NoSuchBucket") =>
                {
                    Ok(None)
                }
                said => Err(self.refusal(status, &said)),
            },
        }
    }

    /// Gives the answer's text and its ETag. The text may be an error although the status says otherwise.
    pub fn send<'a>(
        &self,
        action: impl S3Action<'a>,
        headers: &[(&'static str, String)],
        body: Option<&[u8]>,
    ) -> Result<(String, Option<String>)> {
        let answer = self.find(action, headers, body)?.ok_or_else(|| self.refusal(StatusCode::NOT_FOUND, ""))?;
        let (status, tag) = (answer.status(), super::web_client::entry_of(&answer).tag);
        let said = text_of(answer)?;
        if said.contains("<Error>") { Err(self.refusal(status, &said)) } else { Ok((said, tag)) }
    }

    fn refusal(&self, status: StatusCode, said: &str) -> Error {
        let why =
            element(said, "Code").map(|code| format!(" ({code}: {})", element(said, "Message").unwrap_or_default()));
        let advice = match status {
            StatusCode::FORBIDDEN if self.credentials.is_none() => "; the connection has no `access_key`",
            StatusCode::FORBIDDEN => "; are `access_key`, `secret_key` and `region` right?",
            StatusCode::MOVED_PERMANENTLY => "; is `region` right?",
            _ => "",
        };
        Error::unavailable(format!("S3 answered {status}{}{advice}", why.unwrap_or_default()))
    }
}

/// The text of the first element of this name.
pub fn element(xml: &str, name: &str) -> Option<String> {
    let text = xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0;
    Some(quick_xml::escape::unescape(text).ok()?.into_owned())
}
