//! Gives heaps to threads and takes them back, also across `fork`.

use std::ptr;

use super::Central;
use crate::heap::error::HeapErrorKind;
use crate::heap::local::{Local, ThreadHeap};
use crate::heap::roster::Entry;

use crate::heap::spans::{Taken, Want};
use crate::heap::{Block, annex};
use crate::os::{Os, thread};

/// How many of the newest heaps are checked for a dead thread before another is made.
const HEAPS_TO_PROBE: usize = 4;

/// The heaps that have no thread.
pub(super) struct Vacancies {
    /// The last heap to be left, with its cache still full, for a thread that starts soon after.
    warm: Option<&'static ThreadHeap>,
    /// The rest, whose caches are empty.
    newest: Option<&'static ThreadHeap>,
    tenants: usize,
}

impl Vacancies {
    pub(super) const fn new() -> Self {
        Self {
            warm: None,
            newest: None,
            tenants: 0,
        }
    }

    pub(super) fn tenants(&self) -> usize {
        self.tenants
    }

    pub(super) fn cached_bytes(&self) -> usize {
        self.warm.map_or(0, ThreadHeap::cached_bytes)
    }

    fn is_empty(&self) -> bool {
        self.warm.is_none() && self.newest.is_none()
    }

    fn add(&mut self, heap: &'static ThreadHeap) {
        heap.next_vacant.set(self.newest.replace(heap));
    }

    fn take(&mut self) -> Option<&'static ThreadHeap> {
        if let Some(heap) = self.warm.take() {
            return Some(heap);
        }
        let heap = self.newest?;
        self.newest = heap.next_vacant.get();
        Some(heap)
    }
}

impl<O: Os> Central<O> {
    /// Gives the calling thread a heap.
    pub(crate) fn move_in(&self) -> Result<Local, HeapErrorKind> {
        self.move_in_within(true)
    }

    /// The same for a short loan, which a free may need in order to get back under the limit.
    pub(in crate::heap) fn move_in_past_limit(&self) -> Result<Local, HeapErrorKind> {
        self.move_in_within(false)
    }

    fn move_in_within(&self, heeds_limit: bool) -> Result<Local, HeapErrorKind> {
        if self.vacancies.lock().is_empty() {
            self.heaps
                .iter()
                .take(HEAPS_TO_PROBE)
                .for_each(|heap| self.evict_if_dead(heap));
        }
        let mut vacancies = self.vacancies.lock();
        let heap = match vacancies.take() {
            Some(heap) => heap,
            None => self.new_heap(heeds_limit)?,
        };
        vacancies.tenants += 1;
        drop(vacancies);
        heap.lifeline.hold();
        // SAFETY: the heap was vacant, and that part of its annex is its tenant's alone.
        let local = unsafe {
            heap.annex().write_bytes(0, annex::PER_TENANT);
            Local::new(heap)
        };
        local.move_in(self.os.now_ms());
        Ok(local)
    }

    /// The caller holds the lock on the vacancies, so that no heap appears during a `fork`.
    fn new_heap(&self, heeds_limit: bool) -> Result<&'static ThreadHeap, HeapErrorKind> {
        let want = Want {
            tiles: 1,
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
        // SAFETY: the tile is large enough, ours, and never given back.
        unsafe {
            entry.write(Entry::new(ThreadHeap::new()));
            let entry: &'static mut Entry<ThreadHeap> = entry.as_mut();
            entry.value.lifeline.reset();
            // A fork handler is allocating. Every claim is let go afterwards, so hold this one too.
            if self.vacancies.is_held_for_fork() {
                entry.value.store.shelves.try_hold();
            }
            Ok(self.heaps.add(entry))
        }
    }

    /// # Safety
    ///
    /// `local` came from [`Self::move_in`], and no copy of it is used again.
    pub(crate) unsafe fn move_out(&self, local: Local) {
        let heap = local.heap();
        heap.store.abandon();
        // SAFETY: a tenant holds its heap's lifeline.
        unsafe { heap.lifeline.let_go() };
        let mut vacancies = self.vacancies.lock();
        vacancies.tenants -= 1;
        self.replace_warm_heap(&mut vacancies, Some(heap));
    }

    /// Empties the cache that the last thread to end left behind.
    pub(super) fn cool_down(&self, vacancies: &mut Vacancies) {
        self.replace_warm_heap(vacancies, None);
    }

    fn replace_warm_heap(&self, vacancies: &mut Vacancies, warm: Option<&'static ThreadHeap>) {
        if let Some(heap) = std::mem::replace(&mut vacancies.warm, warm) {
            // SAFETY: the heap is vacant, and the lock keeps it so.
            unsafe { Local::new(heap) }.flush(self);
            self.tidy(&heap.store, 0);
            vacancies.add(heap);
        }
    }

    /// Takes back the heap of a thread that ended without moving out.
    pub(super) fn evict_if_dead(&self, heap: &'static ThreadHeap) {
        if heap.lifeline.take_if_cut() {
            // SAFETY: the tenant is gone, and only one thread learns of it.
            unsafe { self.move_out(Local::new(heap)) };
        }
    }

    /// Keeps all other threads out of shared state, so that the child inherits it whole.
    ///
    /// # Safety
    ///
    /// The calling thread is outside the heap's code, and calls [`Self::after_fork`] next.
    pub(crate) unsafe fn before_fork(&self) {
        // SAFETY: the heap never takes a lock that it already holds.
        unsafe {
            self.vacancies.hold_for_fork();
            for store in self.stores() {
                while !store.shelves.try_hold() {
                    thread::nap();
                }
            }
            self.spans.hold_for_fork();
        }
    }

    /// # Safety
    ///
    /// The calling thread called [`Self::before_fork`].
    pub(crate) unsafe fn after_fork(&self) {
        // SAFETY: `before_fork` holds all of these.
        unsafe {
            self.spans.release_after_fork();
            self.stores().for_each(|store| store.shelves.let_go());
            self.vacancies.release_after_fork();
        }
    }

    /// Vacates the heaps of the threads that the child does not have. Their caches are lost.
    ///
    /// # Safety
    ///
    /// The calling thread is the only one in the process, and `survivor` is its heap.
    pub(crate) unsafe fn evict_after_fork(&self, survivor: Option<Local>) {
        let mut vacancies = self.vacancies.lock();
        let warm = vacancies.warm;
        *vacancies = Vacancies {
            warm,
            ..Vacancies::new()
        };
        for heap in self.heaps.iter() {
            // SAFETY: a child inherits no lifeline, and no other thread is left to use a heap.
            unsafe {
                heap.lifeline.reset();
                if survivor.is_some_and(|local| ptr::eq(local.heap(), heap)) {
                    heap.lifeline.hold();
                    vacancies.tenants = 1;
                } else if !warm.is_some_and(|warm| ptr::eq(warm, heap)) {
                    Local::new(heap).forget_cache();
                    heap.store.abandon();
                    vacancies.add(heap);
                }
            }
        }
    }
}
