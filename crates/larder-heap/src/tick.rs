//! A thread's housekeeping, which its slow paths do a bounded piece of.

use std::cell::Cell;

use larder_sys::Os;

use super::central::Central;
use super::class::{CLASSES, Class};
use super::list::BlockList;
use super::local::Local;
use super::stopwatch;

/// The allocations between two ticks. The interval grows while ticks come quickly, so a busy
/// program seldom ticks and a quiet one still keeps house.
const SHORTEST_INTERVAL: usize = 8;
const LONGEST_INTERVAL: usize = 512;
/// While memory is going back, so that every frame does its share.
const RELEASING_INTERVAL: usize = 64;
const QUIET_MS: u64 = 8;

/// One class's bins are emptied this often, in turn. That returns other threads' blocks, and lets
/// pages that only the cache holds on to go free.
const VISIT_MS: u64 = 5;

/// The most blocks that one piece of housekeeping returns to their pages.
pub(crate) const BLOCKS_PER_CALL: usize = 512;

/// A class whose queue other threads keep filling is left after this many pieces.
const PIECES_PER_VISIT: u8 = 64;

/// After sending this much to other threads, a thread collects it for them, in case they sleep.
const HELP_BYTES: usize = 1 << 20;

/// A thread that makes this many calls past its cache in this time has bins opened for them.
const UNCACHED_CALLS: usize = 256;
const UNCACHED_MS: u64 = 8;

/// All zeros is a valid value.
pub(crate) struct Ticks {
    /// The clock at the last tick, and at the last visit to a class.
    now: Cell<u64>,
    visited_at: Cell<u64>,
    interval: Cell<usize>,
    /// For calls that pass no gate.
    calls: Cell<usize>,
    uncached_calls: Cell<usize>,
    uncached_since: Cell<u64>,
    sent_bytes: Cell<usize>,
    visiting: Cell<Class>,
    pieces_left: Cell<u8>,
    is_behind: Cell<bool>,
}

impl Ticks {
    pub(crate) fn start(&self, now: u64) {
        self.now.set(now);
        self.visited_at.set(now);
        self.interval.set(SHORTEST_INTERVAL);
    }

    /// Counts a call past the cache, and says whether such calls are still rare.
    pub(crate) fn allows_uncached_call(&self) -> bool {
        if self.now.get() >= self.uncached_since.get() + UNCACHED_MS {
            self.uncached_since.set(self.now.get());
            self.uncached_calls.set(0);
        }
        self.uncached_calls.replace(self.uncached_calls.get() + 1) < UNCACHED_CALLS
    }

    /// Whether a tick is due.
    #[inline(always)]
    pub(crate) fn count_down(&self) -> bool {
        self.calls.replace(self.calls.get() + 1) >= 2 * self.interval.get()
    }
}

impl Local {
    #[inline]
    pub(crate) fn tick_interval(self) -> usize {
        self.private().ticks.interval.get()
    }

    /// Does a piece of whatever is due. The cache has not been entered.
    #[inline]
    pub(crate) fn housekeep(self, central: &Central<impl Os>) {
        let (ticks, now) = (&self.private().ticks, central.os.now_ms());
        ticks.calls.set(0);
        let elapsed = now.wrapping_sub(ticks.now.replace(now));
        let longest = match central.is_releasing() {
            true => RELEASING_INTERVAL,
            false => LONGEST_INTERVAL,
        };
        ticks.interval.set(match elapsed {
            ..QUIET_MS => (ticks.interval.get() * 4).clamp(SHORTEST_INTERVAL, longest),
            _ => SHORTEST_INTERVAL,
        });
        if elapsed > 0 || ticks.is_behind.get() {
            self.housekeep_at(central, now, elapsed >= QUIET_MS);
        }
    }

    #[cold]
    fn housekeep_at(self, central: &Central<impl Os>, now: u64, is_quiet: bool) {
        let _time = stopwatch::time_heap();
        self.heap().owner.mark_active(now);
        self.decay(central, now);
        let ticks = &self.private().ticks;
        ticks.is_behind.set(central.housekeep(now));
        if ticks.is_behind.get() {
            ticks.interval.set(SHORTEST_INTERVAL);
        }
        // A tick hands back only so much, so a quiet program needs one at every call to keep up.
        if is_quiet && (ticks.is_behind.get() || central.is_releasing()) {
            ticks.interval.set(0);
        }
    }

    /// Empties the bins whose turn has come, or a piece of them.
    pub(crate) fn decay(self, central: &Central<impl Os>, now: u64) {
        let (ticks, cache) = (&self.private().ticks, self.cache());
        let _entered = cache.enter();
        let round = CLASSES as u64 * VISIT_MS;
        (ticks.visited_at).set(ticks.visited_at.get().max(now.saturating_sub(round)));
        let mut budget = BLOCKS_PER_CALL;
        loop {
            if ticks.pieces_left.get() > 0 {
                central.try_collect_class(&self.heap().owner, ticks.visiting.get(), &mut budget);
                let pieces_left = ticks.pieces_left.get() - 1;
                (ticks.pieces_left).set(if budget == 0 { pieces_left } else { 0 });
            }
            if budget == 0 || now < ticks.visited_at.get() + VISIT_MS {
                return;
            }
            ticks.visited_at.set(ticks.visited_at.get() + VISIT_MS);
            let class = ticks.visiting.get().next();
            ticks.visiting.set(class);
            ticks.pieces_left.set(PIECES_PER_VISIT);
            if class == Class::SMALLEST {
                self.retire_quiet_tables();
            }
            for table in cache.tables().filter(|table| table.limit(class) > 0) {
                self.defer(class, cache.decay(table, class));
            }
        }
    }

    /// Returns a piece of what has been deferred.
    pub(crate) fn return_deferred(self, central: &Central<impl Os>, class: Class) {
        central.try_collect_class(&self.heap().owner, class, &mut { BLOCKS_PER_CALL });
    }

    /// Returns blocks that came out of a bin of `class` to their pages, or to their owners.
    pub(crate) fn return_blocks(self, central: &Central<impl Os>, class: Class, blocks: BlockList) {
        if blocks.len() == 0 {
            return;
        }
        let _time = stopwatch::sample_heap();
        // SAFETY: a bin holds free blocks of its class.
        let sent = unsafe { central.return_blocks(Some(&self.heap().owner), class, blocks) };
        if sent.blocks > 0 {
            let ticks = &self.private().ticks;
            let bytes = ticks.sent_bytes.get() + sent.blocks * class.size();
            let insists = bytes >= HELP_BYTES;
            let is_done = central.help_owners(&sent, ticks.now.get(), insists);
            (ticks.sent_bytes).set(if insists && is_done { 0 } else { bytes });
        }
    }
}
