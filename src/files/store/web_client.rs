//! The HTTP client, for web servers, S3, inboxes and webhooks.

use std::io::{self, PipeWriter, Read, Write};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use chrono::DateTime;
use ureq::http::{Method, Request, Response, StatusCode, header};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};
use ureq::{Agent, Body, SendBody};
use url::Url;

use super::operations::{Entry, Sink, Stream, tls_failure};
use crate::model::error::{Error, Result};
use crate::model::secret::Secret;
use crate::model::wording::excerpt;

const MAX_REDIRECTS: u32 = 5;
const MAX_ANSWER_BYTES: u64 = 16 << 20;

pub type Answer = Response<Body>;

/// Signs in to one server.
pub struct Client {
    agent: Agent,
    authorization: Option<Secret>,
}

/// A request whose body is written bit by bit. One that is dropped breaks off, so that no server takes it for whole.
pub struct Put {
    body: Option<PipeWriter>,
    is_whole: std::sync::mpsc::Sender<()>,
    request: Option<JoinHandle<Result<Answer>>>,
}

/// The client's own limits are on a whole body, however long. This one is on each silence.
#[derive(Debug)]
struct Impatient<T>(T, Duration);

/// Follows no redirect unless a request asks for that, and takes no status for an error.
pub fn agent(url: &Url, ca_file: Option<&Path>, timeout: Duration) -> Result<Agent> {
    let roots = ca_file.map(certificates).transpose()?.map_or(RootCerts::PlatformVerifier, RootCerts::from);
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build())
        .https_only(url.scheme() == "https")
        .timeout_connect(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("backroom/", env!("CARGO_PKG_VERSION")));
    let config = if is_loopback(url) { config.proxy(None) } else { config };
    Ok(Agent::with_parts(
        config.build(),
        DefaultConnector::new().chain(Impatient((), timeout)),
        DefaultResolver::default(),
    ))
}

pub fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

pub fn text_of(mut answer: Answer) -> Result<String> {
    Ok(answer.body_mut().with_config().limit(MAX_ANSWER_BYTES).lossy_utf8(true).read_to_string()?)
}

pub fn accepted(answer: Answer) -> Result<Answer> {
    let status = answer.status();
    if status.is_success() {
        return Ok(answer);
    }
    let said = text_of(answer).ok().filter(|said| !said.trim_start().starts_with('<'));
    Err(Error::unavailable(format!("the server answered {status} {}", excerpt(said.unwrap_or_default().trim())).trim()))
}

pub fn entry_of(answer: &Answer) -> Entry {
    let text = |name| answer.headers().get(name)?.to_str().ok();
    Entry {
        is_folder: false,
        bytes: text(header::CONTENT_LENGTH).and_then(|length| length.parse().ok()),
        modified: text(header::LAST_MODIFIED)
            .and_then(|time| Some(DateTime::parse_from_rfc2822(time).ok()?.to_utc().into())),
        tag: text(header::ETAG).map(|tag| tag.replace('"', "")),
    }
}

/// The answer to a request for the bytes from `offset` on. A server is free to send all of them.
pub fn stream_of(answer: Answer, offset: u64) -> Result<Stream> {
    let unwanted = if answer.status() == StatusCode::PARTIAL_CONTENT { 0 } else { offset };
    let mut body = answer.into_body().into_reader();
    io::copy(&mut body.by_ref().take(unwanted), &mut io::sink()).map_err(Error::unavailable)?;
    Ok(Box::new(body))
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let text = std::fs::read(path).map_err(Error::file("read", path))?;
    let all: Vec<_> = parse_pem(&text)
        .filter_map(|item| if let Ok(PemItem::Certificate(one)) = item { Some(one) } else { None })
        .collect();
    if all.is_empty() { Err(Error::invalid(format!("{} holds no certificate", path.display()))) } else { Ok(all) }
}

impl Client {
    pub fn new(url: &Url, ca_file: Option<&Path>, timeout: Duration, authorization: Option<Secret>) -> Result<Self> {
        Ok(Self { agent: agent(url, ca_file, timeout)?, authorization })
    }

    pub fn get(&self, url: &Url) -> Result<Answer> {
        self.ask(Method::GET, url, 0)
    }

    /// One that changes nothing follows redirects, which do not get the credentials.
    pub fn ask(&self, method: Method, url: &Url, offset: u64) -> Result<Answer> {
        let redirects = if method.is_safe() { MAX_REDIRECTS } else { 0 };
        Ok(self
            .agent
            .run(self.agent.configure_request(self.request(method, url, offset)?).max_redirects(redirects).build())?)
    }

    pub fn put(&self, url: &Url) -> Result<Put> {
        Put::start(&self.agent, self.request(Method::PUT, url, 0)?)
    }

    fn request(&self, method: Method, url: &Url, offset: u64) -> Result<Request<()>> {
        let mut request =
            Request::builder().method(method).uri(url.as_str()).header(header::ACCEPT_ENCODING, "identity");
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization.expose());
        }
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        Ok(request.body(()).map_err(ureq::Error::from)?)
    }
}

impl Put {
    fn start(agent: &Agent, request: Request<()>) -> Result<Self> {
        let ((pipe, body), (is_whole, verdict), agent) =
            (io::pipe().map_err(Error::internal)?, std::sync::mpsc::channel(), agent.clone());
        let request = std::thread::spawn(move || {
            Ok(agent.run(request.map(|()| SendBody::from_owned_reader(pipe.chain(Ending(verdict)))))?)
        });
        Ok(Self { body: Some(body), is_whole, request: Some(request) })
    }

    pub fn answer(mut self) -> Result<Answer> {
        let _ = self.is_whole.send(());
        self.wait()
    }

    fn wait(&mut self) -> Result<Answer> {
        self.body = None;
        self.request
            .take()
            .and_then(|request| request.join().ok())
            .unwrap_or_else(|| Err(Error::unavailable("the request has ended")))
    }
}

/// What follows an upload's last byte: its end, or an error.
struct Ending(std::sync::mpsc::Receiver<()>);

impl Read for Ending {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.recv().map(|()| 0).map_err(io::Error::other)
    }
}

impl Write for Put {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.body.as_mut().and_then(|body| body.write(bytes).ok());
        written.ok_or_else(|| {
            io::Error::other(
                self.wait().and_then(accepted).err().unwrap_or(Error::unavailable("the server has stopped reading")),
            )
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Put {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.answer().and_then(accepted).map(drop).map_err(io::Error::other)
    }
}

impl<T: Transport> Connector<T> for Impatient<()> {
    type Out = Impatient<T>;

    fn connect(&self, _: &ConnectionDetails<'_>, chained: Option<T>) -> Result<Option<Impatient<T>>, ureq::Error> {
        Ok(chained.map(|transport| Impatient(transport, self.1)))
    }
}

impl<T> Impatient<T> {
    fn shorten(&self, timeout: NextTimeout) -> NextTimeout {
        NextTimeout { after: timeout.after.min(self.1.into()), ..timeout }
    }
}

impl<T: Transport> Transport for Impatient<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.0.transmit_output(amount, self.shorten(timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.0.await_input(self.shorten(timeout))
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}

impl From<ureq::Error> for Error {
    fn from(error: ureq::Error) -> Self {
        // Some of these quote the URL, whose query may be a signature.
        match error {
            ureq::Error::Io(error) => Self::unavailable(error),
            ureq::Error::NativeTls(error) => tls_failure(error),
            ureq::Error::Timeout(_) => Self::unavailable("the server has been silent for longer than its `timeout`"),
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => Self::invalid("the URL or a header is not valid"),
            ureq::Error::RequireHttpsOnly(_) => Self::unavailable("the server redirects to plain HTTP"),
            other => Self::unavailable(other),
        }
    }
}
