//! Gives heaps to threads and takes them back, also across `fork`.

use std::ptr::{self, NonNull};

use super::{Central, Purpose};
use crate::error::HeapErrorKind;
use crate::local::{Local, ThreadHeap};
use crate::registry::Entry;

use crate::Block;
use crate::segment::SLICE;
use crate::spans::{Taken, Want};
use crate::table::Table;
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
        self.warm.map_or(0, |heap| heap.cache.bytes())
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
        // Heaps pass between threads under a lock that ThreadSanitizer cannot see.
        let _unseen = larder_core::checker::IgnoreRaces::new();
        let heap = match self.take_idle_heap() {
            Some(heap) => heap,
            None => self.new_heap(heeds_limit)?,
        };
        heap.liveness.hold();
        // SAFETY: the heap was idle, or is new.
        let local = unsafe { Local::new(heap) };
        local.init(self.os.now_ms());
        Ok(local)
    }

    fn take_idle_heap(&self) -> Option<&'static ThreadHeap> {
        let take = || {
            let mut idle = self.idle.lock();
            idle.take().inspect(|_| idle.threads += 1)
        };
        take().or_else(|| {
            (self.heaps.iter().take(HEAPS_TO_PROBE)).for_each(|heap| self.release_if_dead(heap));
            take()
        })
    }

    fn new_heap(&self, heeds_limit: bool) -> Result<&'static ThreadHeap, HeapErrorKind> {
        let want = Want {
            slices: size_of::<Entry<ThreadHeap>>().div_ceil(SLICE),
            align: 1,
            dense: false,
        };
        let purpose = if heeds_limit {
            Purpose::Blocks
        } else {
            Purpose::Loan
        };
        let Taken { span, dirty } = self.take_span(want, purpose)?;
        let start = span.start();
        let entry = Block { start, dirty }.zeroed().cast::<Entry<ThreadHeap>>();
        // SAFETY: the span is large enough, ours, and never given back. Zeros are a valid entry.
        unsafe {
            let heap = NonNull::new_unchecked(&raw mut (*entry.as_ptr()).value);
            let base = NonNull::new_unchecked(&raw mut (*heap.as_ptr()).cache.base);
            Table::init(base, heap, 0);
            heap.as_ref().liveness.reset();
            // Under this lock, no heap appears during a `fork`.
            let mut idle = self.idle.lock();
            idle.threads += 1;
            // A fork handler is allocating. Every lock is released afterwards, so hold this one too.
            if self.idle.is_held_for_fork() {
                heap.as_ref().owner.queues.try_hold();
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
        let cooled = self.replace_warm_heap(&mut idle, Some(heap));
        drop(idle);
        cooled.inspect(|cooled| self.collect(&cooled.owner, 0));
    }

    /// Moves the blocks that the last thread to end left in its cache to its remote-free queues.
    pub(super) fn cool_down(&self, idle: &mut IdleHeaps) {
        self.replace_warm_heap(idle, None);
    }

    fn replace_warm_heap(
        &self,
        idle: &mut IdleHeaps,
        warm: Option<&'static ThreadHeap>,
    ) -> Option<&'static ThreadHeap> {
        let heap = std::mem::replace(&mut idle.warm, warm)?;
        // SAFETY: the heap is idle, and the lock keeps it so.
        let (local, _entered) = (unsafe { Local::new(heap) }, heap.cache.enter());
        heap.cache.tables().for_each(|table| local.unload(table));
        idle.add(heap);
        Some(heap)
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
            self.reclaiming.hold_for_fork();
            self.idle.hold_for_fork();
            for owner in self.owners() {
                while !owner.queues.try_hold() {
                    thread::nap();
                }
            }
            self.releasing.hold_for_fork();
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
            self.releasing.release_after_fork();
            self.owners().for_each(|owner| owner.queues.release());
            self.idle.release_after_fork();
            self.reclaiming.release_after_fork();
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
                heap.large.recover_after_fork();
                if survivor.is_some_and(|local| ptr::eq(local.heap(), heap)) {
                    heap.liveness.hold();
                    idle.threads = 1;
                } else if !warm.is_some_and(|warm| ptr::eq(warm, heap)) {
                    heap.cache.forget();
                    heap.owner.abandon();
                    idle.add(heap);
                }
            }
        }
    }
}
