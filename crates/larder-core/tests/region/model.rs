//! Memory between guards, and a region whose every answer is judged.

use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::{slice, thread};

use larder_core::region::{self, PoolSpec, Region, RegionError, SetupError};
use larder_core::{BlockState, Watch};
use larder_testkit::{Block, Shadow};

use crate::{Pools, WORD};

const GUARD: [u8; 128] = [0xa5; 128];
const PAGE: usize = 4096;

/// Dropping it asserts that nothing was written on either side.
pub struct Memory {
    bytes: Vec<u8>,
    start: usize,
    len: usize,
}

impl Memory {
    pub fn new(len: usize) -> Self {
        Self::misaligned(len, 0)
    }

    /// Starts `offset` bytes into a page.
    pub fn misaligned(len: usize, offset: usize) -> Self {
        let bytes = vec![GUARD[0]; len + offset + PAGE + 2 * GUARD.len()];
        let base = bytes.as_ptr().addr();
        let start = (base + GUARD.len()).next_multiple_of(PAGE) - base + offset;
        Self { bytes, start, len }
    }

    pub fn block(&mut self) -> &mut [MaybeUninit<u8>] {
        let block = &mut self.bytes[self.start..][..self.len];
        // SAFETY: these bytes are never read as `u8` again.
        unsafe { slice::from_raw_parts_mut(block.as_mut_ptr().cast(), block.len()) }
    }

    pub fn region(&mut self, pools: Pools) -> Region<'_> {
        create(self.block(), pools).unwrap()
    }

    pub fn model(&mut self, pools: Pools) -> Model<'_> {
        Model::new(self.region(pools))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        for guard in [self.start - GUARD.len(), self.start + self.len] {
            let is_intact = self.bytes[guard..].starts_with(&GUARD);
            assert!(is_intact || thread::panicking(), "written out of bounds");
        }
    }
}

pub fn create<'m>(
    block: &'m mut [MaybeUninit<u8>],
    pools: Option<&[PoolSpec]>,
) -> Result<Region<'m>, SetupError> {
    match pools {
        Some(pools) => Region::with_pools(block, pools),
        None => Region::new(block),
    }
}

pub struct Model<'m> {
    pub region: Region<'m>,
    pub live: Vec<Block>,
    shadow: Shadow,
}

impl<'m> Model<'m> {
    pub fn new(region: Region<'m>) -> Self {
        let (live, shadow) = (Vec::new(), Shadow::new());
        Self {
            region,
            live,
            shadow,
        }
    }

    /// Fills all of the block that is said to be usable.
    pub fn alloc(&mut self, layout: Layout) -> Result<NonNull<u8>, RegionError> {
        let start = (self.region.try_alloc(layout)).inspect_err(|_| self.assert_no_room(layout))?;
        // SAFETY: the block is new.
        let block = unsafe {
            let usable = self.region.usable_size(start);
            self.shadow.admit(start, usable, layout.align()).unwrap()
        };
        assert!(block.size() >= layout.size() && self.region.contains(start.as_ptr()));
        self.live.push(block);
        Ok(start)
    }

    pub fn realloc(&mut self, start: NonNull<u8>, new: Layout) -> Result<NonNull<u8>, RegionError> {
        let block = self.take(start);
        let (old_size, old) = (block.size(), self.shadow.retire(block).unwrap());
        // SAFETY: the block is live, and afterwards either it or the result is.
        unsafe {
            let result = self.region.try_realloc(start, new);
            let block = match result {
                Ok(moved) => (self.shadow).admit_resized(old, moved, new.size(), new.align()),
                Err(_) => self.shadow.admit_resized(old, start, old_size, 1),
            };
            self.live.push(block.unwrap());
            result.inspect_err(|_| self.assert_no_room(new))
        }
    }

    pub fn free(&mut self, start: NonNull<u8>) {
        self.retire(start);
        // SAFETY: the block is live.
        unsafe { self.region.free(start) };
    }

    pub fn free_checked(&mut self, start: NonNull<u8>) {
        self.retire(start);
        // SAFETY: the block is given up.
        unsafe { self.region.try_free(start) }.unwrap();
    }

    pub fn free_all(&mut self) {
        while let Some(block) = self.live.last() {
            self.free(block.start());
        }
    }

    /// Allocates until refused.
    pub fn fill(&mut self, layout: Layout) -> Vec<NonNull<u8>> {
        std::iter::from_fn(|| self.alloc(layout).ok()).collect()
    }

    fn retire(&mut self, start: NonNull<u8>) {
        let block = self.take(start);
        self.shadow.retire(block).unwrap();
    }

    fn take(&mut self, start: NonNull<u8>) -> Block {
        let index = self.live.iter().rposition(|block| block.start() == start);
        self.live.swap_remove(index.unwrap())
    }

    fn assert_no_room(&self, layout: Layout) {
        let room = (self.region.free_blocks()).find(|block| could_hold(block, layout));
        assert_eq!(room, None, "{layout:?} was refused");
    }

    /// Compares the walks, the map and the figures with the model.
    pub fn verify(&self) {
        let region = &self.region;
        region.check().unwrap();
        let mut used = Vec::from_iter(region.used_blocks());
        let mut live = Vec::from_iter(&self.live);
        used.sort_by_key(region::Block::start);
        live.sort_by_key(|block| block.start());
        assert_eq!(used.len(), live.len());
        for (walked, block) in used.iter().zip(live) {
            block.verify().unwrap();
            assert_eq!(walked.start(), block.start());
            // SAFETY: the block is live.
            assert_eq!(walked.size(), unsafe { region.usable_size(block.start()) });
        }

        let apart = Shadow::new();
        for block in region.used_blocks().chain(region.free_blocks()) {
            let start = block.start().addr().get() as u64;
            apart.claim(start, block.size() as u64, 1).unwrap();
        }
        let largest = region.free_blocks().map(|block| block.size()).max();
        assert_eq!(region.largest_free(), largest.unwrap_or(0));

        let (map, stats) = (Vec::from_iter(region.blocks()), region.stats());
        assert!(map.is_sorted_by(|a, b| a.0.end <= b.0.start));
        let shown = map.iter().filter(|run| run.1 == BlockState::Used);
        let shown: u64 = shown.map(|run| run.0.end - run.0.start).sum();
        assert_eq!(shown, stats.used);
        assert!(stats.used <= stats.peak && stats.peak <= stats.capacity);
    }
}

fn could_hold(block: &region::Block, layout: Layout) -> bool {
    let align = layout.align();
    if let Some(size) = block.pool() {
        return size >= layout.size() && size.is_multiple_of(align) && align <= 64;
    }
    // What is skipped must make a free block, and every block has room for three words.
    let skipped = match block.start().align_offset(align) {
        gap if gap == 2 * WORD => gap + align,
        gap => gap,
    };
    skipped.saturating_add(layout.size().max(3 * WORD)) <= block.size()
}
