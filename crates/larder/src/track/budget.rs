//! A budget of live bytes for each category.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::category::{CATEGORIES, Category};
use super::counters::{self, Counts};
use super::remote;
use super::tenant::Thread;
use crate::module::{self, table::Event};
use larder_sys::callback::{Callback, contain};
use larder_sys::{keeping_errno, process};

const NO_BUDGET: usize = usize::MAX;

/// A thread publishes its counts after moving by this fraction of the budget.
const SLACK_DIVISOR: usize = 64;

static BUDGETS: [AtomicUsize; CATEGORIES] = [const { AtomicUsize::new(NO_BUDGET) }; CATEGORIES];
static IS_OVER: [AtomicBool; CATEGORIES] = [const { AtomicBool::new(false) }; CATEGORIES];
pub(super) static HANDLER: Callback<OverBudget, ()> = Callback::new();

/// A category's live bytes have risen above its budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OverBudget {
    /// The category.
    pub category: Category,
    /// Its budget.
    pub budget: u64,
    /// Its live bytes.
    pub live_bytes: u64,
}

impl fmt::Display for OverBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, live, budget) = (self.category.name(), self.live_bytes, self.budget);
        write!(
            f,
            "{name:?} holds {live} bytes, over its budget of {budget}"
        )
    }
}

/// Sets the function that is called when a category rises above its budget: once, until it has been
/// within it again. Without one, a line goes to standard error. The allocation itself succeeds.
///
/// It runs inside an allocation or [`frame`](super::frame), on that thread, so it should only try
/// locks and not wait for them. It may allocate and free, and is not called again for that. A
/// panic is contained.
pub fn set_budget_handler(handler: Option<fn(&OverBudget)>) {
    HANDLER.set(handler);
    module::host().inspect(|host| host.listen(Event::OVER_BUDGET, handler.is_some()));
}

pub(super) fn print(event: &OverBudget) {
    process::warn(format_args!("{event}"));
}

impl Category {
    /// Sets or lifts a budget of live bytes.
    ///
    /// A crossing is noticed by the time that it amounts to a sixty-fourth of the budget, or
    /// [`PEAK_PRECISION`](super::PEAK_PRECISION) if that is less, for each thread; and exactly at
    /// each frame mark.
    pub fn set_budget(self, bytes: Option<usize>) {
        if let Some(host) = remote::host() {
            return host.set_budget(self, bytes);
        }
        let bytes = bytes.unwrap_or(NO_BUDGET);
        BUDGETS[self.index()].store(bytes, Relaxed);
        IS_OVER[self.index()].store(false, Relaxed);
        counters::expire_limits(self);
    }

    /// Its budget, if it has one.
    pub fn budget(self) -> Option<usize> {
        remote::host().map_or_else(|| self.own_budget(), |host| host.budget(self))
    }

    #[inline]
    fn own_budget(self) -> Option<usize> {
        Some(BUDGETS[self.index()].load(Relaxed)).filter(|&bytes| bytes != NO_BUDGET)
    }
}

/// How far a thread's live bytes may move unpublished.
#[inline]
pub(super) fn slack(category: Category) -> usize {
    BUDGETS[category.index()].load(Relaxed) / SLACK_DIVISOR
}

/// Looks for a crossing, given an estimate of the live bytes. The caller holds no lock.
#[inline]
pub(super) fn review(category: Category, estimate: u64) {
    if let Some(budget) = category.own_budget()
        && (estimate > budget as u64) != IS_OVER[category.index()].load(Relaxed)
    {
        confirm(category, budget as u64);
    }
}

#[cold]
fn confirm(category: Category, budget: u64) {
    let live_bytes = Counts::of(category).least_live_bytes([category]);
    let is_over = live_bytes > budget;
    // A crossing that the handler itself causes is left for a later review.
    let thread = Thread::warm();
    let in_handler = (thread.as_ref()).map(|thread| &thread.tenant().is_in_budget_handler);
    if is_over && in_handler.is_some_and(Cell::get) {
        return;
    }
    let was_over = IS_OVER[category.index()].swap(is_over, Relaxed);
    if is_over && !was_over {
        let event = OverBudget {
            category,
            budget,
            live_bytes,
        };
        in_handler.inspect(|flag| flag.set(true));
        match HANDLER.get() {
            Some(handler) => _ = keeping_errno(|| contain(|| handler(&event))),
            None => print(&event),
        }
        in_handler.inspect(|flag| flag.set(false));
    }
}
