//! How much scanning a recording may do, and when.
//!
//! Work is counted, not timed, so a busy machine gives the same answers. Its unit is about a
//! nanosecond of an optimised build.

use std::time::{Duration, Instant};

use larder_sys::inspect::processor_time;

pub(super) const MILLISECOND: u64 = 1_000_000;
/// What a system call costs.
pub(super) const CALL: u64 = 1500;

/// Scans take this fraction of a run's time, and their last ones as much again.
const SHARE: u64 = 64;
/// They also take this fraction of the time that cores stand idle, up to a sum.
const IDLE_SHARE: u64 = 10;
const MOST_FROM_IDLE: u64 = 1000 * MILLISECOND;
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
    cores: u32,
}

impl Schedule {
    pub(super) fn new() -> Self {
        Self {
            started: Instant::now(),
            used_before: processor_time(),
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

    /// What all scans so far may have cost.
    fn allowance(&self) -> u64 {
        let now = self.elapsed();
        let idle = self
            .used()
            .map(|used| (now * self.cores).saturating_sub(used));
        let idle = idle.unwrap_or_default().min(2 * now);
        let from_idle = (idle.as_nanos() as u64 / IDLE_SHARE).min(MOST_FROM_IDLE);
        AT_START + now.as_nanos() as u64 / SHARE + from_idle
    }
}

/// One kind of scan's part of the allowance, so that a cheap kind cannot starve a costly one.
pub(super) struct Account {
    tenths: u64,
    spent: u64,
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

    /// `None` means that it is in debt.
    pub(super) fn balance(&self, schedule: &Schedule) -> Option<u64> {
        (schedule.allowance() / 10 * self.tenths).checked_sub(self.spent)
    }

    pub(super) fn pay(&mut self, work: &Work, whole: Option<Duration>) {
        self.spent += work.spent;
        self.last_whole = whole.or(self.last_whole);
    }
}
