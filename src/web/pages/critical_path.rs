use askama::Template;

use super::frame::Frame;
use crate::model::error::{Error, Fault, Result};
use crate::model::state::RunKind;
use crate::monitor::critical_path::{CriticalPath, Stretch, WhatIf, critical_path};
use crate::web::reply::Reply;
use crate::web::request::Request;

/// The width of the view box.
const WIDTH: f64 = 1000.0;
const NARROWEST_BAR: f64 = 3.0;

#[derive(Template)]
#[template(path = "critical_path.html")]
struct CriticalPathPage<'a> {
    frame: Frame<'a>,
    path: CriticalPath,
    is_changed: bool,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    let name = request.segment("name");
    let frame = Frame::new(request, format!("Critical path of {name}"))?;
    let work_out = |what_if: &WhatIf| critical_path(&request.context, &frame.environment, name, what_if);
    let (path, problem) = match request.filter().and_then(|what_if| work_out(&what_if)) {
        Err(problem) if matches!(problem.fault, Fault::Invalid | Fault::NotFound) => {
            (work_out(&WhatIf::default())?, Some(problem))
        }
        path => (path?, None),
    };
    let is_changed = problem.is_none() && ["job", "pool"].iter().any(|key| !request.asked(key).is_empty());
    Reply::form(&CriticalPathPage { frame, path, is_changed, problem: problem.as_ref() }, problem.as_ref())
}

impl CriticalPathPage<'_> {
    /// Where its wait for a slot, its work and its slack begin, and how wide each is.
    fn bars(&self, step: &Stretch) -> [(&'static str, f64, f64); 3] {
        let scaled = |seconds: f64| (seconds / self.path.finish.max(f64::EPSILON) * WIDTH).round();
        let (x, width) = (scaled(step.start).min(WIDTH - NARROWEST_BAR), scaled(step.seconds).max(NARROWEST_BAR));
        let work = if step.is_critical { "critical" } else { "work" };
        [
            ("queued", x - scaled(step.queued), scaled(step.queued)),
            (work, x, width),
            ("slack", x + width, scaled(step.slack)),
        ]
    }
}
