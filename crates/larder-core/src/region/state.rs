//! A region's state, and how it routes requests between its pools and its heap.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::area::Area;
use super::class::Class;
use super::heap::{self, Chunk, Heap};
use super::page::STEP;
use crate::pool::raw::RawPool;

pub(super) const CLASSES: usize = 16;

/// A pool of an explicit layout.
pub(super) struct FixedPool {
    pub(super) raw: RawPool,
    pub(super) align: usize,
}

/// Lies at the start of the region's first block.
#[repr(C)]
pub(super) struct State {
    /// The largest block of the automatic pools, or zero without them.
    pub(super) small_limit: usize,
    pub(super) page_shift: u32,
    /// The bytes of all live blocks, with their headers.
    pub(super) used: usize,
    pub(super) peak: usize,
    pub(super) first: Area,
    /// By rising size and address.
    pub(super) fixed: NonNull<[FixedPool]>,
    pub(super) classes: [Class; CLASSES],
    pub(super) heap: Heap,
    pub(super) capacity: usize,
    pub(super) failures: u64,
}

/// What serves an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Class(usize),
    Fixed(usize),
    Heap,
}

/// The offset of the last byte of a request that has been padded to its alignment.
#[inline(always)]
fn last_byte(layout: Layout) -> usize {
    layout.size().saturating_sub(1) | (layout.align() - 1)
}

#[inline(always)]
pub(super) fn class_size(class: usize) -> usize {
    (class + 1) * STEP
}

impl FixedPool {
    #[inline]
    fn can_hold(&self, layout: Layout) -> bool {
        layout.size() <= self.raw.block_size() && layout.align() <= self.align
    }
}

impl State {
    #[inline(always)]
    pub(super) fn fixed(&self) -> &[FixedPool] {
        // SAFETY: they live as long as the region, and are only ever shared.
        unsafe { self.fixed.as_ref() }
    }

    pub(super) fn classes(&self) -> &[Class] {
        &self.classes[..self.small_limit / STEP]
    }

    /// The pool that a request goes to first.
    #[inline]
    pub(super) fn route(&self, layout: Layout) -> Owner {
        if last_byte(layout) < self.small_limit {
            return Owner::Class(last_byte(layout) / STEP);
        }
        let pool = self.fixed().iter().position(|pool| pool.can_hold(layout));
        pool.map_or(Owner::Heap, Owner::Fixed)
    }

    #[inline(always)]
    pub(super) fn count(&mut self, bytes: usize) {
        self.used += bytes;
        self.peak = self.peak.max(self.used);
    }

    #[inline(always)]
    pub(super) fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.allocate_quickly(layout)
            .or_else(|| self.allocate_at_any_cost(layout))
    }

    /// Takes constant time, and may overlook a chunk that only just fits.
    #[inline(always)]
    pub(super) fn allocate_quickly(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if last_byte(layout) >= self.small_limit {
            return self.allocate_large(layout);
        }
        let class = last_byte(layout) / STEP % CLASSES;
        let Some(block) = self.classes[class].pop_recent() else {
            return self.allocate_from_page(class, layout);
        };
        self.count(class_size(class));
        Some(block)
    }

    #[inline(never)]
    fn allocate_from_page(&mut self, class: usize, layout: Layout) -> Option<NonNull<u8>> {
        let from_page = self.classes[class].take().or_else(|| {
            self.add_page(class)?;
            self.classes[class].take()
        });
        match from_page {
            Some(_) => self.count(class_size(class)),
            None => return self.spill(class, layout),
        }
        from_page
    }

    #[cold]
    fn spill(&mut self, class: usize, layout: Layout) -> Option<NonNull<u8>> {
        self.classes[class].spills += 1;
        self.allocate_from_heap(layout)
    }

    #[inline(never)]
    fn allocate_large(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if !self.fixed.is_empty() {
            return self.allocate_from_fixed(layout);
        }
        self.allocate_from_heap(layout)
    }

    #[inline(never)]
    fn allocate_from_fixed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if let Some(pool) = self.fixed().iter().find(|pool| pool.can_hold(layout))
            && let Some(block) = pool.raw.allocate()
        {
            self.count(pool.raw.block_size());
            return Some(block);
        }
        self.allocate_from_heap(layout)
    }

    #[inline(always)]
    fn allocate_from_heap(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let chunk = (self.heap).allocate(heap::size_for(layout.size()), layout.align())?;
        self.count(chunk.size());
        Some(chunk.address())
    }

    /// What comes before a refusal: collecting, searching the heap, and trying the larger pools.
    #[cold]
    #[inline(never)]
    pub(super) fn allocate_at_any_cost(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.collect();
        let chunk = (self.heap).search(heap::size_for(layout.size()), layout.align());
        let (block, size) = (chunk.map(|chunk| (chunk.address(), chunk.size())))
            .or_else(|| self.borrow_from_larger_pool(layout))?;
        self.count(size);
        Some(block)
    }

    fn borrow_from_larger_pool(&mut self, layout: Layout) -> Option<(NonNull<u8>, usize)> {
        let from_class = (last_byte(layout) / STEP..self.classes().len())
            .filter(|&class| class_size(class).is_multiple_of(layout.align()))
            .find_map(|class| Some((self.classes[class].take()?, class_size(class))));
        from_class.or_else(|| {
            let has_room = |pool: &&FixedPool| pool.raw.live() < pool.raw.count();
            let pool = (self.fixed().iter().filter(has_room)).find(|pool| pool.can_hold(layout))?;
            Some((pool.raw.allocate()?, pool.raw.block_size()))
        })
    }

    /// For an address inside a block or a chunk.
    #[inline(always)]
    pub(super) fn owner(&self, address: usize) -> Owner {
        let Some(entry) = self.first.map_entry(address >> self.page_shift) else {
            return self.owner_elsewhere(address);
        };
        // SAFETY: the page map is initialised.
        Self::owner_in_map(unsafe { entry.read() })
    }

    #[inline(always)]
    fn owner_in_map(entry: u8) -> Owner {
        (usize::from(entry).checked_sub(1))
            .map_or(Owner::Heap, |class| Owner::Class(class % CLASSES))
    }

    #[inline(never)]
    fn owner_elsewhere(&self, address: usize) -> Owner {
        if let Some(entry) = self.map_entry(address) {
            // SAFETY: the page map is initialised.
            return Self::owner_in_map(unsafe { entry.read() });
        }
        if address >= self.first.first_chunk.address().addr().get() {
            return Owner::Heap;
        }
        let pool = self
            .fixed()
            .iter()
            .position(|pool| pool.raw.contains(address));
        pool.map_or(Owner::Heap, Owner::Fixed)
    }

    /// A frame that two blocks share is a page in neither, so either's entry will do.
    fn map_entry(&self, address: usize) -> Option<NonNull<u8>> {
        (self.first.and_later()).find_map(|area| area.map_entry(address >> self.page_shift))
    }

    /// # Safety
    ///
    /// The caller gives up `block`, a live block of this region.
    #[inline(always)]
    pub(super) unsafe fn free(&mut self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.owner(block.addr().get()) {
                Owner::Class(class) => {
                    self.used -= class_size(class);
                    if !self.classes[class % CLASSES].push_recent(block) {
                        self.return_to_page(class, block);
                    }
                }
                Owner::Heap => self.free_chunk(Chunk::at(block)),
                Owner::Fixed(pool) => self.free_fixed(pool, block),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Heap::free`].
    #[inline(never)]
    unsafe fn free_chunk(&mut self, chunk: Chunk) {
        self.used -= chunk.size();
        // SAFETY: passed on to the caller.
        unsafe { self.heap.free(chunk) };
    }

    #[inline(never)]
    fn free_fixed(&mut self, pool: usize, block: NonNull<u8>) {
        let pool = &self.fixed()[pool].raw;
        if pool.free(block.addr().get()).is_ok() {
            self.used -= pool.block_size();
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

    #[cold]
    fn add_page(&mut self, class: usize) -> Option<()> {
        let size = 1 << self.page_shift;
        let page = self.heap.allocate(size, size)?.address();
        // SAFETY: the chunk is new, has a page's size and alignment, and so has an entry.
        unsafe {
            self.map_entry(page.addr().get())?.write(class as u8 + 1);
            self.classes[class].add_page(page);
        }
        Some(())
    }

    /// # Safety
    ///
    /// The page has left its class.
    #[cold]
    unsafe fn release_page(&mut self, page: NonNull<u8>) {
        // SAFETY: a page is a used chunk, and has an entry.
        unsafe {
            self.map_entry(page.addr().get())
                .inspect(|entry| entry.write(0));
            self.heap.free(Chunk::at(page));
        }
    }

    /// Hands every empty page back to the heap, and says how many bytes they had.
    pub(super) fn collect(&mut self) -> usize {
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
