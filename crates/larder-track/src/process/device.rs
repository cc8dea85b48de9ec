//! The memory of graphics devices, as the hooks of `larder run` report it.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use larder_capture::AreaKind;
use larder_capture::units::Size;

use super::ledger::Ledger;
use super::{book, book_with_stack};

/// Further heaps share one name.
const HEAPS: usize = 64;

pub(super) static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// What a driver says of a device.
pub struct Description<'a> {
    pub name: &'a str,
    /// It runs on the processor, and takes its memory from the process.
    pub is_software: bool,
    /// By memory type, the index of its heap.
    pub heap_of_type: &'a dyn Fn(u32) -> Option<Heap>,
}

#[derive(Clone, Copy)]
pub struct Heap {
    pub index: u32,
    pub bytes: u64,
    pub is_device_local: bool,
}

struct Device {
    is_software: bool,
    /// By memory type, the owner that stands for its heap.
    heaps: Vec<u32>,
}

struct Allocation {
    owners: [u32; 2],
    bytes: i64,
}

pub(super) struct Devices {
    open: BTreeMap<usize, Device>,
    heaps: BTreeMap<String, u32>,
    /// By device and handle.
    allocations: BTreeMap<(usize, u64), Allocation>,
}

impl Devices {
    pub(super) const fn new() -> Self {
        Self {
            open: BTreeMap::new(),
            heaps: BTreeMap::new(),
            allocations: BTreeMap::new(),
        }
    }
}

impl Ledger {
    fn heap(&mut self, mut name: String) -> u32 {
        if self.devices.heaps.len() >= HEAPS && !self.devices.heaps.contains_key(&name) {
            name = "(other heaps)".into();
        }
        self.devices.heaps.get(&name).copied().unwrap_or_else(|| {
            let id = self.add_owner(AreaKind::DeviceHeap, name.clone(), &[]);
            self.devices.heaps.insert(name, id);
            id
        })
    }

    fn free(&mut self, key: (usize, u64)) {
        if let Some(Allocation { owners, bytes }) = self.devices.allocations.remove(&key) {
            owners.into_iter().for_each(|id| self.count(id, -bytes, -1));
        }
    }
}

/// Promises that the calls below will be made.
pub fn watch() {
    IS_WATCHED.store(true, Relaxed);
}

/// Whether those calls have any effect.
pub fn is_recorded() -> bool {
    super::IS_ON.load(Relaxed)
}

pub fn created(device: usize, description: &Description) {
    book(|ledger| {
        let name = |heap: Heap| {
            let place = if heap.is_device_local {
                "device-local"
            } else {
                "host"
            };
            let (device, size) = (description.name, Size(heap.bytes));
            format!("{device}, heap {} ({size}, {place})", heap.index)
        };
        let heaps = (0..32).map_while(description.heap_of_type);
        let heaps = heaps.map(|heap| ledger.heap(name(heap))).collect();
        let is_software = description.is_software;
        ledger
            .devices
            .open
            .insert(device, Device { is_software, heaps });
    });
}

/// Whatever the program has not freed goes with its device.
pub fn destroyed(device: usize) {
    book(|ledger| {
        ledger.devices.open.remove(&device);
        let own = (device, 0)..=(device, u64::MAX);
        while let Some((&key, _)) = ledger.devices.allocations.range(own.clone()).next() {
            ledger.free(key);
        }
    });
}

/// `is_imported` says that the memory is some of the process's own.
#[inline(always)]
pub fn allocated(device: usize, handle: u64, memory_type: u32, bytes: u64, is_imported: bool) {
    book_with_stack(true, &mut |ledger, stack| {
        let known = ledger.devices.open.get(&device);
        let kind = match is_imported || known.is_some_and(|it| it.is_software) {
            true => AreaKind::SoftwareDevice,
            false => AreaKind::Device,
        };
        let heap = known.and_then(|it| it.heaps.get(memory_type as usize).copied());
        let heap = heap.unwrap_or_else(|| ledger.heap(format!("memory type {memory_type}")));
        let owners = [heap, ledger.owner(kind, Some(heap), stack)];
        let bytes = bytes.min(i64::MAX as u64) as i64;
        ledger.free((device, handle));
        owners.into_iter().for_each(|id| ledger.count(id, bytes, 1));
        (ledger.devices.allocations).insert((device, handle), Allocation { owners, bytes });
    });
}

/// Comes before the driver's call, after which another thread may get the same handle.
pub fn freed(device: usize, handle: u64) {
    book(|ledger| ledger.free((device, handle)));
}
