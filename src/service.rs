//! What a server does besides answering requests.

use crate::context::Context;
use crate::dispatch::dispatcher;

/// Each duty gets a thread that lasts as long as the process.
pub fn start_duties(context: &Context) {
    let context = context.clone();
    std::thread::spawn(move || dispatcher::dispatch_forever(&context));
}
