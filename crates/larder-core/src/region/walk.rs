//! Walks of a region's blocks, and what rests on them: finding an address, and checking.

use core::iter;
use core::ptr::NonNull;

use super::area::Area;
use super::heap::{Chunk, HEADER, Heap};
use super::page::Page;
use super::state::{Owner, State};
use crate::CheckError;
use crate::pool::FreeError;

/// A used or a free block of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    start: NonNull<u8>,
    size: usize,
    is_used: bool,
    is_pooled: bool,
}

// SAFETY: it only describes memory.
unsafe impl Send for Block {}
// SAFETY: likewise.
unsafe impl Sync for Block {}

impl Block {
    /// Its address.
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Its usable size, which is at least what was asked for.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether it is allocated.
    pub fn is_used(&self) -> bool {
        self.is_used
    }

    /// The block size of its pool, or `None` if it is the general heap's.
    pub fn pool(&self) -> Option<usize> {
        self.is_pooled.then_some(self.size)
    }

    /// The bytes before it that go with it.
    pub(super) fn header(&self) -> usize {
        if self.is_pooled { 0 } else { HEADER }
    }
}

impl State {
    /// The blocks of an area, by rising address.
    pub(super) fn blocks_in(&self, area: &Area) -> impl Iterator<Item = Block> {
        let pools = (self.fixed().iter())
            .filter(|pool| area.addresses.contains(&pool.raw.start().addr().get()));
        let pooled = pools.flat_map(|pool| {
            pool.raw.blocks().map(|(start, is_used)| Block {
                start,
                size: pool.raw.block_size(),
                is_used,
                is_pooled: true,
            })
        });
        pooled.chain(area.chunks().flat_map(|chunk| self.blocks_of(chunk)))
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block> {
        (self.first.and_later()).flat_map(|area| self.blocks_in(area))
    }

    /// The class and page that an address lies in, if any.
    fn page_at(&self, address: NonNull<u8>) -> Option<(usize, Page)> {
        let Owner::Class(class) = self.owner(address.addr().get()) else {
            return None;
        };
        // SAFETY: the page map says so.
        Some((class, unsafe {
            Page::around(address, self.classes[class].shape)
        }))
    }

    /// The blocks of a page, or else the chunk itself.
    fn blocks_of(&self, chunk: Chunk) -> impl Iterator<Item = Block> + use<> {
        let page = self.page_at(chunk.address()).map(|(class, page)| {
            let class = &self.classes[class];
            (page, class.shape, class.free_blocks(page))
        });
        let count = page.map_or(1, |(_, shape, _)| shape.blocks.into());
        (0..count).map(move |index| match &page {
            Some((page, shape, free)) => Block {
                start: page.block(index, *shape),
                size: shape.block_size.into(),
                is_used: !free.get(index),
                is_pooled: true,
            },
            None => Block {
                start: chunk.address(),
                size: chunk.usable_size(),
                is_used: chunk.is_live(),
                is_pooled: false,
            },
        })
    }

    pub(super) fn area_of(&self, address: usize) -> Option<&Area> {
        (self.first.and_later()).find(|area| area.addresses.contains(&address))
    }

    /// The used blocks of an area that end after an address.
    pub(super) fn used_blocks_from(
        &self,
        area: &Area,
        address: usize,
    ) -> impl Iterator<Item = Block> {
        let pools = (self.fixed().iter())
            .filter(|pool| area.addresses.contains(&pool.raw.start().addr().get()));
        let pooled = pools.flat_map(move |pool| {
            let size = pool.raw.block_size();
            let next =
                move |start: &NonNull<u8>| pool.raw.live_block_from(start.addr().get() + size);
            iter::successors(pool.raw.live_block_from(address), next).map(move |start| Block {
                start,
                size,
                is_used: true,
                is_pooled: true,
            })
        });
        // A header counts with its block, so the chunk that matters is the one a word on.
        let from = (address + HEADER).max(area.first_chunk.address().addr().get());
        let starts = area.is_in_heap(from).then_some(from).into_iter();
        let chunks = starts.flat_map(|from| area.chunks_from(from, self.page_shift));
        let blocks = chunks.flat_map(|chunk| self.blocks_of(chunk));
        pooled
            .chain(blocks.filter(move |it| it.is_used && it.start.addr().get() + it.size > address))
    }

    /// The start of the block that an address in a pool's page lies in, and whether that is free.
    fn in_page(&self, address: NonNull<u8>) -> Option<(NonNull<u8>, bool)> {
        let (class, page) = self.page_at(address)?;
        let class = &self.classes[class];
        let index = class.shape.index_of(address.addr().get());
        (index < class.shape.blocks.into()).then(|| {
            (
                page.block(index, class.shape),
                class.free_blocks(page).get(index),
            )
        })
    }

    /// The live block that starts at an address. Only the region's own records are believed: a chunk
    /// is found by walking from its frame's first, never by reading before the address.
    pub(super) fn find(&self, address: usize) -> Option<NonNull<u8>> {
        let area = self.area_of(address)?;
        let inside = NonNull::new(area.first_chunk.address().as_ptr().with_addr(address))?;
        let is_live = match self.owner(address) {
            Owner::Fixed(pool) => self.fixed()[pool].raw.find(address).is_ok(),
            Owner::Class(_) => self.in_page(inside) == Some((inside, false)),
            Owner::Heap(_) => (area.first_in_frame(address, self.page_shift)?.and_later())
                .find(|chunk| chunk.address() >= inside)
                .is_some_and(|chunk| chunk.address() == inside && chunk.is_live()),
            Owner::Nobody => false,
        };
        is_live.then_some(inside)
    }

    /// Why no live block starts at an address.
    #[cold]
    pub(super) fn explain(&self, address: NonNull<u8>) -> FreeError {
        let Some(area) = self.area_of(address.addr().get()) else {
            return FreeError::Foreign;
        };
        let (inside, address) = (
            area.first_chunk.address().with_addr(address.addr()),
            address.addr().get(),
        );
        let is_free = match self.owner(address) {
            Owner::Fixed(pool) => {
                self.fixed()[pool].raw.find(address) == Err(FreeError::AlreadyFree)
            }
            Owner::Class(_) => self.in_page(inside).is_some_and(|(_, is_free)| is_free),
            Owner::Heap(_) => (area.chunks_from(address, self.page_shift).next())
                .is_some_and(|chunk| !chunk.is_live()),
            Owner::Nobody => false,
        };
        if is_free {
            FreeError::AlreadyFree
        } else {
            FreeError::Interior
        }
    }

    /// Verifies that an area's map names the first used chunk of each frame, and no other.
    fn check_map(&self, area: &Area) -> Result<(), CheckError> {
        let (first, shift) = (area.first_chunk.address().addr().get(), self.page_shift);
        let address = |chunk: &Chunk| chunk.address().addr().get();
        let mut used = area.chunks().filter(|chunk| !chunk.is_free()).peekable();
        let is_right = (first >> shift..=(first + area.heap_size - 1) >> shift).all(|frame| {
            let mut in_frame = iter::from_fn(|| used.next_if(|it| address(it) >> shift == frame));
            let named = area.first_in_frame(first.max(frame << shift), shift);
            // The header that ends the run may stand in for none.
            let named = named.filter(|chunk| address(chunk) != first + area.heap_size);
            let is_right = in_frame.next() == named;
            in_frame.for_each(drop);
            is_right
        });
        CheckError::unless(is_right, "the map names each frame's first used chunk")
    }

    pub(super) fn check(&self) -> Result<(), CheckError> {
        let areas = || self.first.and_later();
        let is_in_heap = |address| areas().any(|area| area.is_in_heap(address));
        areas().try_for_each(|area| Heap::check_run(area.first_chunk, area.heap_size))?;
        areas().try_for_each(|area| self.check_map(area))?;
        let chunks = || areas().flat_map(Area::chunks);
        self.heap.check_holes(chunks(), is_in_heap)?;
        let waiting = chunks().filter(|chunk| chunk.is_waiting());
        self.quick.check(waiting.count(), is_in_heap)?;

        let (mut used, page_size) = (0, 1 << self.page_shift);
        for chunk in chunks() {
            if self.page_at(chunk.address()).is_some() {
                let is_aligned = chunk.address().addr().get().is_multiple_of(page_size);
                let is_page = is_aligned && chunk.is_live() && chunk.size() >= page_size;
                CheckError::unless(is_page, "the page map names only pool pages")?;
            } else if chunk.is_live() {
                used += chunk.size() as u64;
            }
        }
        for (index, class) in self.classes().iter().enumerate() {
            let pages = chunks().filter_map(|chunk| self.page_at(chunk.address()));
            class.check(
                pages.filter_map(|(class, page)| (class == index).then_some(page)),
                |address| is_in_heap(address) && self.owner(address) == Owner::Class(index),
            )?;

            used += class.stats().used;
        }
        for pool in self.fixed() {
            pool.raw.check()?;
            used += pool.raw.stats().used;
        }
        CheckError::unless(
            used == self.used as u64,
            "the live blocks add up to the bytes in use",
        )
    }
}
