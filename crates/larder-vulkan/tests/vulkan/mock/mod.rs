//! An allocator on a mock driver, which fails the test if a rule is broken or memory is leaked.

mod card;
mod entry;
mod state;

use std::ops::Deref;
use std::sync::MutexGuard;

use ash::vk::{self, Handle};
use larder_vulkan::{Allocation, Config, DeviceAllocator, Error, Placement, Tiling, Usage};

pub use card::{CACHED, Card, LOCAL, VISIBLE};
pub use state::{Memory, Resource, State};

pub type Placed = Result<(Allocation, Placement), Error>;

pub struct Mock {
    allocator: Option<DeviceAllocator>,
    device: vk::Device,
}

impl Mock {
    pub fn new(card: Card) -> Self {
        Self::with(card, Config::new()).unwrap()
    }

    pub fn with(card: Card, config: Config) -> Result<Self, Error> {
        let config = config
            .with_memory_budget(card.has_memory_budget)
            .with_device_address(card.has_device_address)
            .with_device_coherent_memory(card.has_device_coherent_memory);
        let handle = entry::register(State::new(card));
        // SAFETY: the entry points have Vulkan's signatures, and their mock lives for good.
        let allocator = unsafe {
            let instance = ash::Instance::load_with(entry::load, Handle::from_raw(handle));
            let device = ash::Device::load_with(entry::load, Handle::from_raw(handle));
            DeviceAllocator::new(&instance, Handle::from_raw(handle), &device, config)?
        };
        Ok(Self {
            allocator: Some(allocator),
            device: Handle::from_raw(handle),
        })
    }

    pub fn driver(&self) -> MutexGuard<'static, State> {
        entry::state_of(self.device)
    }

    pub fn objects(&self) -> usize {
        self.driver().memories.len()
    }

    /// Memory of any type, for no resource.
    pub fn alloc(&self, size: u64, usage: Usage) -> Placed {
        self.try_alloc(buffer(size, 1).requirements, Tiling::Linear, usage)
    }

    pub fn type_for(&self, usage: Usage, type_bits: u32) -> Result<u32, Error> {
        let needs = buffer(100, 4).requirements.memory_type_bits(type_bits);
        Ok(self
            .try_alloc(needs, Tiling::Linear, usage)?
            .1
            .memory_type())
    }

    /// Returns its handle.
    pub fn create(&self, resource: Resource) -> u64 {
        let mut driver = self.driver();
        let handle = driver.new_handle();
        driver.resources.insert(handle, resource);
        handle
    }

    pub fn bind(&self, handle: u64, usage: Usage) -> Placed {
        let is_optimal = self.driver().resources[&handle].is_optimal;
        // SAFETY: the mock only records misuse.
        unsafe {
            match is_optimal {
                true => self.bind_image(Handle::from_raw(handle), vk::ImageTiling::OPTIMAL, usage),
                false => self.bind_buffer(Handle::from_raw(handle), usage),
            }
        }
    }

    /// Creates a resource and binds it.
    pub fn add(&self, resource: Resource, usage: Usage) -> Placed {
        self.bind(self.create(resource), usage)
    }

    /// What the GPU sees there.
    pub fn gpu_read(&self, at: Placement) -> Vec<u8> {
        let mut driver = self.driver();
        let start = driver
            .memory(at.memory().as_raw())
            .contents_at(at.offset(), at.size());
        // SAFETY: the memory holds that many bytes.
        unsafe { std::slice::from_raw_parts(start, at.size() as usize) }.to_vec()
    }

    pub fn gpu_write(&self, at: Placement, bytes: &[u8]) {
        let mut driver = self.driver();
        let start = driver
            .memory(at.memory().as_raw())
            .contents_at(at.offset(), bytes.len() as u64);
        // SAFETY: the memory holds that many bytes.
        unsafe { start.copy_from(bytes.as_ptr(), bytes.len()) };
    }
}

impl Deref for Mock {
    type Target = DeviceAllocator;

    fn deref(&self) -> &DeviceAllocator {
        self.allocator.as_ref().unwrap()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.check().unwrap();
            self.allocator = None;
            assert_eq!(self.driver().faults, [""; 0], "broken rules");
            assert_eq!(self.objects(), 0, "leaked memory objects");
        }
    }
}

pub fn buffer(size: u64, alignment: u64) -> Resource {
    Resource {
        requirements: vk::MemoryRequirements {
            size,
            alignment,
            memory_type_bits: u32::MAX,
        },
        ..Resource::default()
    }
}

pub fn image(size: u64, alignment: u64) -> Resource {
    Resource {
        is_optimal: true,
        ..buffer(size, alignment)
    }
}

#[test]
fn the_mock_notices_broken_rules() {
    let mut state = State::new(Card {
        max_objects: 1,
        ..Card::discrete()
    });
    let memory = || Memory {
        size: 4096,
        memory_type: 2,
        ..Memory::default()
    };
    let first = state.allocate(memory()).unwrap();
    state.allocate(memory());
    state.map(first);
    state.map(first);
    state.sync(first, 0..100, true);
    let demanding = Resource {
        requires_dedicated: true,
        has_device_address: true,
        ..image(100, 4)
    };
    state
        .resources
        .extend([(10, buffer(100, 4)), (11, demanding)]);
    state.bind(10, first, 0);
    state.bind(11, first, 512);
    state.memory(first).jobs = 1;
    state.free(first);
    let expected = [
        "allocation count",
        "mapped once",
        "whole atoms",
        "dedicated",
        "address flag",
        "no shared byte or page",
        "freed once, when idle",
    ];
    assert_eq!(state.faults, expected);
}
