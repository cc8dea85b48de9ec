//! The device's limits, and its memory objects.

use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ash::vk::{self, MemoryPropertyFlags as Flags};

use crate::heaps::{Ledger, Reported};
use crate::request::Resource;
use crate::{Config, DeviceHeapStats, Error, Placement};

/// A memory object, which is mapped for all its life if the host can reach it.
pub(crate) struct Memory(Placement);

impl Memory {
    #[inline]
    pub(crate) fn whole(&self) -> Placement {
        self.0
    }
}

/// Its handles are valid, and its settings true, for as long as it lives.
pub(crate) struct Driver {
    pub(crate) device: ash::Device,
    pub(crate) types: Vec<vk::MemoryType>,
    pub(crate) granularity: u64,
    pub(crate) max_size: u64,
    atom_size: u64,
    instance: ash::Instance,
    physical_device: vk::PhysicalDevice,
    has_memory_budget: bool,
    has_device_address: bool,
    ledger: Mutex<Ledger>,
}

impl Driver {
    /// # Safety
    ///
    /// As for [`DeviceAllocator::new`](crate::DeviceAllocator::new).
    pub(crate) unsafe fn new(
        instance: &ash::Instance,
        physical_device: vk::PhysicalDevice,
        device: &ash::Device,
        config: &Config,
    ) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the handles.
        let properties = unsafe { instance.get_physical_device_properties(physical_device) };
        if properties.api_version < vk::API_VERSION_1_1 {
            return Err(Error::OldDevice);
        }
        let mut sizes = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut sizes);
        // SAFETY: as above, and both instance and device have Vulkan 1.1.
        let memory = unsafe {
            instance.get_physical_device_properties2(physical_device, &mut chain);
            instance.get_physical_device_memory_properties(physical_device)
        };
        let limits = properties.limits;
        let max_objects = limits.max_memory_allocation_count;
        Ok(Self {
            ledger: Mutex::new(Ledger::new(
                memory.memory_heaps_as_slice(),
                max_objects,
                config,
            )?),
            device: device.clone(),
            types: memory.memory_types_as_slice().to_vec(),
            granularity: limits.buffer_image_granularity.max(1),
            max_size: sizes.max_memory_allocation_size,
            atom_size: limits.non_coherent_atom_size.max(1),
            instance: instance.clone(),
            physical_device,
            has_memory_budget: config.memory_budget,
            has_device_address: config.device_address,
        })
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn heap_of(&self, memory_type: u32) -> u32 {
        self.types[memory_type as usize].heap_index
    }

    /// The unit of flushing and invalidating, if the type needs them.
    pub(crate) fn atom_of(&self, memory_type: u32) -> Option<u64> {
        let flags = self.types[memory_type as usize].property_flags;
        let is_needed =
            flags.contains(Flags::HOST_VISIBLE) && !flags.contains(Flags::HOST_COHERENT);
        is_needed.then_some(self.atom_size)
    }

    fn reported_budgets(&self) -> Reported {
        self.has_memory_budget.then(|| {
            let mut budgets = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
            let mut chain = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budgets);
            // SAFETY: the handles are valid, and the extension is enabled.
            unsafe {
                (self.instance)
                    .get_physical_device_memory_properties2(self.physical_device, &mut chain);
            }
            budgets
        })
    }

    pub(crate) fn heaps(&self) -> Vec<DeviceHeapStats> {
        let ledger = self.ledger();
        let reported = self.reported_budgets();
        let heaps = 0..ledger.heap_count();
        heaps.map(|heap| ledger.stats(heap, &reported)).collect()
    }

    /// Creates a memory object of a size above zero, in a type that the ranking allows.
    pub(crate) fn allocate(
        &self,
        memory_type: u32,
        size: u64,
        owner: Option<Resource>,
    ) -> Result<Memory, Error> {
        let heap = self.heap_of(memory_type);
        let mut ledger = self.ledger();
        ledger.admit(heap, size, || self.reported_budgets())?;

        let mut info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .memory_type_index(memory_type);
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        if self.has_device_address {
            info = info.push_next(&mut flags);
        }
        let mut dedication = owner.map(|owner| match owner {
            Resource::Buffer(buffer) => vk::MemoryDedicatedAllocateInfo::default().buffer(buffer),
            Resource::Image(image) => vk::MemoryDedicatedAllocateInfo::default().image(image),
        });
        if let Some(dedication) = &mut dedication {
            info = info.push_next(dedication);
        }
        // SAFETY: the ledger keeps size and count within the device's limits. An owner comes only from
        // a caller that vouches for it, with the size that it requires.
        let memory = unsafe { self.device.allocate_memory(&info, None) }
            .map_err(Error::driver("vkAllocateMemory"))?;
        let mapped = self.map(memory, memory_type).inspect_err(|_| {
            // SAFETY: nothing else has seen it.
            unsafe { self.device.free_memory(memory, None) }
        })?;
        ledger.add(heap, size);
        Ok(Memory(Placement {
            memory,
            offset: 0,
            size,
            memory_type,
            mapped,
        }))
    }

    fn map(&self, new: vk::DeviceMemory, memory_type: u32) -> Result<Option<NonNull<u8>>, Error> {
        if !(self.types[memory_type as usize].property_flags).contains(Flags::HOST_VISIBLE) {
            return Ok(None);
        }
        let no_flags = vk::MemoryMapFlags::empty();
        // SAFETY: the memory is host-visible, and not yet mapped.
        let start = unsafe { self.device.map_memory(new, 0, vk::WHOLE_SIZE, no_flags) };
        Ok(NonNull::new(
            start.map_err(Error::driver("vkMapMemory"))?.cast(),
        ))
    }

    /// Frees a memory object of this driver's, which also unmaps it.
    pub(crate) fn free(&self, Memory(whole): Memory) {
        let mut ledger = self.ledger();
        // SAFETY: `Memory` is its one owner, and the allocator's user has promised that the GPU is done.
        unsafe { self.device.free_memory(whole.memory, None) };
        ledger.remove(self.heap_of(whole.memory_type), whole.size);
    }
}
