//! What the allocator holds of each heap, and what it may hold.

use ash::vk;

use crate::{Config, Error};

/// The figures of one of the device's heaps, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceHeapStats {
    /// The heap's size.
    pub size: u64,
    /// An estimate of the most that the allocator should hold now. It can be less than `held`.
    pub budget: u64,
    /// The size of the allocator's memory objects.
    pub held: u64,
    /// The most that `held` has been.
    pub peak: u64,
}

struct Heap {
    size: u64,
    limit: Option<u64>,
    held: u64,
    peak: u64,
}

/// What `VK_EXT_memory_budget` says, if it is enabled.
pub(crate) type Reported = Option<vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'static>>;

/// Counts memory objects and their bytes.
pub(crate) struct Ledger {
    heaps: Vec<Heap>,
    objects: u32,
    max_objects: u32,
    is_strict: bool,
}

impl Ledger {
    pub(crate) fn new(
        heaps: &[vk::MemoryHeap],
        max_objects: u32,
        config: &Config,
    ) -> Result<Self, Error> {
        if let Some((&heap, _)) = config.heap_limits.range(heaps.len() as u32..).next() {
            return Err(Error::NoSuchHeap(heap));
        }
        let heaps = heaps.iter().zip(0..).map(|(heap, index)| Heap {
            size: heap.size,
            limit: config.heap_limits.get(&index).copied(),
            held: 0,
            peak: 0,
        });
        Ok(Self {
            heaps: heaps.collect(),
            objects: 0,
            is_strict: config.strict_budget,
            max_objects: max_objects.min(config.allocation_limit.unwrap_or(u32::MAX)),
        })
    }

    pub(crate) fn heap_count(&self) -> u32 {
        self.heaps.len() as u32
    }

    pub(crate) fn objects(&self) -> u32 {
        self.objects
    }

    /// The last quarter of the count is kept for chunks, and for what cannot go in one.
    pub(crate) fn has_objects_to_spare(&self) -> bool {
        self.objects < self.max_objects - self.max_objects / 4
    }

    /// What no budget of a heap exceeds.
    pub(crate) fn ceiling(&self, heap: u32) -> u64 {
        let heap = &self.heaps[heap as usize];
        heap.limit.map_or(heap.size, |limit| limit.min(heap.size))
    }

    pub(crate) fn stats(&self, index: u32, reported: &Reported) -> DeviceHeapStats {
        let at = index as usize;
        let heap = &self.heaps[at];
        let budget = match reported {
            // Some drivers report a budget of zero, which means nothing.
            Some(reported) if reported.heap_budget[at] > 0 => {
                let used_by_others = reported.heap_usage[at].saturating_sub(heap.held);
                (reported.heap_budget[at].min(heap.size)).saturating_sub(used_by_others)
            }
            _ => heap.limit.unwrap_or(heap.size - heap.size / 5),
        };
        DeviceHeapStats {
            size: heap.size,
            budget: budget.min(self.ceiling(index)),
            held: heap.held,
            peak: heap.peak,
        }
    }

    /// Whether the driver may be asked for one more memory object.
    pub(crate) fn admit(
        &self,
        heap: u32,
        size: u64,
        reported: impl FnOnce() -> Reported,
    ) -> Result<(), Error> {
        let held = self.heaps[heap as usize].held;
        let budget = match self.is_strict {
            true => self.stats(heap, &reported()).budget,
            false => self.ceiling(heap),
        };
        if size > budget.saturating_sub(held) {
            Err(Error::OverBudget {
                heap,
                size,
                held,
                budget,
            })
        } else if self.objects >= self.max_objects {
            Err(Error::TooManyAllocations(self.max_objects))
        } else {
            Ok(())
        }
    }

    pub(crate) fn add(&mut self, heap: u32, size: u64) {
        let heap = &mut self.heaps[heap as usize];
        heap.held += size;
        heap.peak = heap.peak.max(heap.held);
        self.objects += 1;
    }

    pub(crate) fn remove(&mut self, heap: u32, size: u64) {
        self.heaps[heap as usize].held -= size;
        self.objects -= 1;
    }
}
