//! An HTTP client that follows no redirect, and answers that can be searched with CSS selectors.

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

#[derive(Clone)]
pub struct Client {
    base: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
    headers: HeaderMap,
}

impl Client {
    pub fn new(base: &str) -> Self {
        Self { base: base.to_owned(), headers: Vec::new() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    pub fn send_json(&self, method: &str, path: &str, body: &Value) -> Answer {
        self.with("content-type", "application/json").send(method, path, &body.to_string())
    }

    pub fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let body = serde_urlencoded::to_string(fields).unwrap();
        self.with("content-type", "application/x-www-form-urlencoded").send("POST", path, &body)
    }

    /// As from a page: with its CSRF token.
    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let token = self.get("/runs").attributes("input[name=csrf]", "value").remove(0);
        self.post_form(path, &[fields, &[("csrf", &token)]].concat())
    }

    pub fn send(&self, method: &str, path: &str, body: &str) -> Answer {
        self.send_bytes(method, path, body.as_bytes())
    }

    pub fn send_bytes(&self, method: &str, path: &str, body: &[u8]) -> Answer {
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build();
        let request =
            Request::builder().method(method).uri(format!("{}{}", self.base, path.trim_start_matches(&self.base)));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let agent = config.new_agent();
        let response = match method {
            "GET" | "DELETE" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.body(body).unwrap()),
        };
        let (parts, mut body) = response.unwrap().into_parts();
        Answer {
            status: parts.status.as_u16(),
            body: String::from_utf8_lossy(&body.read_to_vec().unwrap()).into_owned(),
            headers: parts.headers,
        }
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn cookies(&self) -> impl Iterator<Item = (String, String)> {
        let pairs = self
            .headers
            .get_all("set-cookie")
            .iter()
            .filter_map(|line| line.to_str().ok()?.split(';').next()?.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned()))
    }

    pub fn cookie(&self) -> &str {
        self.header("set-cookie").split(';').next().unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {}", self.body))
    }

    /// The text of each match, with its white space evened out.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        self.select(selector, |tag, parser| {
            Some(tag.inner_text(parser).split_whitespace().collect::<Vec<_>>().join(" "))
        })
    }

    pub fn attributes(&self, selector: &str, name: &str) -> Vec<String> {
        self.select(selector, |tag, _| Some(tag.attributes().get(name)??.as_utf8_str().into_owned()))
    }

    fn select(
        &self,
        selector: &str,
        read: impl Fn(&tl::HTMLTag<'_>, &tl::Parser<'_>) -> Option<String>,
    ) -> Vec<String> {
        let page = tl::parse(&self.body, tl::ParserOptions::default()).unwrap();
        let found = page.query_selector(selector).unwrap().filter_map(|node| node.get(page.parser())?.as_tag());
        let entities =
            [("&#60;", "<"), ("&#62;", ">"), ("&#34;", "\""), ("&#39;", "'"), ("&amp;", "&"), ("&#38;", "&")];
        let unescape = |text: String| entities.iter().fold(text, |text, (entity, sign)| text.replace(entity, sign));
        found.filter_map(|tag| read(tag, page.parser())).map(unescape).collect()
    }
}
