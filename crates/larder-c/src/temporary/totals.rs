//! What all threads' arenas add up to. Every change is made on a slow path, and shown at once.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use larder::PoolStats;
use larder::arena::BlockSizes;
use larder::track::Pool;

use crate::status::{Failed, LARDER_OUT_OF_MEMORY, fail};

pub(super) static SCRATCH: Totals = Totals::new("C scratch");
pub(super) static FRAME: Totals = Totals::new("C frame");

pub(super) struct Totals {
    name: &'static str,
    capacity: AtomicU64,
    blocks: BlockSizes,
    used: AtomicU64,
    peak: AtomicU64,
    failures: AtomicU64,
    overflows: AtomicU64,
    overflows_before_frame: AtomicU64,
    frame_overflows: AtomicU64,
    is_shown: AtomicBool,
    pool: OnceLock<Pool>,
}

impl Totals {
    const fn new(name: &'static str) -> Self {
        Self {
            name,
            capacity: AtomicU64::new(0),
            blocks: BlockSizes::new(),
            used: AtomicU64::new(0),
            peak: AtomicU64::new(0),
            failures: AtomicU64::new(0),
            overflows: AtomicU64::new(0),
            overflows_before_frame: AtomicU64::new(0),
            frame_overflows: AtomicU64::new(0),
            is_shown: AtomicBool::new(false),
            pool: OnceLock::new(),
        }
    }

    pub(super) fn stats(&self) -> PoolStats {
        let mut stats = PoolStats::default();
        stats.capacity = self.capacity.load(Relaxed);
        stats.used = self.used.load(Relaxed);
        stats.peak = self.peak.load(Relaxed);
        stats.largest_free = self.blocks.largest_free(&stats);
        stats.failures = self.failures.load(Relaxed);
        stats.overflows = self.overflows.load(Relaxed);
        stats.frame_overflows = self.frame_overflows.load(Relaxed);
        stats
    }

    fn publish(&self) {
        let Some(pool) = self.pool.get() else { return };
        loop {
            let stats = self.stats();
            pool.publish(&stats);
            // These may have replaced another thread's later ones.
            if stats == self.stats() {
                break;
            }
        }
    }

    pub(super) fn add_block(&self, bytes: usize) {
        self.blocks.add(bytes);
        self.add_capacity(bytes);
    }

    pub(super) fn remove_block(&self, bytes: usize) {
        self.blocks.remove(bytes);
        self.remove_capacity(bytes);
    }

    pub(super) fn add_capacity(&self, bytes: usize) {
        self.capacity.fetch_add(bytes as u64, Relaxed);
        // Nobody waits for the first thread, which a forked child may not have.
        if !self.is_shown.swap(true, Relaxed) {
            self.pool.get_or_init(|| Pool::new(self.name));
        }
        self.publish();
    }

    pub(super) fn remove_capacity(&self, bytes: usize) {
        self.capacity.fetch_sub(bytes as u64, Relaxed);
        self.publish();
    }

    pub(super) fn count_failure(&self) {
        self.failures.fetch_add(1, Relaxed);
        self.publish();
    }

    /// Counts and describes a failure to grow.
    pub(super) fn refuse(&self, bytes: usize, cause: impl Display) -> Failed {
        self.count_failure();
        let message = format_args!("{} cannot grow by {bytes} bytes: {cause}", self.name);
        fail(LARDER_OUT_OF_MEMORY, message)
    }

    pub(super) fn count_overflows(&self, count: u64) {
        if count > 0 {
            self.overflows.fetch_add(count, Relaxed);
            self.publish();
        }
    }

    /// Replaces one thread's share of `used`.
    pub(super) fn change_use(&self, old: usize, new: usize) {
        let change = (new as u64).wrapping_sub(old as u64);
        let used = self.used.fetch_add(change, Relaxed).wrapping_add(change);
        self.peak.fetch_max(used, Relaxed);
        self.publish();
    }

    pub(super) fn end_frame(&self, used: usize) {
        self.used.store(used as u64, Relaxed);
        self.peak.fetch_max(used as u64, Relaxed);
        let overflows = self.overflows.load(Relaxed);
        let before = self.overflows_before_frame.swap(overflows, Relaxed);
        self.frame_overflows.store(overflows - before, Relaxed);
        self.publish();
    }
}
