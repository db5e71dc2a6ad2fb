//! In a large project, readers share what has just been worked out over all of its jobs or marts.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Context;
use crate::model::error::Result;
use crate::project::contents::Project;

const FILES_OF_A_LARGE_PROJECT: usize = 500;
/// So that working an answer out takes a small share of the time.
const KEPT_FOR_EACH_SECOND: u32 = 50;
const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(15);

type Answer = Arc<Mutex<Option<(Instant, Box<dyn Any + Send>)>>>;

#[derive(Default)]
pub struct Lately {
    has_seen_a_large_project: AtomicBool,
    answers: Mutex<HashMap<String, Answer>>,
}

impl Lately {
    pub fn take_note_of(&self, project: &Project) {
        self.has_seen_a_large_project
            .fetch_or(project.snapshot.files.len() > FILES_OF_A_LARGE_PROJECT, Ordering::Relaxed);
    }
}

impl Context {
    /// For a request that changes nothing, and so may be given answers that are some seconds old.
    pub fn only_reading(self) -> Self {
        Self { only_reads: true, ..self }
    }

    /// `question` must hold all that the answer depends on, apart from the repository and the working folder.
    pub fn lately<T: Clone + Send + 'static>(
        &self,
        question: String,
        work_out: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !self.only_reads || !self.lately.has_seen_a_large_project.load(Ordering::Relaxed) {
            return work_out();
        }
        let is_good = |answer: &Option<(Instant, _)>| answer.as_ref().is_some_and(|(until, _)| *until > Instant::now());
        let place = {
            let mut all = locked(&self.lately.answers);
            all.retain(|_, answer| Arc::strong_count(answer) > 1 || is_good(&locked(answer)));
            Arc::clone(all.entry(question).or_default())
        };
        // Whoever asks meanwhile waits for this answer.
        let (mut kept, began) = (locked(&place), Instant::now());
        if let Some(answer) =
            kept.as_ref().filter(|_| is_good(&kept)).and_then(|(_, answer)| answer.downcast_ref::<T>())
        {
            return Ok(answer.clone());
        }
        let answer = work_out()?;
        let until = Instant::now() + (began.elapsed() * KEPT_FOR_EACH_SECOND).clamp(SHORTEST, LONGEST);
        *kept = Some((until, Box::new(answer.clone())));
        Ok(answer)
    }

    /// After a change, so that whoever has made it sees it.
    pub fn forget_answers(&self) {
        locked(&self.lately.answers).clear();
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
