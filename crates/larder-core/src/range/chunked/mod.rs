//! The range allocator over chunks that are made on demand.

mod address;
mod chunks;
mod deferred;
mod inspect;
mod moves;
mod plan;
mod tier;

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;

use hashbrown::HashMap;

use super::{Backend, RangeError};
use crate::id::AllocatorId;
use crate::slab::Slab;
use crate::spans::NodeId;
use deferred::Leftover;
pub use moves::Move;
use moves::Plan;
use tier::Chunks;
pub use tier::Tier;

type Outcome<T, B> = Result<T, RangeError<<B as Backend>::Error>>;

/// An allocation of a [`RangeAllocator`]. It stays good when the allocation is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RangeHandle {
    slot: u32,
    generation: u32,
    allocator: AllocatorId,
}

/// For the C API. Every call checks a handle, so a made-up one does no harm.
#[doc(hidden)]
impl RangeHandle {
    /// The slot comes first.
    pub fn __to_bits(self) -> [u32; 3] {
        [self.slot, self.generation, self.allocator.number()]
    }

    pub fn __from_bits([slot, generation, allocator]: [u32; 3]) -> Option<Self> {
        let allocator = AllocatorId::from_number(allocator)?;
        Some(Self {
            slot,
            generation,
            allocator,
        })
    }
}

/// A used run, whose tag is its record's slot if it has one.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    tier: u32,
    node: NodeId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mobility {
    Movable,
    Immovable,
    /// With its index among the planned moves.
    Moving(u32),
}

struct Record<D> {
    place: Place,
    size: u64,
    align: u64,
    mobility: Mobility,
    data: D,
}

/// Sub-allocates chunks of memory that it never touches, and that a [`Backend`] creates on demand.
///
/// ```
/// use larder_core::range::{HostMemory, RangeAllocator};
///
/// let mut meshes = RangeAllocator::new(HostMemory::new(1 << 20))?;
/// let (mesh, address) = meshes.try_alloc(1000, 256)?;
/// assert_eq!(meshes.handle_at(&address)?, mesh);
///
/// meshes.free_after(mesh, 7)?; // The GPU may read it until frame 7 is done.
/// assert_eq!((meshes.retire(6), meshes.retire(7)), (0, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct RangeAllocator<B: Backend> {
    backend: B,
    min_alignment: u64,
    max_alignment: u64,
    kept_chunks: usize,
    /// By rising limit.
    tiers: Vec<Chunks<B>>,
    records: Slab<Record<B::Data>>,
    /// Each chunk's tier and number, by rising key. A tree could not report that it has no room.
    by_key: Vec<(B::Key, (u32, u32))>,
    /// Each record's slot, by its tier, chunk and offset. It is made by the first look-up, and dropped
    /// if it cannot grow.
    by_offset: Option<HashMap<(u32, u32, u64), u32>>,
    deferred: BinaryHeap<Leftover<B::Data>>,
    plan: Plan<B::Data>,
    id: AllocatorId,
    capacity: u64,
    used: u64,
    peak: u64,
    failures: u64,
    chunks_created: u64,
}

impl<B: Backend> RangeAllocator<B> {
    /// An allocator whose chunks all have the back end's size. It refuses larger requests.
    pub fn new(backend: B) -> Outcome<Self, B> {
        let chunk_size = backend.chunk_size();
        Self::create(backend, &[Tier::new(chunk_size, chunk_size)], false)
    }

    /// An allocator with separate chunks for requests under 1 KiB, to 128 KiB, to 1 MiB and above.
    /// They have 256 KiB, 4 MiB, 16 MiB and the back end's size, but never more than that. A larger
    /// request gets a dedicated chunk.
    pub fn tiered(backend: B) -> Outcome<Self, B> {
        let (tiers, count) = Tier::defaults(backend.chunk_size(), backend.min_alignment());
        Self::create(backend, &tiers[..count], true)
    }

    /// An allocator with these tiers. A request that is larger than the last one's limit gets a
    /// dedicated chunk.
    pub fn with_tiers(backend: B, tiers: &[Tier]) -> Outcome<Self, B> {
        Self::create(backend, tiers, true)
    }

    fn create(backend: B, tiers: &[Tier], dedicates: bool) -> Outcome<Self, B> {
        let min_alignment = backend.min_alignment();
        Tier::validate(tiers, min_alignment).inspect_err(|misuse| backend.report(misuse))?;
        let largest = Tier::new(u64::MAX - (min_alignment - 1), 1);
        let dedicated = dedicates.then(|| Chunks::new(largest, true));
        let shared = tiers.iter().map(|&tier| Chunks::new(tier, false));
        let mut all = Vec::new();
        (all.try_reserve_exact(tiers.len() + 1)).map_err(|_| RangeError::OutOfMemory)?;
        all.extend(shared.chain(dedicated));
        Ok(Self {
            min_alignment,
            max_alignment: backend.max_alignment(),
            backend,
            kept_chunks: 1,
            tiers: all,
            records: Slab::new(),
            by_key: Vec::new(),
            by_offset: None,
            deferred: BinaryHeap::new(),
            plan: Plan::new(),
            id: AllocatorId::new(),
            capacity: 0,
            used: 0,
            peak: 0,
            failures: 0,
            chunks_created: 0,
        })
    }

    /// Sets how many empty chunks each tier keeps, in place of one.
    #[must_use]
    pub fn with_kept_chunks(mut self, count: usize) -> Self {
        self.kept_chunks = count;
        self.release_empty_chunks(count);
        self
    }

    /// The back end.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// The back end.
    pub fn backend_mut(&mut self) -> &mut B {
        &mut self.backend
    }

    #[cold]
    fn misuse(&self, error: RangeError<B::Error>) -> RangeError<B::Error> {
        self.backend.report(&error);
        error
    }

    /// The tier of a well-formed request.
    #[inline(always)]
    fn route(&self, size: u64, align: u64) -> Outcome<u32, B> {
        RangeError::validate(size, align)?;
        if align > self.max_alignment {
            let max = self.max_alignment;
            return Err(RangeError::AlignmentTooLarge { align, max });
        }
        // Counting takes no branch that depends on the size.
        let tier = self.tiers.iter().filter(|tier| tier.limit < size).count();
        if tier == self.tiers.len() {
            let chunk_size = self.tiers[tier - 1].limit;
            return Err(RangeError::LargerThanChunk { size, chunk_size });
        }
        Ok(tier as u32)
    }

    /// Allocates a range, in a new chunk if no free run is found to hold it.
    #[inline]
    pub fn try_alloc(&mut self, size: u64, align: u64) -> Outcome<(RangeHandle, B::Pointer), B> {
        let tier = self
            .route(size, align)
            .map_err(|error| self.misuse(error))?;
        let size = ((size - 1) | (self.min_alignment - 1)) + 1;
        let align = align.max(self.min_alignment);
        let chunks = &mut self.tiers[tier as usize];
        let fit = chunks.fit(size, align);
        (self.records.reserve(1).and(chunks.spans.reserve(2))).map_err(RangeError::no_memory)?;
        let node = match chunks.spans.find(fit.0, fit.1) {
            Some(node) => node,
            None => self.search_or_grow(tier, fit, size)?,
        };

        let chunks = &mut self.tiers[tier as usize];
        chunks.take(node, fit, size, self.records.next_slot());
        let data = self.attach(Place { tier, node }, size);
        let chunks = &self.tiers[tier as usize];
        let (chunk, offset) = chunks.locate(node);
        let memory = &chunks.chunks[chunk].memory;
        let (slot, generation) = self.records.insert(Record {
            place: Place { tier, node },
            size,
            align,
            mobility: Mobility::Movable,
            data,
        });
        if self.by_offset.is_some() {
            address::enter(&mut self.by_offset, (tier, chunk, offset), slot);
        }
        self.used += size;
        self.peak = self.peak.max(self.used);
        let handle = RangeHandle {
            slot,
            generation,
            allocator: self.id,
        };
        Ok((handle, self.backend.pointer(memory, offset)))
    }

    /// The slot of a live allocation.
    #[inline(always)]
    fn slot(&self, handle: RangeHandle) -> Outcome<u32, B> {
        if handle.allocator != self.id {
            Err(self.misuse(RangeError::ForeignHandle))
        } else if !self.records.holds(handle.slot, handle.generation) {
            Err(self.misuse(RangeError::StaleHandle))
        } else {
            Ok(handle.slot)
        }
    }

    fn handle(&self, slot: u32) -> RangeHandle {
        RangeHandle {
            slot,
            generation: self.records.generation(slot),
            allocator: self.id,
        }
    }

    /// Frees an allocation now. If a move of it is planned, its memory waits for the plan's end.
    #[inline]
    pub fn free(&mut self, handle: RangeHandle) -> Outcome<(), B> {
        if let Some(leftover) = self.vacate(self.slot(handle)?, None) {
            self.dispose(leftover);
        }
        Ok(())
    }

    /// Ends an allocation, and returns what is left to free unless a planned move has taken that over.
    #[inline(always)]
    fn vacate(&mut self, slot: u32, fence: Option<u64>) -> Option<Leftover<B::Data>> {
        let record = self.records.remove(slot)?;
        self.unindex(record.place);
        self.tiers[record.place.tier as usize]
            .spans
            .set_tag(record.place.node, tier::NO_OWNER);
        let leftover = Leftover {
            fence,
            place: record.place,
            size: record.size,
            data: Some(record.data),
        };
        match record.mobility {
            Mobility::Moving(index) => self.plan.orphan(index, leftover),
            _ => return Some(leftover),
        }
        None
    }

    fn pointer_to(&self, place: Place) -> B::Pointer {
        let chunks = &self.tiers[place.tier as usize];
        let (chunk, offset) = chunks.locate(place.node);
        self.backend.pointer(&chunks.chunks[chunk].memory, offset)
    }

    /// An allocation's address now.
    pub fn pointer(&self, handle: RangeHandle) -> Outcome<B::Pointer, B> {
        Ok(self.pointer_to(self.records[self.slot(handle)?].place))
    }

    /// An allocation's size, with its padding to the minimum alignment.
    pub fn size(&self, handle: RangeHandle) -> Outcome<u64, B> {
        Ok(self.records[self.slot(handle)?].size)
    }

    /// The back end's data for an allocation.
    pub fn data(&self, handle: RangeHandle) -> Outcome<&B::Data, B> {
        Ok(&self.records[self.slot(handle)?].data)
    }

    /// The back end's data for an allocation.
    pub fn data_mut(&mut self, handle: RangeHandle) -> Outcome<&mut B::Data, B> {
        let slot = self.slot(handle)?;
        Ok(&mut self.records[slot].data)
    }

    /// The live allocations.
    pub fn handles(&self) -> impl Iterator<Item = RangeHandle> {
        self.records.iter().map(|(slot, _)| self.handle(slot))
    }
}

/// Detaches all data and releases all chunks, whatever is still allocated or deferred.
impl<B: Backend> Drop for RangeAllocator<B> {
    fn drop(&mut self) {
        self.cancel_moves();
        self.retire(u64::MAX);
        for slot in 0..self.records.end() {
            if let Some(leftover) = self.vacate(slot, None) {
                self.dispose(leftover);
            }
        }
        self.trim();
    }
}
