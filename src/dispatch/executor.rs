//! Has an order carried out, wherever its executor says.

use std::path::Path;

use super::hearing::{Heard, Hearing, Listener};
use super::{child, kubernetes};
use crate::model::order::Order;
use crate::repository::attempts::Measures;
use crate::runs::executor::Executor;

pub fn execute(executor: &Executor, folder: &Path, order: &Order, listener: &mut dyn Listener) -> Heard {
    let hearing = Hearing::new(listener, order.mask(), Measures::default());
    match &executor.kubernetes {
        Some(settings) => kubernetes::attend((settings, executor.timeout), folder, order, hearing, false),
        None => child::execute(executor, folder, order, hearing),
    }
}

/// Listens to a runner that an earlier dispatcher started. None for one that has ended with that dispatcher.
pub fn adopt(
    executor: &Executor,
    folder: &Path,
    order: &Order,
    known: Measures,
    listener: &mut dyn Listener,
) -> Option<Heard> {
    let hearing = Hearing::new(listener, order.mask(), known);
    Some(kubernetes::attend((executor.kubernetes.as_ref()?, executor.timeout), folder, order, hearing, true))
}
