//! The tracker.

mod budgets;
mod captures;
pub(crate) mod categories;
mod faults;
mod figures;
mod pools;
mod settings;
mod sites;
mod stacks;

use larder::HeapErrorKind;

use crate::HEAP;
use crate::heap::refused;
use crate::status::Outcome;

/// Runs work that allocates as the tracker's own, so that it counts under no category and the heap's
/// limit cannot make it abort. It is refused if the system has no memory for the thread's heap.
fn as_tracker<R>(work: impl FnOnce() -> R) -> Outcome<R> {
    match HEAP.warm_thread() {
        Err(error) if error.kind() != HeapErrorKind::LimitReached => Err(refused(error)),
        _ => Ok(HEAP.__as_tracker(work)),
    }
}
