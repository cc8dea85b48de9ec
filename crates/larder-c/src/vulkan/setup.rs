//! Making and ending the allocator, with Vulkan's functions loaded through the caller's.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use ::larder_vulkan::{Config, DeviceAllocator};
use ash::vk::{self, Handle};
use larder_sys::lock::Lock;

use super::names::*;
use super::{larder_vulkan, refused};
use crate::arguments::{self, Versioned, callback, invalid, required};
use crate::backing::past_limit;
use crate::status::*;
use crate::{object, pool_stats};

/// You have enabled `VK_EXT_memory_budget`, so the driver can be asked for budgets.
pub const LARDER_VULKAN_MEMORY_BUDGET: u32 = 1;
/// No memory object is created that would take its heap over budget.
pub const LARDER_VULKAN_STRICT_BUDGET: u32 = 2;
/// You have enabled `bufferDeviceAddress`, so all memory gets the allocation flag for it.
pub const LARDER_VULKAN_DEVICE_ADDRESS: u32 = 4;
/// You have enabled AMD's `deviceCoherentMemory`, so its types may be used as a last choice.
pub const LARDER_VULKAN_DEVICE_COHERENT_MEMORY: u32 = 8;

const ALL_FLAGS: u32 = 15;

/// Every function that the allocator calls. `ash` would abort at the call of one that is missing.
const NEEDED: [&CStr; 18] = [
    c"vkGetDeviceProcAddr",
    c"vkGetPhysicalDeviceProperties",
    c"vkGetPhysicalDeviceProperties2",
    c"vkGetPhysicalDeviceMemoryProperties",
    c"vkGetPhysicalDeviceMemoryProperties2",
    c"vkAllocateMemory",
    c"vkFreeMemory",
    c"vkMapMemory",
    c"vkFlushMappedMemoryRanges",
    c"vkInvalidateMappedMemoryRanges",
    c"vkGetBufferMemoryRequirements2",
    c"vkGetImageMemoryRequirements2",
    c"vkBindBufferMemory",
    c"vkBindImageMemory",
    c"vkCreateBuffer",
    c"vkDestroyBuffer",
    c"vkCreateImage",
    c"vkDestroyImage",
];

/// The device that an allocator serves, and its settings. The function and the handles are required.
#[repr(C)]
pub struct larder_vulkan_options {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// Your `vkGetInstanceProcAddr`, through which Larder finds every other function.
    pub get_instance_proc_addr: PFN_vkGetInstanceProcAddr,
    /// An instance that was created for Vulkan 1.1 or later.
    pub instance: VkInstance,
    /// The physical device that `device` was created from.
    pub physical_device: VkPhysicalDevice,
    /// The device, which must outlive the allocator, as must the instance.
    pub device: VkDevice,
    /// The name under which the tracker shows it, or null for it not to be shown.
    pub name: *const c_char,
    /// The most that may be held of each of the first heaps, or `VK_WHOLE_SIZE` for no limit.
    pub heap_limits: *const VkDeviceSize,
    /// How many limits there are. With 0, `heap_limits` may be null.
    pub heap_limit_count: usize,
    /// Any of the flags at the top of this header.
    pub flags: u32,
    /// The most memory objects that may be held, or 0 for as many as the device allows.
    pub allocation_limit: u32,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers and nullable pointers.
unsafe impl Versioned for larder_vulkan_options {}

impl larder_vulkan_options {
    /// # Safety
    ///
    /// The limits are null, or as many as the options say.
    unsafe fn config(&self) -> Outcome<Config> {
        let (flags, count) = (self.flags, self.heap_limit_count);
        if flags & !ALL_FLAGS != 0 {
            return Err(invalid(format_args!("the flags {flags:#x} are unknown")));
        }
        if count > vk::MAX_MEMORY_HEAPS {
            return Err(invalid(format_args!("no device has {count} heaps")));
        }
        let mut config = Config::new()
            .with_memory_budget(flags & LARDER_VULKAN_MEMORY_BUDGET != 0)
            .with_strict_budget(flags & LARDER_VULKAN_STRICT_BUDGET != 0)
            .with_device_address(flags & LARDER_VULKAN_DEVICE_ADDRESS != 0)
            .with_device_coherent_memory(flags & LARDER_VULKAN_DEVICE_COHERENT_MEMORY != 0);
        if self.allocation_limit > 0 {
            config = config.with_allocation_limit(self.allocation_limit);
        }
        for heap in 0..count {
            let limits = required(self.heap_limits, "options->heap_limits")?;
            // SAFETY: passed on to the caller.
            match unsafe { limits.add(heap).read() } {
                vk::WHOLE_SIZE => {}
                bytes => config = config.with_heap_limit(heap as u32, bytes),
            }
        }
        Ok(config)
    }

    /// # Safety
    ///
    /// The function and the handles are null, or what their types say.
    unsafe fn load(&self) -> Outcome<(ash::Instance, ash::Device)> {
        let name = "options->get_instance_proc_addr";
        let in_instance = callback(self.get_instance_proc_addr, name)?;
        for (is_null, name) in [
            (self.instance.is_null(), "instance"),
            (self.physical_device.is_null(), "physical_device"),
            (self.device.is_null(), "device"),
        ] {
            if is_null {
                return Err(invalid(format_args!("`options->{name}` is null")));
            }
        }
        // SAFETY: passed on to the caller. Each table's functions are found by their names.
        unsafe {
            let instance = load_table(
                |name| in_instance(self.instance, name.as_ptr()),
                |find| ash::Instance::load_with(find, self.instance),
            )?;
            let device = load_table(
                |name| instance.get_device_proc_addr(self.device, name.as_ptr()),
                |find| ash::Device::load_with(find, self.device),
            )?;
            Ok((instance, device))
        }
    }
}

/// Fills a table through `find`, and refuses it if a needed function is missing.
fn load_table<T>(
    find: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
    fill: impl FnOnce(&mut dyn FnMut(&CStr) -> *const c_void) -> T,
) -> Outcome<T> {
    let mut missing = None;
    let table = fill(&mut |name| match find(name) {
        Some(function) => function as *const c_void,
        None => {
            missing = missing.or(NEEDED.into_iter().find(|&needed| needed == name));
            ptr::null()
        }
    });
    let Some(name) = missing else {
        return Ok(table);
    };
    let cause = format_args!("cannot find {name:?}: the instance and device need Vulkan 1.1");
    Err(fail(LARDER_UNSUPPORTED, cause))
}

/// Makes an allocator for a device. It takes no device memory until it is asked for some.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_create(
    options: *const larder_vulkan_options,
) -> *mut larder_vulkan {
    // SAFETY: C's contract.
    or_null(|| unsafe {
        let options = arguments::read(options, "options")?;
        let (instance, device) = options.load()?;
        let memory = past_limit(|| {
            let (card, config) = (options.physical_device, options.config()?);
            DeviceAllocator::new(&instance, card, &device, config).map_err(refused)
        })?;
        object::create(larder_vulkan {
            memory,
            device,
            has_device_address: options.flags & LARDER_VULKAN_DEVICE_ADDRESS != 0,
            moves: Lock::new(Vec::new()),
            deferred: Lock::new(Default::default()),
            shown: pool_stats::show(options.name)?,
        })
    })
}

/// Frees all the allocator's memory, and destroys the buffers and images that wait for a fence. The
/// GPU must have finished with them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_destroy(vulkan: *mut larder_vulkan) -> larder_status {
    // SAFETY: C's contract.
    object::unless_null(vulkan, || unsafe {
        let vulkan = object::destroy(vulkan)?;
        vulkan.publish();
        vulkan.destroy_deferred(u64::MAX);
        Ok(())
    })
}
