//! Each allocator, with its default settings.

use crate::device::Gpu;
use crate::requests::{Request, UNIT};
use ash::vk;
use gpu_allocator::vulkan::{AllocationCreateDesc, AllocationScheme, AllocatorCreateDesc};
use gpu_allocator::{MemoryLocation, vulkan as peer};
use larder_vulkan::{Config, DeviceAllocator, Tiling, Usage};
use std::hint::black_box;

pub trait Subject {
    type Allocation;

    fn create(gpu: &'static Gpu) -> Self;
    fn take(&mut self, request: Request) -> Self::Allocation;
    fn give_back(&mut self, allocation: Self::Allocation);
}

fn requirements(request: Request) -> vk::MemoryRequirements {
    vk::MemoryRequirements {
        size: request.size.into(),
        alignment: request.align.into(),
        memory_type_bits: u32::MAX,
    }
}

/// The more strictly aligned requests stand for optimal images.
fn is_buffer(request: Request) -> bool {
    request.align == UNIT
}

impl Subject for DeviceAllocator {
    type Allocation = larder_vulkan::Allocation;

    fn create(gpu: &'static Gpu) -> Self {
        // SAFETY: the device is never destroyed, and is given no work.
        unsafe { Self::new(&gpu.instance, gpu.card, &gpu.device, Config::new()) }.unwrap()
    }

    fn take(&mut self, request: Request) -> Self::Allocation {
        let tiling = if is_buffer(request) {
            Tiling::Linear
        } else {
            Tiling::Optimal
        };
        let (allocation, at) = self
            .try_alloc(requirements(request), tiling, Usage::Device)
            .unwrap();
        black_box((at.memory(), at.offset()));
        allocation
    }

    fn give_back(&mut self, allocation: Self::Allocation) {
        self.free(allocation).unwrap();
    }
}

impl Subject for peer::Allocator {
    type Allocation = peer::Allocation;

    fn create(gpu: &'static Gpu) -> Self {
        let settings = AllocatorCreateDesc {
            instance: gpu.instance.clone(),
            device: gpu.device.clone(),
            physical_device: gpu.card,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: Default::default(),
        };
        Self::new(&settings).unwrap()
    }

    fn take(&mut self, request: Request) -> Self::Allocation {
        let request = AllocationCreateDesc {
            name: "",
            requirements: requirements(request),
            location: MemoryLocation::GpuOnly,
            linear: is_buffer(request),
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocation = self.allocate(&request).unwrap();
        // SAFETY: the memory object is not used.
        black_box((unsafe { allocation.memory() }, allocation.offset()));
        allocation
    }

    fn give_back(&mut self, allocation: Self::Allocation) {
        self.free(allocation).unwrap();
    }
}
