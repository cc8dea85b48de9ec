//! The allocators of one span, behind one interface.

use crate::requests::{Request, UNIT};
use larder_core::range::{OffsetAllocator, OffsetHandle};
use std::ops::Range;
use xalloc::{SysTlsf, SysTlsfRegion};

pub trait Ranges {
    /// What a user keeps: the offset, and whatever freeing takes.
    type Handle: 'static;
    /// Whether each call takes time in proportion to the live ranges.
    const IS_LINEAR: bool = false;
    /// Whether it can overlook room for an aligned request. It gets no time for a load where it does.
    const MAY_REFUSE: bool = false;

    /// An allocator of `capacity` bytes, for up to `live` ranges at once.
    fn create(capacity: u64, live: u32) -> Self;
    fn take(&mut self, request: Request) -> Option<Self::Handle>;
    fn give_back(&mut self, handle: Self::Handle);
}

impl Ranges for OffsetAllocator {
    type Handle = OffsetHandle;

    fn create(capacity: u64, _live: u32) -> Self {
        Self::new(capacity).expect("there is memory for the records")
    }

    #[inline(always)]
    fn take(&mut self, Request { size, align }: Request) -> Option<OffsetHandle> {
        self.try_alloc(size.into(), align.into()).ok()
    }

    #[inline(always)]
    fn give_back(&mut self, handle: OffsetHandle) {
        self.free(handle).expect("the range is live");
    }
}

/// It has 32-bit offsets and no alignment, so it counts in units, and each request is padded.
impl Ranges for offset_allocator::Allocator {
    type Handle = (offset_allocator::Allocation, u32);

    fn create(capacity: u64, live: u32) -> Self {
        let units = u32::try_from(capacity / u64::from(UNIT)).expect("the span fits 32 bits");
        // Free runs count towards its limit too.
        Self::with_max_allocs(units, 2 * live + 2)
    }

    #[inline(always)]
    fn take(&mut self, Request { size, align }: Request) -> Option<Self::Handle> {
        let slack = align / UNIT - 1;
        let padded = self.allocate(size / UNIT + slack)?;
        Some((padded, (padded.offset + slack) & !slack))
    }

    #[inline(always)]
    fn give_back(&mut self, (padded, _): Self::Handle) {
        self.free(padded);
    }
}

impl Ranges for SysTlsf<u64> {
    type Handle = (SysTlsfRegion, u64);
    const MAY_REFUSE: bool = true;

    fn create(capacity: u64, live: u32) -> Self {
        Self::with_capacity(capacity, 2 * live as usize)
    }

    #[inline(always)]
    fn take(&mut self, Request { size, align }: Request) -> Option<Self::Handle> {
        self.alloc_aligned(size.into(), align.into())
    }

    #[inline(always)]
    fn give_back(&mut self, (region, _): Self::Handle) {
        assert!(self.dealloc(region).is_ok(), "the range is live");
    }
}

impl Ranges for range_alloc::RangeAllocator<u64> {
    type Handle = Range<u64>;
    const IS_LINEAR: bool = true;

    fn create(capacity: u64, _live: u32) -> Self {
        Self::new(0..capacity)
    }

    #[inline(always)]
    fn take(&mut self, Request { size, align }: Request) -> Option<Range<u64>> {
        self.allocate_range_aligned(size.into(), align.into()).ok()
    }

    #[inline(always)]
    fn give_back(&mut self, range: Range<u64>) {
        self.free_range(range);
    }
}
