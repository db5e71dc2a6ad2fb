//! Works through the deliveries that are due. Each route has its own thread, so one that hangs holds up no other.

use std::collections::HashMap;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::routing::route_events;
use super::sending::{Sent, send};
use crate::context::Context;
use crate::model::error::{Fault, Result};
use crate::model::moment::Moment;
use crate::model::notice::{DeliveryState, NoticeKind};
use crate::repository::db::Db;
use crate::repository::deliveries::{DeliveryRow, Lane};

const POLL: Duration = Duration::from_millis(400);
/// A delivery that has been claimed is left alone for this long. After that, its courier is taken for dead.
const CLAIM: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);
/// How long a command stays to deliver notices when there is no server to leave them to.
const A_COMMANDS_PATIENCE: Duration = Duration::from_secs(5);

pub fn deliver_forever(context: &Context) -> ! {
    let mut couriers: HashMap<Lane, JoinHandle<()>> = HashMap::new();
    let mut last_trouble = None;
    loop {
        couriers.retain(|_, courier| !courier.is_finished());
        let routed = context.repository.read(|db| db.ensure_no_standstill()).and_then(|()| route_events(context));
        let lanes =
            context.repository.read(|db| db.ensure_no_standstill().and_then(|()| db.lanes_with_due_deliveries()));
        let trouble = routed.err().or(lanes.as_ref().err().cloned());
        if let Some(error) = trouble.as_ref().filter(|_| trouble != last_trouble) {
            tracing::warn!("notices wait, because {error}");
        }
        last_trouble = trouble;
        for lane in lanes.unwrap_or_default() {
            let context = context.clone();
            couriers.entry(lane.clone()).or_insert_with(|| std::thread::spawn(move || work_through(&context, &lane)));
        }
        std::thread::sleep(POLL);
    }
}

/// What does not get through stays in the queue, for a server or the next command.
pub fn deliver_if_no_server_does(context: &Context) -> Result<()> {
    if context.repository.read(|db| Ok(db.has_server()? || db.standstill()?.is_some()))? {
        return Ok(());
    }
    route_events(context)?;
    let (busy, idle) = mpsc::channel::<()>();
    for lane in context.repository.read(|db| db.lanes_with_due_deliveries())? {
        let (context, busy) = (context.clone(), busy.clone());
        std::thread::spawn(move || {
            work_through(&context, &lane);
            drop(busy);
        });
    }
    drop(busy);
    if idle.recv_timeout(A_COMMANDS_PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
        tracing::warn!("a notice is still on its way; a server, or the next run, will send it again");
    }
    Ok(())
}

fn work_through(context: &Context, lane: &Lane) {
    let worked = context.repository.read(|db| db.now()).and_then(|began| {
        while let Some(_busy) = context.station.take_on_work()
            && let Some(delivery) = claim(context, lane, began)?
        {
            let tried = attempt(context, delivery)?;
            // Once, and then rarely: a server that is down for the night must not fill the log.
            if tried.state == DeliveryState::Pending && tried.tries.count_ones() == 1 {
                tracing::warn!(
                    "notice {} waits for the route {}: {}",
                    tried.notice,
                    tried.route,
                    tried.remark.unwrap_or_default()
                );
            }
        }
        Ok(())
    });
    if let Err(error) = worked {
        tracing::warn!("notices: {error}");
    }
}

fn claim(context: &Context, lane: &Lane, due_by: Moment) -> Result<Option<DeliveryRow>> {
    context.repository.write(|db| {
        let Some(due) = db.next_delivery(lane, due_by)? else { return Ok(None) };
        let claimed = DeliveryRow { due_at: db.now()?.after(CLAIM), tries: due.tries + 1, ..due };
        db.save_delivery(&claimed).map(|()| Some(claimed))
    })
}

/// Gives the delivery as it is afterwards.
pub(super) fn attempt(context: &Context, mut delivery: DeliveryRow) -> Result<DeliveryRow> {
    let notice = context.repository.read(|db| db.notice(delivery.notice))?.content.0;
    let claimed = delivery.clone();
    let renew = |db: &mut Db<'_>| {
        db.now().and_then(|now| db.save_delivery(&DeliveryRow { due_at: now.after(CLAIM), ..claimed.clone() }))
    };
    let outcome = context.repository.keeping_alive(CLAIM / 4, renew, || send(context, &notice, &mut delivery));
    let record = |db: &mut Db<'_>| {
        let (now, mut delivery) = (db.now()?, delivery.clone());
        // A share of the notice's age, so that a short outage ends in a short wait.
        let back_off = (now.since(notice.at) / 4).min(Duration::from_secs(1 << delivery.tries.min(10)));
        (delivery.state, delivery.due_at, delivery.remark) = match &outcome {
            Ok(Sent::To(whom)) => (DeliveryState::Sent, now, Some(whom.clone())),
            Ok(Sent::Nowhere(why)) => (DeliveryState::Dropped, now, Some(why.clone())),
            Err(error) if notice.kind == NoticeKind::Test => {
                (DeliveryState::Dropped, now, Some(error.message.replace('\0', "")))
            }
            Err(error) => (
                DeliveryState::Pending,
                now.after(back_off.clamp(Duration::from_secs(1), LONGEST_BACK_OFF)),
                Some(error.message.replace('\0', "")),
            ),
        };
        db.save_delivery(&delivery).map(|()| delivery)
    };
    // What has been sent and is not on record would be sent again.
    let give_up_at = Instant::now() + LONGEST_BACK_OFF;
    loop {
        match context.repository.write(record) {
            Err(error) if error.fault == Fault::Unavailable && Instant::now() < give_up_at => {
                std::thread::sleep(POLL / 4)
            }
            recorded => return recorded,
        }
    }
}
