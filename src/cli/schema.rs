//! `schema` and `completions`: what the program says of itself.

use clap::CommandFactory;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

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
    SchemaSettings::draft07().into_generator().root_schema_for::<T>().into()
}

pub fn completions(shell: clap_complete::Shell) -> Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "backroom", &mut script);
    print(String::from_utf8_lossy(&script)).map(|()| Verdict::Done)
}
