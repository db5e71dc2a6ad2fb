//! The ways in which a value may be written in a file, for the JSON Schemas. An order has each value in one way only.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// Its `title` is what the reference calls it.
macro_rules! spellings {
    ($($name:ident, in an order $written:ty, $typed:tt)*) => {$(
        pub enum $name {}

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                if generator.contract().is_serialize() { generator.subschema_for::<$written>() } else { json_schema!($typed) }
            }
        }
    )*};
}

spellings! {
    OneOrMore, in an order Vec<String>,
    { "title": "text, or a list", "type": ["string", "array"], "items": { "type": "string" } }

    Scalar, in an order Option<String>,
    { "title": "text, a number or a date", "type": ["string", "number", "boolean"] }

    Scalars, in an order BTreeMap<String, String>,
    { "title": "a table of values", "type": "object", "additionalProperties": { "type": ["string", "number", "boolean"] } }

    LengthOfTime, in an order String,
    { "title": "a length of time", "type": ["string", "integer"] }

    TextOrFlag, in an order Option<String>,
    { "title": "text, true or false", "type": ["string", "boolean"] }

    Address, in an order String,
    {
        "title": "a file's address",
        "type": ["string", "object"],
        "properties": { "connection": { "type": "string" }, "path": { "type": "string" } },
        "required": ["connection", "path"],
        "additionalProperties": false,
    }

    ListOrPairs, in an order BTreeMap<String, String>,
    {
        "title": "text, a list or a table",
        "type": ["string", "array", "object"],
        "items": { "type": "string" },
        "additionalProperties": { "type": "string" },
    }
}

/// A schema that also takes what `short` does, unless it describes an order.
pub fn or_in_short<Long: JsonSchema, Short: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let long = generator.subschema_for::<Long>();
    if generator.contract().is_serialize() {
        long
    } else {
        json_schema!({ "anyOf": [generator.subschema_for::<Short>(), long] })
    }
}
