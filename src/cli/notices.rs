//! `notice`.

use chrono_tz::Tz;

use super::arguments::notices::Notice;
use super::invocation::{Invocation, Verdict};
use super::terminal::table;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::notice::DeliveryState;
use crate::notify::notices::{self, Delivery, FiledNotice};

pub fn notice(call: &Invocation, command: Notice) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let show = |filed: &FiledNotice| call.answer(filed, |filed| in_full(filed, context.zone()));
    match command {
        Notice::List(options) => {
            call.answer(&call.gather(options, |paging| notices::list(&context, &environment, paging))?, |notices| {
                let row = |filed: &FiledNotice| {
                    let mut cells = filed.cells();
                    cells[1] = filed.notice.at.local(context.zone());
                    cells
                };
                if notices.is_empty() {
                    "No notices.".to_owned()
                } else {
                    table(FiledNotice::HEADINGS, notices.iter().map(row))
                }
            })
        }
        Notice::Show { id } => show(&notices::show(&context, id)?),
        Notice::Acknowledge { id } => show(&notices::acknowledge(&context, id)?),
        Notice::Test { route } => {
            let tried = notices::try_route(&context, &environment, &route)?;
            show(&tried).map(|_| {
                Verdict::done_if(tried.deliveries.iter().all(|delivery| delivery.state == DeliveryState::Sent))
            })
        }
    }
}

fn in_full(filed: &FiledNotice, zone: Tz) -> String {
    let mut lines = vec![format!("Notice {}: {}", filed.id, filed.notice.subject)];
    lines.extend(filed.notice.facts(zone).iter().map(|(label, value)| format!("{label}: {value}")));
    lines.extend(
        filed
            .acknowledged_by
            .iter()
            .zip(filed.acknowledged_at)
            .map(|(by, at)| format!("Acknowledged by {by} at {}.", at.local(zone))),
    );
    let row = |Delivery { route, level, state, at, tries, remark }: &Delivery| {
        vec![
            route.clone(),
            cell(level.as_ref()),
            state.to_string(),
            at.local(zone),
            tries.to_string(),
            cell(remark.as_ref()),
        ]
    };
    lines.push(match filed.deliveries.is_empty() {
        true => "No route takes it.".to_owned(),
        false => format!(
            "\n{}",
            table(&["route", "level", "state", "at", "tries", "remark"], filed.deliveries.iter().map(row))
        ),
    });
    lines.join("\n")
}
