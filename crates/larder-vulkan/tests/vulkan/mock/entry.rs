//! The mock driver's entry points. A dispatchable handle is an index in the list of mocks.
//!
//! Each is called only by `ash`, with the valid pointers that Vulkan asks for.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ash::vk::{self, Handle, TaggedStructure};

use super::state::{Memory, State};

static MOCKS: Mutex<Vec<&'static Mutex<State>>> = Mutex::new(Vec::new());

/// Returns the new mock's handle.
pub fn register(state: State) -> u64 {
    let mut mocks = MOCKS.lock().unwrap();
    mocks.push(Box::leak(Box::new(Mutex::new(state))));
    mocks.len() as u64
}

pub fn state_of(handle: impl Handle) -> MutexGuard<'static, State> {
    let mock = MOCKS.lock().unwrap()[handle.as_raw() as usize - 1];
    mock.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn load(name: &CStr) -> *const c_void {
    match name.to_bytes() {
        b"vkGetPhysicalDeviceProperties" => properties as _,
        b"vkGetPhysicalDeviceProperties2" => properties2 as _,
        b"vkGetPhysicalDeviceMemoryProperties" => memory_properties as _,
        b"vkGetPhysicalDeviceMemoryProperties2" => memory_properties2 as _,
        b"vkAllocateMemory" => allocate as _,
        b"vkFreeMemory" => free as _,
        b"vkMapMemory" => map as _,
        b"vkFlushMappedMemoryRanges" => sync::<true> as _,
        b"vkInvalidateMappedMemoryRanges" => sync::<false> as _,
        b"vkGetBufferMemoryRequirements2" => buffer_requirements as _,
        b"vkGetImageMemoryRequirements2" => image_requirements as _,
        b"vkBindBufferMemory" => bind::<vk::Buffer> as _,
        b"vkBindImageMemory" => bind::<vk::Image> as _,
        _ => ptr::null(),
    }
}

/// The structure of a type in a chain, or null.
fn find<T: TaggedStructure>(chain: *const c_void) -> *mut T {
    let mut link = chain.cast::<vk::BaseOutStructure>().cast_mut();
    // SAFETY: every link of a chain starts with these fields.
    unsafe {
        while !link.is_null() && (*link).s_type != T::STRUCTURE_TYPE {
            link = (*link).p_next;
        }
    }
    link.cast()
}

fn input<T: TaggedStructure + Copy>(chain: *const c_void) -> Option<T> {
    // SAFETY: the tag names the type.
    unsafe { find::<T>(chain).as_ref().copied() }
}

fn output<T: TaggedStructure>(chain: *mut c_void, fill: impl FnOnce(&mut T)) {
    // SAFETY: the tag names the type, and an output chain may be written.
    if let Some(structure) = unsafe { find::<T>(chain).as_mut() } {
        fill(structure);
    }
}

extern "system" fn properties(mock: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceProperties) {
    let card = &state_of(mock).card;
    let limits = vk::PhysicalDeviceLimits::default()
        .buffer_image_granularity(card.granularity)
        .non_coherent_atom_size(card.atom)
        .max_memory_allocation_count(card.max_objects);
    let all = vk::PhysicalDeviceProperties::default().api_version(card.api_version);
    // SAFETY: see the module.
    unsafe { out.write(all.limits(limits)) };
}

extern "system" fn properties2(mock: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceProperties2) {
    properties(mock, &mut out.properties);
    output(
        out.p_next,
        |sizes: &mut vk::PhysicalDeviceMaintenance3Properties| {
            sizes.max_memory_allocation_size = state_of(mock).card.max_size;
        },
    );
}

extern "system" fn memory_properties(
    mock: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceMemoryProperties,
) {
    let card = &state_of(mock).card;
    let heaps = card
        .heaps
        .iter()
        .map(|&size| vk::MemoryHeap::default().size(size));
    let types = card
        .types
        .iter()
        .map(|&(heap_index, property_flags)| vk::MemoryType {
            property_flags,
            heap_index,
        });
    let all = vk::PhysicalDeviceMemoryProperties::default()
        .memory_heaps(&Vec::from_iter(heaps))
        .memory_types(&Vec::from_iter(types));
    // SAFETY: see the module.
    unsafe { out.write(all) };
}

extern "system" fn memory_properties2(
    mock: vk::PhysicalDevice,
    out: &mut vk::PhysicalDeviceMemoryProperties2,
) {
    memory_properties(mock, &mut out.memory_properties);
    output(
        out.p_next,
        |budgets: &mut vk::PhysicalDeviceMemoryBudgetPropertiesEXT| {
            let mut state = state_of(mock);
            let is_enabled = state.card.has_memory_budget;
            state.require(is_enabled, "budget extension");
            for heap in 0..state.card.heaps.len() {
                budgets.heap_budget[heap] = state.budgets[heap];
                budgets.heap_usage[heap] = state.held(heap as u32) + state.used_by_others[heap];
            }
        },
    );
}

extern "system" fn allocate(
    mock: vk::Device,
    info: &vk::MemoryAllocateInfo,
    _callbacks: *const c_void,
    out: *mut vk::DeviceMemory,
) -> vk::Result {
    let flags = input::<vk::MemoryAllocateFlagsInfo>(info.p_next)
        .unwrap_or_default()
        .flags;
    let dedication = input::<vk::MemoryDedicatedAllocateInfo>(info.p_next);
    let memory = Memory {
        size: info.allocation_size,
        memory_type: info.memory_type_index,
        owner: dedication.map(|to| to.buffer.as_raw() + to.image.as_raw()),
        has_device_address: flags.contains(vk::MemoryAllocateFlags::DEVICE_ADDRESS),
        ..Memory::default()
    };
    let Some(handle) = state_of(mock).allocate(memory) else {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    };
    // SAFETY: see the module.
    unsafe { out.write(Handle::from_raw(handle)) };
    vk::Result::SUCCESS
}

extern "system" fn free(mock: vk::Device, memory: vk::DeviceMemory, _callbacks: *const c_void) {
    state_of(mock).free(memory.as_raw());
}

extern "system" fn map(
    mock: vk::Device,
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
    _flags: vk::MemoryMapFlags,
    out: *mut *mut c_void,
) -> vk::Result {
    let mut state = state_of(mock);
    state.require(
        (offset, size) == (0, vk::WHOLE_SIZE),
        "the mock maps only the whole",
    );
    if state.fails_to_map {
        return vk::Result::ERROR_MEMORY_MAP_FAILED;
    }
    // SAFETY: see the module.
    unsafe { out.write(state.map(memory.as_raw()).cast()) };
    vk::Result::SUCCESS
}

extern "system" fn sync<const IS_FLUSH: bool>(
    mock: vk::Device,
    count: u32,
    ranges: *const vk::MappedMemoryRange,
) -> vk::Result {
    // SAFETY: see the module.
    for range in unsafe { std::slice::from_raw_parts(ranges, count as usize) } {
        let bytes = range.offset..range.offset + range.size;
        state_of(mock).sync(range.memory.as_raw(), bytes, IS_FLUSH);
    }
    vk::Result::SUCCESS
}

fn requirements(mock: vk::Device, resource: u64, out: &mut vk::MemoryRequirements2) {
    let resource = state_of(mock).resources[&resource];
    out.memory_requirements = resource.requirements;
    output(
        out.p_next,
        |wishes: &mut vk::MemoryDedicatedRequirements| {
            wishes.prefers_dedicated_allocation = resource.prefers_dedicated.into();
            wishes.requires_dedicated_allocation = resource.requires_dedicated.into();
        },
    );
}

extern "system" fn buffer_requirements(
    mock: vk::Device,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    requirements(mock, info.buffer.as_raw(), out);
}

extern "system" fn image_requirements(
    mock: vk::Device,
    info: &vk::ImageMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    requirements(mock, info.image.as_raw(), out);
}

extern "system" fn bind<R: Handle>(
    mock: vk::Device,
    resource: R,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    let interruption = state_of(mock).before_bind.take();
    interruption.into_iter().for_each(|run| run());
    let mut state = state_of(mock);
    if state.fails_to_bind {
        return vk::Result::ERROR_OUT_OF_HOST_MEMORY;
    }
    state.bind(resource.as_raw(), memory.as_raw(), offset);
    vk::Result::SUCCESS
}
