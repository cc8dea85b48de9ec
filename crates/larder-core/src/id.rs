//! Tells allocators apart, so that one can refuse another's marks and handles.

use core::num::NonZeroU32;
use core::sync::atomic::{AtomicU32, Ordering};

/// Ids repeat after 2^32 allocators, so memory safety never rests on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AllocatorId(NonZeroU32);

impl AllocatorId {
    pub(crate) fn number(self) -> u32 {
        self.0.get()
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn from_number(bits: u32) -> Option<Self> {
        NonZeroU32::new(bits).map(Self)
    }

    pub(crate) fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        Self(NonZeroU32::new(NEXT.fetch_add(1, Ordering::Relaxed)).unwrap_or(NonZeroU32::MAX))
    }
}
