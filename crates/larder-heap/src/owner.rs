//! The part of a thread's heap that other threads can reach: its remote and its pages.
//!
//! Any thread may lock an owner and put its remote frees back into its pages, so memory never depends on
//! its owner waking up. An allocation or free that finds an owner locked does without it.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::class::{CLASSES, Class};
use super::list::BlockList;
use super::page_queues::PageQueues;
use super::remote::RemoteQueue;
use super::try_lock::TryLock;

/// A thread that has not left its fast path for this long is treated as gone.
const DORMANT_MS: u64 = 500;

#[repr(C, align(64))]
pub(crate) struct PageOwner {
    remote: [RemoteQueue; CLASSES],
    /// From this time on the owner counts as inactive: zero while it has no thread.
    active_until: AtomicU64,
    pub(crate) queues: TryLock<PageQueues>,
}

impl PageOwner {
    pub(crate) const fn new() -> Self {
        Self {
            remote: [const { RemoteQueue::new() }; CLASSES],
            active_until: AtomicU64::new(0),
            queues: TryLock::new(PageQueues::new()),
        }
    }

    #[inline]
    pub(crate) fn remote(&self, class: Class) -> &RemoteQueue {
        &self.remote[class.index()]
    }

    pub(crate) fn mark_active(&self, now: u64) {
        self.active_until.store(now + DORMANT_MS, Relaxed);
    }

    pub(crate) fn abandon(&self) {
        self.active_until.store(0, Relaxed);
    }

    pub(crate) fn is_inactive(&self, now: u64) -> bool {
        now >= self.active_until.load(Relaxed)
    }
}

/// How many owners a batcher gathers for at once.
const OWNERS: usize = 4;

/// Gathers blocks of one class by owner, so that each batch costs one atomic operation.
pub(crate) struct RemoteBatches {
    class: Class,
    batches: [(*const PageOwner, BlockList); OWNERS],
    next_to_evict: usize,
    blocks: usize,
}

/// What a batcher sent.
pub(crate) struct Sent {
    pub(crate) blocks: usize,
    /// The last few owners, or null.
    pub(crate) owners: [*const PageOwner; OWNERS],
}

impl RemoteBatches {
    #[inline]
    pub(crate) fn new(class: Class) -> Self {
        let batches = std::array::from_fn(|_| (ptr::null(), BlockList::default()));
        Self {
            class,
            batches,
            next_to_evict: 0,
            blocks: 0,
        }
    }

    /// # Safety
    ///
    /// The caller gives up `block`, which is of this batches's class. `owner` is a live owner.
    #[inline]
    pub(crate) unsafe fn add(&mut self, owner: *const PageOwner, block: NonNull<u8>) {
        let known = self.batches.iter().position(|(known, _)| *known == owner);
        let slot = known.unwrap_or_else(|| {
            let slot = self.next_to_evict % OWNERS;
            self.next_to_evict += 1;
            self.post(slot);
            self.batches[slot].0 = owner;
            slot
        });
        // SAFETY: passed on to the caller.
        unsafe { self.batches[slot].1.push(block) };
        self.blocks += 1;
    }

    fn post(&mut self, slot: usize) -> *const PageOwner {
        let (owner, batch) = &mut self.batches[slot];
        // SAFETY: `add` is given live owners only.
        if let Some(owner) = unsafe { owner.as_ref() } {
            owner.remote(self.class).post(std::mem::take(batch));
        }
        *owner
    }

    #[inline]
    pub(crate) fn send(mut self) -> Sent {
        Sent {
            owners: std::array::from_fn(|slot| self.post(slot)),
            blocks: self.blocks,
        }
    }
}
