//! Looks for the signal of one `[wait]`, on a thread of its own, so that a slow disk or query holds up no transaction.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use chrono::{Days, Utc};

use crate::model::definition::signal::Signal;
use crate::model::error::Result;
use crate::model::file_address::Host;
use crate::model::moment::Moment;
use crate::model::param::Values;
use crate::repository::runs::RunRow;
use crate::runs::orders::OrderBook;
use crate::signals::lookout::{Consumer, Lookout};
use crate::signals::source::{Sighting, Source};

const LONGEST_LOOK: Duration = Duration::from_secs(45);

/// It stops looking when this is dropped.
pub struct Waiter {
    pub consumer: Consumer,
    /// In words.
    pub awaited: String,
    news: Arc<Mutex<News>>,
    /// When to stop waiting for a look that never ends, as on a disk that hangs.
    last_call: Moment,
}

#[derive(Clone, Default)]
pub struct News {
    pub found: Option<Sighting>,
    /// Why what is there does not count.
    pub hindrance: Option<String>,
    /// Why it cannot look. It may quote data.
    pub error: Option<String>,
    pub has_given_up: bool,
    /// Whether some look has found nothing.
    pub was_missed: bool,
}

impl Waiter {
    /// `wake` is called when there is news.
    pub fn start(
        book: &OrderBook<'_>,
        (node, run): (usize, &RunRow),
        outputs: &Values,
        signal: &Signal,
        wake: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let path_for =
            |business_date| Source::path_of(&OrderBook { business_date, ..*book }, node, run.id, outputs, signal);
        let source = Source::of(book, node, run.id, outputs, signal)?;
        let settle = signal.settle(matches!(&source, Source::Files(files) if files.address.host == Host::Local));
        let (mut awaited, mut due) = (signal.in_words(), book.request.slot.unwrap_or(run.queued_at));
        if let Source::Files(files) = &source {
            awaited = format!("the file {}", files.address.text());
            // A file that is named for its date is as good for a run that comes long after it.
            if path_for(book.business_date - Days::new(400)) != path_for(book.business_date) {
                due = due.min(Moment::on_the_clock(book.business_date.into(), book.context.zone()));
            }
        }
        let consumer = Consumer {
            environment: run.environment.clone(),
            name: format!("wait {}/{}", book.plan.nodes[0].step.run, run.path),
        };
        let deadline = run.wait.0.since.unwrap_or(run.queued_at).after(signal.timeout().0);
        let last_call = deadline.max(Utc::now().into()).after(settle * 2 + LONGEST_LOOK);
        let (context, signal, news) = (book.context.clone(), signal.clone(), Arc::default());
        let (own, shared) = (consumer.clone(), Arc::downgrade(&news));
        std::thread::spawn(move || {
            let watch = Watch { oldest: due.before(signal.max_age()), deadline, source, news: shared };
            watch.keep(Lookout::new(&context, &own, &signal), settle, wake);
        });
        Ok(Self { consumer, awaited, news, last_call })
    }

    pub fn news(&self) -> News {
        let news = self.news.lock().unwrap_or_else(PoisonError::into_inner).clone();
        News { has_given_up: news.has_given_up || self.last_call < Utc::now().into(), ..news }
    }
}

struct Watch {
    source: Source,
    oldest: Moment,
    deadline: Moment,
    news: Weak<Mutex<News>>,
}

impl Watch {
    fn keep(&self, mut lookout: Lookout, settle: Duration, wake: impl Fn()) {
        // After an outage the time may be up at the first look. What came meanwhile still gets its time to settle.
        let settled_by = Instant::now() + settle * 3 / 2;
        let mut was_missed = false;
        while self.news.strong_count() > 0 {
            let now = Moment::from(Utc::now());
            let (mut news, is_settling) = self.look(&mut lookout);
            news.has_given_up = now >= self.deadline && !(is_settling && Instant::now() < settled_by);
            if news.has_given_up && is_settling {
                news.hindrance = Some("the one that is there keeps changing".to_owned());
            }
            was_missed |= news.found.is_none() && !is_settling;
            news.was_missed = was_missed;
            let is_over = news.found.is_some() || news.has_given_up;
            if let Some(shared) = self.news.upgrade() {
                *shared.lock().unwrap_or_else(PoisonError::into_inner) = news;
            }
            if is_over {
                return wake();
            }
            let left = self.deadline.since(now);
            std::thread::sleep(if left.is_zero() { lookout.rest() } else { lookout.rest().min(left) });
        }
    }

    fn look(&self, lookout: &mut Lookout) -> (News, bool) {
        let view = match lookout.look([&self.source], self.oldest, false) {
            Ok(view) => view,
            Err(error) => return (News { error: Some(error.message), ..News::default() }, false),
        };
        let hindrance = match view.ready.is_empty() {
            true => view.hindrance.filter(|_| !view.is_settling),
            false => Some("the one that is there is still being written".to_owned()),
        };
        let error = view.trouble.filter(|_| matches!(self.source, Source::Rows(_)));
        (
            News { found: view.ready.into_iter().find(Sighting::is_whole), hindrance, error, ..News::default() },
            view.is_settling,
        )
    }
}
