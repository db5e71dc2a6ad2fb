//! One line of the table of routes: its address, who may come in, its handler and what the API says of it.

use std::sync::Arc;

use actix_web::http::{Method, StatusCode};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;

use super::export::{self, Lister};
use super::guard::Gate;
use super::openapi::{Operation, described, inlined};
use super::reply::Reply;
use super::request::Request;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, Tabular};
use crate::model::wording::excerpt;

pub const API_ROOT: &str = "/api/v1";
const USUAL_BODY_BYTES: usize = 1 << 20;
const LARGE_BODY_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Route {
    pub method: Method,
    pub path: String,
    pub gate: Gate,
    /// Whether its handler gets the body as a stream, once the sender is known.
    pub is_streamed: bool,
    /// Whether it counts against its sender's rate.
    pub is_counted: bool,
    /// For one that is not streamed.
    pub most_body_bytes: usize,
    pub handler: Arc<Handler>,
    pub operation: Option<Operation>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the query that `Request::environment` reads")]
struct InEnvironment {
    /// By default the first.
    env: Option<String>,
}

type Handler = dyn Fn(&Request) -> Result<Reply> + Send + Sync;

impl Route {
    pub fn get(path: &str, handler: impl Fn(&Request) -> Result<Reply> + Send + Sync + 'static) -> Self {
        Self {
            method: Method::GET,
            path: path.to_owned(),
            gate: Gate::SignedIn,
            is_streamed: false,
            is_counted: true,
            most_body_bytes: USUAL_BODY_BYTES,
            handler: Arc::new(handler),
            operation: None,
        }
    }

    pub fn post(path: &str, handler: fn(&Request) -> Result<Reply>) -> Self {
        Self { method: Method::POST, ..Self::get(path, handler) }
    }

    pub fn api<T: Serialize + JsonSchema + 'static>(
        method: Method,
        path: &str,
        summary: &'static str,
        handler: fn(&Request) -> Result<T>,
    ) -> Self {
        Self::answering(StatusCode::OK, method, path, summary, handler)
    }

    /// A `POST` whose work is left to a dispatcher.
    pub fn api_queueing<T: Serialize + JsonSchema + 'static>(
        path: &str,
        summary: &'static str,
        handler: fn(&Request) -> Result<T>,
    ) -> Self {
        Self::answering(StatusCode::ACCEPTED, Method::POST, path, summary, handler)
    }

    /// A `POST` that is answered with a file.
    pub fn api_for_a_file(path: &str, summary: &'static str, handler: fn(&Request) -> Result<Reply>) -> Self {
        let operation = Operation { gives_a_file: true, ..Operation::new(summary, StatusCode::OK, described::<()>) };
        Self { operation: Some(operation), ..Self::post(&format!("{API_ROOT}{path}"), handler) }
    }

    fn answering<T: Serialize + JsonSchema + 'static>(
        status: StatusCode,
        method: Method,
        path: &str,
        summary: &'static str,
        handler: fn(&Request) -> Result<T>,
    ) -> Self {
        let answer = move |request: &Request| Ok(Reply::json(&handler(request)?)?.with_status(status));
        let operation = Some(Operation::new(summary, status, described::<T>));
        Self { method, operation, ..Self::get(&format!("{API_ROOT}{path}"), answer) }
    }

    pub fn api_list<T: Serialize + JsonSchema + Tabular + 'static>(
        path: &str,
        summary: &'static str,
        list: Lister<T>,
    ) -> Self {
        let answer = move |request: &Request| Reply::json(&list(request, &request.filter()?)?);
        let operation = Operation { has_csv: true, ..Operation::new(summary, StatusCode::OK, described::<Page<T>>) };
        let route = Self { operation: Some(operation), ..Self::get(&format!("{API_ROOT}{path}"), answer) };
        route.filtered_by::<Paging>().exporting(list)
    }

    /// A change must not go ahead as if a key that it does not know had not been there.
    pub fn check_query(&self, request: &Request) -> Result<()> {
        let mut given = request.query.iter().map(|(key, _)| key).filter(|key| *key != "env").peekable();
        let Some(operation) = self.operation.as_ref().filter(|_| !self.method.is_safe() && given.peek().is_some())
        else {
            return Ok(());
        };
        let known = operation.query(&mut SchemaGenerator::default());
        given.find(|key| !known.contains_key(*key)).map_or(Ok(()), |key| {
            let place = if operation.body.is_some() { "; does it belong in the body?" } else { "" };
            Err(Error::invalid(format!("this route takes no `{}` in its query{place}", excerpt(key))))
        })
    }

    pub fn open(self) -> Self {
        Self { gate: Gate::Open, ..self }
    }

    pub fn on_the_board(self) -> Self {
        Self { gate: Gate::Board, ..self }
    }

    /// What is sent to it is a file, which its handler gets as a stream.
    pub fn of_an_inbox(mut self) -> Self {
        self.operation.iter_mut().for_each(|operation| operation.takes_a_file = !self.method.is_safe());
        Self { gate: Gate::Inbox, is_streamed: !self.method.is_safe(), ..self }
    }

    pub fn streamed(self) -> Self {
        Self { is_streamed: true, ..self }
    }

    pub fn uncounted(self) -> Self {
        Self { is_counted: false, ..self }
    }

    /// For a form or a JSON document that has a whole file in it.
    pub fn large(self) -> Self {
        Self { most_body_bytes: LARGE_BODY_BYTES, ..self }
    }

    /// Its body is a file.
    pub fn taking_a_file(mut self) -> Self {
        self.operation.iter_mut().for_each(|operation| operation.takes_a_file = true);
        self.large()
    }

    /// Answers `?format=` with this handler.
    pub fn with_a_file(self, file: fn(&Request) -> Result<Reply>) -> Self {
        let otherwise = Arc::clone(&self.handler);
        let handler = move |request: &Request| {
            if matches!(request.asked("format"), "" | "json") { otherwise(request) } else { file(request) }
        };
        Self { handler: Arc::new(handler), ..self }
    }

    /// Answers `?format=csv` with this list.
    pub fn exporting<T: Tabular + 'static>(self, list: Lister<T>) -> Self {
        let otherwise = Arc::clone(&self.handler);
        let handler = move |request: &Request| match export::is_wanted(request)? {
            true => export::csv(request, list),
            false => otherwise(request),
        };
        Self { handler: Arc::new(handler), ..self }
    }

    pub fn in_an_environment(self) -> Self {
        self.filtered_by::<InEnvironment>()
    }

    pub fn filtered_by<T: JsonSchema>(mut self) -> Self {
        self.operation.iter_mut().for_each(|operation| operation.filters.push(inlined::<T>));
        self
    }

    pub fn taking<T: JsonSchema>(mut self) -> Self {
        self.operation.iter_mut().for_each(|operation| operation.body = Some(described::<T>));
        self
    }
}
