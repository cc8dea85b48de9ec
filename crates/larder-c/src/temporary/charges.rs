//! Charges each thread's frame memory to the scopes that allocate it.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};

use larder::track::{self, FrameCharges, Level, Meter};
use larder_abi::guest::ON_SCOPE_CHANGE;
use larder_sys::lock::Lock;

use super::guard;
use super::threads::{self, Record};
use crate::status::Outcome;

/// A block of this size shows at once, if no frame has ended yet.
const LARGE: usize = 64 << 10;

/// For ordinary threads and for guarded ones. They are only ever tried, since the budget handler may
/// run under them.
static CHARGES: [Lock<FrameCharges>; 2] = [
    Lock::new(FrameCharges::new(false)),
    Lock::new(FrameCharges::new(true)),
];

#[derive(Default)]
pub(super) struct FrameMeter {
    meter: RefCell<Meter>,
    /// What the thread has taken of the guard's pages.
    guarded: Cell<u64>,
}

impl FrameMeter {
    pub(super) fn is_in_use(&self) -> bool {
        self.guarded.get() > 0
    }
}

fn used(thread: &Record) -> u64 {
    thread.frame().used() as u64 + thread.meter.guarded.get()
}

/// Sends the thread's next allocation to the library.
fn close_cursor((): &()) {
    threads::existing().inspect(|thread| thread.frame().close());
}

pub(super) fn allocate(thread: &Record, layout: Layout) -> Outcome<usize> {
    if ON_SCOPE_CHANGE[1].get().is_none() {
        ON_SCOPE_CHANGE[1].set(Some(close_cursor));
    }
    let FrameMeter { meter, guarded } = &thread.meter;
    // Growing enters a scope, which would use up an earlier request to hear of the next.
    let follow = || _ = (meter.try_borrow_mut()).map(|mut it| it.follow_scope(|| used(thread)));
    follow();
    let address = match thread.is_guarded {
        true => guard::allocate(layout).inspect(|_| guarded.update(|it| it + layout.size() as u64)),
        false => thread.frame().allocate(layout),
    };
    follow();
    if layout.size() >= LARGE
        && let Some(mut charges) = CHARGES[usize::from(thread.is_guarded)].try_lock()
        && let Ok(mut meter) = meter.try_borrow_mut()
    {
        charges.show_first_frame(&mut meter, used(thread));
    }
    address
}

/// Resets every thread's arena, and returns what they had in use. No other thread uses its own.
pub(super) fn reset_all() -> usize {
    let (mut all, is_tracking) = (
        CHARGES.each_ref().map(Lock::try_lock),
        track::level() != Level::Off,
    );
    let mut sum = 0;
    threads::sweep(|thread| {
        if let Some(charges) = &mut all[usize::from(thread.is_guarded)]
            && let Ok(mut meter) = thread.meter.meter.try_borrow_mut()
        {
            meter.end_frame(used(thread), charges);
            thread.meter.guarded.set(0);
        }
        sum += thread.frame().reset(is_tracking);
    });
    all.iter_mut().flatten().for_each(|it| it.end_frame());
    sum
}
