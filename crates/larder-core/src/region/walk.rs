//! Walks of a region's blocks, and what rests on them: finding an address, and checking.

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
                is_used: !chunk.is_free(),
                is_pooled: false,
            },
        })
    }

    pub(super) fn area_of(&self, address: usize) -> Option<&Area> {
        (self.first.and_later()).find(|area| area.addresses.contains(&address))
    }

    /// The live block that starts at an address. Only the region's own records are believed: a chunk
    /// is found by walking from the first, never by reading before the address.
    pub(super) fn find(&self, address: usize) -> Result<NonNull<u8>, FreeError> {
        let area = self.area_of(address).ok_or(FreeError::Foreign)?;
        let inside = area.first_chunk.address().as_ptr().with_addr(address);
        let inside = NonNull::new(inside).ok_or(FreeError::Foreign)?;
        let (start, is_free) = if let Owner::Fixed(pool) = self.owner(address) {
            return self.fixed()[pool].raw.find(address).map(|_| inside);
        } else if !area.is_in_heap(address) {
            return Err(FreeError::Interior);
        } else if let Some((class, page)) = self.page_at(inside) {
            let class = &self.classes[class];
            let index = class.shape.index_of(address);
            if index >= class.shape.blocks.into() {
                return Err(FreeError::Interior);
            }
            (
                page.block(index, class.shape),
                class.free_blocks(page).get(index),
            )
        } else {
            let chunks = area.chunks().take_while(|chunk| chunk.address() <= inside);
            let chunk = chunks.last().ok_or(FreeError::Interior)?;
            (chunk.address(), chunk.is_free())
        };
        if is_free {
            Err(FreeError::AlreadyFree)
        } else if start == inside {
            Ok(start)
        } else {
            Err(FreeError::Interior)
        }
    }

    pub(super) fn check(&self) -> Result<(), CheckError> {
        let areas = || self.first.and_later();
        let is_in_heap = |address| areas().any(|area| area.is_in_heap(address));
        let runs = areas().map(|area| Heap::check_run(area.first_chunk, area.heap_size));
        self.heap
            .check_lists(runs.sum::<Result<_, _>>()?, is_in_heap)?;

        let chunks = || areas().flat_map(Area::chunks);
        let (mut used, page_size) = (0, 1 << self.page_shift);
        for chunk in chunks() {
            if self.page_at(chunk.address()).is_some() {
                let is_aligned = chunk.address().addr().get().is_multiple_of(page_size);
                let is_page = is_aligned && !chunk.is_free() && chunk.size() >= page_size;
                CheckError::unless(is_page, "the page map names only pool pages")?;
            } else if !chunk.is_free() {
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
