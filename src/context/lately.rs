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
const LONGEST: Duration = Duration::from_secs(10);
/// Of an answer that is given while the next one is being worked out.
const OLDEST: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Lately {
    has_seen_a_large_project: AtomicBool,
    /// By question.
    places: Mutex<HashMap<String, Arc<Place>>>,
}

#[derive(Default)]
struct Place {
    turn: Mutex<()>,
    kept: Mutex<Option<Kept>>,
}

#[derive(Clone)]
struct Kept {
    made_at: Instant,
    good_for: Duration,
    answer: Arc<dyn Any + Send + Sync>,
}

impl Place {
    fn age(&self) -> Option<Duration> {
        locked(&self.kept).as_ref().map(|kept| kept.made_at.elapsed())
    }

    fn answer<T: Clone + 'static>(&self, oldest: impl Fn(&Kept) -> Duration) -> Option<T> {
        let kept = locked(&self.kept).clone().filter(|kept| kept.made_at.elapsed() < oldest(kept))?;
        kept.answer.downcast_ref().cloned()
    }
}

impl Lately {
    pub fn take_note_of(&self, project: &Project) {
        self.has_seen_a_large_project
            .fetch_or(project.snapshot.files.len() > FILES_OF_A_LARGE_PROJECT, Ordering::Relaxed);
    }

    fn shared<T: Clone + Send + Sync + 'static>(
        &self,
        question: String,
        work_out: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let place = {
            let mut all = locked(&self.places);
            all.retain(|_, place| Arc::strong_count(place) > 1 || place.age().is_some_and(|age| age < OLDEST));
            Arc::clone(all.entry(question).or_default())
        };
        if let Some(answer) = place.answer(|kept| kept.good_for) {
            return Ok(answer);
        }
        // One reader works it out. The others take the last answer meanwhile, or else wait for this one.
        let _turn = match place.turn.try_lock() {
            Ok(turn) => turn,
            Err(_) if let Some(answer) = place.answer(|_| OLDEST) => return Ok(answer),
            Err(_) => locked(&place.turn),
        };
        if let Some(answer) = place.answer(|kept| kept.good_for) {
            return Ok(answer);
        }
        let (began, answer) = (Instant::now(), work_out()?);
        let good_for = (began.elapsed() * KEPT_FOR_EACH_SECOND).clamp(SHORTEST, LONGEST);
        *locked(&place.kept) = Some(Kept { made_at: Instant::now(), good_for, answer: Arc::new(answer.clone()) });
        Ok(answer)
    }
}

impl Context {
    /// For a request that changes nothing, and so may be given answers that are some seconds old.
    pub fn only_reading(self) -> Self {
        Self { only_reads: true, ..self }
    }

    /// `question` must hold all that the answer depends on, apart from the repository and the working folder.
    pub fn lately<T: Clone + Send + Sync + 'static>(
        &self,
        question: String,
        work_out: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if !self.only_reads || !self.lately.has_seen_a_large_project.load(Ordering::Relaxed) {
            return work_out();
        }
        self.lately.shared(question, work_out)
    }

    /// After a change, so that whoever has made it sees it.
    pub fn forget_answers(&self) {
        locked(&self.lately.places).clear();
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::Error;

    #[test]
    fn an_answer_is_shared_and_is_still_given_while_the_next_is_worked_out() {
        let lately = Lately::default();
        let ask = |answer: Result<i32>| lately.shared("question".to_owned(), || answer);
        assert!(ask(Err(Error::unavailable("away"))).is_err());
        assert_eq!([ask(Ok(1)), ask(Ok(2))], [Ok(1), Ok(1)]);

        locked(&locked(&lately.places)["question"].kept).as_mut().unwrap().good_for = Duration::ZERO;
        let next = lately.shared("question".to_owned(), || {
            assert_eq!(std::thread::scope(|scope| scope.spawn(|| ask(Ok(3))).join().unwrap()), Ok(1));
            Ok(4)
        });
        assert_eq!([next, ask(Ok(5))], [Ok(4), Ok(4)]);
    }
}
