//! The host's access to mapped memory.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::slice;

use ::larder_vulkan::{Allocation, DeviceAllocator, Error};
use ash::vk;

use super::names::*;
use super::{larder_vulkan, larder_vulkan_handle, refused, with, with_allocation};
use crate::buffers;
use crate::status::*;

/// The start of the caller's bytes, which may be null if there are none.
fn start_of(bytes: *const c_void, size: usize) -> Outcome<*mut u8> {
    match size {
        0 => Ok(NonNull::dangling().as_ptr()),
        _ => buffers::bytes(bytes.cast_mut(), size).map(NonNull::as_ptr),
    }
}

/// A size, of which `VK_WHOLE_SIZE` stands for the rest of the allocation.
fn length(memory: &DeviceAllocator, of: Allocation, offset: u64, size: u64) -> Result<u64, Error> {
    match size {
        vk::WHOLE_SIZE => Ok(memory.placement(of)?.size().saturating_sub(offset)),
        _ => Ok(size),
    }
}

/// Copies bytes to an offset in a mapped allocation, and flushes them. It gives `LARDER_BUSY` while a
/// move of the allocation is planned or its copy is not retired, either of which could lose them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_write(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
    offset: VkDeviceSize,
    bytes: *const c_void,
    size: usize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let bytes = slice::from_raw_parts(start_of(bytes, size)?, size);
            (it.memory.write(handle.open()?, offset, bytes)).map_err(refused)
        })
    }
}

/// Invalidates bytes at an offset in a mapped allocation, and copies them out. It gives `LARDER_BUSY`
/// while a move's copy is not retired.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_read(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
    offset: VkDeviceSize,
    bytes: *mut c_void,
    size: usize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let bytes = slice::from_raw_parts_mut(start_of(bytes, size)?, size);
            (it.memory.read(handle.open()?, offset, bytes)).map_err(refused)
        })
    }
}

/// Lets the GPU see what the host wrote through `mapped`. `size` may be `VK_WHOLE_SIZE`, and neither
/// number need be aligned. It is refused when a write would be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_flush(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
    offset: VkDeviceSize,
    size: VkDeviceSize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with_allocation(vulkan, handle, |memory, it| {
            memory.flush(it, offset, length(memory, it, offset, size)?)
        })
    }
}

/// Lets the host see, through `mapped`, what the GPU wrote. `size` may be `VK_WHOLE_SIZE`, and neither
/// number need be aligned. It is refused when a read would be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_invalidate(
    vulkan: *mut larder_vulkan,
    handle: larder_vulkan_handle,
    offset: VkDeviceSize,
    size: VkDeviceSize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with_allocation(vulkan, handle, |memory, it| {
            memory.invalidate(it, offset, length(memory, it, offset, size)?)
        })
    }
}
