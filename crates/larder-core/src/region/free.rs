//! Freeing in a region, and collecting what its pools and quick lists hold back.

use core::ptr::NonNull;

use super::area::{self, Entry, NO_CHUNK};
use super::class::Class;
use super::heap::Chunk;
use super::state::{Owner, State, class_size};

impl State {
    /// # Safety
    ///
    /// The caller gives up `block`, a live block of this region.
    #[inline(always)]
    pub(super) unsafe fn free(&mut self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.first.entry(block.addr().get(), self.page_shift) {
                Some(entry) => self.free_mapped(block, entry),
                None => self.free_elsewhere(block),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::free`].
    #[inline(never)]
    unsafe fn free_elsewhere(&mut self, block: NonNull<u8>) {
        let address = block.addr().get();
        if let Some(pool) = self.fixed_at(address) {
            let pool = &self.fixed()[pool].raw;
            if pool.free(address).is_ok() {
                self.used -= pool.block_size();
            }
        } else if let Some(entry) = self.entry_elsewhere(address) {
            // SAFETY: passed on to the caller.
            unsafe { self.free_mapped(block, entry) };
        }
    }

    /// # Safety
    ///
    /// As for [`Self::free`], and the entry is the block's.
    #[inline(always)]
    unsafe fn free_mapped(&mut self, block: NonNull<u8>, entry: NonNull<Entry>) {
        // SAFETY: passed on to the caller.
        unsafe {
            if let Owner::Class(class) = Self::owner_in_map(entry) {
                self.used -= class_size(class);
                if !self.classes[class].push_recent(block) {
                    self.return_to_page(class, block);
                }
                return;
            }
            let chunk = Chunk::at(block);
            let size = chunk.size();
            let is_on_top = self.heap.is_on_top(chunk);
            self.used -= size;
            if self.quick.note_free(size, self.used) {
                if !is_on_top && self.quick.push(chunk, size) {
                    return;
                }
            } else if !self.quick.is_drained() {
                // A few large frees can empty as much of the region as many small ones.
                self.drain((2 + size / 4096).min(64));
            }
            self.free_chunk(chunk, entry);
        }
    }

    /// # Safety
    ///
    /// As for [`Heap::free`], and the entry is the chunk's.
    #[inline(never)]
    unsafe fn free_chunk(&mut self, chunk: Chunk, entry: NonNull<Entry>) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.heap.extend_latest(chunk) {
                Some(next) => {
                    area::note_gone(entry, chunk.address().addr().get(), next, self.page_mask)
                }
                None => self.free_among_holes(chunk, entry),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::free_chunk`].
    #[inline(never)]
    unsafe fn free_among_holes(&mut self, chunk: Chunk, entry: NonNull<Entry>) {
        // SAFETY: passed on to the caller.
        unsafe {
            let next = self.heap.free(chunk);
            area::note_gone(entry, chunk.address().addr().get(), next, self.page_mask);
        }
    }

    /// Merges at most this many of the quick lists' chunks with their neighbours.
    #[inline(never)]
    fn drain(&mut self, count: usize) {
        for _ in 0..count {
            let Some(chunk) = self.quick.drain() else {
                return;
            };
            // SAFETY: it has just left its list.
            unsafe { self.merge(chunk) };
        }
    }

    /// # Safety
    ///
    /// The chunk has just left a quick list.
    pub(super) unsafe fn merge(&mut self, chunk: Chunk) {
        if let Some(entry) = self.entry(chunk.address().addr().get()) {
            // SAFETY: passed on to the caller.
            unsafe { self.free_chunk(chunk, entry) };
        }
    }

    /// # Safety
    ///
    /// As for [`Class::put`].
    #[inline(never)]
    unsafe fn return_to_page(&mut self, class: usize, block: NonNull<u8>) {
        // SAFETY: passed on to the caller; a page that is returned has left its class.
        unsafe {
            if let Some(page) = self.classes[class].put(block) {
                self.release_page(page);
            }
        }
    }

    /// # Safety
    ///
    /// The page has left its class.
    #[cold]
    unsafe fn release_page(&mut self, page: NonNull<u8>) {
        // SAFETY: a page is a used chunk, and has an entry.
        unsafe {
            self.entry(page.addr().get())
                .inspect(|entry| entry.write(NO_CHUNK));
            self.heap.free(Chunk::at(page));
        }
    }

    /// Drains the quick lists, hands every empty page back to the heap, and says how many bytes the
    /// pages had.
    pub(super) fn collect(&mut self) -> usize {
        self.drain(usize::MAX);
        let pages = |state: &Self| state.classes().iter().map(Class::pages).sum::<usize>();
        let before = pages(self);
        for class in 0..self.classes().len() {
            // SAFETY: each block and page has just been taken from the class.
            unsafe {
                while let Some(block) = self.classes[class].pop_recent() {
                    self.return_to_page(class, block);
                }
                if let Some(page) = self.classes[class].take_empty_page() {
                    self.release_page(page);
                }
            }
        }
        (before - pages(self)) << self.page_shift
    }
}
