//! An allocation's handle, and where it lies.

use std::ptr::NonNull;

use ash::vk;
use larder_core::range::RangeHandle;

/// The handle of an allocation. It stays good when the allocation is moved, and is refused once that
/// is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Allocation {
    pub(crate) pool: u32,
    pub(crate) range: RangeHandle,
}

/// For the C API. Every call checks a handle, so a made-up one does no harm.
#[doc(hidden)]
impl Allocation {
    pub fn __to_bits(self) -> [u32; 4] {
        let [place, generation, allocator] = self.range.__to_bits();
        [self.pool, place, generation, allocator]
    }

    pub fn __from_bits([pool, range @ ..]: [u32; 4]) -> Option<Self> {
        RangeHandle::__from_bits(range).map(|range| Self { pool, range })
    }
}

/// Where an allocation lies, until it is freed or moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub(crate) memory: vk::DeviceMemory,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) memory_type: u32,
    pub(crate) mapped: Option<NonNull<u8>>,
}

// SAFETY: it only carries the pointer, and a mapping is good on every thread.
unsafe impl Send for Placement {}
// SAFETY: as for `Send`.
unsafe impl Sync for Placement {}

impl Placement {
    /// The memory object. It is the allocator's: do not map, unmap or free it.
    pub fn memory(&self) -> vk::DeviceMemory {
        self.memory
    }

    /// The offset in the memory object.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The bytes that were asked for.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The index of the memory type.
    pub fn memory_type(&self) -> u32 {
        self.memory_type
    }

    /// The first byte, if the host can reach the memory. Writes through it need
    /// [`flush`](crate::DeviceAllocator::flush) after them, and reads need
    /// [`invalidate`](crate::DeviceAllocator::invalidate) before them.
    pub fn mapped(&self) -> Option<NonNull<u8>> {
        self.mapped
    }

    /// The part from `offset` on, which is at most the size.
    #[inline]
    pub(crate) fn skip(self, offset: u64) -> Self {
        let advance =
            |start: NonNull<u8>| NonNull::new(start.as_ptr().wrapping_add(offset as usize));
        Self {
            offset: self.offset + offset,
            size: self.size - offset,
            mapped: self.mapped.and_then(advance),
            ..self
        }
    }

    #[inline]
    pub(crate) fn with_size(self, size: u64) -> Self {
        Self { size, ..self }
    }
}
