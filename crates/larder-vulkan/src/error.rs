//! Why a call was refused.

use std::fmt;

use ash::vk;
use larder_core::range::RangeError;

use crate::Usage;

/// A refused call, which has changed no allocation. If several memory types were tried, it is the
/// best one's refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The device is older than Vulkan 1.1.
    OldDevice,
    /// A limit was set for this heap, which the device does not have.
    NoSuchHeap(u32),
    /// The size is zero.
    ZeroSize,
    /// This alignment is no power of two.
    BadAlignment(u64),
    /// The size is over the device's `maxMemoryAllocationSize`.
    #[non_exhaustive]
    TooLarge {
        /// The bytes that were asked for.
        size: u64,
        /// The most that the device allows.
        max: u64,
    },
    /// None of the memory types that the resource allows can serve its use.
    #[non_exhaustive]
    NoMemoryType {
        /// The intended use.
        usage: Usage,
        /// The types that were allowed, one bit each.
        type_bits: u32,
    },
    /// More memory would take a heap over its size, its limit or its strict budget.
    #[non_exhaustive]
    OverBudget {
        /// The heap's index.
        heap: u32,
        /// The bytes that were needed.
        size: u64,
        /// The bytes that the allocator held there.
        held: u64,
        /// The most that it could hold.
        budget: u64,
    },
    /// The allocator holds as many memory objects as it may, which is this many.
    TooManyAllocations(u32),
    /// The driver refused.
    #[non_exhaustive]
    Driver {
        /// The Vulkan function.
        call: &'static str,
        /// What it returned.
        result: vk::Result,
    },
    /// The allocation has been freed.
    StaleHandle,
    /// The allocation is another allocator's.
    ForeignHandle,
    /// The allocation is in memory that the host cannot reach.
    NotMapped,
    /// The bytes reach past the allocation's end.
    #[non_exhaustive]
    OutOfBounds {
        /// Where they start in the allocation.
        offset: u64,
        /// How many they are.
        len: u64,
        /// The allocation's size.
        size: u64,
    },
    /// Moves have been planned, and neither committed nor cancelled; or the fence of their copies has
    /// not been retired.
    MovesPending,
    /// The allocator could get no memory for its own records.
    OutOfMemory,
}

impl Error {
    pub(crate) fn driver(call: &'static str) -> impl FnOnce(vk::Result) -> Self {
        move |result| Self::Driver { call, result }
    }

    pub(crate) fn no_memory(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }

    /// No `From`, which would be public.
    #[cold]
    pub(crate) fn of_range(error: RangeError<Self>) -> Self {
        match error {
            RangeError::Backend { error, .. } => error,
            RangeError::StaleHandle => Self::StaleHandle,
            RangeError::ForeignHandle => Self::ForeignHandle,
            RangeError::MovesPending => Self::MovesPending,
            // Requests and tiers are well formed by then, which leaves only a lack of room for records.
            _ => Self::OutOfMemory,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OldDevice => write!(f, "the device is older than Vulkan 1.1"),
            Self::NoSuchHeap(heap) => write!(f, "cannot limit heap {heap}: there is no such heap"),
            Self::ZeroSize => write!(f, "cannot allocate zero bytes"),
            Self::BadAlignment(align) => write!(f, "the alignment {align} is no power of two"),
            Self::TooLarge { size, max } => write!(
                f,
                "cannot allocate {size} bytes: the device allows {max} in one allocation"
            ),
            Self::NoMemoryType { usage, type_bits } => write!(
                f,
                "none of the memory types {type_bits:#b} can serve the usage {usage:?}"
            ),
            Self::OverBudget {
                heap,
                size,
                held,
                budget,
            } => write!(
                f,
                "cannot take {size} bytes more from heap {heap}: {held} are held, of a budget of {budget}"
            ),
            Self::TooManyAllocations(limit) => {
                write!(f, "cannot hold more than {limit} device memory objects")
            }
            Self::Driver { call, result } => write!(f, "{call} failed with {result:?}"),
            Self::StaleHandle => write!(f, "the allocation has been freed"),
            Self::ForeignHandle => write!(f, "the allocation belongs to another allocator"),
            Self::NotMapped => write!(f, "the allocation's memory is not visible to the host"),
            Self::OutOfBounds { offset, len, size } => write!(
                f,
                "{len} bytes at offset {offset} reach past an allocation of {size}"
            ),
            Self::MovesPending => write!(
                f,
                "planned moves must first be cancelled, or committed and their fence retired"
            ),
            Self::OutOfMemory => write!(f, "there is no memory for the allocator's own records"),
        }
    }
}

impl std::error::Error for Error {}
