//! A Vulkan device with the validation layer on, and one queue.

use std::error::Error;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use ash::{ext, vk};
use larder_vulkan::{Config, DeviceAllocator};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Messages = Mutex<Vec<String>>;

pub struct Gpu {
    pub device: ash::Device,
    pub memory: DeviceAllocator,
    queue: vk::Queue,
    pool: vk::CommandPool,
}

/// Runs `work` on the first device, and fails if the validation layer says anything, as it does of
/// whatever is left undestroyed.
pub fn validated<T>(work: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
    let messages = Arc::new(Messages::default());
    let mut listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(
            vk::DebugUtilsMessageSeverityFlagsEXT::WARNING
                | vk::DebugUtilsMessageSeverityFlagsEXT::ERROR,
        )
        .message_type(
            vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION
                | vk::DebugUtilsMessageTypeFlagsEXT::PERFORMANCE,
        )
        .pfn_user_callback(Some(note))
        .user_data(Arc::as_ptr(&messages).cast_mut().cast());
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
    let extensions = [
        ext::debug_utils::NAME.as_ptr(),
        ext::validation_features::NAME.as_ptr(),
    ];
    let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
    let mut features = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
    let messenger_info = listener;
    let info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_layer_names(&layers)
        .enabled_extension_names(&extensions)
        .push_next(&mut features)
        .push_next(&mut listener);

    // SAFETY: each object is destroyed after its last use, and before its parent and `messages`.
    let outcome = unsafe {
        let entry = ash::Entry::load()?;
        let instance = (entry.create_instance(&info, None))
            .map_err(|error| format!("no Vulkan driver with the validation layer: {error}"))?;
        let debug = ext::debug_utils::Instance::new(&entry, &instance);
        let messenger = debug.create_debug_utils_messenger(&messenger_info, None)?;
        let outcome = on_device(&instance, work);
        debug.destroy_debug_utils_messenger(messenger, None);
        instance.destroy_instance(None);
        outcome
    };
    let messages = messages.lock().unwrap();
    match (outcome, messages.first()) {
        (Ok(_), Some(first)) => {
            Err(format!("{} validation messages: {first}", messages.len()).into())
        }
        (outcome, _) => outcome,
    }
}

unsafe extern "system" fn note(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes a valid message, and the pointer that `validated` gave it.
    let (text, messages) = unsafe { ((*data).message_as_c_str(), &*messages.cast::<Messages>()) };
    (messages.lock().unwrap()).push(text.unwrap_or_default().to_string_lossy().into());
    vk::FALSE
}

fn on_device<T>(instance: &ash::Instance, work: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
    // SAFETY: as in `validated`. The allocator is told of the one feature, and goes when the GPU is idle.
    unsafe {
        let card = *(instance.enumerate_physical_devices()?.first()).ok_or("no Vulkan device")?;
        let families = instance.get_physical_device_queue_family_properties(card);
        let family = (families.iter())
            .position(|family| family.queue_flags.contains(vk::QueueFlags::GRAPHICS))
            .ok_or("no graphics queue")? as u32;
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let mut features =
            vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .push_next(&mut features);
        let device = instance.create_device(card, &info, None)?;
        let pool_info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let config = Config::new().with_device_address(true);
        let gpu = Gpu {
            memory: DeviceAllocator::new(instance, card, &device, config)?,
            queue: device.get_device_queue(family, 0),
            pool: device.create_command_pool(&pool_info, None)?,
            device: device.clone(),
        };
        let outcome = work(&gpu);
        device.device_wait_idle()?;
        device.destroy_command_pool(gpu.pool, None);
        drop(gpu);
        device.destroy_device(None);
        outcome
    }
}

impl Gpu {
    /// Queues the transfers that `record` records. Later transfers and the host see what they write.
    ///
    /// # Safety
    ///
    /// What the commands use lasts until [`Self::wait`], and no other thread uses the queue.
    pub unsafe fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> Result<()> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let device = &self.device;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        let written = [vk::MemoryBarrier::default()
            .src_access_mask(Access::TRANSFER_WRITE)
            .dst_access_mask(Access::TRANSFER_READ | Access::TRANSFER_WRITE | Access::HOST_READ)];
        let (before, after) = (Stage::TRANSFER, Stage::TRANSFER | Stage::HOST);
        // SAFETY: the caller's promise.
        unsafe {
            let commands = device.allocate_command_buffers(&info)?;
            device.begin_command_buffer(commands[0], &Default::default())?;
            record(commands[0]);
            device.cmd_pipeline_barrier(
                commands[0],
                before,
                after,
                Default::default(),
                &written,
                &[],
                &[],
            );
            device.end_command_buffer(commands[0])?;
            let batch = vk::SubmitInfo::default().command_buffers(&commands);
            Ok(device.queue_submit(self.queue, &[batch], vk::Fence::null())?)
        }
    }

    /// Waits for all that has been submitted.
    ///
    /// # Safety
    ///
    /// No other thread uses the queue.
    pub unsafe fn wait(&self) -> Result<()> {
        // SAFETY: the caller's promise, and an idle queue uses no command buffer.
        unsafe {
            self.device.queue_wait_idle(self.queue)?;
            Ok(self
                .device
                .reset_command_pool(self.pool, Default::default())?)
        }
    }
}
