//! The CPU driver's device, with a count of the memory that is taken from it.

use ash::vk;
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

/// It lasts until the process ends.
pub struct Gpu {
    pub instance: ash::Instance,
    pub card: vk::PhysicalDevice,
    pub device: ash::Device,
    _library: ash::Entry,
}

struct Held {
    sizes: BTreeMap<vk::DeviceMemory, u64>,
    peak: u64,
}

static DRIVER: OnceLock<ash::DeviceFnV1_0> = OnceLock::new();
static HELD: Mutex<Held> = Mutex::new(Held {
    sizes: BTreeMap::new(),
    peak: 0,
});

pub fn peak_bytes() -> u64 {
    HELD.lock().unwrap().peak
}

pub fn open() -> &'static Gpu {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    // SAFETY: the calls need no extension or feature, and nothing is ever destroyed.
    unsafe {
        let library = ash::Entry::load().expect("libvulkan1 is installed");
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = library
            .create_instance(&info, None)
            .expect("mesa-vulkan-drivers is installed");
        let mut cards = instance.enumerate_physical_devices().into_iter().flatten();
        let kind = |card| instance.get_physical_device_properties(card).device_type;
        let card = (cards.find(|&card| kind(card) == vk::PhysicalDeviceType::CPU))
            .expect("mesa-vulkan-drivers is installed");
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let device = instance.create_device(card, &info, None).expect("a device");
        Box::leak(Box::new(Gpu {
            instance,
            card,
            device: counted(&device),
            _library: library,
        }))
    }
}

fn counted(device: &ash::Device) -> ash::Device {
    let functions = ash::DeviceFnV1_0 {
        allocate_memory,
        free_memory,
        ..DRIVER.get_or_init(|| device.fp_v1_0().clone()).clone()
    };
    ash::Device::from_parts_1_3(
        device.handle(),
        functions,
        device.fp_v1_1().clone(),
        device.fp_v1_2().clone(),
        device.fp_v1_3().clone(),
    )
}

unsafe extern "system" fn allocate_memory(
    device: vk::Device,
    info: *const vk::MemoryAllocateInfo,
    callbacks: *const vk::AllocationCallbacks,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: the arguments are those of the driver's function, which sets `memory` if it succeeds.
    unsafe {
        let result = (DRIVER.wait().allocate_memory)(device, info, callbacks, memory);
        if result == vk::Result::SUCCESS {
            let mut held = HELD.lock().unwrap();
            held.sizes.insert(*memory, (*info).allocation_size);
            held.peak = held.peak.max(held.sizes.values().sum());
        }
        result
    }
}

unsafe extern "system" fn free_memory(
    device: vk::Device,
    memory: vk::DeviceMemory,
    callbacks: *const vk::AllocationCallbacks,
) {
    HELD.lock().unwrap().sizes.remove(&memory);
    // SAFETY: the arguments are those of the driver's function.
    unsafe { (DRIVER.wait().free_memory)(device, memory, callbacks) }
}
