//! The tracker.

mod budgets;
mod callbacks;
mod captures;
pub(crate) mod categories;
pub(crate) mod charges;
mod faults;
mod figures;
mod measure;
mod panel;
mod pools;
mod settings;
mod sites;
mod stacks;

use crate::HEAP;
use crate::heap::refused;
use crate::status::Outcome;
pub(crate) use faults::{NoAllocationScopes, report_misuse};

/// Runs work that allocates as the tracker's own, so that it counts under no category and the heap's
/// limit cannot make it abort. It is refused if the thread can neither get nor borrow a heap.
fn as_tracker<R>(work: impl FnOnce() -> R) -> Outcome<R> {
    larder_abi::tracker().inside(|| HEAP.warm_thread().map_err(refused).map(|()| work()))
}
