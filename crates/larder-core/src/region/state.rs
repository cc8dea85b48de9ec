//! A region's state, and how it routes requests between its pools and its heap.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::area::{self, Area, Entry, FIRST_CLASS};
use super::class::Class;
use super::heap::{self, Chunk, GRAIN, Heap};
use super::page::STEP;
use super::quick::QuickLists;
use crate::pool::raw::RawPool;

pub(super) const CLASSES: usize = 16;
const CACHE_LINE: usize = 64;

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
    /// A checker is told of each block.
    pub(super) is_checked: bool,
    pub(super) page_mask: usize,
    /// The bytes of all live blocks, with their headers.
    pub(super) used: usize,
    pub(super) peak: usize,
    pub(super) first: Area,
    /// By rising size and address.
    pub(super) fixed: NonNull<[FixedPool]>,
    pub(super) capacity: usize,
    pub(super) quick: QuickLists,
    pub(super) classes: [Class; CLASSES],
    pub(super) heap: Heap,
    pub(super) failures: u64,
}

/// What serves an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Class(usize),
    Fixed(usize),
    /// With the map's entry for the address.
    Heap(NonNull<Entry>),
    /// The region's own data.
    Nobody,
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
        pool.map_or(Owner::Nobody, Owner::Fixed)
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

    /// Takes bounded time, and may overlook a chunk that only just fits.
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
        self.allocate_aligned(heap::size_for(layout.size()), layout.align())
    }

    #[inline(always)]
    fn allocate_large(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let size = heap::size_for(layout.size());
        if !self.fixed.is_empty() {
            self.allocate_from_fixed(layout)
        } else if layout.align() > GRAIN {
            self.allocate_over_aligned(size, layout.align())
        } else {
            (self.reuse(size, GRAIN)).or_else(|| self.allocate_ordinary(size))
        }
    }

    #[inline(always)]
    fn reuse(&mut self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let chunk = self.quick.take(size, align)?;
        self.count(size);
        Some(chunk.address())
    }

    #[inline(always)]
    fn cut_latest(&mut self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let chunk = (self.heap).cut_latest(size, align, self.quick.is_in_run(self.used))?;
        Some(self.hand_out((chunk, size)))
    }

    #[inline(never)]
    fn allocate_ordinary(&mut self, size: usize) -> Option<NonNull<u8>> {
        (self.cut_latest(size, GRAIN)).or_else(|| self.allocate_chunk(size))
    }

    #[inline(never)]
    fn allocate_over_aligned(&mut self, size: usize, align: usize) -> Option<NonNull<u8>> {
        // The next chunk is then aligned too, and like requests leave no slivers between them.
        let mask = (align - 1) & (CACHE_LINE - 1);
        let size = (size + mask) & !mask;
        (self.reuse(size, align))
            .or_else(|| self.cut_latest(size, align))
            .or_else(|| self.allocate_aligned(size, align))
    }

    #[inline(never)]
    fn allocate_from_fixed(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        if let Some(pool) = self.fixed().iter().find(|pool| pool.can_hold(layout))
            && let Some(block) = pool.raw.allocate()
        {
            self.count(pool.raw.block_size());
            return Some(block);
        }
        self.allocate_aligned(heap::size_for(layout.size()), layout.align())
    }

    #[inline(never)]
    fn allocate_chunk(&mut self, size: usize) -> Option<NonNull<u8>> {
        let chunk = self.heap.allocate(size)?;
        Some(self.hand_out(chunk))
    }

    #[inline(never)]
    fn allocate_aligned(&mut self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let chunk = self.heap.allocate_aligned(size, align)?;
        Some(self.hand_out(chunk))
    }

    /// Counts and maps a chunk that the heap has just made.
    #[inline(always)]
    pub(super) fn hand_out(&mut self, (chunk, size): (Chunk, usize)) -> NonNull<u8> {
        self.count(size);
        if let Some(entry) = self.entry(chunk.address().addr().get()) {
            // SAFETY: it is the chunk's.
            unsafe { area::note_used(entry, chunk, self.page_mask) };
        }
        chunk.address()
    }

    /// What comes before a refusal: collecting, searching the heap, and trying the larger pools.
    #[cold]
    #[inline(never)]
    pub(super) fn allocate_at_any_cost(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.collect();
        if let Some(chunk) = (self.heap).search(heap::size_for(layout.size()), layout.align()) {
            return Some(self.hand_out(chunk));
        }
        let (block, size) = self.borrow_from_larger_pool(layout)?;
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

    /// The map's entry for an address in any area's heap.
    #[inline(always)]
    pub(super) fn entry(&self, address: usize) -> Option<NonNull<Entry>> {
        (self.first.entry(address, self.page_shift)).or_else(|| self.entry_elsewhere(address))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn entry_elsewhere(&self, address: usize) -> Option<NonNull<Entry>> {
        (self.first.and_later()).find_map(|area| area.entry(address, self.page_shift))
    }

    #[inline(always)]
    pub(super) fn owner(&self, address: usize) -> Owner {
        match self.first.entry(address, self.page_shift) {
            Some(entry) => Self::owner_in_map(entry),
            None => self.owner_elsewhere(address),
        }
    }

    #[inline(always)]
    pub(super) fn owner_in_map(entry: NonNull<Entry>) -> Owner {
        // SAFETY: the map is initialised.
        match unsafe { entry.read() } {
            class @ FIRST_CLASS.. => Owner::Class(usize::from(class) % CLASSES),
            _ => Owner::Heap(entry),
        }
    }

    #[inline(never)]
    fn owner_elsewhere(&self, address: usize) -> Owner {
        let mapped = || self.entry_elsewhere(address).map(Self::owner_in_map);
        (self.fixed_at(address).map(Owner::Fixed).or_else(mapped)).unwrap_or(Owner::Nobody)
    }

    #[inline(always)]
    pub(super) fn fixed_at(&self, address: usize) -> Option<usize> {
        (self.fixed().iter()).position(|pool| pool.raw.contains(address))
    }

    #[cold]
    fn add_page(&mut self, class: usize) -> Option<()> {
        let size = 1 << self.page_shift;
        let page = self.heap.allocate_aligned(size, size)?.0.address();
        // SAFETY: the chunk is new, has a page's size and alignment, and so has an entry.
        unsafe {
            (self.entry(page.addr().get())?).write(FIRST_CLASS + class as Entry);
            self.classes[class].add_page(page);
        }
        Some(())
    }
}
