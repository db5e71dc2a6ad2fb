//! Follows the working folder. A valid edit is adopted for the first environment; an invalid one is reported.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::context::Context;
use crate::model::error::Result;
use crate::model::event::Event;
use crate::project::contents::Project;
use crate::repository::adoptions::Adoption;

const POLL: Duration = Duration::from_millis(400);
const LONGEST_POLL: Duration = Duration::from_secs(10);
/// A very large project is looked at less often, so that looking takes a small share of the time.
const REST_FOR_EACH_LOOK: u32 = 400;

/// The snapshot's ID, or what is wrong.
type Seen = Result<String>;

pub fn adopt_as_it_is(context: &Context) -> Result<Seen> {
    let found = read(context);
    adopt(context, &found).map(|()| seen(&found))
}

pub fn watch_forever(context: &Context, mut settled: Option<Seen>) -> ! {
    let (mut previous, mut pause) = (settled.clone(), POLL);
    loop {
        std::thread::sleep(pause);
        if !context.station.owns_the_working_folder() {
            (settled, previous, pause) = (None, None, POLL);
            continue;
        }
        let began = Instant::now();
        let found = read(context);
        let now = Some(seen(&found));
        // Only what is there twice in a row counts: an editor or git passes through states that nobody means.
        if now != settled && now == previous {
            match adopt(context, &found) {
                Ok(()) => settled = now.clone(),
                Err(error) => tracing::warn!("{error}"),
            }
        }
        let is_large = found.is_ok_and(|project| project.snapshot.files.len() > 200);
        pause = if now == settled && is_large {
            (began.elapsed() * REST_FOR_EACH_LOOK).clamp(POLL, LONGEST_POLL)
        } else {
            POLL
        };
        previous = now;
    }
}

fn read(context: &Context) -> Result<Arc<Project>> {
    context.working().and_then(|project| project.ensure_valid().map(|()| project))
}

fn seen(found: &Result<Arc<Project>>) -> Seen {
    found.clone().map(|project| project.snapshot.id.clone())
}

fn adopt(context: &Context, found: &Result<Arc<Project>>) -> Result<()> {
    let environment = context.settings.first_environment();
    let adoption = context.repository.write(|db| {
        let before = db.adoption(environment)?;
        let adoption = match found {
            Ok(project) => {
                db.store_snapshot(&project.snapshot)?;
                Adoption { snapshot: Some(project.snapshot.id.clone()), problem: None, ..before }
            }
            Err(error) => {
                if before.problem.is_none() {
                    db.publish(&Event::InvalidProject {
                        environment: environment.to_owned(),
                        error: error.message.clone(),
                    })?;
                }
                Adoption { problem: Some(error.message.replace('\0', "")), ..before }
            }
        };
        db.save_adoption(&adoption).map(|()| adoption)
    })?;
    match (adoption.snapshot, adoption.problem) {
        (Some(snapshot), None) => tracing::info!("{environment} runs the snapshot {snapshot:.12}"),
        (Some(snapshot), Some(problem)) => {
            tracing::warn!("{environment} stays on its last good snapshot, {snapshot:.12}, because {problem}")
        }
        (None, problem) => tracing::warn!("nothing can run in {environment}, because {}", problem.unwrap_or_default()),
    }
    Ok(())
}
