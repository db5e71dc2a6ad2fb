//! Marts, their promises, subscriptions and announcements.

use actix_web::http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::arrivals::announcements::{self, Announcement, AnnouncementRequest};
use crate::arrivals::board::BoardRequest;
use crate::arrivals::marts::{self, MartInFull};
use crate::arrivals::subscriptions::{self, Subscription, SubscriptionRequest};
use crate::arrivals::timetable::WeekRequest;
use crate::model::error::Result;
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

#[derive(Deserialize, JsonSchema)]
struct Whose {
    /// By default whoever asks. Only an admin names another.
    user: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/arrivals", "The arrival board", lists::arrivals)
            .in_an_environment()
            .filtered_by::<BoardRequest>(),
        Route::api_list("/timetable", "A week's promises", lists::timetable)
            .in_an_environment()
            .filtered_by::<WeekRequest>(),
        Route::api_list("/marts", "Marts", lists::marts).in_an_environment(),
        Route::api(Method::GET, "/marts/{name}", "A mart, with its past promises", mart).in_an_environment(),
        Route::api_list("/subscriptions", "Subscriptions to marts", lists::subscriptions).in_an_environment(),
        Route::api(Method::PUT, "/subscriptions/{name}", "Subscribe to a mart", subscribe)
            .in_an_environment()
            .taking::<SubscriptionRequest>(),
        Route::api(Method::DELETE, "/subscriptions/{name}", "End one's own subscription to a mart", unsubscribe)
            .in_an_environment()
            .filtered_by::<Whose>(),
        Route::api_list("/announcements", "The announcements on the board", lists::announcements).in_an_environment(),
        Route::api(Method::POST, "/announcements", "Post an announcement", announce)
            .in_an_environment()
            .taking::<AnnouncementRequest>(),
        Route::api(Method::DELETE, "/announcements/{id}", "Take an announcement off the board", end_announcement)
            .in_an_environment(),
    ]
}

fn mart(request: &Request) -> Result<MartInFull> {
    marts::show(&request.context, &request.environment()?, request.segment("name"))
}

fn subscribe(request: &Request) -> Result<Subscription> {
    subscriptions::subscribe(&request.context, &request.environment()?, request.segment("name"), &request.json()?)
}

fn unsubscribe(request: &Request) -> Result<Subscription> {
    let Whose { user } = request.filter()?;
    subscriptions::unsubscribe(&request.context, &request.environment()?, request.segment("name"), user.as_deref())
}

fn announce(request: &Request) -> Result<Announcement> {
    announcements::post(&request.context, &request.environment()?, &request.json()?)
}

fn end_announcement(request: &Request) -> Result<Announcement> {
    announcements::end(&request.context, &request.environment()?, request.id()?)
}
