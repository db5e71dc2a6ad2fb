//! The API's OpenAPI document, made from the table of routes and the types that they take and give.

use actix_web::http::{Method, StatusCode};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};

type Describe = fn(&mut SchemaGenerator) -> Schema;

#[derive(Clone)]
pub struct Operation {
    pub summary: &'static str,
    pub status: StatusCode,
    pub answer: Describe,
    pub body: Option<Describe>,
    /// Structs whose fields are the query's keys.
    pub filters: Vec<Describe>,
    pub has_csv: bool,
    pub takes_a_file: bool,
    pub gives_a_file: bool,
}

/// The body of every answer whose status is 400 or above.
#[derive(Serialize, JsonSchema)]
pub struct Failure<'a> {
    /// One of `invalid`, `not_found`, `unauthenticated`, `forbidden`, `conflict`, `too_large`, `too_often`,
    /// `unavailable` and `internal`.
    pub fault: &'a str,
    pub error: &'a str,
}

pub fn described<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

pub fn inlined<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    T::json_schema(generator)
}

pub fn document<'a>(operations: impl Iterator<Item = (&'a Method, &'a str, &'a Operation)>) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = json!({});
    for (method, path, operation) in operations {
        let path = &path.replace(":.+}", "}");
        paths[path][method.as_str().to_lowercase()] = operation.describe(path, &mut generator);
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Backroom", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": generator.take_definitions(true),
        },
    })
}

impl Operation {
    pub fn new(summary: &'static str, status: StatusCode, answer: Describe) -> Self {
        Self {
            summary,
            status,
            answer,
            body: None,
            filters: Vec::new(),
            has_csv: false,
            takes_a_file: false,
            gives_a_file: false,
        }
    }

    /// The keys that its query may have, each with its schema.
    pub fn query(&self, generator: &mut SchemaGenerator) -> Map<String, Value> {
        self.filters
            .iter()
            .filter_map(|filter| filter(generator).get("properties")?.as_object().cloned())
            .flatten()
            .collect()
    }

    fn describe(&self, path: &str, generator: &mut SchemaGenerator) -> Value {
        let as_json = |schema: Schema| json!({ "application/json": { "schema": schema } });
        let segments = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let segment = |name| {
            let kind = if name == "id" && !path.contains("/tokens/") { "integer" } else { "string" };
            json!({ "name": name, "in": "path", "required": true, "schema": { "type": kind } })
        };
        let mut parameters: Vec<Value> = segments.map(segment).collect();
        parameters.extend(
            self.query(generator)
                .into_iter()
                .map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })),
        );
        let mut content = if self.gives_a_file {
            json!({ "application/octet-stream": {} })
        } else {
            as_json((self.answer)(generator))
        };
        if self.has_csv {
            let format = json!({ "enum": ["json", "csv"], "description": "`csv` gives every row, not one page." });
            parameters.push(json!({ "name": "format", "in": "query", "schema": format }));
            content["text/csv"] = json!({ "schema": { "type": "string" } });
        }
        let mut operation = json!({
            "summary": self.summary,
            "parameters": parameters,
            "responses": {
                self.status.as_str(): { "description": self.status.canonical_reason(), "content": content },
                "default": { "description": "A failure", "content": as_json(described::<Failure<'_>>(generator)) },
            },
        });
        if self.takes_a_file {
            operation["requestBody"] = json!({ "content": { "application/octet-stream": {} } });
        }
        if let Some(body) = self.body {
            operation["requestBody"] = json!({ "content": as_json(body(generator)) });
        }
        operation
    }
}
