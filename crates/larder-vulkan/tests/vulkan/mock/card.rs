//! What the mock cards say of themselves.

use ash::vk::MemoryPropertyFlags as Flags;

use crate::{KIB, MIB};

pub const LOCAL: Flags = Flags::DEVICE_LOCAL;
pub const VISIBLE: Flags = Flags::HOST_VISIBLE;
pub const COHERENT: Flags = Flags::HOST_COHERENT;
pub const CACHED: Flags = Flags::HOST_CACHED;

#[derive(Clone)]
pub struct Card {
    pub api_version: u32,
    pub heaps: Vec<u64>,
    /// Each type's heap and flags.
    pub types: Vec<(u32, Flags)>,
    pub granularity: u64,
    pub atom: u64,
    pub max_objects: u32,
    pub max_size: u64,
    pub has_memory_budget: bool,
    pub has_device_address: bool,
    pub has_device_coherent_memory: bool,
}

impl Card {
    /// Video memory, system memory, and a small window of the first that the host can reach.
    pub fn discrete() -> Self {
        Self {
            api_version: ash::vk::API_VERSION_1_2,
            heaps: vec![1000 * MIB, 2000 * MIB, 256 * MIB],
            types: vec![
                (1, Flags::empty()),
                (0, LOCAL),
                (1, VISIBLE | COHERENT),
                (1, VISIBLE | COHERENT | CACHED),
                (2, LOCAL | VISIBLE | COHERENT),
            ],
            granularity: KIB,
            atom: 64,
            max_objects: 4096,
            max_size: 1536 * MIB,
            has_memory_budget: false,
            has_device_address: false,
            has_device_coherent_memory: false,
        }
    }

    /// One heap, whose cached type is not coherent.
    pub fn integrated() -> Self {
        Self {
            heaps: vec![1000 * MIB],
            types: vec![
                (0, LOCAL | Flags::LAZILY_ALLOCATED),
                (0, LOCAL | Flags::PROTECTED),
                (0, LOCAL),
                (0, LOCAL | VISIBLE | COHERENT),
                (0, LOCAL | VISIBLE | CACHED),
            ],
            granularity: 1,
            atom: 256,
            ..Self::discrete()
        }
    }
}
