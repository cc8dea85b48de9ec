//! One range allocator over memory objects of one type.

use std::sync::Arc;

use ash::vk::Handle;
use larder_core::range::{Backend, RangeAllocator, Tier};

use crate::driver::{Driver, Memory};
use crate::request::Resource;
use crate::{Error, Placement};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// The largest request of each tier, and the size of its chunks. Small requests open only small
/// chunks, and yet 4,096 of the smallest make 16 GiB.
const TIERS: [(u64, u64); 3] = [
    (256 * KIB, 4 * MIB),
    (4 * MIB, 16 * MIB),
    (16 * MIB, 64 * MIB),
];
/// However small the heap.
const SMALLEST_CHUNK: u64 = 64 * KIB;
/// Up to this granularity, padding each allocation to it costs less than a second set of chunks.
const MAX_PADDED_GRANULARITY: u64 = 256;

pub(crate) type Pool = RangeAllocator<Source>;

/// Whether linear and optimal resources share chunks, each padded to whole pages of the granularity.
#[inline]
pub(crate) fn mixes_tilings(driver: &Driver) -> bool {
    driver.granularity <= MAX_PADDED_GRANULARITY && driver.granularity.is_power_of_two()
}

/// A chunk takes at most an eighth of its heap.
fn largest_chunk(driver: &Driver, memory_type: u32) -> u64 {
    let ceiling = driver.ledger().ceiling(driver.heap_of(memory_type));
    1 << (ceiling / 8)
        .min(driver.max_size)
        .max(SMALLEST_CHUNK)
        .ilog2()
}

/// The largest request that shares a chunk.
pub(crate) fn largest_shared(driver: &Driver, memory_type: u32) -> u64 {
    (TIERS[TIERS.len() - 1].0).min(largest_chunk(driver, memory_type) / 2)
}

/// A pool whose allocations share chunks.
pub(crate) fn shared(driver: &Arc<Driver>, memory_type: u32) -> Result<Pool, Error> {
    let largest = largest_chunk(driver, memory_type);
    let sizes = TIERS.map(|(limit, chunk)| (limit.min(largest / 2), chunk.min(largest)));
    let tiers = sizes.map(|(limit, chunk)| Tier::new(limit, chunk));
    let count = 1 + sizes
        .windows(2)
        .filter(|pair| pair[0].0 < pair[1].0)
        .count();

    let page = if mixes_tilings(driver) {
        driver.granularity
    } else {
        1
    };
    // With atoms to itself, an allocation is flushed or invalidated without harm to its neighbours.
    let atom = driver.atom_of(memory_type).unwrap_or(1);
    let source = Source::new(driver, memory_type, largest, page.max(atom));
    Pool::with_tiers(source, &tiers[..count]).map_err(Error::of_range)
}

/// A pool that gives each allocation a new memory object of exactly its size, as a dedicated one needs.
pub(crate) fn unshared(driver: &Arc<Driver>, memory_type: u32) -> Result<Pool, Error> {
    let pool = Pool::with_tiers(Source::new(driver, memory_type, 1, 1), &[Tier::new(1, 1)]);
    Ok(pool.map_err(Error::of_range)?.with_kept_chunks(0))
}

/// Supplies a pool's memory objects.
pub(crate) struct Source {
    driver: Arc<Driver>,
    pub(crate) memory_type: u32,
    /// What the next memory object is dedicated to.
    pub(crate) owner: Option<Resource>,
    chunk_size: u64,
    min_alignment: u64,
}

impl Source {
    fn new(driver: &Arc<Driver>, memory_type: u32, chunk_size: u64, min_alignment: u64) -> Self {
        Self {
            driver: Arc::clone(driver),
            memory_type,
            owner: None,
            chunk_size,
            min_alignment,
        }
    }
}

impl Backend for Source {
    type Chunk = Memory;
    /// It reaches to the end of its chunk.
    type Pointer = Placement;
    type Key = (u64, u64);
    /// The size that was asked for.
    type Data = u64;
    type Error = Error;

    fn chunk_size(&self) -> u64 {
        self.chunk_size
    }

    fn min_alignment(&self) -> u64 {
        self.min_alignment
    }

    fn create_chunk(&mut self, size: u64) -> Result<Memory, Error> {
        self.driver.allocate(self.memory_type, size, self.owner)
    }

    fn release_chunk(&mut self, chunk: Memory, _size: u64) {
        self.driver.free(chunk);
    }

    #[inline]
    fn pointer(&self, chunk: &Memory, offset: u64) -> Placement {
        chunk.whole().skip(offset)
    }

    fn key(&self, address: &Placement) -> (u64, u64) {
        (address.memory.as_raw(), address.offset)
    }

    fn offset_in(&self, chunk: &Memory, address: &Placement) -> Option<u64> {
        (address.memory == chunk.whole().memory).then_some(address.offset)
    }

    #[inline]
    fn attach(&mut self, _chunk: &Memory, _offset: u64, size: u64) -> u64 {
        size
    }
}
