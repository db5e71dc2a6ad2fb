//! A request in a form that can move to a blocking thread.

use std::collections::HashMap;
use std::net::SocketAddr;

use actix_web::HttpRequest;
use actix_web::http::Method;
use actix_web::http::header::HeaderMap;
use actix_web::web::Bytes;
use chrono_tz::Tz;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use super::base_path;
use super::form::{self, Form, Part, first};
use super::upload::Incoming;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::definition::settings::Zone;
use crate::model::error::{Error, Result};
use crate::model::listing::cell;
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
    /// The sender's network address.
    pub peer: String,
    /// In place of the body, for a route that takes a file.
    pub incoming: Incoming,
    /// What the browser has said its time zone is.
    own_zone: Option<Tz>,
    cookies: HashMap<String, String>,
    segments: HashMap<String, String>,
    headers: HeaderMap,
    body: Bytes,
}

impl Request {
    pub fn new(context: &Context, http: &HttpRequest, body: Bytes) -> Self {
        let connection = http.connection_info().clone();
        let query = url::form_urlencoded::parse(http.query_string().as_bytes()).into_owned();
        let cookies =
            http.cookies().map(|all| all.iter().map(|one| (one.name().to_owned(), one.value().to_owned())).collect());
        let is_its_own = |url: &String| {
            url.strip_prefix("https://").and_then(|rest| rest.split('/').next()) == Some(connection.host())
        };
        Self {
            context: if http.method().is_safe() { context.as_nobody().only_reading() } else { context.as_nobody() },
            is_signed_in: false,
            session: http.cookie(&session_cookie(connection.host())).map(|cookie| cookie.value().into()),
            method: http.method().clone(),
            path: base_path::taken_off(context.settings.base_path(), http.path()).to_owned(),
            query: query.filter(|(_, value)| !value.trim().is_empty()).collect(),
            host: connection.host().to_owned(),
            is_https: connection.scheme() == "https" || context.settings.url.as_ref().is_some_and(is_its_own),
            peer: peer_of(context, http),
            cookies: cookies.unwrap_or_default(),
            incoming: Incoming::default(),
            own_zone: http.cookie("backroom_zone").and_then(|cookie| cookie.value().parse().ok()),
            // The router leaves `%`, `/` and `+` encoded.
            segments: http
                .match_info()
                .iter()
                .map(|(name, value)| (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()))
                .collect(),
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
        format!("{}://{}{}", if self.is_https { "https" } else { "http" }, self.host, self.context.settings.base_path())
    }

    /// Where everybody is to reach it.
    pub fn public_url(&self) -> String {
        self.context.settings.url.as_ref().map_or_else(|| self.origin(), |url| url.trim_end_matches('/').to_owned())
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        self.cookies.get(name).map(String::as_str)
    }

    /// One value of the query, or empty.
    pub fn asked(&self, name: &str) -> &str {
        first(&self.query, name)
    }

    pub fn filter<T: DeserializeOwned>(&self) -> Result<T> {
        serde_urlencoded::from_str(&encoded(&self.query)).map_err(|error| match encoded(&self.query) {
            query if query.is_empty() => Error::invalid(format!("the address needs a query: {error}")),
            query => Error::invalid(format!("the query `{query}` is not valid: {error}")),
        })
    }

    pub fn environment(&self) -> Result<String> {
        match self.asked("env") {
            // A program's default must not move to production with the first release.
            "" if self.is_for_api() => self.context.settings.environment(None),
            "" => Ok(self.context.furthest_environment().to_owned()),
            name => self.context.settings.environment(Some(name)),
        }
    }

    /// The one that the query or the body names, if either does.
    pub fn named_environment(&self, in_body: Option<String>) -> Result<Option<String>> {
        let in_query = (!self.asked("env").is_empty()).then(|| self.environment()).transpose()?;
        if in_query.is_some() && in_body.is_some() && in_query != in_body {
            return Err(Error::invalid("the query and the body name different environments"));
        }
        Ok(in_query.or(in_body))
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
        let Some(parts) = self.parts() else {
            return Form(url::form_urlencoded::parse(&self.body).into_owned().collect());
        };
        let fields = parts.into_iter().filter(|part| part.file_name.is_none());
        Form(fields.map(|part| (part.name, String::from_utf8_lossy(&part.content).into_owned())).collect())
    }

    /// The name and the content of the file that was chosen in a form.
    pub fn file(&self) -> Result<(String, Bytes)> {
        let named = |part: Part| Some((part.file_name.filter(|name| !name.is_empty())?, part.content));
        self.parts().into_iter().flatten().find_map(named).ok_or_else(|| Error::invalid("choose a file"))
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    fn parts(&self) -> Option<Vec<Part>> {
        form::parts(self.header("content-type")?, &self.body)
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

/// Browsers send a host's cookies to all of its ports, so two servers there need two names.
pub fn session_cookie(host: &str) -> String {
    let port = host.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    port.map_or("backroom_session".to_owned(), |port| format!("backroom_session_{port}"))
}

/// Behind proxies, the last address in `X-Forwarded-For` that is none of theirs. Anybody can write those before it.
fn peer_of(context: &Context, http: &HttpRequest) -> String {
    let forwarded = http.headers().get_all("x-forwarded-for").filter_map(|value| value.to_str().ok());
    let forwarded: Vec<&str> = forwarded.flat_map(|list| list.split(',')).map(str::trim).collect();
    let read = |text: &str| text.parse().or_else(|_| text.parse().map(|address: SocketAddr| address.ip())).ok();
    let hops =
        http.peer_addr().map(|address| address.ip()).into_iter().chain(forwarded.into_iter().rev().map_while(read));
    cell(hops.reduce(|nearer, next| if context.settings.is_a_proxy(nearer) { next } else { nearer }))
}

fn encoded(pairs: &[(String, String)]) -> String {
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
