//! Vulkan device memory. `include/larder/vulkan.h` is generated from this module, so that `larder.h`
//! needs none of Vulkan's headers.

mod allocations;
mod host;
mod inspect;
mod moves;
/// cbindgen:ignore
mod names;
mod resources;
mod setup;

use std::collections::BinaryHeap;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use ::larder_vulkan::{Allocation, DeviceAllocator, Error, Placement, Usage};
use larder::track::Pool;
use larder_core::checker;
use larder_sys::lock::Lock;

use crate::arguments::invalid;
use crate::object::{self, Object};
use crate::status::*;
use names::*;

/// Divides the memory of one Vulkan device. Any thread may use it.
pub struct larder_vulkan {
    memory: DeviceAllocator,
    device: ash::Device,
    has_device_address: bool,
    /// The latest plan, which the caller reads in place.
    moves: Lock<Vec<moves::larder_vulkan_move>>,
    deferred: Lock<BinaryHeap<resources::Deferred>>,
    shown: Option<Pool>,
}

impl Object for larder_vulkan {
    const NAME: &str = "larder_vulkan";
}

/// What memory will be used for, which decides its type: a `LARDER_VULKAN_USAGE_` value.
pub type larder_vulkan_usage = u32;

/// The GPU works on it. It is device-local while there is room, and need not be mapped.
pub const LARDER_VULKAN_USAGE_DEVICE: larder_vulkan_usage = 0;
/// The host writes it and the GPU reads it. It is mapped.
pub const LARDER_VULKAN_USAGE_UPLOAD: larder_vulkan_usage = 1;
/// The GPU writes it and the host reads it. It is mapped, and cached if possible.
pub const LARDER_VULKAN_USAGE_READBACK: larder_vulkan_usage = 2;

fn usage_of(usage: larder_vulkan_usage) -> Outcome<Usage> {
    match usage {
        LARDER_VULKAN_USAGE_DEVICE => Ok(Usage::Device),
        LARDER_VULKAN_USAGE_UPLOAD => Ok(Usage::Upload),
        LARDER_VULKAN_USAGE_READBACK => Ok(Usage::Readback),
        _ => Err(invalid(format_args!(
            "{usage} is no LARDER_VULKAN_USAGE_ value"
        ))),
    }
}

/// An allocation of device memory, wherever it is moved. All zeros is never one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct larder_vulkan_handle {
    /// Private. Handles are equal if these are.
    pub bits: [u32; 4],
}

impl larder_vulkan_handle {
    fn open(self) -> Outcome<Allocation> {
        Allocation::__from_bits(self.bits).ok_or_else(|| fail(LARDER_STALE, "the handle is null"))
    }
}

/// An allocation, and where it is until it is freed or moved.
#[repr(C)]
pub struct larder_vulkan_allocation {
    /// Its handle.
    pub handle: larder_vulkan_handle,
    /// Its memory object, which is the allocator's: do not map, unmap or free it.
    pub memory: VkDeviceMemory,
    /// Where it starts in the memory object.
    pub offset: VkDeviceSize,
    /// The bytes that were asked for.
    pub size: VkDeviceSize,
    /// Its first byte, or null if the host cannot reach the memory.
    pub mapped: *mut c_void,
    /// The index of its memory type.
    pub memory_type: u32,
}

impl From<(Allocation, Placement)> for larder_vulkan_allocation {
    fn from((allocation, at): (Allocation, Placement)) -> Self {
        let bits = allocation.__to_bits();
        Self {
            handle: larder_vulkan_handle { bits },
            memory: at.memory(),
            offset: at.offset(),
            size: at.size(),
            mapped: at.mapped().map_or(ptr::null_mut(), NonNull::as_ptr).cast(),
            memory_type: at.memory_type(),
        }
    }
}

#[cold]
fn refused(error: Error) -> Failed {
    let status = match error {
        Error::StaleHandle | Error::ForeignHandle => LARDER_STALE,
        Error::MovesPending => LARDER_BUSY,
        Error::OldDevice | Error::NoMemoryType { .. } => LARDER_UNSUPPORTED,
        Error::TooLarge { .. }
        | Error::OverBudget { .. }
        | Error::TooManyAllocations(_)
        | Error::Driver { .. }
        | Error::OutOfMemory => LARDER_OUT_OF_MEMORY,
        _ => LARDER_INVALID_ARGUMENT,
    };
    fail(status, error)
}

/// Runs a function's body inside its boundary.
///
/// # Safety
///
/// As for [`object::open`].
#[inline]
unsafe fn with(
    vulkan: *const larder_vulkan,
    body: impl FnOnce(&larder_vulkan) -> Outcome,
) -> larder_status {
    // ThreadSanitizer cannot see the allocator's lock, under which memory passes between threads.
    checker::release(vulkan);
    let _ignored = checker::IgnoreRaces::new();
    // SAFETY: passed on to the caller.
    let status = status_of(|| body(unsafe { object::open(vulkan)?.as_ref() }));
    checker::acquire(vulkan);
    status
}

/// The same, for a call of the allocator's on one allocation.
///
/// # Safety
///
/// As for [`object::open`].
#[inline]
unsafe fn with_allocation(
    vulkan: *const larder_vulkan,
    handle: larder_vulkan_handle,
    call: impl FnOnce(&DeviceAllocator, Allocation) -> Result<(), Error>,
) -> larder_status {
    // SAFETY: passed on to the caller.
    unsafe {
        with(vulkan, |it| {
            call(&it.memory, handle.open()?).map_err(refused)
        })
    }
}
