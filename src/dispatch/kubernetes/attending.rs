//! One Job from its creation to its deletion.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use super::cluster::Cluster;
use super::following::Following;
use crate::crypto::digest::nonce;
use crate::dispatch::hearing::{Heard, Hearing, Wish};
use crate::files::impersonation::regain;
use crate::model::definition::kubernetes::{Kubernetes, job_name};
use crate::model::error::{Error, Result};
use crate::model::order::{GRACE, Order, Work};
use crate::model::report::{Status, Verdict};

const TICK: Duration = Duration::from_millis(100);
/// For a Job that is no attempt's, and so would be adopted by nobody.
const LONGEST_ERRAND: Duration = Duration::from_secs(24 * 3600);

static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

struct Attending<'a, 'b> {
    settings: &'a Kubernetes,
    order: &'a Order,
    name: String,
    hearing: RefCell<Hearing<'b>>,
    may_have_the_order: Cell<bool>,
}

/// With `adopts`, it follows the Job that an earlier dispatcher has made.
pub fn attend(
    (settings, longest): (&Kubernetes, Option<Duration>),
    folder: &Path,
    order: &Order,
    hearing: Hearing<'_>,
    adopts: bool,
) -> Heard {
    let (_own_rights, is_a_fence) = (regain(), matches!(order.work, Work::Fence));
    let name = if is_a_fence { format!("{}-fence-{:.4}", job_name(order), nonce()) } else { job_name(order) };
    let attending = Attending { settings, order, name, hearing: hearing.into(), may_have_the_order: adopts.into() };
    let work = async {
        let cluster = Cluster::connect(settings, folder).await?;
        if is_a_fence && !attending.end_the_attempt(&cluster).await? {
            return Ok(());
        }
        let longest = if is_a_fence || order.dry_run { Some(LONGEST_ERRAND) } else { longest };
        let job = (!adopts).then(|| settings.job(&attending.name, order, longest)).transpose()?;
        attending.see_through(&cluster, job).await
    };
    let ended = RUNTIME.as_ref().map_err(Error::internal).and_then(|runtime| runtime.block_on(work));

    let how = format!(
        "the Kubernetes Job {}: {}",
        attending.name,
        ended.err().map_or("it ended".to_owned(), |error| error.message)
    );
    let mut heard = attending.hearing.into_inner().end(how);
    if heard.verdict.is_none() && !is_a_fence && !attending.may_have_the_order.get() {
        heard.verdict = Some(fenced(Some(heard.exit.clone())));
    }
    heard
}

fn fenced(error: Option<String>) -> Verdict {
    Verdict { status: Status::Fenced, error, note: None, counts: Default::default(), usage: Default::default() }
}

impl Attending<'_, '_> {
    /// True if there is a ledger to ask, which takes a Job of its own.
    async fn end_the_attempt(&self, cluster: &Cluster) -> Result<bool> {
        let name = job_name(self.order);
        cluster.delete(&name).await?;
        // On a silent node the pod stays, and then it is the ledger that bars it.
        let gone = async {
            while !matches!(cluster.pod_of(&name).await, Ok(None)) {
                sleep(TICK * 2).await;
            }
        };
        let has_gone = timeout(GRACE * 2 + TICK * 10, gone).await.is_ok();
        if self.order.warehouse.is_none() {
            has_gone.then_some(()).ok_or_else(|| Error::unavailable(format!("the pod of {name} may still run")))?;
            self.hearing.borrow_mut().heard.verdict = Some(fenced(None));
        }
        Ok(self.order.warehouse.is_some())
    }

    async fn see_through(&self, cluster: &Cluster, job: Option<serde_json::Value>) -> Result<()> {
        let Self { name, hearing, may_have_the_order, .. } = self;
        let verb = if job.is_some() { "starting" } else { "following" };
        hearing.borrow_mut().say(format!("{verb} the Kubernetes Job {}/{name}", cluster.namespace));
        let order = serde_json::to_string(self.order)? + "\n";
        let following = Following { cluster, name, hearing, may_have_the_order, patience: self.settings.start_timeout };
        let mut to_the_end = pin!(following.to_the_end(job, order.as_bytes()));
        let another_wish = async {
            while hearing.borrow_mut().tick() == Wish::GoOn {
                sleep(TICK).await;
            }
            hearing.borrow_mut().tick()
        };
        let ended = tokio::select! {
            ended = &mut to_the_end => ended,
            wish = another_wish => {
                if wish == Wish::Leave {
                    return Ok(());
                }
                // The node sends SIGTERM, and the runner has its last word.
                let stopped = async { cluster.delete(name).await.and(to_the_end.await) };
                timeout(GRACE * 2, stopped).await.unwrap_or(Err(Error::unavailable("it does not stop")))
            }
        };
        // Until an attempt's result is on record, its Job is where another dispatcher would find it.
        let is_kept = ended.is_ok() && hearing.borrow().listener.records_the_result();
        if !is_kept {
            // If this fails, a fence or the cluster removes it.
            let _ = cluster.delete(name).await;
        }
        ended
    }
}

/// For a Job whose result is on record. If this fails, the cluster removes it later.
pub fn remove(settings: &Kubernetes, folder: &Path, name: &str) {
    let (_own_rights, work) = (regain(), async { Cluster::connect(settings, folder).await?.delete(name).await });
    let _ = RUNTIME.as_ref().map(|runtime| runtime.block_on(work));
}
