//! The allocator of offsets in one span.

use core::fmt;
use core::ops::Range;

use super::RangeError;
use crate::id::AllocatorId;
use crate::spans::{NodeId, Spans};
use crate::{BlockState, CheckError, PoolStats, Watch};

/// A range of an [`OffsetAllocator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))]
pub struct OffsetHandle {
    offset: u64,
    node: NodeId,
    /// Tells this allocation from the node's others, unless 2^32 came between.
    serial: u32,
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
    serial: u32,
    id: AllocatorId,
    end: NodeId,
    failures: u64,
    spans: Spans,
}

impl OffsetAllocator {
    /// An allocator of the offsets below `size`.
    pub fn new(size: u64) -> Result<Self, RangeError> {
        let mut spans = Spans::new();
        spans.prepare_span(size).map_err(RangeError::no_memory)?;
        Ok(Self {
            used: 0,
            peak: 0,
            serial: 0,
            id: AllocatorId::new(),
            end: spans.add_span(0, size, 0),
            failures: 0,
            spans,
        })
    }

    /// The span's length.
    pub fn capacity(&self) -> u64 {
        self.spans[self.end].offset
    }

    /// Lengthens the span by `more` bytes.
    pub fn grow(&mut self, more: u64) -> Result<(), RangeError> {
        let size = (self.capacity().checked_add(more)).ok_or(RangeError::SpanTooLong)?;
        (self.spans.prepare_span(size)).map_err(RangeError::no_memory)?;
        self.spans.extend_span(self.end, more);
        Ok(())
    }

    /// Makes room in the allocator's own records for `count` more ranges, which otherwise grow as a
    /// `Vec` does.
    pub fn reserve(&mut self, count: usize) -> Result<(), RangeError> {
        (self.spans.reserve(count.saturating_mul(2))).map_err(RangeError::no_memory)
    }

    /// Allocates a range. It is refused only if no free run can hold it.
    #[inline(always)]
    pub fn try_alloc(&mut self, size: u64, align: u64) -> Result<OffsetHandle, RangeError> {
        RangeError::validate(size, align)?;
        self.spans.reserve(2).map_err(RangeError::no_memory)?;
        let serial = self.serial.wrapping_add(1);
        let taken = self.spans.take_snug(self.end, size, align, serial);
        let (node, offset) = taken.ok_or_else(|| self.refuse(size, align))?;
        self.serial = serial;
        self.used += size;
        self.peak = self.peak.max(self.used);
        Ok(OffsetHandle {
            offset,
            node,
            serial,
            allocator: self.id,
        })
    }

    #[cold]
    fn refuse(&mut self, size: u64, align: u64) -> RangeError {
        self.failures += 1;
        RangeError::Full {
            size,
            align,
            available: self.capacity() - self.used,
            largest_free: self.spans.largest_free(),
        }
    }

    /// The size of a live range.
    #[inline(always)]
    pub fn size(&self, handle: OffsetHandle) -> Result<u64, RangeError> {
        if handle.allocator != self.id {
            return Err(RangeError::ForeignHandle);
        }
        (self.spans.get(handle.node))
            .filter(|node| node.tag() == Some(handle.serial) && node.size > 0)
            .map(|node| node.size)
            .ok_or(RangeError::StaleHandle)
    }

    /// Frees a range, and merges it with its free neighbours.
    #[inline(always)]
    pub fn free(&mut self, handle: OffsetHandle) -> Result<(), RangeError> {
        self.used -= self.size(handle)?;
        self.spans.free(handle.node);
        Ok(())
    }

    /// The allocator's figures.
    pub fn stats(&self) -> PoolStats {
        PoolStats {
            capacity: self.capacity(),
            used: self.used,
            peak: self.peak,
            largest_free: self.spans.largest_free(),
            failures: self.failures,
            ..PoolStats::default()
        }
    }

    /// Verifies every invariant, and names the first broken one.
    pub fn check(&self) -> Result<(), CheckError> {
        self.spans.check([(self.end, 0..self.capacity())])?;
        let used = self.spans.runs(self.end).filter(|(_, node)| node.is_used());
        CheckError::unless(
            used.map(|(_, node)| node.size).sum::<u64>() == self.used,
            "the used runs add up to the bytes in use",
        )
    }
}

impl Watch for OffsetAllocator {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let runs = self.spans.runs(self.end);
        runs.map(|(_, node)| (node.offset..node.end(), BlockState::used_if(node.is_used())))
    }
}

impl fmt::Debug for OffsetAllocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OffsetAllocator")
            .field(&self.stats())
            .finish()
    }
}
