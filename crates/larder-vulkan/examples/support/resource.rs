//! Buffers and square images, and copies between them.
//!
//! Each unsafe method needs its resources to be the device's and alive, and a command buffer that is
//! recording. Copies need them bound, and of one size.

use ash::vk;
use larder_vulkan::{Allocation, Placement, Usage};

use super::gpu::{Gpu, Result};

const SOURCE: vk::ImageLayout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
const TARGET: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

#[derive(Clone, Copy)]
pub enum Shape {
    Buffer { bytes: u64 },
    Image { side: u32, tiling: vk::ImageTiling },
}

impl Shape {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Buffer { bytes } => bytes,
            Self::Image { side, .. } => 4 * u64::from(side * side),
        }
    }

    fn extent(self) -> vk::Extent3D {
        let side = (self.bytes() / 4).isqrt() as u32;
        vk::Extent3D::default().width(side).height(side).depth(1)
    }
}

#[derive(Clone, Copy)]
pub enum Resource {
    Buffer(vk::Buffer),
    Image(vk::Image, vk::ImageTiling),
}

impl Resource {
    /// It has no memory yet.
    pub fn new(gpu: &Gpu, shape: Shape) -> Result<Self> {
        use vk::{BufferUsageFlags as ForBuffer, ImageUsageFlags as ForImage};
        Ok(match shape {
            Shape::Buffer { bytes } => {
                let usage = ForBuffer::TRANSFER_SRC
                    | ForBuffer::TRANSFER_DST
                    | ForBuffer::SHADER_DEVICE_ADDRESS;
                let info = vk::BufferCreateInfo::default().size(bytes).usage(usage);
                // SAFETY: the device has device addresses enabled.
                Self::Buffer(unsafe { gpu.device.create_buffer(&info, None)? })
            }
            Shape::Image { tiling, .. } => {
                let info = vk::ImageCreateInfo::default()
                    .image_type(vk::ImageType::TYPE_2D)
                    .format(vk::Format::R8G8B8A8_UINT)
                    .extent(shape.extent())
                    .mip_levels(1)
                    .array_layers(1)
                    .samples(vk::SampleCountFlags::TYPE_1)
                    .tiling(tiling)
                    .usage(ForImage::TRANSFER_SRC | ForImage::TRANSFER_DST);
                // SAFETY: it is a plain image for transfers.
                Self::Image(unsafe { gpu.device.create_image(&info, None)? }, tiling)
            }
        })
    }

    /// With memory from the allocator.
    pub fn bound(gpu: &Gpu, shape: Shape, usage: Usage) -> Result<(Self, Allocation)> {
        let resource = Self::new(gpu, shape)?;
        // SAFETY: the resource is new.
        let (allocation, _) = unsafe {
            match resource {
                Self::Buffer(buffer) => gpu.memory.bind_buffer(buffer, usage)?,
                Self::Image(image, tiling) => gpu.memory.bind_image(image, tiling, usage)?,
            }
        };
        Ok((resource, allocation))
    }

    pub unsafe fn bind_at(self, gpu: &Gpu, at: Placement) -> Result<()> {
        // SAFETY: see the module.
        Ok(unsafe {
            match self {
                Self::Buffer(buffer) => {
                    gpu.device
                        .bind_buffer_memory(buffer, at.memory(), at.offset())
                }
                Self::Image(image, _) => {
                    gpu.device
                        .bind_image_memory(image, at.memory(), at.offset())
                }
            }
        }?)
    }

    pub unsafe fn destroy(self, gpu: &Gpu) {
        // SAFETY: see the module.
        unsafe {
            match self {
                Self::Buffer(buffer) => gpu.device.destroy_buffer(buffer, None),
                Self::Image(image, _) => gpu.device.destroy_image(image, None),
            }
        }
    }

    /// Records a copy over all that `to` holds.
    pub unsafe fn copy_to(self, to: Self, shape: Shape, gpu: &Gpu, commands: vk::CommandBuffer) {
        let device = &gpu.device;
        let layer = vk::ImageSubresourceLayers::default()
            .aspect_mask(COLOR)
            .layer_count(1);
        let bytes = [vk::BufferCopy::default().size(shape.bytes())];
        let rows = [vk::BufferImageCopy::default()
            .image_subresource(layer)
            .image_extent(shape.extent())];
        let texels = [vk::ImageCopy::default()
            .src_subresource(layer)
            .dst_subresource(layer)
            .extent(shape.extent())];
        // SAFETY: see the module. An image that has been written is in the `SOURCE` layout.
        unsafe {
            to.change_layout(vk::ImageLayout::UNDEFINED, TARGET, device, commands);
            match (self, to) {
                (Self::Buffer(from), Self::Buffer(to)) => {
                    device.cmd_copy_buffer(commands, from, to, &bytes)
                }
                (Self::Buffer(from), Self::Image(to, _)) => {
                    device.cmd_copy_buffer_to_image(commands, from, to, TARGET, &rows)
                }
                (Self::Image(from, _), Self::Buffer(to)) => {
                    device.cmd_copy_image_to_buffer(commands, from, SOURCE, to, &rows)
                }
                (Self::Image(from, _), Self::Image(to, _)) => {
                    device.cmd_copy_image(commands, from, SOURCE, to, TARGET, &texels)
                }
            }
            to.change_layout(TARGET, SOURCE, device, commands);
        }
    }

    unsafe fn change_layout(
        self,
        from: vk::ImageLayout,
        to: vk::ImageLayout,
        device: &ash::Device,
        commands: vk::CommandBuffer,
    ) {
        let Self::Image(image, _) = self else { return };
        let all = vk::ImageSubresourceRange::default()
            .aspect_mask(COLOR)
            .level_count(1)
            .layer_count(1);
        let change = [vk::ImageMemoryBarrier::default()
            .image(image)
            .subresource_range(all)
            .old_layout(from)
            .new_layout(to)
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::TRANSFER_READ | vk::AccessFlags::TRANSFER_WRITE)];
        let stage = vk::PipelineStageFlags::TRANSFER;
        // SAFETY: see the module.
        unsafe {
            device.cmd_pipeline_barrier(
                commands,
                stage,
                stage,
                Default::default(),
                &[],
                &[],
                &change,
            )
        };
    }
}
