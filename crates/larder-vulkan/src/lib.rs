//! Vulkan device memory for buffers and images, on [`ash`] and Larder's range allocator.
//!
//! ```no_run
//! use ash::vk;
//! use larder_vulkan::{Config, DeviceAllocator, Usage};
//!
//! # fn frame(instance: &ash::Instance, card: vk::PhysicalDevice, device: &ash::Device, staging: vk::Buffer)
//! # -> Result<(), larder_vulkan::Error> {
//! // SAFETY: the device outlives the allocator, and memory is freed only when the GPU is done with it.
//! let memory = unsafe { DeviceAllocator::new(instance, card, device, Config::new())? };
//! // SAFETY: the buffer is this device's, and has no memory yet.
//! let (allocation, _) = unsafe { memory.bind_buffer(staging, Usage::Upload)? };
//! memory.write(allocation, 0, b"vertices")?;
//!
//! memory.free_after(allocation, 7)?; // The GPU reads it in frame 7.
//! memory.retire(7); // Frame 7's fence has been signalled.
//! # Ok(())
//! # }
//! ```

mod allocator;
mod config;
mod driver;
mod error;
mod heaps;
mod memory_types;
mod placement;
mod pool;
mod pools;
mod request;

pub use allocator::{DeviceAllocator, Move};
pub use config::Config;
pub use error::Error;
pub use heaps::DeviceHeapStats;
pub use larder_core::{BlockState, CheckError, PoolStats, Watch};
pub use placement::{Allocation, Placement};
pub use request::{Tiling, Usage};

/// Another name for [`DeviceHeapStats`], which unlike this one can be imported beside `larder::HeapStats`.
pub type HeapStats = DeviceHeapStats;
