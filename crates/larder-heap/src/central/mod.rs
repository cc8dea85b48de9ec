//! What all threads share. It is generic over the OS so that tests can run it on a mock.

mod blocks;
mod pages;
mod reclaim;
mod reserve;
mod threads;

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use blocks::usable_size;
use threads::IdleHeaps;

use super::error::{HeapError, HeapErrorKind};
use super::local::{Local, ThreadHeap};
use super::mode::ModeSwitch;
use super::owner::PageOwner;
use super::page_queues::PageQueues;
use super::registry::Registry;
use super::spans::{HugePages, Spans};
use super::stats::HeapStats;
use larder_core::CheckError;
use larder_sys::lock::Lock;
use larder_sys::{Os, thread};

/// How often some thread looks after the owners that their own threads do not.
const SWEEP_MS: u64 = 50;
/// A sweep covers this many heaps for each millisecond since the last, to keep it short.
const HEAPS_PER_MS: u64 = 4;

/// Locks and locks are waited for in this order: idle, locks, spans.
pub struct Central<O> {
    pub(super) os: O,
    pub(crate) mode: ModeSwitch,
    /// Held while other threads' caches are reclaimed. It comes before all other locks.
    reclaiming: Lock<()>,
    spans: Lock<Spans>,
    /// Holds the part-used pages of threads that have ended or gone quiet, for anyone to adopt.
    abandoned: PageOwner,
    heaps: Registry<ThreadHeap>,
    idle: Lock<IdleHeaps>,
    swept_at: AtomicU64,
    /// How many heaps the current round of sweeps has covered.
    swept_heaps: AtomicU64,
    /// A copy of [`Spans::purge_at`], refreshed by each sweep.
    purge_at: AtomicU64,
    failures: AtomicU64,
}

impl<O: Os> Central<O> {
    pub const fn new(os: O) -> Self {
        Self {
            os,
            mode: ModeSwitch::new(),
            reclaiming: Lock::new(()),
            spans: Lock::new(Spans::new()),
            abandoned: PageOwner::new(),
            heaps: Registry::new(),
            idle: Lock::new(IdleHeaps::new()),
            swept_at: AtomicU64::new(0),
            swept_heaps: AtomicU64::new(0),
            purge_at: AtomicU64::new(u64::MAX),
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

    /// Does whatever is due: there is no background thread.
    pub(super) fn housekeep(&self, now: u64) {
        let swept_at = self.swept_at.load(Relaxed);
        let sweeps = now >= swept_at + SWEEP_MS
            && (self
                .swept_at
                .compare_exchange(swept_at, now, Relaxed, Relaxed))
            .is_ok();
        if sweeps {
            self.sweep(now, (now - swept_at).saturating_mul(HEAPS_PER_MS));
        }
        if (sweeps || now >= self.purge_at.load(Relaxed))
            && let Some(mut spans) = self.spans.try_lock()
        {
            spans.purge_aged(&self.os);
            self.purge_at.store(spans.purge_at(), Relaxed);
        }
    }

    fn sweep(&self, now: u64, most: u64) {
        if let Some(mut idle) = self.idle.try_lock() {
            self.cool_down(&mut idle);
        }
        let done = self.swept_heaps.load(Relaxed);
        let mut count = 0;
        for (heap, _) in self.heaps.iter().skip(done as usize).zip(0..most) {
            count += 1;
            if heap.owner.is_inactive(now) {
                self.release_if_dead(heap);
                self.collect(&heap.owner, now);
            }
        }
        self.swept_heaps
            .store(if count < most { 0 } else { done + count }, Relaxed);
        self.collect(&self.abandoned, now);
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
        self.spans.lock().purge_idle(&self.os, usize::MAX)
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

    pub fn enable_tags(&self) -> bool {
        self.spans.lock().enable_tags(&self.os)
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
        let mut stats = self.spans.lock().ledger.stats();
        let idle = self.idle.lock();
        let in_caches: usize = self.heaps.iter().map(|heap| heap.cache.bytes()).sum();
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
