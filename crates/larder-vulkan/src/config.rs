//! What the user says about the device, and the limits that the user sets.

use std::collections::BTreeMap;

/// The settings of a [`DeviceAllocator`](crate::DeviceAllocator).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Config {
    pub(crate) memory_budget: bool,
    pub(crate) strict_budget: bool,
    pub(crate) device_address: bool,
    pub(crate) device_coherent_memory: bool,
    pub(crate) allocation_limit: Option<u32>,
    pub(crate) heap_limits: BTreeMap<u32, u64>,
}

impl Config {
    /// For a device with no optional feature enabled, and with no limits but the device's.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether `VK_EXT_memory_budget` is enabled, so that the driver can be asked for budgets.
    pub fn with_memory_budget(mut self, is_enabled: bool) -> Self {
        self.memory_budget = is_enabled;
        self
    }

    /// Says whether a heap's budget is a limit. By default it is only reported, since it is an
    /// estimate, and the driver decides whether a heap has room.
    pub fn with_strict_budget(mut self, is_strict: bool) -> Self {
        self.strict_budget = is_strict;
        self
    }

    /// Says whether the `bufferDeviceAddress` feature is enabled. If so, all memory is allocated with
    /// the flag that buffers with a device address need.
    pub fn with_device_address(mut self, is_enabled: bool) -> Self {
        self.device_address = is_enabled;
        self
    }

    /// Says whether AMD's `deviceCoherentMemory` feature is enabled. If so, its slow memory types are
    /// the last choice; otherwise they are never used.
    pub fn with_device_coherent_memory(mut self, is_enabled: bool) -> Self {
        self.device_coherent_memory = is_enabled;
        self
    }

    /// Never holds more than `bytes` of a heap. This caps the heap's budget, and without the budget
    /// extension it replaces the default of four fifths of the heap.
    pub fn with_heap_limit(mut self, heap: u32, bytes: u64) -> Self {
        self.heap_limits.insert(heap, bytes);
        self
    }

    /// Holds at most `count` memory objects, to leave some of `maxMemoryAllocationCount` to other code.
    pub fn with_allocation_limit(mut self, count: u32) -> Self {
        self.allocation_limit = Some(count);
        self
    }
}
