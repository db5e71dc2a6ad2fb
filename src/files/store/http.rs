//! A web server: GET, PUT and DELETE of files whose names are known. It has no folders to list, and cannot rename.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::MultiGzDecoder;
use ureq::http::{Method, StatusCode, header};
use url::Url;

use super::operations::{Entry, Sink, Store, Stream, of_known_size};
use super::server::Server;
use super::web_client::{Answer, Client, accepted, entry_of, stream_of};
use crate::model::error::{Error, Result};
use crate::model::secret::Secret;
use crate::model::wording::excerpt;

pub struct Http {
    client: Client,
    origin: Url,
}

impl Http {
    pub fn new(server: &Server) -> Result<Self> {
        let origin = Url::parse(&server.origin()).map_err(Error::invalid)?;
        let basic = server.user.as_ref().map(|user| {
            format!(
                "Basic {}",
                STANDARD.encode(format!("{user}:{}", server.password.as_ref().map_or("", Secret::expose)))
            )
        });
        let authorization =
            server.settings.token.as_ref().map(|token| format!("Bearer {}", token.expose().trim())).or(basic);
        let ca_file = server.settings.ca_file.as_deref().map(|path| server.local_file(path));
        Ok(Self {
            client: Client::new(
                &origin,
                ca_file.as_deref(),
                server.settings.timeout(),
                authorization.map(Secret::from),
            )?,
            origin,
        })
    }

    fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}{path}", self.origin)).map_err(Error::invalid)
    }

    fn ask(&self, method: Method, path: &str, offset: u64) -> Result<Answer> {
        self.client.ask(method, &self.url(path)?, offset)
    }
}

impl Store for Http {
    fn list(&mut self, _: &str, _: &str) -> Result<Vec<(String, Entry)>> {
        Err(Error::invalid("a web server cannot list its files; name one, and no pattern"))
    }

    fn entry(&mut self, path: &str) -> Result<Option<Entry>> {
        let is_missing = |answer: &Answer| matches!(answer.status(), StatusCode::NOT_FOUND | StatusCode::GONE);
        // A signed URL, and many a script, answers only GET.
        let head = self.ask(Method::HEAD, path, 0).ok().filter(|answer| answer.status().is_success());
        let answer = head.map_or_else(|| self.ask(Method::GET, path, 0), Ok)?;
        if is_missing(&answer) { Ok(None) } else { Ok(Some(entry_of(&accepted(answer)?))) }
    }

    fn open(&mut self, path: &str, offset: u64) -> Result<Stream> {
        let answer = accepted(self.ask(Method::GET, path, offset)?)?;
        let encoding =
            answer.headers().get(header::CONTENT_ENCODING).and_then(|value| value.to_str().ok()).map(str::to_lowercase);
        let is_named_so = path.split('?').next().is_some_and(|path| path.ends_with("gz"));
        match encoding.as_deref() {
            None | Some("identity") => {}
            // Servers say this of a file that is itself gzip.
            Some("gzip" | "x-gzip") if is_named_so => {}
            Some("gzip" | "x-gzip") if offset == 0 => return Ok(Box::new(MultiGzDecoder::new(stream_of(answer, 0)?))),
            Some(other) => {
                return Err(Error::unavailable(format!("the server has encoded it with {}, unasked", excerpt(other))));
            }
        }
        // Such an answer ends when the line does, so only a size from elsewhere can show that it is whole.
        let has_no_end =
            [header::CONTENT_LENGTH, header::TRANSFER_ENCODING].iter().all(|name| !answer.headers().contains_key(name));
        let head = has_no_end.then(|| self.ask(Method::HEAD, path, 0).and_then(accepted).ok()).flatten();
        let stream = stream_of(answer, offset)?;
        Ok(match head.and_then(|head| entry_of(&head).bytes).filter(|bytes| *bytes > 0) {
            Some(bytes) => of_known_size(stream, offset, bytes),
            None => stream,
        })
    }

    fn create(&mut self, path: &str, _: u64) -> Result<Box<dyn Sink>> {
        Ok(Box::new(self.client.put(&self.url(path)?)?))
    }

    fn written(&mut self, _: &str) -> Result<u64> {
        Ok(0)
    }

    fn rename(&mut self, _: &str, _: &str) -> Result<()> {
        Err(Error::invalid("a web server cannot move a file"))
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        let answer = self.ask(Method::DELETE, path, 0)?;
        if answer.status() == StatusCode::NOT_FOUND { Ok(()) } else { accepted(answer).map(drop) }
    }
}
