//! Vulkan's types under their C names, which the generated header then uses as they are.

use ash::vk;
pub use ash::vk::{
    Buffer as VkBuffer, Device as VkDevice, DeviceMemory as VkDeviceMemory,
    DeviceSize as VkDeviceSize, Image as VkImage, ImageTiling as VkImageTiling,
    Instance as VkInstance, MemoryRequirements as VkMemoryRequirements,
    PhysicalDevice as VkPhysicalDevice,
};

pub type VkBufferCreateInfo = vk::BufferCreateInfo<'static>;
pub type VkImageCreateInfo = vk::ImageCreateInfo<'static>;
pub type PFN_vkGetInstanceProcAddr = Option<vk::PFN_vkGetInstanceProcAddr>;
