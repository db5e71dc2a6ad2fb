//! Accepts connections, and gives each request to its handler on a blocking thread.

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::http::{Method, header};
use actix_web::middleware::{DefaultHeaders, NormalizePath};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, web};
use tokio::runtime::{Builder, Handle};

use super::guard::{self, Gate};
use super::openapi::Failure;
use super::pages::failure;
use super::rate::Rates;
use super::reply::{Reply, status_of};
use super::request::Request;
use super::route::Route;
use super::routes;
use super::tls::Tls;
use super::upload::Incoming;
use crate::context::Context;
use crate::lineage::backlog;
use crate::model::error::{Error, Fault, Result};

/// Together these bound the memory that password hashing can take.
const WORKERS: usize = 2;
const HANDLERS_FOR_EACH_WORKER: usize = 8;
const MOST_STREAMS: usize = 4096;
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                              connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What all routes share.
#[derive(Clone)]
struct Common {
    context: Context,
    streams: Handle,
    rates: Arc<Rates>,
}

/// Serves until `meanwhile` returns.
pub fn serve(
    context: Context,
    listener: TcpListener,
    tls: Option<Tls>,
    meanwhile: impl FnOnce() + Send + 'static,
) -> Result<()> {
    // Threads of their own, so that slow senders keep nobody from the pages. They are kept for the next request.
    let threads = Builder::new_current_thread().max_blocking_threads(MOST_STREAMS).build().map_err(Error::internal)?;
    let common =
        Common { rates: Rates::new(&context.settings.limits).into(), streams: threads.handle().clone(), context };
    let app = move || {
        let headers = DefaultHeaders::new()
            .add((header::CONTENT_SECURITY_POLICY, CONTENT_POLICY))
            .add((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
            .add((header::REFERRER_POLICY, "same-origin"))
            .add((header::CACHE_CONTROL, "no-store"));
        let nowhere = Route::get("", |request| {
            Err(Error::not_found(format!("nothing answers {} {}", request.method, request.path)))
        });
        let app = App::new().default_service(served(&common, nowhere));
        let base = common.context.settings.base_path();
        let bases = [base].into_iter().chain((!base.is_empty()).then_some(""));
        let placed = bases.flat_map(|base| routes::all().into_iter().map(move |route| (base, route)));
        let app = placed.fold(app, |app, (base, route)| {
            let path =
                if route.path == "/" && !base.is_empty() { base.to_owned() } else { format!("{base}{}", route.path) };
            let methods = actix_web::guard::Any(actix_web::guard::Method(route.method.clone()));
            let methods = if route.method == Method::GET { methods.or(actix_web::guard::Head()) } else { methods };
            app.route(&path, served(&common, route).guard(methods))
        });
        app.wrap(headers).wrap(NormalizePath::trim())
    };
    let server = HttpServer::new(app).workers(WORKERS).worker_max_blocking_threads(HANDLERS_FOR_EACH_WORKER);
    let ended = actix_web::rt::System::new().block_on(async {
        let server = match tls {
            Some(Tls(acceptor)) => server.listen_openssl(listener, acceptor),
            None => server.listen(listener),
        };
        let (done, is_done) = tokio::sync::oneshot::channel::<()>();
        std::thread::spawn(move || {
            let _until_the_end = done;
            meanwhile();
        });
        server?.shutdown_timeout(2).shutdown_signal(async { drop(is_done.await) }).run().await
    });
    threads.shutdown_background();
    ended.map_err(|error| Error::unavailable(format!("the server stopped: {error}")))
}

fn served(common: &Common, route: Route) -> actix_web::Route {
    let (shared, streams) =
        (Arc::new((common.context.clone(), route, Arc::clone(&common.rates))), common.streams.clone());
    web::to(move |http: HttpRequest, payload: web::Payload| {
        let (shared, streams) = (Arc::clone(&shared), streams.clone());
        async move {
            let settings = Arc::clone(&shared.0.settings);
            let reply = if shared.1.is_streamed {
                let mut request = Request::new(&shared.0, &http, web::Bytes::new());
                request.incoming = Incoming::of(payload);
                let reply = streams.spawn_blocking(move || {
                    let _undrained = shared.0.station.take_on_work();
                    answer(request, &shared.1, &shared.2, false)
                });
                reply.await.map_err(actix_web::error::ErrorInternalServerError)?
            } else {
                let announced =
                    http.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
                let body = match announced > Some(shared.1.most_body_bytes * 2) {
                    // Nearer to the limit it is read, since many clients hear no answer before they have sent all.
                    true => None,
                    false => payload.to_bytes_limited(shared.1.most_body_bytes).await.ok().transpose()?,
                };
                let (is_too_large, request) =
                    (body.is_none(), Request::new(&shared.0, &http, body.unwrap_or_default()));
                web::block(move || answer(request, &shared.1, &shared.2, is_too_large)).await?
            };
            Ok::<HttpResponse, actix_web::Error>(
                reply.map_err(actix_web::error::ErrorInternalServerError)?.under(settings.base_path()).into_response(),
            )
        }
    })
}

fn answer(mut request: Request, route: &Route, rates: &Rates, is_too_large: bool) -> Result<Reply> {
    if is_too_large {
        return refusal(
            &request,
            &Error::new(
                Fault::TooLarge,
                format!("the request is over the limit of {} MiB", route.most_body_bytes >> 20),
            ),
        );
    }
    let admitted = guard::admit(&mut request, route.gate);
    // Whoever is turned away counts too.
    let counted = if route.is_counted || admitted.is_err() { rates.count(&request) } else { Ok(()) };
    let handled =
        counted.and(admitted).and_then(|()| route.check_query(&request)).and_then(|()| match request.has_nul() {
            true => Err(Error::invalid("the address holds a NUL character")),
            false => {
                if !route.is_streamed && !matches!(route.gate, Gate::Open) {
                    backlog::catch_up(&request.context);
                }
                (route.handler)(&request)
            }
        });
    if !request.method.is_safe() && !route.is_streamed && handled.is_ok() {
        request.context.forget_answers();
    }
    if let Some(error) = handled.as_ref().map_or_else(Some, |reply| reply.problem.as_ref()) {
        note_if_refused(&request, route, error);
    }
    handled.or_else(|error| {
        if matches!(error.fault, Fault::Internal | Fault::Unavailable) {
            // By the route's pattern: a path can hold a sign-in link.
            tracing::error!("{} {}: {error}", request.method, route.path);
        }
        refusal(&request, &error)
    })
}

/// Whoever has merely not signed in yet is not refused.
fn note_if_refused(request: &Request, route: &Route, error: &Error) {
    if error.fault == Fault::Forbidden || (error.is_refusal() && request.header("authorization").is_some()) {
        let path = if route.path.contains("{link}") { &route.path } else { &request.path };
        let environment = request.environment().ok().filter(|_| !request.asked("env").is_empty());
        request.context.note_refusal(
            "refusal",
            &format!("{} {path}", request.method),
            environment.as_deref(),
            Some(&request.peer),
            error,
        );
    }
}

fn refusal(request: &Request, error: &Error) -> Result<Reply> {
    if !request.is_for_api() {
        return failure::show(request, error);
    }
    let reply =
        Reply::json(&Failure { fault: error.fault.into(), error: &error.message })?.with_status(status_of(error));
    Ok(match error.fault {
        Fault::Unauthenticated => reply.with_header(header::WWW_AUTHENTICATE, "Bearer"),
        _ => reply,
    })
}
