//! A response in a form that can come back from a blocking thread.

use std::time::Duration;

use actix_web::body::{BodyStream, BoxBody};
use actix_web::cookie::{Cookie, SameSite, time};
use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderName};
use actix_web::{HttpResponse, web};
use askama::Template;
use serde::Serialize;

use super::base_path;
use super::request::{Request, session_cookie};
use crate::access::sessions::SESSION_LIFE;
use crate::model::error::{Error, Fault, Result};
use crate::model::secret::Secret;

pub struct Reply {
    status: StatusCode,
    headers: Vec<(HeaderName, String)>,
    body: Body,
    /// What was wrong with a form.
    pub problem: Option<Error>,
}

/// Each call may block.
pub type Chunks = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

enum Body {
    Whole(Vec<u8>),
    Streamed(Chunks),
}

/// The one place where a fault becomes an HTTP status.
pub fn status_of(error: &Error) -> StatusCode {
    match error.fault {
        Fault::Invalid => StatusCode::BAD_REQUEST,
        Fault::NotFound => StatusCode::NOT_FOUND,
        Fault::Unauthenticated => StatusCode::UNAUTHORIZED,
        Fault::Forbidden => StatusCode::FORBIDDEN,
        Fault::Conflict => StatusCode::CONFLICT,
        Fault::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Fault::TooOften => StatusCode::TOO_MANY_REQUESTS,
        Fault::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Fault::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl Reply {
    pub fn bytes(content_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::of(content_type, Body::Whole(bytes.into()))
    }

    pub fn stream(content_type: &str, chunks: Chunks) -> Self {
        Self::of(content_type, Body::Streamed(chunks))
    }

    pub fn page(page: &impl Template) -> Result<Self> {
        Ok(Self::bytes("text/html; charset=utf-8", page.render().map_err(Error::internal)?))
    }

    /// A form, which comes back with the status of what was wrong with it.
    pub fn form(page: &impl Template, problem: Option<&Error>) -> Result<Self> {
        Ok(Self {
            problem: problem.cloned(),
            ..Self::page(page)?.with_status(problem.map_or(StatusCode::OK, status_of))
        })
    }

    pub fn json(value: &impl Serialize) -> Result<Self> {
        Ok(Self::bytes("application/json", serde_json::to_vec(value)?))
    }

    pub fn see_other(target: impl Into<String>) -> Self {
        Self::bytes("text/plain", "").with_status(StatusCode::SEE_OTHER).with_header(header::LOCATION, target)
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn with_header(mut self, name: HeaderName, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn named(self, file: &str) -> Self {
        self.with_header(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{file}\""))
    }

    /// None signs the browser out.
    pub fn with_session(self, request: &Request, session: Option<&Secret>) -> Self {
        let life = session.map_or(Duration::ZERO, |_| SESSION_LIFE);
        self.with_cookie(request, &session_cookie(&request.host), session.map_or("", Secret::expose), life)
    }

    pub fn with_cookie(self, request: &Request, name: &str, value: &str, life: Duration) -> Self {
        let base = request.context.settings.base_path();
        let cookie = Cookie::build(name, value)
            .path(if base.is_empty() { "/" } else { base })
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(request.is_https)
            .max_age(time::Duration::seconds(life.as_secs() as i64));
        self.with_header(header::SET_COOKIE, cookie.finish().encoded().to_string())
    }

    /// Puts the base before the addresses of this server.
    pub fn under(mut self, base: &str) -> Self {
        if base.is_empty() {
            return self;
        }
        let is_a_page =
            self.headers.iter().any(|(name, value)| name == header::CONTENT_TYPE && value.starts_with("text/html"));
        if let (Body::Whole(bytes), true) = (&mut self.body, is_a_page) {
            *bytes = base_path::put_into(base, &String::from_utf8_lossy(bytes)).into();
        }
        let targets =
            self.headers.iter_mut().filter(|(name, value)| name == header::LOCATION && value.starts_with('/'));
        targets.for_each(|(_, target)| target.insert_str(0, base));
        self
    }

    pub fn into_response(self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            // Rates are by the minute.
            response.append_header((header::RETRY_AFTER, "60"));
        }
        for header in self.headers {
            response.append_header(header);
        }
        response.body(match self.body {
            Body::Whole(bytes) => BoxBody::new(bytes),
            // An error breaks the connection off, so that half an export cannot pass for a whole one.
            Body::Streamed(chunks) => BoxBody::new(BodyStream::new(futures::stream::try_unfold(chunks, next_chunk))),
        })
    }

    fn of(content_type: &str, body: Body) -> Self {
        Self {
            status: StatusCode::OK,
            headers: vec![(header::CONTENT_TYPE, content_type.to_owned())],
            body,
            problem: None,
        }
    }
}

async fn next_chunk(mut chunks: Chunks) -> Result<Option<(web::Bytes, Chunks)>> {
    let (chunk, rest) = web::block(move || (chunks.next(), chunks)).await.map_err(Error::internal)?;
    Ok(chunk.transpose()?.map(|bytes| (bytes.into(), rest)))
}
