//! `critical-path` and `estimate`.

use super::arguments::monitor as arguments;
use super::invocation::{Invocation, Verdict};
use super::runs::values_of;
use super::terminal::table;
use crate::dispatch::estimate::{self, Estimate};
use crate::model::error::Result;
use crate::model::wording::{bytes, count, number, seconds};
use crate::monitor::critical_path::{self, Stretch, WhatIf};
use crate::runs::start::StartRequest;

pub fn critical_path(
    call: &Invocation,
    arguments::CriticalPath { name, job, percent, pool, slots }: arguments::CriticalPath,
) -> Result<Verdict> {
    let ((context, environment), is_changed) = (call.open()?, job.is_some() || pool.is_some());
    let row = |step: &Stretch| {
        let slack = if step.is_critical { "critical".to_owned() } else { seconds(step.slack) };
        vec![
            format!("{}{}", step.path, if step.is_wait { " (its signal)" } else { "" }),
            seconds(step.start),
            seconds(step.seconds),
            slack,
        ]
    };
    call.answer(
        &critical_path::critical_path(&context, &environment, &name, &WhatIf { job, percent, pool, slots })?,
        |path| {
            let mut lines =
                vec![table(&["step", "starts_after", "takes", "slack"], path.steps.iter().map(row)), String::new()];
            lines.extend(is_changed.then(|| format!("With this change, {name} would take {}.", seconds(path.finish))));
            lines.push(format!(
                "{} each job at its usual time, {name} takes {}.",
                if is_changed { "Without it, and with" } else { "With" },
                seconds(path.finish_unchanged)
            ));
            lines.extend(path.hot_spots.iter().map(|spot| {
                format!("Making {} twice as fast would save {}.", spot.path, seconds(spot.saved_if_halved))
            }));
            let tight = path.pools.iter().filter(|pool| pool.saved_by_one_more > 0.0);
            lines.extend(tight.map(|pool| {
                format!("One more slot in the pool {} would save {}.", pool.name, seconds(pool.saved_by_one_more))
            }));
            lines.extend(
                (!path.without_history.is_empty()).then(|| {
                    format!("Never done, and counted as taking no time: {}.", path.without_history.join(", "))
                }),
            );
            lines.join("\n")
        },
    )
}

pub fn estimate(
    call: &Invocation,
    arguments::Estimate { name, date, params, sample }: arguments::Estimate,
) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let request = StartRequest {
        name,
        environment: Some(environment),
        business_date: date,
        params: values_of(params)?,
        ..StartRequest::default()
    };
    let row = |one: &Estimate| {
        let times = [
            one.query_response_seconds,
            one.retrieval_seconds,
            one.transformation_seconds,
            one.load_seconds,
            one.total_seconds,
        ];
        [&[one.name.clone(), number(one.rows), bytes(one.bytes)][..], &times.map(seconds)].concat()
    };
    call.answer(&estimate::estimate(&context, &request, sample)?, |whole| {
        let all = || whole.children.iter().chain([whole]);
        let mut lines = vec![
            table(
                &["name", "rows", "size", "response", "retrieval", "transformation", "load", "total"],
                all().map(row),
            ),
            String::new(),
        ];
        lines.extend(all().filter_map(|one| Some(format!("{}: {}.", one.name, one.note.as_ref()?))));
        lines.push(format!(
            "Projected from {}. Retrieval overlaps what follows it. Nothing was written.",
            count(whole.sample_rows, "row")
        ));
        lines.join("\n")
    })
}
