//! A budget of live bytes for each category.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::category::{CATEGORIES, Category};
use super::counters;
use super::counts::Counts;
use super::thread::Thread;
use larder_sys::callback::{Callback, contain};
use larder_sys::{keeping_errno, process};

const NO_BUDGET: usize = usize::MAX;

/// A thread publishes its counts after moving by this fraction of the budget.
const SLACK_DIVISOR: usize = 64;

static BUDGETS: [AtomicUsize; CATEGORIES] = [const { AtomicUsize::new(NO_BUDGET) }; CATEGORIES];
static IS_OVER: [AtomicBool; CATEGORIES] = [const { AtomicBool::new(false) }; CATEGORIES];
static HANDLER: Callback<OverBudget, bool> = Callback::new();

/// A category's live bytes have risen above its budget.
#[derive(Clone, Copy)]
pub struct OverBudget {
    pub category: Category,
    pub budget: u64,
    pub live_bytes: u64,
}

impl OverBudget {
    pub fn describe(name: &str, live: u64, budget: u64) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(
                f,
                "{name:?} holds {live} bytes, over its budget of {budget}"
            )
        })
    }
}

/// Unless the handler returns true, a line goes to standard error.
pub fn set_budget_handler(handler: Option<fn(&OverBudget) -> bool>) {
    HANDLER.set(handler);
}

impl Category {
    pub fn set_budget(self, bytes: Option<usize>) {
        let bytes = bytes.unwrap_or(NO_BUDGET);
        BUDGETS[self.index()].store(bytes, Relaxed);
        IS_OVER[self.index()].store(false, Relaxed);
        counters::expire_limits(self);
    }

    #[inline]
    pub fn budget(self) -> Option<usize> {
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
pub(super) fn review(category: Category, estimate: impl FnOnce() -> u64) {
    if let Some(budget) = category.budget()
        && (estimate() > budget as u64) != IS_OVER[category.index()].load(Relaxed)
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
    let in_handler = (thread.as_ref()).map(|thread| &thread.state().is_in_budget_handler);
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
        let handle = || contain(|| HANDLER.get().is_some_and(|handler| handler(&event)));
        if keeping_errno(handle) == Some(false) {
            let name = category.name();
            process::warn(format_args!(
                "{}",
                OverBudget::describe(name, live_bytes, budget)
            ));
        }
        in_handler.inspect(|flag| flag.set(false));
    }
}
