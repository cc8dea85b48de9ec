//! What all threads share. It is generic over the OS so that tests can run it on a mock.

mod blocks;
mod grow;
mod housekeeping;
mod huge;
mod pages;
mod reclaim;
mod release;
mod reserve;
mod residency;
mod threads;

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

pub use blocks::usable_size;
pub(crate) use grow::Purpose;
pub use residency::Residency;
use threads::IdleHeaps;
#[cfg(test)]
pub(crate) use {
    grow::MOST_POPULATED,
    housekeeping::FRAME_STEPS,
    release::{STEP_BYTES, STEP_PIECES},
};

use super::error::{HeapError, HeapErrorKind};
use super::local::{Local, ThreadHeap};
use super::mode::ModeSwitch;
use super::owner::PageOwner;
use super::page_queues::PageQueues;
use super::registry::Registry;
use super::spans::{HugePages, KeepPolicy, Spans};
use super::stats::HeapStats;
use super::tick::BLOCKS_PER_CALL;
use larder_core::CheckError;
use larder_sys::lock::{Guard, Lock};
use larder_sys::{Os, thread};

/// How often some thread looks after the owners that their own threads do not.
const SWEEP_MS: u64 = 50;
/// The most heaps that one step of a sweep looks at.
const HEAPS_PER_SWEEP: usize = 256;
/// Long enough for a lock's holder to get its turn on a busy machine.
const LOCK_PATIENCE_MS: u64 = 100;

/// Locks are waited for in this order: `idle`, the owners' page queues, `releasing`, `spans`.
pub struct Central<O> {
    pub(super) os: O,
    pub(crate) mode: ModeSwitch,
    /// Held while other threads' caches are reclaimed. It comes before all other locks.
    reclaiming: Lock<()>,
    /// Never held across a system call.
    pub(crate) spans: Lock<Spans>,
    /// Held while memory goes back. Allocating and freeing only try it, unless about to be refused.
    releasing: Lock<()>,
    /// Holds the part-used pages of threads that have ended or gone quiet, for anyone to adopt.
    abandoned: PageOwner,
    pub(crate) heaps: Registry<ThreadHeap>,
    idle: Lock<IdleHeaps>,
    swept_at: AtomicU64,
    /// How many heaps the current round of sweeps has covered.
    swept_heaps: AtomicUsize,
    /// Whether memory was due to go back at the last look. Each sweep looks again.
    is_releasing: AtomicBool,
    /// Whether some thread's cache of large blocks may be on, or not empty.
    has_large_caches: AtomicBool,
    /// Whether enough has happened to make a background thread worth having.
    pub(crate) has_traffic: AtomicBool,
    /// Until these times, housekeeping is left to idle time or the background thread, and to frames.
    idle_until: AtomicU64,
    frames_until: AtomicU64,
    failures: AtomicU64,
}

impl<O: Os> Central<O> {
    pub const fn new(os: O) -> Self {
        Self {
            os,
            mode: ModeSwitch::new(),
            reclaiming: Lock::counted(()),
            spans: Lock::counted(Spans::new()),
            releasing: Lock::counted(()),
            abandoned: PageOwner::new(),
            heaps: Registry::new(),
            idle: Lock::counted(IdleHeaps::new()),
            swept_at: AtomicU64::new(0),
            swept_heaps: AtomicUsize::new(0),
            is_releasing: AtomicBool::new(false),
            has_large_caches: AtomicBool::new(false),
            has_traffic: AtomicBool::new(false),
            idle_until: AtomicU64::new(0),
            frames_until: AtomicU64::new(0),
            failures: AtomicU64::new(0),
        }
    }

    /// Every owner, the abandoned pages last, since the others pass their pages on to it.
    fn owners(&self) -> impl Iterator<Item = &PageOwner> {
        self.heaps
            .iter()
            .map(|heap| &heap.owner)
            .chain([&self.abandoned])
    }

    /// Takes a bounded step of a sweep, if one is due. If so, says whether the next is due at once.
    fn sweep_if_due(&self, now: u64) -> Option<bool> {
        let swept_at = self.swept_at.load(Relaxed);
        if now < swept_at + SWEEP_MS {
            return None;
        }
        (self
            .swept_at
            .compare_exchange(swept_at, now, Relaxed, Relaxed))
        .ok()?;
        if let Some(mut idle) = self.idle.try_lock() {
            self.cool_down(&mut idle);
        }
        let (mut done, mut budget) = (self.swept_heaps.load(Relaxed), BLOCKS_PER_CALL);
        let mut heaps = self.heaps.iter().skip(done);
        for heap in heaps.by_ref().take(HEAPS_PER_SWEEP) {
            if heap.owner.is_inactive(now) {
                self.release_if_dead(heap);
                self.collect_some(&heap.owner, now, &mut budget);
            }
            if budget == 0 {
                break;
            }
            done += 1;
        }
        let is_last = budget > 0 && heaps.next().is_none();
        self.swept_heaps
            .store(if is_last { 0 } else { done }, Relaxed);
        self.collect_some(&self.abandoned, now, &mut budget);
        if budget == 0 {
            self.swept_at.store(swept_at, Relaxed);
        }
        Some(budget == 0)
    }

    /// Waits for an owner's lock, which allocating and freeing never do. It gives up only on a
    /// thread that is forking, which holds every lock itself.
    fn wait_for<R>(
        &self,
        owner: &PageOwner,
        mut work: impl FnMut(&mut PageQueues) -> R,
    ) -> Option<R> {
        loop {
            let result = owner.queues.try_with(&mut work);
            if result.is_some() || self.idle.is_held_for_fork() {
                return result;
            }
            thread::nap();
        }
    }

    /// Returns all free memory, but for the reserve, and says how much.
    pub fn trim(&self, local: Option<Local>) -> usize {
        let _time = crate::stopwatch::time_heap();
        if let Some(local) = local {
            local.flush(self);
        }
        self.heaps
            .iter()
            .for_each(|heap| self.release_if_dead(heap));
        self.cool_down(&mut self.idle.lock());
        self.reclaim_caches(|_| true);
        let now = self.os.now_ms();
        // A remote free for a page that has changed hands is forwarded, perhaps to an owner already passed.
        for _ in 0..2 {
            for owner in self.owners() {
                // SAFETY: the queues are this owner's.
                self.wait_for(owner, |queues| unsafe {
                    self.collect_locked(owner, queues, now, &mut { usize::MAX })
                });
            }
        }
        self.release_idle()
    }

    pub fn set_limit(&self, limit: Option<usize>) {
        self.spans.lock().ledger.limit = limit;
    }

    pub fn set_huge_pages(&self, policy: HugePages) {
        self.spans.lock().huge_pages = policy;
    }

    pub fn contains(&self, address: NonNull<u8>) -> bool {
        self.spans.lock().contains(address)
    }

    /// Whether a block, live or free, starts at `address`. Any address may be asked about.
    pub fn has_block_at(&self, address: NonNull<u8>) -> bool {
        self.spans.lock().has_block_at(address)
    }

    pub fn set_keep_policy(&self, policy: KeepPolicy) {
        self.spans.lock().retention.policy = policy;
    }

    /// Whether there is a reserve of at least `bytes`.
    pub(crate) fn reserve_covers(&self, bytes: usize) -> bool {
        self.spans.lock().ledger.reserved >= bytes
    }

    pub fn describe(&self, kind: HeapErrorKind, size: usize, align: usize) -> HeapError {
        HeapError {
            kind,
            size,
            align,
            available: self.spans.lock().ledger.available(),
        }
    }

    pub(super) fn count_failure(&self) {
        self.failures.fetch_add(1, Relaxed);
    }

    pub fn stats(&self) -> HeapStats {
        let stats = self.spans.lock().ledger.stats();
        self.add_caches(stats, &self.idle.lock())
    }

    /// The same, unless a signal handler has stopped a thread that holds a lock.
    pub fn try_stats(&self) -> Option<HeapStats> {
        let stats = self.lock_in_time(&self.spans)?.ledger.stats();
        Some(self.add_caches(stats, &*self.lock_in_time(&self.idle)?))
    }

    /// Whether the locks that a new thread needs come free. Unless `is_patient`, they must be so now.
    pub fn admits_thread(&self, is_patient: bool) -> bool {
        self.spans.is_held_for_fork()
            || self.is_free(&self.spans, is_patient)
                && self.is_free(&self.idle, is_patient)
                && self.is_free(&self.reclaiming, is_patient)
    }

    fn is_free<T>(&self, lock: &Lock<T>, is_patient: bool) -> bool {
        lock.try_lock().is_some() || is_patient && self.lock_in_time(lock).is_some()
    }

    /// Gives up in the end, since a signal handler that calls `exit` never returns to the holder.
    fn lock_in_time<'a, T>(&self, lock: &'a Lock<T>) -> Option<Guard<'a, T>> {
        let deadline = self.os.now_ms() + LOCK_PATIENCE_MS;
        loop {
            match lock.try_lock() {
                None if self.os.now_ms() < deadline => thread::nap(),
                guard => return guard,
            }
        }
    }

    fn add_caches(&self, mut stats: HeapStats, idle: &IdleHeaps) -> HeapStats {
        let in_caches: usize = self
            .heaps
            .iter()
            .map(|heap| heap.cache.bytes() + heap.large.bytes())
            .sum();
        stats.cached += in_caches;
        stats.thread_cached = in_caches.saturating_sub(idle.cached_bytes());
        stats.threads = idle.threads();
        stats.failures = self.failures.load(Relaxed);
        stats
    }

    pub fn check(&self) -> Result<(), CheckError> {
        for owner in self.owners() {
            self.wait_for(owner, |queues| queues.check(owner))
                .transpose()?;
        }
        self.spans.lock().check()
    }
}
