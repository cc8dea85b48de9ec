//! What one thread does to the caches of all: changing their mode, and taking their blocks.

use std::sync::atomic::Ordering::Relaxed;

use larder_sys::{Os, barrier};

use super::Central;
use crate::class::{CLASSES, Class};
use crate::list::BlockList;
use crate::local::ThreadHeap;
use crate::mode::Mode;
use crate::rows::Row;
use crate::table::Table;

impl<O: Os> Central<O> {
    /// When this returns, no thread's next call follows the old mode.
    ///
    /// # Safety
    ///
    /// One thread at a time calls it. Tags are enabled, the mode is not [`Mode::Untagged`], and no
    /// block gets a tag other than zero before the first such call has returned.
    pub unsafe fn set_mode(&self, mode: Mode) {
        let close_all = || self.heaps.iter().for_each(|heap| heap.cache.close());
        self.mode.change(mode, close_all);
    }

    /// A tag's row in every heap that there has been.
    pub fn rows(&self, tag: u16) -> impl Iterator<Item = &'static Row> + use<O> {
        self.heaps.iter().map(move |heap| heap.row(tag))
    }

    /// The rows of wide tags that can count now, in every heap.
    pub fn open_rows(&self) -> impl Iterator<Item = (u16, &'static Row)> + use<O> {
        self.heaps.iter().flat_map(ThreadHeap::open_rows)
    }

    /// Returns the blocks in other threads' caches to their pages, for the heaps that `is_wanted`
    /// picks. It passes over a thread that is in the heap's code at that moment.
    ///
    /// The caller holds no lock of the heap's, and has not entered its own cache.
    pub(crate) fn reclaim_caches(&self, is_wanted: impl Fn(&ThreadHeap) -> bool) {
        let _reclaiming = self.reclaiming.lock();
        // Heaps that appear from now on are left alone.
        let (requested, granted) = (self.heaps.iter(), self.heaps.iter());
        let mut is_any_requested = false;
        for heap in requested {
            let cache = &heap.cache;
            if cache.lock.request(is_wanted(heap) && cache.bytes() > 0) {
                cache.close();
                is_any_requested = true;
            }
        }
        if !is_any_requested || !barrier::heavy() {
            return;
        }
        let is_quiet = |table: &Table| !table.counter.allocated.is_in_flight();
        for heap in granted {
            let cache = &heap.cache;
            if cache.lock.is_granted()
                && cache.base.and_later().all(is_quiet)
                && !heap.rows.iter().any(Row::is_in_flight)
                && !heap.open_rows().any(|(_, row)| row.is_in_flight())
            {
                (cache.base.and_later()).for_each(|table| self.reclaim_table(heap, table));
            }
        }
    }

    fn reclaim_table(&self, heap: &ThreadHeap, table: &Table) {
        let mut lists = [None; CLASSES];
        heap.cache.lock.take(|| {
            table.is_reclaimed.store(true, Relaxed);
            Class::all().for_each(|class| lists[class.index()] = table.bin(class).reclaim());
        });
        for (class, first) in Class::all().zip(lists).filter(|(_, first)| first.is_some()) {
            // SAFETY: the list has left its bin, and ends in a null link.
            unsafe { self.return_blocks(Some(&heap.owner), class, BlockList::from_first(first)) };
        }
    }
}
