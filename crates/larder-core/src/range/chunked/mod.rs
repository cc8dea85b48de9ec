//! The range allocator over chunks that are made on demand.

mod address;
mod chunks;
mod deferred;
mod growth;
mod inspect;
mod moves;
mod plan;
mod ranking;
mod tier;

use alloc::vec::Vec;
use core::mem;

use super::spans::{NO_RANGE, Node, NodeId};
use super::store::{MinHeap, Tree};
use super::{Backend, RangeError};
use crate::id::AllocatorId;
use chunks::Chunks;
pub use moves::Move;
use moves::Plan;
pub use tier::Tier;

// A node's tag is one of these, or else the index of its allocation's planned move.
const MOVABLE: u32 = NO_RANGE - 3;
const IMMOVABLE: u32 = NO_RANGE - 2;
/// Its allocation is gone, or has not arrived.
const NO_OWNER: u32 = NO_RANGE - 1;

type Outcome<T, B> = Result<T, RangeError<<B as Backend>::Error>>;

/// An allocation of a [`RangeAllocator`]. It stays good when the allocation is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RangeHandle {
    place: Place,
    generation: u32,
    allocator: AllocatorId,
}

/// For the C API. Every call checks a handle, so a made-up one does no harm.
#[doc(hidden)]
impl RangeHandle {
    pub fn __to_bits(self) -> [u32; 3] {
        [self.place.0, self.generation, self.allocator.number()]
    }

    pub fn __from_bits([place, generation, allocator]: [u32; 3]) -> Option<Self> {
        let allocator = AllocatorId::from_number(allocator)?;
        Some(Self {
            place: Place(place),
            generation,
            allocator,
        })
    }
}

/// A tier, and one of its nodes. An allocation keeps its node when it is moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Place(u32);

impl Place {
    const NODE_BITS: u32 = 26;

    #[inline(always)]
    fn new(tier: usize, node: NodeId) -> Self {
        Self((tier as u32) << Self::NODE_BITS | node)
    }

    #[inline(always)]
    fn tier(self) -> usize {
        (self.0 >> Self::NODE_BITS) as usize
    }

    #[inline(always)]
    fn node(self) -> NodeId {
        self.0 % (1 << Self::NODE_BITS)
    }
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
    /// The limits of the first tiers, side by side.
    first_limits: [u64; 4],
    /// Each chunk's tier and number.
    by_key: Tree<B::Key, (usize, u32)>,
    /// By fence, the ranges that wait to be freed and the heads of the chunks that wait to be opened.
    deferred: MinHeap<Place>,
    plan: Plan,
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
        let shared = tiers.iter().map(|&tier| (tier, false));
        let mut all = Vec::new();
        (all.try_reserve_exact(tiers.len() + 1)).map_err(|_| RangeError::OutOfMemory)?;
        for (tier, is_dedicated) in shared.chain(dedicates.then_some((largest, true))) {
            all.push(Chunks::new(tier, is_dedicated).map_err(RangeError::no_memory)?);
        }
        Ok(Self {
            min_alignment,
            max_alignment: backend.max_alignment(),
            backend,
            kept_chunks: 1,
            first_limits: [0, 1, 2, 3].map(|tier| all.get(tier).map_or(u64::MAX, |it| it.limit)),
            tiers: all,
            by_key: Tree::new(),
            deferred: MinHeap::new(),
            plan: Plan::default(),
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
    fn route(&self, size: u64, align: u64) -> Outcome<usize, B> {
        RangeError::validate(size, align)?;
        if align > self.max_alignment {
            let max = self.max_alignment;
            return Err(RangeError::AlignmentTooLarge { align, max });
        }
        // Counting takes no branch that depends on the size.
        let mut tier = self
            .first_limits
            .iter()
            .filter(|&&limit| limit < size)
            .count();
        if tier == self.first_limits.len() {
            tier = self.tiers.partition_point(|tier| tier.limit < size);
        }
        if tier >= self.tiers.len() {
            let chunk_size = self.tiers[tier - 1].limit;
            return Err(RangeError::LargerThanChunk { size, chunk_size });
        }
        Ok(tier)
    }

    /// Allocates a range, in a new chunk if no free run is found to hold it.
    #[inline]
    pub fn try_alloc(&mut self, size: u64, align: u64) -> Outcome<(RangeHandle, B::Pointer), B> {
        let tier = self
            .route(size, align)
            .map_err(|error| self.misuse(error))?;
        let size = ((size - 1) | (self.min_alignment - 1)) + 1;
        let align = align.max(self.min_alignment);
        let chunks = &mut self.tiers[tier];
        let (len, align) = chunks.fit(size, align);
        chunks.reserve_nodes(1).map_err(RangeError::no_memory)?;
        let taken = match chunks.spans.take(len, align, MOVABLE) {
            Some(taken) => taken,
            None => self.search_or_grow(tier, len, align, size)?,
        };
        let place = Place::new(tier, taken.id);
        self.used += size;

        /// Frees the range if the back end panics.
        struct Undo<'a, B: Backend>(&'a mut RangeAllocator<B>, Place);

        impl<B: Backend> Drop for Undo<'_, B> {
            fn drop(&mut self) {
                self.0.release(self.1, 0);
            }
        }

        let undo = Undo(self, place);
        let (backend, chunks) = (&mut undo.0.backend, &mut undo.0.tiers[tier]);
        let (index, offset) = chunks.locate(taken.offset);
        let chunk = &mut chunks.chunks[index];
        chunks.used += len;
        chunk.used += len;
        if len > chunk.largest.0 {
            chunk.largest = (len, taken.id);
        }
        chunks.data[taken.id] = Some(backend.attach(&chunk.memory, offset, size));
        let pointer = backend.pointer(&chunk.memory, offset);
        chunk.index(offset, taken.id);
        if chunk.used > chunk.standing.high {
            chunks.rank_fuller(index);
        }
        mem::forget(undo);
        self.peak = self.peak.max(self.used);
        let handle = RangeHandle {
            place,
            generation: taken.generation,
            allocator: self.id,
        };
        Ok((handle, pointer))
    }

    #[inline(always)]
    fn node(&self, place: Place) -> &Node {
        &self.tiers[place.tier()].spans[place.node()]
    }

    /// The place of a live allocation, and its tag.
    #[inline(always)]
    fn open(&self, handle: RangeHandle) -> Outcome<(Place, u32), B> {
        if handle.allocator != self.id {
            return Err(self.misuse(RangeError::ForeignHandle));
        }
        let chunks = self.tiers.get(handle.place.tier());
        match chunks.and_then(|chunks| chunks.spans.get(handle.place.node())) {
            Some(node) if node.generation() == handle.generation && node.tag() < NO_OWNER => {
                Ok((handle.place, node.tag()))
            }
            _ => Err(self.misuse(RangeError::StaleHandle)),
        }
    }

    fn handle(&self, place: Place) -> RangeHandle {
        RangeHandle {
            place,
            generation: self.node(place).generation(),
            allocator: self.id,
        }
    }

    /// Frees an allocation now. If a move of it is planned, its memory waits for the plan's end.
    #[inline]
    pub fn free(&mut self, handle: RangeHandle) -> Outcome<(), B> {
        match self.open(handle)? {
            (place, MOVABLE) => _ = self.release(place, 0),
            (place, tag) => self.disown(place, tag, None),
        }
        Ok(())
    }

    /// Frees a range, with the `holds` that it has on its chunk. Says whether it had data.
    #[inline(always)]
    fn release(&mut self, place: Place, holds: u32) -> bool {
        let chunks = &mut self.tiers[place.tier()];
        let (index, size, must_settle) = chunks.give_back(place.node(), holds);
        self.used -= size;
        // The data may name things that lie in the chunk, so it goes first.
        let data = chunks.data[place.node()].take();
        let had_data = data.is_some();
        if let Some(data) = data {
            chunks.ranking.is_stirred = true;
            self.backend.detach(data);
        }
        if must_settle {
            self.settle(place.tier(), index);
        }
        had_data
    }

    fn pointer_to(&self, place: Place) -> B::Pointer {
        let chunks = &self.tiers[place.tier()];
        let (index, offset) = chunks.locate_node(place.node());
        self.backend.pointer(&chunks.chunks[index].memory, offset)
    }

    #[inline]
    fn size_at(&self, place: Place) -> u64 {
        let (chunks, node) = (&self.tiers[place.tier()], self.node(place));
        match chunks.is_dedicated {
            true => chunks.chunks[chunks.locate(node.offset()).0].size,
            false => node.size(),
        }
    }

    /// An allocation's address now.
    pub fn pointer(&self, handle: RangeHandle) -> Outcome<B::Pointer, B> {
        Ok(self.pointer_to(self.open(handle)?.0))
    }

    /// An allocation's size, with its padding to the minimum alignment.
    #[inline]
    pub fn size(&self, handle: RangeHandle) -> Outcome<u64, B> {
        Ok(self.size_at(self.open(handle)?.0))
    }

    /// The back end's data for an allocation.
    #[inline]
    pub fn data(&self, handle: RangeHandle) -> Outcome<&B::Data, B> {
        let (place, _) = self.open(handle)?;
        let data = &self.tiers[place.tier()].data[place.node()];
        data.as_ref().ok_or(RangeError::StaleHandle)
    }

    /// The back end's data for an allocation.
    #[inline]
    pub fn data_mut(&mut self, handle: RangeHandle) -> Outcome<&mut B::Data, B> {
        let (place, _) = self.open(handle)?;
        let data = &mut self.tiers[place.tier()].data[place.node()];
        data.as_mut().ok_or(RangeError::StaleHandle)
    }

    /// The live allocations.
    pub fn handles(&self) -> impl Iterator<Item = RangeHandle> {
        let places = self.tiers.iter().enumerate().flat_map(|(tier, chunks)| {
            (0..chunks.spans.node_count()).map(move |node| Place::new(tier, node))
        });
        (places.filter(|&place| self.node(place).tag() < NO_OWNER)).map(|place| self.handle(place))
    }
}

/// Detaches all data and releases all chunks, whatever is still allocated or deferred.
impl<B: Backend> Drop for RangeAllocator<B> {
    fn drop(&mut self) {
        for chunks in &mut self.tiers {
            while let Some(data) = chunks.data.pop() {
                data.into_iter().for_each(|data| self.backend.detach(data));
            }
        }
        for chunks in &mut self.tiers {
            for index in 0..chunks.chunks.end() {
                if chunks.chunks.get(index).is_some() {
                    let chunk = chunks.chunks.remove(index);
                    self.backend.release_chunk(chunk.memory, chunk.size);
                }
            }
        }
    }
}
