//! Creating and destroying buffers and images together with their memory.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;

use ::larder_vulkan::{Allocation, Error, Placement};
use ash::vk;

use super::allocations::free;
use super::names::*;
use super::{
    larder_vulkan, larder_vulkan_allocation, larder_vulkan_handle, larder_vulkan_usage, refused,
    usage_of, with,
};
use crate::arguments::{invalid, required};
use crate::backing::past_limit;
use crate::status::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resource {
    Buffer(VkBuffer),
    Image(VkImage),
}

/// A resource that waits for a fence. The earliest is the greatest, and so the first in a heap.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Deferred {
    fence: Reverse<u64>,
    resource: Resource,
}

impl larder_vulkan {
    /// # Safety
    ///
    /// The resource is null, or is the device's and is used no more.
    unsafe fn destroy(&self, resource: Resource) {
        // SAFETY: passed on to the caller.
        unsafe {
            match resource {
                Resource::Buffer(buffer) => self.device.destroy_buffer(buffer, None),
                Resource::Image(image) => self.device.destroy_image(image, None),
            }
        }
    }

    /// # Safety
    ///
    /// The GPU has passed the fence.
    pub(super) unsafe fn destroy_deferred(&self, completed: u64) {
        let next = || {
            let mut deferred = self.deferred.lock();
            let first = deferred.peek_mut().filter(|it| it.fence.0 <= completed);
            first.map(|first| PeekMut::pop(first).resource)
        };
        while let Some(resource) = next() {
            // SAFETY: it was given up until this fence.
            unsafe { self.destroy(resource) };
        }
    }

    /// Passes on the outcome of binding a new resource, which is destroyed if that failed.
    ///
    /// # Safety
    ///
    /// As for [`Self::destroy`], if it failed.
    unsafe fn keep_if_bound(
        &self,
        resource: Resource,
        bound: Result<(Allocation, Placement), Error>,
    ) -> Outcome<larder_vulkan_allocation> {
        // SAFETY: passed on to the caller.
        let bound = bound.inspect_err(|_| unsafe { self.destroy(resource) });
        bound.map(Into::into).map_err(refused)
    }

    /// The handle is judged first, so that a second call destroys nothing twice.
    ///
    /// # Safety
    ///
    /// As for [`Self::destroy`], from the fence on if there is one.
    unsafe fn end(
        &self,
        resource: Resource,
        handle: larder_vulkan_handle,
        fence: Option<u64>,
    ) -> Outcome {
        let allocation = (handle.bits != [0; 4]).then(|| handle.open()).transpose()?;
        let free =
            || (allocation.map_or(Ok(()), |it| free(&self.memory, it, fence))).map_err(refused);
        let Some(fence) = fence else {
            // Vulkan lets memory be freed while a resource is still bound to it.
            free()?;
            // SAFETY: passed on to the caller.
            unsafe { self.destroy(resource) };
            return Ok(());
        };
        let mut deferred = self.deferred.lock();
        if deferred.len() == deferred.capacity() {
            // Giving memory up must work at the heap's limit.
            past_limit(|| deferred.try_reserve(1)).map_err(|_| refused(Error::OutOfMemory))?;
        }
        free()?;
        let fence = Reverse(fence);
        deferred.push(Deferred { fence, resource });
        Ok(())
    }
}

fn not_created(call: &str, result: vk::Result) -> Failed {
    let cause = format_args!("{call} failed with {result:?}");
    fail(LARDER_OUT_OF_MEMORY, cause)
}

fn not_served(kind: &str) -> Failed {
    let cause = format_args!("the allocator does not serve {kind} resources");
    fail(LARDER_UNSUPPORTED, cause)
}

fn check_buffer(info: &VkBufferCreateInfo, has_device_address: bool) -> Outcome {
    let needs_address = (info.usage).contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS);
    if info.s_type != vk::StructureType::BUFFER_CREATE_INFO {
        Err(invalid("`info->sType` is not that of a VkBufferCreateInfo"))
    } else if info.size == 0 {
        Err(refused(Error::ZeroSize))
    } else if info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING) {
        Err(not_served("sparse"))
    } else if info.flags.contains(vk::BufferCreateFlags::PROTECTED) {
        Err(not_served("protected"))
    } else if needs_address && !has_device_address {
        Err(invalid(
            "a buffer with a device address needs the flag LARDER_VULKAN_DEVICE_ADDRESS",
        ))
    } else {
        Ok(())
    }
}

fn check_image(info: &VkImageCreateInfo) -> Outcome {
    let extent = [info.extent.width, info.extent.height, info.extent.depth];
    if info.s_type != vk::StructureType::IMAGE_CREATE_INFO {
        Err(invalid("`info->sType` is not that of a VkImageCreateInfo"))
    } else if extent.contains(&0) || info.mip_levels == 0 || info.array_layers == 0 {
        Err(invalid("the image's extent, levels or layers are zero"))
    } else if info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING) {
        Err(not_served("sparse"))
    } else if info.flags.contains(vk::ImageCreateFlags::PROTECTED) {
        Err(not_served("protected"))
    } else if info.flags.contains(vk::ImageCreateFlags::DISJOINT) {
        Err(not_served("disjoint"))
    } else {
        Ok(())
    }
}

/// Creates a buffer, allocates its memory and binds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_create_buffer(
    vulkan: *mut larder_vulkan,
    info: *const VkBufferCreateInfo,
    usage: larder_vulkan_usage,
    buffer: *mut VkBuffer,
    allocation: *mut larder_vulkan_allocation,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let (info, usage) = (required(info, "info")?.as_ref(), usage_of(usage)?);
            let (buffer, out) = (
                required(buffer, "buffer")?,
                required(allocation, "allocation")?,
            );
            check_buffer(info, it.has_device_address)?;
            let new = it.device.create_buffer(info, None);
            let new = new.map_err(|result| not_created("vkCreateBuffer", result))?;
            let bound = it.memory.bind_buffer(new, usage);
            out.write(it.keep_if_bound(Resource::Buffer(new), bound)?);
            buffer.write(new);
            Ok(())
        })
    }
}

/// Creates an image, allocates its memory and binds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_create_image(
    vulkan: *mut larder_vulkan,
    info: *const VkImageCreateInfo,
    usage: larder_vulkan_usage,
    image: *mut VkImage,
    allocation: *mut larder_vulkan_allocation,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let (info, usage) = (required(info, "info")?.as_ref(), usage_of(usage)?);
            let (image, out) = (
                required(image, "image")?,
                required(allocation, "allocation")?,
            );
            check_image(info)?;
            let new = it.device.create_image(info, None);
            let new = new.map_err(|result| not_created("vkCreateImage", result))?;
            let bound = it.memory.bind_image(new, info.tiling, usage);
            out.write(it.keep_if_bound(Resource::Image(new), bound)?);
            image.write(new);
            Ok(())
        })
    }
}

/// Destroys a buffer that the GPU has finished with, and frees an allocation. Either may be null. If
/// the handle is stale, the buffer is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_destroy_buffer(
    vulkan: *mut larder_vulkan,
    buffer: VkBuffer,
    handle: larder_vulkan_handle,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(vulkan, |it| it.end(Resource::Buffer(buffer), handle, None)) }
}

/// The same for an image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_destroy_image(
    vulkan: *mut larder_vulkan,
    image: VkImage,
    handle: larder_vulkan_handle,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(vulkan, |it| it.end(Resource::Image(image), handle, None)) }
}

/// Ends a handle now, but keeps its memory and the buffer until `larder_vulkan_retire` reaches
/// `fence`. Either may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_destroy_buffer_after(
    vulkan: *mut larder_vulkan,
    buffer: VkBuffer,
    handle: larder_vulkan_handle,
    fence: u64,
) -> larder_status {
    let buffer = Resource::Buffer(buffer);
    // SAFETY: C's contract.
    unsafe { with(vulkan, |it| it.end(buffer, handle, Some(fence))) }
}

/// The same for an image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_destroy_image_after(
    vulkan: *mut larder_vulkan,
    image: VkImage,
    handle: larder_vulkan_handle,
    fence: u64,
) -> larder_status {
    let image = Resource::Image(image);
    // SAFETY: C's contract.
    unsafe { with(vulkan, |it| it.end(image, handle, Some(fence))) }
}
