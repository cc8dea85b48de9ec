//! How a block is divided when a region takes it.
//!
//! ```text
//! first:  | state | the heap's tables | quick lists, or fixed pools | map | heap |
//! later:  | area  | larger tables, if it needs them                | map | heap |
//! ```

use core::array;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::Region;
use super::area::{Area, Entry, NO_CHUNK};
use super::class::Class;
use super::heap::{Chunk, GRAIN, HEADER, Heap, MIN_CHUNK, Scale};
use super::page::{MAX_PAGE, MIN_PAGE, Shape};
use super::quick::QuickLists;
use super::state::{CLASSES, FixedPool, State, class_size};
use crate::checker;
use crate::pool::SetupError;
use crate::pool::raw::{self, RawPool};

/// A fixed pool's blocks are aligned to whatever divides their size, up to this.
const MAX_POOL_ALIGN: usize = 64;
const WORD: usize = align_of::<usize>();

/// One pool of an explicit layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolSpec {
    block_size: usize,
    count: usize,
}

impl PoolSpec {
    /// `count` blocks of `block_size` bytes. They are aligned to the largest power of two that divides
    /// their size, up to 64, and serve only requests that need no more.
    pub const fn new(block_size: usize, count: usize) -> Self {
        Self { block_size, count }
    }

    const fn align(self) -> usize {
        1 << (self.block_size | MAX_POOL_ALIGN).trailing_zeros()
    }
}

/// Explicit pools, or `None` for automatic ones.
pub(super) type Pools<'a> = Option<&'a [PoolSpec]>;

/// Small regions get small pages, so that the classes' part-used ones stay a small share.
const fn page_shift_for(len: usize) -> u32 {
    match len / 256 {
        ..MIN_PAGE => MIN_PAGE.ilog2(),
        MAX_PAGE.. => MAX_PAGE.ilog2(),
        size => size.ilog2(),
    }
}

/// Room for a `T` wherever the block lies.
const fn room_for<T>(count: usize) -> usize {
    size_of::<T>() * count + align_of::<T>()
}

/// A map, the padding before and after the heap, its two headers and its smallest chunk. Each further
/// frame brings far more bytes than its entry takes.
const SMALLEST_HEAP: usize = room_for::<Entry>(3) + 2 * GRAIN + HEADER + MIN_CHUNK;

/// What a first block of `len` bytes must have room for.
const fn needed_in(len: usize, pools: Pools<'_>) -> usize {
    let common =
        room_for::<State>(1) + Heap::table_bytes(Scale::for_block(len)) + WORD + SMALLEST_HEAP;
    let Some(mut pools) = pools else {
        return common + QuickLists::table_bytes(len) + WORD;
    };
    let mut needed = common + room_for::<FixedPool>(pools.len());
    while let [pool, rest @ ..] = pools {
        let bytes = raw::bytes_for(pool.block_size, pool.count);
        needed = needed.saturating_add(bytes).saturating_add(MAX_POOL_ALIGN);
        pools = rest;
    }
    needed
}

/// Whether a region can be made in a block of `len` bytes, wherever that lies.
pub(super) const fn validate(len: usize, pools: Pools<'_>) -> Result<(), SetupError> {
    if let Some(pools) = pools
        && let Err(error) = validate_pools(pools)
    {
        return Err(error);
    }
    // A larger block needs a larger table.
    let mut needed = len;
    while needed < needed_in(needed, pools) {
        needed = needed_in(needed, pools);
    }
    if needed > len {
        return Err(SetupError::TooSmall { needed, given: len });
    }
    Ok(())
}

const fn validate_pools(mut pools: &[PoolSpec]) -> Result<(), SetupError> {
    if pools.len() > Region::MAX_POOLS {
        return Err(SetupError::TooManyPools);
    }
    while let [pool, rest @ ..] = pools {
        if pool.block_size == 0 || pool.count == 0 {
            return Err(SetupError::EmptyPool);
        }
        let mut others = rest;
        while let [other, later @ ..] = others {
            if other.block_size == pool.block_size {
                return Err(SetupError::DuplicatePool(pool.block_size));
            }
            others = later;
        }
        pools = rest;
    }
    Ok(())
}

/// Cuts pieces off the front of a block that is known to have room for them.
struct Cutter {
    start: NonNull<u8>,
    len: usize,
    cut: usize,
}

impl Cutter {
    fn new(block: &mut [MaybeUninit<u8>]) -> Self {
        // SAFETY: the block is the caller's. An earlier region may have left it forbidden.
        unsafe { checker::allow_initialised(block.as_ptr().cast(), block.len()) };
        Self {
            len: block.len(),
            start: NonNull::from(block).cast(),
            cut: 0,
        }
    }

    fn bytes(&mut self, size: usize, align: usize) -> NonNull<u8> {
        let padding = (self.start.addr().get() + self.cut).wrapping_neg() & (align - 1);
        let offset = self.cut + padding;
        self.cut = offset + size;
        assert!(
            self.cut <= self.len,
            "the block was found to be large enough"
        );
        // SAFETY: that is within the block.
        unsafe { self.start.add(offset) }
    }

    fn values<T>(&mut self, count: usize) -> NonNull<T> {
        self.bytes(size_of::<T>() * count, align_of::<T>()).cast()
    }

    fn fixed_pools(&mut self, specs: &[PoolSpec]) -> NonNull<[FixedPool]> {
        let pools = self.values::<FixedPool>(specs.len());
        let mut smaller = 0;
        for index in 0..specs.len() {
            let larger = specs.iter().filter(|spec| spec.block_size > smaller);
            let Some(spec) = larger.min_by_key(|spec| spec.block_size) else {
                unreachable!("the sizes are distinct, and not zero");
            };
            smaller = spec.block_size;
            let bytes = raw::bytes_for(spec.block_size, spec.count);
            let (start, align) = (self.bytes(bytes, spec.align().max(WORD)), spec.align());
            // SAFETY: both pieces were cut for this.
            unsafe {
                let raw = RawPool::new(start, spec.block_size, spec.count);
                pools.add(index).write(FixedPool { raw, align });
            }
        }
        NonNull::slice_from_raw_parts(pools, specs.len())
    }

    /// Gives the rest to the heap, after its map.
    ///
    /// # Safety
    ///
    /// The heap's scale suits the block, and the heap does not outlive the block.
    unsafe fn finish(mut self, heap: &mut Heap, page_shift: u32) -> Area {
        let start = self.start.addr().get();
        let frames = (start + self.cut) >> page_shift..((start + self.len - 1) >> page_shift) + 1;
        let map = self.values::<Entry>(frames.len());
        self.bytes(HEADER, 1);
        let first = self.bytes(MIN_CHUNK, GRAIN);
        let heap_size = (start + self.len - first.addr().get()) & !(GRAIN - 1);
        // SAFETY: these pieces were cut for this.
        let first_chunk = unsafe {
            (0..frames.len()).for_each(|frame| map.add(frame).write(NO_CHUNK));
            heap.add(first, heap_size);
            Chunk::at(first)
        };
        Area {
            map: map.as_ptr().wrapping_sub(frames.start),
            addresses: start..start + self.len,
            first_chunk,
            heap_size,
            next: None,
        }
    }
}

impl State {
    /// # Safety
    ///
    /// The state is used only while the block stays borrowed.
    pub(super) unsafe fn create(
        block: &mut [MaybeUninit<u8>],
        pools: Pools<'_>,
    ) -> Result<NonNull<Self>, SetupError> {
        validate(block.len(), pools)?;
        let (scale, page_shift) = (Scale::for_block(block.len()), page_shift_for(block.len()));
        let quick_len = pools.map_or(block.len(), |_| 0);
        let mut cutter = Cutter::new(block);
        let state = cutter.values::<Self>(1);
        let table = cutter.bytes(Heap::table_bytes(scale), WORD);
        let quick = cutter.bytes(QuickLists::table_bytes(quick_len), WORD);
        let fixed = match pools {
            Some(specs) => cutter.fixed_pools(specs),
            None => NonNull::from(&[]),
        };
        let page_size = 1 << page_shift;
        // SAFETY: each piece was cut for its use, and the scale is the block's.
        unsafe {
            let mut heap = Heap::new(table, scale);
            let first = cutter.finish(&mut heap, page_shift);
            let in_pools = fixed
                .as_ref()
                .iter()
                .map(|pool| pool.raw.stats().capacity as usize);
            state.write(Self {
                small_limit: pools.map_or(page_size * class_size(CLASSES - 1) / MAX_PAGE, |_| 0),
                page_shift,
                is_checked: false,
                page_mask: page_size - 1,
                quick: QuickLists::new(quick, quick_len),
                used: 0,
                peak: 0,
                capacity: first.heap_size + in_pools.sum::<usize>(),
                first,
                fixed,
                classes: array::from_fn(|class| {
                    Class::new(Shape::new(page_size, class_size(class)))
                }),
                heap,
                failures: 0,
            });
        }
        Ok(state)
    }

    /// # Safety
    ///
    /// The state is used only while the block stays borrowed.
    pub(super) unsafe fn add_block(
        &mut self,
        block: &mut [MaybeUninit<u8>],
    ) -> Result<(), SetupError> {
        if self.first.and_later().count() == Region::MAX_BLOCKS {
            return Err(SetupError::TooManyBlocks);
        }
        let largest = (self.first.and_later()).fold(0, |len, area| area.addresses.len().max(len));
        let scale_for = |len| (len > largest).then(|| Scale::for_block(len));
        let needed_in = |len| {
            let table = scale_for(len).map_or(0, |scale| Heap::table_bytes(scale) + WORD);
            room_for::<Area>(1) + table + SMALLEST_HEAP
        };
        let (given, mut needed) = (block.len(), block.len());
        while needed < needed_in(needed) {
            needed = needed_in(needed);
        }
        if needed > given {
            return Err(SetupError::TooSmall { needed, given });
        }

        let mut cutter = Cutter::new(block);
        let place = cutter.values::<Area>(1);
        // SAFETY: each piece was cut for its use, and the scale is that of the largest block.
        unsafe {
            if let Some(scale) = scale_for(given) {
                (self.heap).change_table(cutter.bytes(Heap::table_bytes(scale), WORD), scale);
            }
            place.write(cutter.finish(&mut self.heap, self.page_shift));
            self.capacity += place.as_ref().heap_size;
            self.quick.allow_for(given);
            let mut last = &mut self.first;
            while let Some(mut next) = last.next {
                last = next.as_mut();
            }
            last.next = Some(place);
            if self.is_checked {
                self.start_checking_in(place.as_ref());
            }
        }
        Ok(())
    }
}
