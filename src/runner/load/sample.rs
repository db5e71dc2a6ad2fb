//! Times the parts of a load on the first rows of its sources, and projects them to the whole.

use std::time::Instant;

use super::source::Source;
use crate::model::error::Result;
use crate::model::report::Phases;

#[derive(Clone, Copy)]
pub enum Phase {
    Response,
    Transformation,
    Sending,
    Applying,
}

pub struct Stopwatch {
    phases: Phases,
    phase: Phase,
    since: Instant,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { phases: Phases { scale: 1.0, ..Phases::default() }, phase: Phase::Response, since: Instant::now() }
    }

    /// Reads each sample into memory, so that reading is timed apart from all else.
    pub fn retrieve(&mut self, sources: &[Source], rows: i64) -> Result<()> {
        self.enter(self.phase);
        for source in sources {
            let scale = source.keep_sample(rows)?;
            self.phases.retrieval += std::mem::replace(&mut self.since, Instant::now()).elapsed().as_secs_f64() * scale;
            self.phases.scale = self.phases.scale.max(scale);
        }
        Ok(())
    }

    pub fn enter(&mut self, next: Phase) {
        let seconds = std::mem::replace(&mut self.since, Instant::now()).elapsed().as_secs_f64();
        let projected = seconds * self.phases.scale;
        match std::mem::replace(&mut self.phase, next) {
            Phase::Response => self.phases.response += seconds,
            Phase::Transformation => self.phases.transformation += projected,
            Phase::Sending => self.phases.sending += projected,
            Phase::Applying => self.phases.applying += projected,
        }
    }

    pub fn stop(&mut self) -> Phases {
        self.enter(Phase::Response);
        self.phases
    }
}
