//! Allocating, binding and freeing memory.

use ::larder_vulkan::{Allocation, DeviceAllocator, Error, Tiling};
use ash::vk::Handle;

use super::names::*;
use super::{
    larder_vulkan, larder_vulkan_allocation, larder_vulkan_handle, larder_vulkan_usage, refused,
    usage_of, with, with_allocation,
};
use crate::arguments::{invalid, required};
use crate::backing::past_limit;
use crate::buffers::put_optional;
use crate::status::*;

fn not_null<T: Handle + Copy>(resource: T, name: &str) -> Outcome<T> {
    match resource.is_null() {
        true => Err(invalid(format_args!("`{name}` is null"))),
        false => Ok(resource),
    }
}

/// Frees now or at a fence. Waiting needs a record, which the heap's limit must not refuse.
pub(super) fn free(
    memory: &DeviceAllocator,
    allocation: Allocation,
    fence: Option<u64>,
) -> Result<(), Error> {
    let free = || match fence {
        Some(fence) => memory.free_after(allocation, fence),
        None => memory.free(allocation),
    };
    match free() {
        Err(Error::OutOfMemory) => past_limit(free),
        outcome => outcome,
    }
}

/// Allocates memory for a buffer of yours, dedicated if the driver asks for that, and binds it. The
/// buffer is not sparse, and has no memory yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_bind_buffer(
    vulkan: *mut larder_vulkan,
    buffer: VkBuffer,
    usage: larder_vulkan_usage,
    allocation: *mut larder_vulkan_allocation,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let (out, buffer) = (
                required(allocation, "allocation")?,
                not_null(buffer, "buffer")?,
            );
            let bound = it.memory.bind_buffer(buffer, usage_of(usage)?);
            bound.map(|bound| out.write(bound.into())).map_err(refused)
        })
    }
}

/// The same for an image, which was created with `tiling` and is neither sparse nor disjoint.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_bind_image(
    vulkan: *mut larder_vulkan,
    image: VkImage,
    tiling: VkImageTiling,
    usage: larder_vulkan_usage,
    allocation: *mut larder_vulkan_allocation,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let (out, image) = (
                required(allocation, "allocation")?,
                not_null(image, "image")?,
            );
            let bound = it.memory.bind_image(image, tiling, usage_of(usage)?);
            bound.map(|bound| out.write(bound.into())).map_err(refused)
        })
    }
}

/// Allocates memory that you bind, as for resources that alias. It is dedicated to no resource. For a
/// buffer, `tiling` is `VK_IMAGE_TILING_LINEAR`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_alloc(
    vulkan: *mut larder_vulkan,
    requirements: *const VkMemoryRequirements,
    tiling: VkImageTiling,
    usage: larder_vulkan_usage,
    allocation: *mut larder_vulkan_allocation,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let out = required(allocation, "allocation")?;
            let requirements = required(requirements, "requirements")?.read();
            let tiling = match tiling {
                VkImageTiling::LINEAR => Tiling::Linear,
                VkImageTiling::OPTIMAL => Tiling::Optimal,
                _ => return Err(invalid("`tiling` is neither linear nor optimal")),
            };
            let made = it.memory.try_alloc(requirements, tiling, usage_of(usage)?);
            made.map(|made| out.write(made.into())).map_err(refused)
        })
    }
}

/// Says where an allocation is now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_get(
    vulkan: *const larder_vulkan,
    handle: larder_vulkan_handle,
    allocation: *mut larder_vulkan_allocation,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let (out, handle) = (required(allocation, "allocation")?, handle.open()?);
            let at = it.memory.placement(handle).map_err(refused);
            at.map(|at| out.write((handle, at).into()))
        })
    }
}

/// Frees an allocation that the GPU has finished with. If it is being moved, its memory waits for the
/// copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_free(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with_allocation(vulkan, handle, |memory, it| free(memory, it, None)) }
}

/// Ends a handle now, but keeps its memory until `larder_vulkan_retire` reaches `fence`, which may be
/// a frame's number or a timeline semaphore's value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_free_after(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
    fence: u64,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with_allocation(vulkan, handle, |memory, it| free(memory, it, Some(fence))) }
}

/// Destroys and frees all that waited for a fence of at most `completed`. `ended`, unless null, gets
/// the number of allocations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_retire(
    vulkan: *mut larder_vulkan,
    completed: u64,
    ended: *mut usize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            it.destroy_deferred(completed);
            put_optional(ended, it.memory.retire(completed))
        })
    }
}

/// Releases the empty chunks that were being kept. `released`, unless null, gets their bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_trim(
    vulkan: *mut larder_vulkan,
    released: *mut VkDeviceSize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(vulkan, |it| put_optional(released, it.memory.trim())) }
}
