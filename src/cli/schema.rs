//! `schema` and `completions`: what the program says of itself.

use clap::CommandFactory;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::arguments::schema::Schema;
use super::invocation::Verdict;
use super::terminal::{print, print_json};
use crate::model::definition::{batch, calendar, environment, job, mart, policy, settings};
use crate::model::error::Result;
use crate::model::order::Order;
use crate::model::report::Report;
use crate::web::routes;

pub fn schema(of: Schema) -> Result<Verdict> {
    let document = match of {
        Schema::Settings => of_a_file::<settings::Settings>(),
        Schema::Environment => of_a_file::<environment::Environment>(),
        Schema::Job => of_a_file::<job::Job>(),
        Schema::Batch => of_a_file::<batch::Batch>(),
        Schema::Mart => of_a_file::<mart::Mart>(),
        Schema::Policy => of_a_file::<policy::Policy>(),
        Schema::Calendar => of_a_file::<calendar::Calendar>(),
        // Backroom writes orders, and reads reports.
        Schema::Order => SchemaSettings::default().for_serialize().into_generator().root_schema_for::<Order>().into(),
        Schema::Report => SchemaGenerator::default().root_schema_for::<Report>().into(),
        Schema::Api => routes::openapi(),
        Schema::Routes => routes::names().into_iter().collect(),
    };
    print_json(&document).map(|()| Verdict::Done)
}

/// In the draft that editors know best.
fn of_a_file<T: JsonSchema>() -> Value {
    SchemaSettings::draft07()
        .with_transform(RecursiveTransform(without_null))
        .into_generator()
        .root_schema_for::<T>()
        .into()
}

/// TOML has none. With it as a choice, an editor blames a whole table for a slip in one of its keys.
fn without_null(schema: &mut schemars::Schema) {
    let Some(keys) = schema.as_object_mut() else { return };
    keys.retain(|key, value| key != "default" || !value.is_null());
    for (key, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
        keys.get_mut(key).and_then(Value::as_array_mut).into_iter().for_each(|all| all.retain(|one| *one != null));
    }
    if let Some([only]) = keys.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        keys.insert("type".to_owned(), only.clone());
    }
    if keys.get("anyOf").and_then(Value::as_array).is_some_and(|choices| choices.len() == 1) {
        let only = keys.shift_remove("anyOf");
        keys.extend(only.map(|only| ("allOf".to_owned(), only)));
    }
}

pub fn completions(shell: clap_complete::Shell) -> Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "backroom", &mut script);
    print(String::from_utf8_lossy(&script)).map(|()| Verdict::Done)
}
