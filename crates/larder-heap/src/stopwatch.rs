//! Measures each thread's time in the heap's slow paths and in the tracker, during a recording.
//!
//! Work that may take long, since it calls the system, is timed whenever it is done. Work that is
//! always short, and often not much longer than reading the clock, is timed now and then.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use larder_sys::sandbox::{is_confined, unless_confined};
use larder_sys::{background, thread_info};

use super::local::Local;
use super::thread;

/// From this length on, the thread's own clock is asked how much of a slow path it ran for.
const LONG_NS: u64 = 100_000;
/// That takes a system call, so a reading from up to this long before the start will do.
const FRESH_NS: u64 = 250_000;
/// Short work that took longer was interrupted. One sample stands for many, so that would weigh.
const LONGEST_SAMPLE_NS: u64 = 30_000;

static IS_ON: AtomicBool = AtomicBool::new(false);
static ORIGIN: OnceLock<Instant> = OnceLock::new();

pub fn switch(is_on: bool) {
    // A forked child switches it off, and must not wait for a thread that it lacks.
    if is_on {
        ORIGIN.get_or_init(Instant::now);
    }
    IS_ON.store(is_on, Relaxed);
}

#[inline(always)]
fn is_on() -> bool {
    background::HAS_THREADS && IS_ON.load(Relaxed)
}

/// It is never zero. `None` means a sandbox, which may have taken the precise clock away.
fn now_ns() -> Option<u64> {
    let origin = ORIGIN.get().filter(|_| !is_confined())?;
    Some(origin.elapsed().as_nanos() as u64 + 1)
}

fn cpu_ns() -> Option<u64> {
    unless_confined(thread_info::cpu_ns)?
}

/// Whose time it is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Account {
    Heap,
    Tracker,
}

impl Account {
    /// One short piece of work in this many is timed. They are primes, so as to fall in with no loop.
    const fn interval(self) -> u8 {
        match self {
            Self::Heap => 31,
            Self::Tracker => 251,
        }
    }
}

/// Running totals in nanoseconds, which wrap.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub in_heap: u64,
    pub waiting_in_heap: u64,
    pub in_tracker: u64,
}

/// A piece of work that is being timed. It starts at zero while there is none.
struct Span {
    started: Cell<u64>,
    account: Cell<Account>,
}

/// One heap's. Only its thread uses the cells, and all zeros is a valid value.
pub(crate) struct Stopwatch {
    /// By account.
    totals: [AtomicU64; 2],
    waiting: AtomicU64,
    countdowns: [Cell<u8>; 2],
    long: Span,
    sample: Span,
    /// When the thread's own clock was last read, and what it showed.
    checked_at: Cell<u64>,
    checked_cpu: Cell<u64>,
}

fn add(total: &AtomicU64, ns: u64) {
    total.store(total.load(Relaxed).wrapping_add(ns), Relaxed);
}

impl Stopwatch {
    pub(crate) fn times(&self) -> Times {
        let [in_heap, in_tracker] = self.totals.each_ref().map(|it| it.load(Relaxed));
        Times {
            in_heap,
            waiting_in_heap: self.waiting.load(Relaxed),
            in_tracker,
        }
    }

    /// For a new thread.
    pub(crate) fn reset(&self) {
        self.long.started.set(0);
        self.sample.started.set(0);
        self.checked_at.set(0);
    }

    #[inline(never)]
    fn start_long(&self, account: Account) -> Option<()> {
        let now = (self.long.started.get() == 0).then(now_ns)??;
        let is_fresh =
            self.checked_at.get() != 0 && now.saturating_sub(self.checked_at.get()) < FRESH_NS;
        if account == Account::Heap && !is_fresh {
            self.checked_at.set(now);
            self.checked_cpu.set(cpu_ns().unwrap_or(u64::MAX));
        }
        self.long.account.set(account);
        self.long.started.set(now);
        Some(())
    }

    /// Returns when that was.
    #[inline(never)]
    fn end_long(&self) -> Option<u64> {
        let (started, now) = (
            Some(self.long.started.take()).filter(|&it| it != 0)?,
            now_ns()?,
        );
        let (account, all) = (self.long.account.get(), now.saturating_sub(started));
        let ran = match account == Account::Heap && all >= LONG_NS {
            true => all.min(cpu_ns().unwrap_or(0).saturating_sub(self.checked_cpu.get())),
            false => all,
        };
        add(&self.totals[account as usize], ran);
        add(&self.waiting, all - ran);
        // A sample around this work leaves it out.
        (self.sample.started).update(|started| if started == 0 { 0 } else { started + all });
        Some(now)
    }

    #[cold]
    #[inline(never)]
    fn start_sample(&self, account: Account) -> Option<()> {
        self.countdowns[account as usize].set(account.interval() - 1);
        let is_idle = self.long.started.get() == 0 && self.sample.started.get() == 0;
        let now = (is_on() && is_idle).then(now_ns)??;
        self.sample.account.set(account);
        // The second reading also takes the cost of one out of the sample.
        self.sample.started.set(2 * now_ns()? - now);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn end_sample(&self) {
        let (started, account) = (self.sample.started.take(), self.sample.account.get());
        let ns = now_ns()
            .unwrap_or(0)
            .saturating_sub(started)
            .min(LONGEST_SAMPLE_NS);
        add(
            &self.totals[account as usize],
            ns * u64::from(account.interval()),
        );
    }
}

/// Stops the watch when it is dropped.
#[must_use]
pub struct Long(&'static Stopwatch);

impl Drop for Long {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.end_long();
    }
}

/// Likewise.
#[must_use]
pub struct Sample(&'static Stopwatch);

impl Drop for Sample {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.end_sample();
    }
}

/// Times work that may take long, unless it is part of other such work. The thread keeps its heap
/// until then.
#[inline(always)]
pub fn time(account: Account) -> Option<Long> {
    let stopwatch = &is_on().then(thread::current)??.heap().stopwatch;
    stopwatch.start_long(account).map(|()| Long(stopwatch))
}

#[inline(always)]
pub(crate) fn time_heap() -> Option<Long> {
    time(Account::Heap)
}

/// Now and then times a short piece of the heap's work.
#[inline(always)]
pub(crate) fn sample_heap() -> Option<Sample> {
    is_on().then(thread::current)??.sample(Account::Heap)
}

impl Local {
    /// Now and then times a short piece of work. This is the heap in the thread's slot.
    #[inline(always)]
    pub fn sample(self, account: Account) -> Option<Sample> {
        let stopwatch = &self.heap().stopwatch;
        let countdown = &stopwatch.countdowns[account as usize];
        let (left, is_due) = countdown.get().overflowing_sub(1);
        countdown.set(left);
        is_due
            .then(|| stopwatch.start_sample(account))?
            .map(|()| Sample(stopwatch))
    }

    /// Adds what has passed of the work that [`time`] is timing to the totals.
    pub fn lap(self) {
        let stopwatch = &self.heap().stopwatch;
        stopwatch
            .end_long()
            .inspect(|&now| stopwatch.long.started.set(now));
    }
}
