//! Gives heaps to threads and takes them back, also across `fork`.

use std::ptr;

use super::Central;
use crate::error::HeapErrorKind;
use crate::local::{Local, ThreadHeap};
use crate::registry::Entry;

use crate::spans::{Taken, Want};
use crate::{Block, annex};
use larder_sys::{Os, thread};

/// How many of the newest heaps are checked for a dead thread before another is made.
const HEAPS_TO_PROBE: usize = 4;

/// The heaps that have no thread.
pub(super) struct IdleHeaps {
    /// The last heap to be left, with its cache still full, for a thread that starts soon after.
    warm: Option<&'static ThreadHeap>,
    /// The rest, whose caches are empty.
    newest: Option<&'static ThreadHeap>,
    threads: usize,
}

impl IdleHeaps {
    pub(super) const fn new() -> Self {
        Self {
            warm: None,
            newest: None,
            threads: 0,
        }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    pub(super) fn cached_bytes(&self) -> usize {
        self.warm.map_or(0, ThreadHeap::cached_bytes)
    }

    fn is_empty(&self) -> bool {
        self.warm.is_none() && self.newest.is_none()
    }

    fn add(&mut self, heap: &'static ThreadHeap) {
        heap.next_idle.set(self.newest.replace(heap));
    }

    fn take(&mut self) -> Option<&'static ThreadHeap> {
        if let Some(heap) = self.warm.take() {
            return Some(heap);
        }
        let heap = self.newest?;
        self.newest = heap.next_idle.get();
        Some(heap)
    }
}

impl<O: Os> Central<O> {
    /// Gives the calling thread a heap.
    pub fn acquire_heap(&self) -> Result<Local, HeapErrorKind> {
        self.acquire_heap_within(true)
    }

    /// The same for a short loan, which a free may need in order to get back under the limit.
    pub(crate) fn acquire_heap_past_limit(&self) -> Result<Local, HeapErrorKind> {
        self.acquire_heap_within(false)
    }

    fn acquire_heap_within(&self, heeds_limit: bool) -> Result<Local, HeapErrorKind> {
        if self.idle.lock().is_empty() {
            self.heaps
                .iter()
                .take(HEAPS_TO_PROBE)
                .for_each(|heap| self.release_if_dead(heap));
        }
        let mut idle = self.idle.lock();
        let heap = match idle.take() {
            Some(heap) => heap,
            None => self.new_heap(heeds_limit)?,
        };
        idle.threads += 1;
        drop(idle);
        heap.liveness.hold();
        // SAFETY: the heap was vacant, and that part of its annex is its thread's alone.
        let local = unsafe {
            heap.annex().write_bytes(0, annex::PER_THREAD);
            Local::new(heap)
        };
        local.init(self.os.now_ms());
        Ok(local)
    }

    /// The caller holds the lock on the idle heaps, so that no heap appears during a `fork`.
    fn new_heap(&self, heeds_limit: bool) -> Result<&'static ThreadHeap, HeapErrorKind> {
        let want = Want {
            slices: 1,
            align: 1,
            dense: false,
        };
        let mut spans = self.spans.lock();
        let limit = spans.ledger.limit;
        spans.ledger.limit = limit.filter(|_| heeds_limit);
        let taken = spans.take(&self.os, want);
        spans.ledger.limit = limit;
        drop(spans);
        let Taken { span, dirty } = taken?;
        let mut entry = Block {
            start: span.start(),
            dirty,
        }
        .zeroed()
        .cast();
        entry.expose_provenance();
        // SAFETY: the slice is large enough, ours, and never given back.
        unsafe {
            entry.write(Entry::new(ThreadHeap::new()));
            let entry: &'static mut Entry<ThreadHeap> = entry.as_mut();
            entry.value.liveness.reset();
            // A fork handler is allocating. Every lock is let go afterwards, so hold this one too.
            if self.idle.is_held_for_fork() {
                entry.value.owner.queues.try_hold();
            }
            Ok(self.heaps.add(entry))
        }
    }

    /// # Safety
    ///
    /// `local` came from [`Self::acquire_heap`], and no copy of it is used again.
    pub unsafe fn release_heap(&self, local: Local) {
        let heap = local.heap();
        heap.owner.abandon();
        // SAFETY: a thread holds its heap's liveness mutex.
        unsafe { heap.liveness.release() };
        let mut idle = self.idle.lock();
        idle.threads -= 1;
        self.replace_warm_heap(&mut idle, Some(heap));
    }

    /// Empties the cache that the last thread to end left behind.
    pub(super) fn cool_down(&self, idle: &mut IdleHeaps) {
        self.replace_warm_heap(idle, None);
    }

    fn replace_warm_heap(&self, idle: &mut IdleHeaps, warm: Option<&'static ThreadHeap>) {
        if let Some(heap) = std::mem::replace(&mut idle.warm, warm) {
            // SAFETY: the heap is vacant, and the lock keeps it so.
            unsafe { Local::new(heap) }.flush(self);
            self.collect(&heap.owner, 0);
            idle.add(heap);
        }
    }

    /// Takes back the heap of a thread that ended without moving out.
    pub(super) fn release_if_dead(&self, heap: &'static ThreadHeap) {
        if heap.liveness.take_if_dead() {
            // SAFETY: the thread is gone, and only one thread learns of it.
            unsafe { self.release_heap(Local::new(heap)) };
        }
    }

    /// Keeps all other threads out of shared state, so that the child inherits it whole.
    ///
    /// # Safety
    ///
    /// The calling thread is outside the heap's code, and calls [`Self::after_fork`] next.
    pub unsafe fn before_fork(&self) {
        // SAFETY: the heap never takes a lock that it already holds.
        unsafe {
            self.idle.hold_for_fork();
            for owner in self.owners() {
                while !owner.queues.try_hold() {
                    thread::nap();
                }
            }
            self.spans.hold_for_fork();
        }
    }

    /// # Safety
    ///
    /// The calling thread called [`Self::before_fork`].
    pub unsafe fn after_fork(&self) {
        // SAFETY: `before_fork` holds all of these.
        unsafe {
            self.spans.release_after_fork();
            self.owners().for_each(|owner| owner.queues.release());
            self.idle.release_after_fork();
        }
    }

    /// Vacates the heaps of the threads that the child does not have. Their caches are lost.
    ///
    /// # Safety
    ///
    /// The calling thread is the only one in the process, and `survivor` is its heap.
    pub unsafe fn release_after_fork_in_child(&self, survivor: Option<Local>) {
        let mut idle = self.idle.lock();
        let warm = idle.warm;
        *idle = IdleHeaps {
            warm,
            ..IdleHeaps::new()
        };
        for heap in self.heaps.iter() {
            // SAFETY: a child inherits no liveness mutex, and no other thread is left to use a heap.
            unsafe {
                heap.liveness.reset();
                if survivor.is_some_and(|local| ptr::eq(local.heap(), heap)) {
                    heap.liveness.hold();
                    idle.threads = 1;
                } else if !warm.is_some_and(|warm| ptr::eq(warm, heap)) {
                    Local::new(heap).forget_cache();
                    heap.owner.abandon();
                    idle.add(heap);
                }
            }
        }
    }
}
