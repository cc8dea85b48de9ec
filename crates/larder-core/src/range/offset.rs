//! The allocator of offsets in one span.

use core::fmt;
use core::ops::Range;

use super::RangeError;
use super::spans::{NodeId, Spans, Taken};
use crate::id::AllocatorId;
use crate::{BlockState, CheckError, PoolStats, Watch};

/// The tag of every range.
const LIVE: u32 = 0;

/// A range of an [`OffsetAllocator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))]
pub struct OffsetHandle {
    offset: u64,
    node: NodeId,
    generation: u32,
    allocator: AllocatorId,
}

impl OffsetHandle {
    /// Where the range starts.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

/// Hands out ranges of one span, such as a large buffer, whose memory it never sees.
///
/// ```
/// use larder_core::range::OffsetAllocator;
///
/// let mut vertices = OffsetAllocator::new(1 << 30)?;
/// let first = vertices.try_alloc(100, 4)?;
/// let second = vertices.try_alloc(4096, 256)?;
/// let third = vertices.try_alloc(100, 4)?; // Gets the second one's padding.
/// assert_eq!([first.offset(), second.offset(), third.offset()], [0, 256, 100]);
/// vertices.free(second)?;
/// assert!(vertices.free(second).is_err());
/// # Ok::<(), larder_core::range::RangeError>(())
/// ```
pub struct OffsetAllocator {
    used: u64,
    peak: u64,
    capacity: u64,
    id: AllocatorId,
    head: NodeId,
    failures: u64,
    spans: Spans,
}

impl OffsetAllocator {
    /// An allocator of the offsets below `size`.
    pub fn new(size: u64) -> Result<Self, RangeError> {
        let mut spans = Spans::new().map_err(RangeError::no_memory)?;
        let head = spans.add_span(0, size);
        Ok(Self {
            used: 0,
            peak: 0,
            capacity: size,
            id: AllocatorId::new(),
            head,
            failures: 0,
            spans,
        })
    }

    /// The span's length.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// Lengthens the span by `more` bytes.
    pub fn grow(&mut self, more: u64) -> Result<(), RangeError> {
        self.capacity = (self.capacity.checked_add(more)).ok_or(RangeError::SpanTooLong)?;
        self.spans.grow_span(self.head, more);
        Ok(())
    }

    /// Makes room in the allocator's own records for `count` more ranges, so that allocating them
    /// needs no memory.
    pub fn reserve(&mut self, count: usize) -> Result<(), RangeError> {
        (self.spans.reserve(count)).map_err(RangeError::no_memory)
    }

    /// Allocates a range. It is refused only if no free run can hold it.
    #[inline(always)]
    pub fn try_alloc(&mut self, size: u64, align: u64) -> Result<OffsetHandle, RangeError> {
        RangeError::validate(size, align)?;
        if !self.spans.has_spares(1) {
            self.spans.add_spares().map_err(RangeError::no_memory)?;
        }
        let taken = match self.spans.take(size, align, LIVE) {
            Some(taken) => taken,
            None => (self.take_tight(size, align)).ok_or_else(|| self.refuse(size, align))?,
        };
        self.used += size;
        self.peak = self.peak.max(self.used);
        Ok(OffsetHandle {
            offset: taken.offset,
            node: taken.id,
            generation: taken.generation,
            allocator: self.id,
        })
    }

    #[cold]
    fn take_tight(&mut self, size: u64, align: u64) -> Option<Taken> {
        let host = self.spans.search(size, align)?;
        Some(self.spans.take_after(host, size, align, LIVE))
    }

    #[cold]
    fn refuse(&mut self, size: u64, align: u64) -> RangeError {
        self.failures += 1;
        RangeError::Full {
            size,
            align,
            available: self.capacity() - self.used,
            largest_free: self.spans.largest_gap(),
        }
    }

    /// The size of a live range.
    #[inline(always)]
    pub fn size(&self, handle: OffsetHandle) -> Result<u64, RangeError> {
        if handle.allocator != self.id {
            return Err(RangeError::ForeignHandle);
        }
        (self.spans.get(handle.node))
            .filter(|node| node.generation() == handle.generation && node.tag() == LIVE)
            .map(|node| node.size())
            .ok_or(RangeError::StaleHandle)
    }

    /// Frees a range, and merges it with its free neighbours.
    #[inline(always)]
    pub fn free(&mut self, handle: OffsetHandle) -> Result<(), RangeError> {
        let size = self.size(handle)?;
        self.spans.release(handle.node);
        self.used -= size;
        Ok(())
    }

    /// The allocator's figures.
    pub fn stats(&self) -> PoolStats {
        PoolStats {
            capacity: self.capacity(),
            used: self.used,
            peak: self.peak,
            largest_free: self.spans.largest_gap(),
            failures: self.failures,
            ..PoolStats::default()
        }
    }

    /// Verifies every invariant, and names the first broken one.
    pub fn check(&self) -> Result<(), CheckError> {
        self.spans.check([(self.head, 0..self.capacity, true)])?;
        let sizes = self.spans.ranges(self.head).map(|node| node.size());
        CheckError::unless(
            sizes.sum::<u64>() == self.used,
            "the used runs add up to the bytes in use",
        )
    }
}

impl Watch for OffsetAllocator {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        (self.spans.runs(self.head)).map(|(run, tag)| (run, BlockState::used_if(tag.is_some())))
    }
}

impl fmt::Debug for OffsetAllocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OffsetAllocator")
            .field(&self.stats())
            .finish()
    }
}
