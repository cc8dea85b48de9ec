//! A budget of live bytes for each category.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize};

use super::category::Category;
use super::thread::Thread;
use super::{changes, counters};
use larder_sys::callback::{Callback, contain};
use larder_sys::{keeping_errno, process};

const NO_BUDGET: usize = usize::MAX;

/// A thread publishes its counts after moving by this fraction of the budget.
const SLACK_DIVISOR: usize = 64;

static HANDLER: Callback<OverBudget, bool> = Callback::new();

/// How many categories are over their budgets, and the most that were since the last frame mark.
static OVER: AtomicIsize = AtomicIsize::new(0);
static MOST_OVER: AtomicIsize = AtomicIsize::new(0);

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

pub(super) struct State {
    /// It is inverted, so that a new entry is all zeros.
    not_bytes: AtomicUsize,
    is_over: AtomicBool,
    /// The estimate at which a review last read the nested categories.
    read_at: AtomicU64,
}

impl State {
    pub(super) const fn new() -> Self {
        Self {
            not_bytes: AtomicUsize::new(!NO_BUDGET),
            is_over: AtomicBool::new(false),
            read_at: AtomicU64::new(0),
        }
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        !self.not_bytes.load(Relaxed)
    }

    fn swap_over(&self, is_over: bool) -> bool {
        let was_over = self.is_over.swap(is_over, Relaxed);
        let change = isize::from(is_over) - isize::from(was_over);
        if change != 0 {
            MOST_OVER.fetch_max(OVER.fetch_add(change, Relaxed) + change, Relaxed);
        }
        was_over
    }
}

/// The most categories that were over their budgets at one time, since the last call.
pub(super) fn take_most_over() -> u64 {
    let now = OVER.load(Relaxed);
    MOST_OVER.swap(now, Relaxed).max(now).max(0) as u64
}

impl Category {
    pub fn set_budget(self, bytes: Option<usize>) {
        let state = &self.entry().budget;
        state.not_bytes.store(!bytes.unwrap_or(NO_BUDGET), Relaxed);
        state.swap_over(false);
        state.read_at.store(0, Relaxed);
        changes::note(self);
        self.and_nested().for_each(counters::expire_limits);
    }

    #[inline]
    pub fn budget(self) -> Option<usize> {
        Some(self.entry().budget.bytes()).filter(|&bytes| bytes != NO_BUDGET)
    }
}

/// How far a thread's live bytes may move unpublished.
#[inline]
pub(super) fn slack(category: Category) -> usize {
    let budgets = category.and_parents().map(|it| it.entry().budget.bytes());
    budgets.fold(NO_BUDGET, usize::min) / SLACK_DIVISOR
}

/// Whether so many live bytes would be on the other side of the budget.
pub(super) fn is_crossed(category: Category, live_bytes: u64) -> bool {
    let is_over = category.entry().budget.is_over.load(Relaxed);
    (category.budget()).is_some_and(|budget| (live_bytes > budget as u64) != is_over)
}

/// Looks for a crossing at each level, given what the gauges have not heard of. The caller holds no lock.
#[inline]
pub(super) fn review(category: Category, unpublished: i64) {
    for level in category.and_parents().filter(|it| it.budget().is_some()) {
        let entry = level.entry();
        let estimate = (entry.gauge.live() + unpublished).max(0) as u64;
        // Thousands of nested categories must not be read at every call while the estimate is just off.
        let has_moved = || {
            let distance = estimate.abs_diff(entry.budget.read_at.load(Relaxed));
            !level.has_children() || distance > (entry.budget.bytes() / SLACK_DIVISOR) as u64
        };
        if is_crossed(level, estimate) && has_moved() {
            entry.budget.read_at.store(estimate, Relaxed);
            confirm(level);
        }
    }
}

/// Reads the counters, and reports a crossing. The caller holds no lock.
#[cold]
pub(super) fn confirm(category: Category) {
    let Some(budget) = category.budget().map(|bytes| bytes as u64) else {
        return;
    };
    let live_bytes = category.least_live_bytes();
    let is_over = live_bytes > budget;
    // The next frame mark looks again, in case this reading was disturbed or goes unreported.
    changes::note(category);
    // A crossing that the handler itself causes is left for a later review.
    let thread = Thread::warm();
    let in_handler = (thread.as_ref()).map(|thread| &thread.state().is_in_budget_handler);
    if is_over && in_handler.is_some_and(Cell::get) {
        return;
    }
    let was_over = category.entry().budget.swap_over(is_over);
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
