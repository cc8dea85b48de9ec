//! How much scanning a recording may do, and when.
//!
//! Work is counted, not timed, so a busy machine gives the same answers. Its unit is about a
//! nanosecond of an optimised build.

use std::time::{Duration, Instant};

use larder_sys::inspect::{processor_time, time_without_core};

pub(super) const MILLISECOND: u64 = 1_000_000;
/// What a system call costs.
pub(super) const CALL: u64 = 1500;

/// Scans take this fraction of a run's time, and their last ones as much again.
const SHARE: u64 = 64;
/// They also take this fraction of the time for which the whole program sleeps, up to a sum.
const SLEEP_SHARE: u64 = 5;
const MOST_EXTRA: u64 = 1000 * MILLISECOND;
/// An idle core is not free, since it shares caches with the program's, or is the same core. So it
/// serves only for a scan that is overdue, and more readily for one that an answer needs.
const OVERDUE_SHARE: u64 = 32;
const NEEDED_SHARE: u64 = 10;
const AT_START: u64 = 4 * MILLISECOND;
const LEAST_AT_END: u64 = 15 * MILLISECOND;
/// For a run that would otherwise get no answer.
const MOST_AT_END: u64 = 500 * MILLISECOND;
/// A run is short if it takes less than this, or less than twice this and mostly sleeps.
const SHORT_RUN: Duration = Duration::from_secs(1);

const LEAST_INTERVAL: Duration = Duration::from_millis(20);
const MOST_INTERVAL: Duration = Duration::from_secs(2);

/// What it costs to copy memory and look through it.
pub(super) fn cost_of_reading(bytes: u64) -> u64 {
    CALL + bytes / 2
}

/// The work of one scan.
pub(super) struct Work<'a> {
    spent: u64,
    limit: u64,
    next_pause: u64,
    pause: &'a mut dyn FnMut() -> bool,
}

impl<'a> Work<'a> {
    pub(super) fn new(limit: u64, pause: &'a mut dyn FnMut() -> bool) -> Self {
        Self {
            spent: 0,
            limit,
            next_pause: MILLISECOND,
            pause,
        }
    }

    /// `None` means that the scan must stop. The caller holds no lock.
    #[inline]
    pub(super) fn spend(&mut self, cost: u64) -> Option<()> {
        self.spent += cost;
        if self.spent >= self.next_pause {
            self.next_pause = self.spent + MILLISECOND;
            self.pause()?;
        }
        (self.spent <= self.limit).then_some(())
    }

    /// Lets the writer do its other work.
    pub(super) fn pause(&mut self) -> Option<()> {
        (self.pause)().then_some(())
    }

    pub(super) fn spent(&self) -> u64 {
        self.spent
    }
}

pub(super) struct Schedule {
    started: Instant,
    used_before: Option<Duration>,
    waited_before: Duration,
    cores: u32,
}

impl Schedule {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            used_before: processor_time(),
            waited_before: time_without_core().unwrap_or_default(),
            cores: larder_sys::inspect::cores(),
        }
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// When to scan again.
    pub(super) fn next(&self) -> Duration {
        let now = self.elapsed();
        now + (now / 4).clamp(LEAST_INTERVAL, MOST_INTERVAL)
    }

    /// What the last scans may cost together.
    pub(super) fn at_end(&self, may_be_short: bool, is_needed: bool) -> u64 {
        let now = self.elapsed();
        let is_short = now < SHORT_RUN || now < 2 * SHORT_RUN && self.used() < Some(now / 2);
        let least = match is_needed || may_be_short && is_short {
            true => MOST_AT_END,
            false => LEAST_AT_END,
        };
        (now.as_nanos() as u64 / SHARE).clamp(least, 2 * MOST_AT_END)
    }

    /// The process's time on all cores.
    fn used(&self) -> Option<Duration> {
        Some(processor_time()?.saturating_sub(self.used_before?))
    }

    fn allowance(&self) -> Allowance {
        let now = self.elapsed();
        let used = self.used().unwrap_or(now * self.cores);
        let waited = (time_without_core().unwrap_or_default()).saturating_sub(self.waited_before);
        let asleep = now.saturating_sub(used + waited);
        let idle = (now * self.cores).saturating_sub(used + waited * self.cores);
        let part = |time: Duration, share: u64| (time.as_nanos() as u64 / share).min(MOST_EXTRA);
        let (base, from_sleep) = (now.as_nanos() as u64 / SHARE, part(asleep, SLEEP_SHARE));
        let with = |extra: u64| AT_START + base + extra.max(from_sleep);
        Allowance {
            routine: with(0),
            overdue: with(part(idle.min(now), OVERDUE_SHARE)),
            needed: with(part(idle.min(2 * now), NEEDED_SHARE)),
        }
    }
}

/// What all scans so far may have cost, by the reason for the next.
struct Allowance {
    routine: u64,
    overdue: u64,
    needed: u64,
}

/// One kind of scan's part of the allowance, so that a cheap kind cannot starve a costly one.
pub(super) struct Account {
    tenths: u64,
    pub(super) spent: u64,
    pub(super) due: Duration,
    /// When the last scan began that was not cut short.
    pub(super) last_whole: Option<Duration>,
}

impl Account {
    pub(super) fn with_tenths(tenths: u64) -> Self {
        Self {
            tenths,
            spent: 0,
            due: LEAST_INTERVAL,
            last_whole: None,
        }
    }

    /// What a scan may cost now. `None` means that it is in debt.
    pub(super) fn balance(
        &self,
        schedule: &Schedule,
        spent_by_all: u64,
        is_undecided: bool,
    ) -> Option<u64> {
        let (allowance, now) = (schedule.allowance(), schedule.elapsed());
        // The first keeps a scan in the latter half of the run, and the second gets a large program one.
        let is_overdue = self.last_whole < Some(now * 3 / 5);
        let is_needed = is_undecided || self.last_whole < Some(now / 4);
        let own = |sum: u64| (sum / 10 * self.tenths).checked_sub(self.spent);
        // Overdue scans are few, so each may use what the other kinds have left.
        let shared = allowance.overdue.checked_sub(spent_by_all);
        (own(allowance.routine))
            .max(own(allowance.overdue).max(shared).filter(|_| is_overdue))
            .max(own(allowance.needed).filter(|_| is_needed))
    }

    pub(super) fn pay(&mut self, work: &Work, whole: Option<Duration>) {
        self.spent += work.spent;
        self.last_whole = whole.or(self.last_whole);
    }
}
