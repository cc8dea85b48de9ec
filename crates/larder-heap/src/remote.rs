//! A lock-free stack of batches of free blocks, that wait to be returned to their pages.
//!
//! Any thread may post or take. Taking swaps the whole stack out, so there is no ABA problem and
//! no thread reads a block that it does not own.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::list::{BlockList, FreeBlock, Link};
use super::sync::{AtomicPtr, constructor};

pub(crate) struct RemoteQueue {
    newest: AtomicPtr<FreeBlock>,
}

/// Owns the batches that were taken from a remote-free queue.
pub(crate) struct Batches(Link);

impl Iterator for Batches {
    type Item = BlockList;

    fn next(&mut self) -> Option<BlockList> {
        let first = self.0?;
        // SAFETY: we own the batch, and `post` wrote its notes.
        unsafe {
            let first_block = first.as_ref();
            self.0 = first_block.note.next_batch;
            let len = first_block
                .next
                .map_or(1, |second| second.as_ref().note.len);
            Some(BlockList::from_parts(Some(first), len))
        }
    }
}

impl RemoteQueue {
    constructor! {
        pub(crate) fn new() -> Self {
            Self { newest: AtomicPtr::new(ptr::null_mut()) }
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.newest.load(Relaxed).is_null()
    }

    pub(crate) fn post(&self, batch: BlockList) {
        let (Some(first), len) = batch.into_parts() else {
            return;
        };
        let first = first.as_ptr();
        // SAFETY: the blocks are ours until the exchange succeeds.
        unsafe {
            if let Some(second) = (*first).next {
                (*second.as_ptr()).note.len = len;
            }
            let mut newest = self.newest.load(Relaxed);
            loop {
                (*first).note.next_batch = NonNull::new(newest);
                match self
                    .newest
                    .compare_exchange_weak(newest, first, Release, Relaxed)
                {
                    Ok(_) => return,
                    Err(newer) => newest = newer,
                }
            }
        }
    }

    #[inline]
    pub(crate) fn take_all(&self) -> Batches {
        if self.is_empty() {
            return Batches(None);
        }
        Batches(NonNull::new(self.newest.swap(ptr::null_mut(), Acquire)))
    }

    /// Takes the newest batch. The others go back, so that no thread sits on a backlog.
    #[inline]
    pub(crate) fn take_one(&self) -> Option<BlockList> {
        let mut batches = self.take_all();
        let batch = batches.next()?;
        self.put_back(batches);
        Some(batch)
    }

    /// Walks only what has arrived since `rest` was taken, however long `rest` is.
    #[inline]
    pub(crate) fn put_back(&self, rest: Batches) {
        let Some(mut rest) = rest.0 else {
            return;
        };
        let empty = ptr::null_mut();
        while (self
            .newest
            .compare_exchange(empty, rest.as_ptr(), Release, Relaxed))
        .is_err()
        {
            let Some(arrivals) = NonNull::new(self.newest.swap(empty, Acquire)) else {
                continue;
            };
            let mut last = arrivals;
            // SAFETY: we own the arrivals, and `post` wrote their notes.
            unsafe {
                while let Some(next) = last.as_ref().note.next_batch {
                    last = next;
                }
                (*last.as_ptr()).note.next_batch = Some(rest);
            }
            rest = arrivals;
        }
    }
}
