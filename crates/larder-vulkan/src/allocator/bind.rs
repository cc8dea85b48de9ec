//! Allocating what a buffer or image requires, and binding it.

use ash::vk;

use super::DeviceAllocator;
use crate::request::{Dedication, Request, Resource};
use crate::{Allocation, Error, Placement, Tiling, Usage};

impl DeviceAllocator {
    /// Allocates memory for a buffer, dedicated if the driver asks for that, and binds it.
    ///
    /// # Safety
    ///
    /// The buffer is this device's, is not sparse, has no memory yet, and is in use by no other thread.
    /// If it has a device address, the [`Config`](crate::Config) says that those are enabled.
    pub unsafe fn bind_buffer(
        &self,
        buffer: vk::Buffer,
        usage: Usage,
    ) -> Result<(Allocation, Placement), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.bind(Resource::Buffer(buffer), Some(Tiling::Linear), usage) }
    }

    /// Allocates memory for an image, dedicated if the driver asks for that, and binds it.
    ///
    /// # Safety
    ///
    /// The image is this device's, was created with `tiling`, is neither sparse nor disjoint, has no
    /// memory yet, and is in use by no other thread.
    pub unsafe fn bind_image(
        &self,
        image: vk::Image,
        tiling: vk::ImageTiling,
        usage: Usage,
    ) -> Result<(Allocation, Placement), Error> {
        let tiling = match tiling {
            vk::ImageTiling::LINEAR => Some(Tiling::Linear),
            vk::ImageTiling::OPTIMAL => Some(Tiling::Optimal),
            _ => None,
        };
        // SAFETY: the caller's promise.
        unsafe { self.bind(Resource::Image(image), tiling, usage) }
    }

    /// # Safety
    ///
    /// As for [`Self::bind_buffer`] or [`Self::bind_image`].
    unsafe fn bind(
        &self,
        resource: Resource,
        tiling: Option<Tiling>,
        usage: Usage,
    ) -> Result<(Allocation, Placement), Error> {
        let device = &self.driver.device;
        let mut wishes = vk::MemoryDedicatedRequirements::default();
        let mut chain = vk::MemoryRequirements2::default().push_next(&mut wishes);
        // SAFETY: the resource is this device's, which has Vulkan 1.1.
        unsafe {
            match resource {
                Resource::Buffer(buffer) => {
                    let info = vk::BufferMemoryRequirementsInfo2::default().buffer(buffer);
                    device.get_buffer_memory_requirements2(&info, &mut chain);
                }
                Resource::Image(image) => {
                    let info = vk::ImageMemoryRequirementsInfo2::default().image(image);
                    device.get_image_memory_requirements2(&info, &mut chain);
                }
            }
        }
        let requirements = chain.memory_requirements;
        // An image with a format modifier may count as either tiling, so it gets no neighbours.
        let dedication = if wishes.requires_dedicated_allocation != vk::FALSE || tiling.is_none() {
            Dedication::Required(resource)
        } else if wishes.prefers_dedicated_allocation != vk::FALSE {
            Dedication::Preferred(resource)
        } else {
            Dedication::None
        };
        let (allocation, at) = self.place_immovable(&Request {
            requirements,
            tiling: tiling.unwrap_or(Tiling::Optimal),
            usage,
            dedication,
        })?;

        // SAFETY: the resource has no memory yet, and the placement meets its requirements.
        let bound = unsafe {
            match resource {
                Resource::Buffer(buffer) => (device
                    .bind_buffer_memory(buffer, at.memory, at.offset))
                .map_err(Error::driver("vkBindBufferMemory")),
                Resource::Image(image) => (device.bind_image_memory(image, at.memory, at.offset))
                    .map_err(Error::driver("vkBindImageMemory")),
            }
        };
        if let Err(error) = bound {
            self.free(allocation)?;
            return Err(error);
        }
        self.set_movable(allocation, true)?;
        Ok((allocation, at))
    }

    /// Otherwise another thread's plan could release the memory before it is bound.
    fn place_immovable(&self, request: &Request) -> Result<(Allocation, Placement), Error> {
        self.validate(request.requirements)?;
        let mut state = self.lock();
        let (allocation, at) = self.place(&mut state, request)?;
        let pool = state.pools.of(allocation)?;
        (pool.set_movable(allocation.range, false)).map_err(Error::of_range)?;
        Ok((allocation, at))
    }
}
