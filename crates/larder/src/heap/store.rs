//! The part of a thread's heap that other threads can reach: its inboxes and its pages.
//!
//! Any thread may claim a store and put its mail back into its pages, so memory never depends on
//! its owner waking up. An allocation or free that finds a store claimed does without it.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::chain::Chain;
use super::claim::Claim;
use super::class::{CLASSES, Class};
use super::inbox::Inbox;
use super::shelves::Shelves;

/// A thread that has not left its fast path for this long is treated as gone.
const DORMANT_MS: u64 = 500;

#[repr(C, align(64))]
pub(super) struct Store {
    inboxes: [Inbox; CLASSES],
    /// From this time on the store counts as unattended: zero while it has no thread.
    attended_until: AtomicU64,
    pub(super) shelves: Claim<Shelves>,
}

impl Store {
    pub(super) const fn new() -> Self {
        Self {
            inboxes: [const { Inbox::new() }; CLASSES],
            attended_until: AtomicU64::new(0),
            shelves: Claim::new(Shelves::new()),
        }
    }

    #[inline]
    pub(super) fn inbox(&self, class: Class) -> &Inbox {
        &self.inboxes[class.index()]
    }

    pub(super) fn attend(&self, now: u64) {
        self.attended_until.store(now + DORMANT_MS, Relaxed);
    }

    pub(super) fn abandon(&self) {
        self.attended_until.store(0, Relaxed);
    }

    pub(super) fn is_unattended(&self, now: u64) -> bool {
        now >= self.attended_until.load(Relaxed)
    }
}

/// How many stores an outbox gathers for at once.
const ADDRESSEES: usize = 4;

/// Gathers blocks of one class by owner, so that each batch costs one atomic operation.
pub(super) struct Outbox {
    class: Class,
    batches: [(*const Store, Chain); ADDRESSEES],
    next_to_evict: usize,
    blocks: usize,
}

/// What an outbox sent.
pub(super) struct Sent {
    pub(super) blocks: usize,
    /// The last few addressees, or null.
    pub(super) stores: [*const Store; ADDRESSEES],
}

impl Outbox {
    #[inline]
    pub(super) fn new(class: Class) -> Self {
        let batches = std::array::from_fn(|_| (ptr::null(), Chain::default()));
        Self {
            class,
            batches,
            next_to_evict: 0,
            blocks: 0,
        }
    }

    /// # Safety
    ///
    /// The caller gives up `block`, which is of this outbox's class. `owner` is a live store.
    #[inline]
    pub(super) unsafe fn add(&mut self, owner: *const Store, block: NonNull<u8>) {
        let known = self.batches.iter().position(|(store, _)| *store == owner);
        let slot = known.unwrap_or_else(|| {
            let slot = self.next_to_evict % ADDRESSEES;
            self.next_to_evict += 1;
            self.post(slot);
            self.batches[slot].0 = owner;
            slot
        });
        // SAFETY: passed on to the caller.
        unsafe { self.batches[slot].1.push(block) };
        self.blocks += 1;
    }

    fn post(&mut self, slot: usize) -> *const Store {
        let (owner, batch) = &mut self.batches[slot];
        // SAFETY: `add` is given live stores only.
        if let Some(store) = unsafe { owner.as_ref() } {
            store.inbox(self.class).post(std::mem::take(batch));
        }
        *owner
    }

    #[inline]
    pub(super) fn send(mut self) -> Sent {
        Sent {
            stores: std::array::from_fn(|slot| self.post(slot)),
            blocks: self.blocks,
        }
    }
}
