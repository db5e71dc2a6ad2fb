//! `arrivals`, `mart` and `announcement`.

use chrono_tz::Tz;
use serde_json::json;

use super::arguments::arrivals::{Announcement, Mart};
use super::invocation::{Invocation, Verdict};
use super::runs::tell_people;
use super::terminal::{note, table};
use crate::arrivals::announcements::{self, AnnouncementRequest};
use crate::arrivals::board::{Arrival, BoardRequest, board};
use crate::arrivals::marts::{self, MartInFull, PastPromise};
use crate::arrivals::subscriptions::{self, SubscriptionRequest};
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::moment::Moment;

pub fn arrivals(call: &Invocation, date: Option<String>, mart: Option<String>) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let (arrivals, zone) = (board(&context, &environment, &BoardRequest { date, mart })?, context.zone());
    let announced: String = announcements::list(&context, &environment)?
        .iter()
        .map(|one| format!("{}{}\n", cell(one.mart.as_ref().map(|mart| format!("{mart}: "))), one.text))
        .collect();
    let row = |arrival: &Arrival| {
        let range = arrival.earliest.zip(arrival.latest).map(|range| {
            <[Moment; 2]>::from(range).map(|at| at.in_zone(zone).format("%H:%M").to_string()).join(" to ")
        });
        let expected = arrival.expected_at.map_or(arrival.no_forecast().to_lowercase(), |at| {
            clock(Some(at), zone) + &cell(range.map(|range| format!(" ({range})")))
        });
        vec![
            arrival.mart.clone(),
            arrival.business_date.to_string(),
            clock(arrival.promised_at, zone),
            expected,
            arrival.status.in_words().to_lowercase(),
            cell(arrival.data_as_of),
            arrival.record.in_words().to_lowercase(),
            arrival.remark(),
        ]
    };
    call.answer(&arrivals, |arrivals| match arrivals.is_empty() {
        true => format!("{announced}Nothing is due in {environment}."),
        false => {
            let headings = ["mart", "for", "promised", "expected", "status", "data_as_of", "on_time", "remarks"];
            format!("{announced}{}\nTimes are in {zone}.", table(&headings, arrivals.iter().map(row)))
        }
    })
}

pub fn mart(call: &Invocation, command: Mart) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Mart::List => {
            call.answer_with_table(&marts::list(&context, &environment)?, "No marts. Each is a file marts/NAME.toml.")
        }
        Mart::Show { name } => {
            call.answer(&marts::show(&context, &environment, &name)?, |mart| in_full(mart, context.zone()))
        }
        Mart::Subscribers => {
            call.answer_with_table(&subscriptions::list(&context, &environment)?, "Nobody has subscribed.")
        }
        Mart::Subscribe { name, user, email, only_delays } => {
            let made = subscriptions::subscribe(
                &context,
                &environment,
                &name,
                &SubscriptionRequest { user, email, only_delays },
            )?;
            if !subscriptions::can_be_mailed(&context, &environment)? {
                note(format!("warning: no mail is sent until environments/{environment}.toml has [smtp]"));
            }
            call.answer(&made, |made| format!("{} is subscribed to `{name}`.", made.user))
        }
        Mart::Unsubscribe { name, user } => {
            subscriptions::unsubscribe(&context, &environment, &name, user.as_deref())?;
            call.answer(&json!({ "mart": name }), |_| format!("The subscription to `{name}` has ended."))
        }
    }
}

pub fn announcement(call: &Invocation, command: Announcement) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Announcement::List => {
            call.answer_with_table(&announcements::list(&context, &environment)?, "None is on the board.")
        }
        Announcement::Post { text, mart, expires } => {
            let posted = announcements::post(&context, &environment, &AnnouncementRequest { text, mart, expires })?;
            tell_people(&context);
            call.answer(&posted, |posted| {
                format!("Announcement {} is on the board until {}.", posted.id, posted.expires_at.local(context.zone()))
            })
        }
        Announcement::End { id } => call.answer(&announcements::end(&context, &environment, id)?, |_| {
            format!("Announcement {id} is off the board.")
        }),
    }
}

fn clock(at: Option<Moment>, zone: Tz) -> String {
    cell(at.map(|at| at.in_zone(zone).format("%Y-%m-%d %H:%M")))
}

fn in_full(MartInFull { summary, history, internals }: &MartInFull, zone: Tz) -> String {
    let tables = internals.iter().flat_map(|internals| &internals.tables);
    let tables =
        tables.map(|table| vec![table.name.to_string(), cell(table.data_as_of), clock(table.data_loaded_at, zone)]);
    let past = |past: &PastPromise| {
        let times = [past.promised_at, past.arrived_at, past.forecast.map(|forecast| forecast.expected_at)]
            .map(|at| clock(at, zone));
        [
            &[past.business_date.to_string()][..],
            &times,
            &[cell(past.kept.map(|kept| if kept { "kept" } else { "missed" }))],
        ]
        .concat()
    };
    format!(
        "{}\nPromised by: {}\nOn time in the last 30 days: {}\nForecasts from half way: {}\n\n{}\n\n{}",
        summary.title,
        summary.promise.as_deref().unwrap_or("No set time"),
        summary.record.in_words(),
        summary.accuracy.in_words(),
        table(&["table", "data_as_of", "loaded"], tables),
        table(&["for", "promised", "arrived", "forecast", "promise"], history.iter().map(past)),
    )
}
