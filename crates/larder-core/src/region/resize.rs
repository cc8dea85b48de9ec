//! Reallocation in a region.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::area::{self, Entry};
use super::heap::{self, Chunk, Heap};
use super::state::{Owner, State, class_size};
use crate::checker;

fn is_aligned(block: NonNull<u8>, layout: Layout) -> bool {
    block.addr().get() & (layout.align() - 1) == 0
}

impl State {
    /// # Safety
    ///
    /// `block` is a live block of this region.
    #[inline]
    pub(super) unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
        match self.owner(block.addr().get()) {
            Owner::Class(class) => class_size(class),
            Owner::Fixed(pool) => self.fixed()[pool].raw.block_size(),
            // SAFETY: passed on to the caller.
            Owner::Heap(_) => unsafe { Chunk::at(block) }.usable_size(),
            Owner::Nobody => 0,
        }
    }

    /// A block that still fits never fails to be resized.
    ///
    /// # Safety
    ///
    /// `block` is a live block of this region, which the caller gives up on success.
    pub(super) unsafe fn reallocate(
        &mut self,
        block: NonNull<u8>,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let owner = self.owner(block.addr().get());
        // SAFETY: passed on to the caller.
        unsafe {
            let usable = self.usable_size(block);
            let fits = new.size() <= usable && is_aligned(block, new);
            // Moving is worth it for a pool block that would be more than half empty.
            let stays = match owner {
                Owner::Heap(_) => self.resize_in_place(block, new),
                pool => fits && (new.size() >= usable / 2 || self.route(new) == pool),
            };
            if stays {
                return Some(block);
            }
            let moved = match self.allocate_quickly(new) {
                Some(moved) => moved,
                None if fits => return Some(block),
                None => {
                    self.collect();
                    if let Owner::Heap(entry) = owner
                        && let Some(resized) = self.resize_among_neighbours(block, entry, new)
                    {
                        return Some(resized);
                    }
                    self.allocate_at_any_cost(new)?
                }
            };
            if self.is_checked {
                checker::allow(moved.as_ptr(), self.usable_size(moved));
            }
            moved.copy_from_nonoverlapping(block, usable.min(new.size()));
            self.free(block);
            Some(moved)
        }
    }

    /// # Safety
    ///
    /// The caller owns `block`, which is a chunk of the heap.
    unsafe fn resize_in_place(&mut self, block: NonNull<u8>, new: Layout) -> bool {
        // SAFETY: passed on to the caller.
        unsafe {
            let chunk = Chunk::at(block);
            let (before, size) = (chunk.size(), heap::size_for(new.size()));
            if !is_aligned(block, new) {
                return false;
            }
            // To the user, a chunk that waits in a quick list is room too.
            while Heap::reach(chunk) < size
                && let Some(waiting) = self.quick.remove(chunk.next_used())
            {
                self.merge(waiting);
            }
            let is_done = self.heap.resize(chunk, size);
            self.used -= before;
            self.count(chunk.size());
            is_done
        }
    }

    /// # Safety
    ///
    /// As for [`Self::resize_in_place`], and the entry is its own. On success the caller owns only the result.
    #[cold]
    unsafe fn resize_among_neighbours(
        &mut self,
        block: NonNull<u8>,
        entry: NonNull<Entry>,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe {
            if self.resize_in_place(block, new) {
                return Some(block);
            }
            let chunk = Chunk::at(block);
            let (before, next) = (chunk.size(), chunk.next_used());
            let moved = (self.heap).slide(chunk, heap::size_for(new.size()), new.align())?;
            self.used -= before;
            area::note_gone(entry, block.addr().get(), next, self.page_mask);
            Some(self.hand_out((moved, moved.size())))
        }
    }
}
