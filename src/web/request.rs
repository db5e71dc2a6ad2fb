//! A request in a form that can move to a blocking thread.

use std::collections::HashMap;

use actix_web::HttpRequest;
use actix_web::http::Method;
use actix_web::http::header::HeaderMap;
use actix_web::web::Bytes;
use chrono_tz::Tz;
use serde::de::DeserializeOwned;

use super::upload::Incoming;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::definition::settings::Zone;
use crate::model::error::{Error, Result};
use crate::model::secret::Secret;
use crate::model::version::Version;

#[derive(Clone)]
pub struct Request {
    /// Nobody's, with no rights, until the guard has found out who is asking.
    pub context: Context,
    pub is_signed_in: bool,
    pub session: Option<Secret>,
    pub method: Method,
    pub path: String,
    /// Without empty values, which is how a form sends a filter that is not set.
    pub query: Vec<(String, String)>,
    /// As the browser knows it, also behind a proxy.
    pub host: String,
    pub is_https: bool,
    /// The network address at the other end, which may be a proxy's.
    pub peer: String,
    /// In place of the body, for a route that takes a file.
    pub incoming: Incoming,
    /// What the browser has said its time zone is.
    own_zone: Option<Tz>,
    segments: HashMap<String, String>,
    headers: HeaderMap,
    body: Bytes,
}

/// The fields of a submitted form.
pub struct Form(pub Vec<(String, String)>);

impl Request {
    pub fn new(context: &Context, http: &HttpRequest, body: Bytes) -> Self {
        let connection = http.connection_info().clone();
        let query = url::form_urlencoded::parse(http.query_string().as_bytes()).into_owned();
        Self {
            context: context.as_nobody(),
            is_signed_in: false,
            session: http.cookie(&session_cookie(connection.host())).map(|cookie| cookie.value().into()),
            method: http.method().clone(),
            path: http.path().to_owned(),
            query: query.filter(|(_, value)| !value.trim().is_empty()).collect(),
            host: connection.host().to_owned(),
            is_https: connection.scheme() == "https",
            peer: connection.peer_addr().unwrap_or_default().to_owned(),
            incoming: Incoming::default(),
            own_zone: http.cookie("backroom_zone").and_then(|cookie| cookie.value().parse().ok()),
            segments: http.match_info().iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            headers: http.headers().clone(),
            body,
        }
    }

    pub fn is_for_api(&self) -> bool {
        self.path.starts_with("/api/") || self.path == "/metrics"
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    /// A `{name}` of the route's path.
    pub fn segment(&self, name: &str) -> &str {
        self.segments.get(name).map_or("", String::as_str)
    }

    pub fn batch_id(&self) -> Result<BatchId> {
        self.segment("id").parse().map_err(Error::not_found)
    }

    pub fn id(&self) -> Result<i64> {
        self.segment("id").parse().map_err(|_| Error::not_found("an ID is a number"))
    }

    /// That of `tz`, or else the browser's, or else the project's.
    pub fn viewers_zone(&self) -> Result<Tz> {
        match self.asked("tz") {
            "" => Ok(self.own_zone.unwrap_or(self.context.zone())),
            name => Ok(Zone::named(name)?.0),
        }
    }

    /// Where this request has reached the server.
    pub fn origin(&self) -> String {
        format!("{}://{}", if self.is_https { "https" } else { "http" }, self.host)
    }

    /// One value of the query, or empty.
    pub fn asked(&self, name: &str) -> &str {
        first(&self.query, name)
    }

    pub fn filter<T: DeserializeOwned>(&self) -> Result<T> {
        serde_urlencoded::from_str(&encoded(&self.query))
            .map_err(|error| Error::invalid(format!("the query `{}` is not valid: {error}", encoded(&self.query))))
    }

    pub fn environment(&self) -> Result<String> {
        match self.asked("env") {
            // A program's default must not move to production with the first release.
            "" if self.is_for_api() => self.context.settings.environment(None),
            "" => Ok(self.context.furthest_environment().to_owned()),
            name => self.context.settings.environment(Some(name)),
        }
    }

    pub fn version(&self) -> Result<Version> {
        self.segment("version").parse().map_err(Error::not_found)
    }

    /// This page's address with some of its query changed. An empty value takes a key out.
    pub fn address_with(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.query.iter().filter(|(key, _)| changes.iter().all(|(changed, _)| changed != key)).cloned();
        let set = changes.iter().filter(|(_, value)| !value.is_empty());
        let query: Vec<_> = kept.chain(set.map(|(key, value)| (key.to_string(), value.to_string()))).collect();
        if query.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, encoded(&query)) }
    }

    pub fn form(&self) -> Form {
        Form(url::form_urlencoded::parse(&self.body).into_owned().collect())
    }

    /// An empty body is an empty object.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(if self.body.is_empty() { b"{}" } else { &self.body })
            .map_err(|error| Error::invalid(format!("the body is not the JSON that this route takes: {error}")))
    }

    /// No database can store a NUL, or look for one.
    pub fn has_nul(&self) -> bool {
        self.query.iter().map(|(_, value)| value).chain(self.segments.values()).any(|text| text.contains('\0'))
    }
}

impl Form {
    /// Empty if it was not sent.
    pub fn get(&self, name: &str) -> &str {
        first(&self.0, name)
    }

    pub fn filled(&self, name: &str) -> Option<String> {
        Some(self.get(name).to_owned()).filter(|value| !value.trim().is_empty())
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.clone()).collect()
    }
}

/// Browsers send a host's cookies to all of its ports, so two servers there need two names.
pub fn session_cookie(host: &str) -> String {
    let port = host.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    port.map_or("backroom_session".to_owned(), |port| format!("backroom_session_{port}"))
}

fn first<'a>(pairs: &'a [(String, String)], name: &str) -> &'a str {
    pairs.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
}

fn encoded(pairs: &[(String, String)]) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
