//! Who owns the resident memory outside the heap, and the memory of graphics devices.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::owners::{resident_at, sum};
use super::wrappers::users_word;
use super::{Analysis, Origin, Resident, StackFrame, stack};
use crate::{Area, AreaKind, AreaRow, Capture, names};

/// The resident memory of the whole process, at the moment of [`Report::resident`](crate::Report).
/// The parts and `unexplained_bytes` add up to `resident_bytes`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ProcessMemory {
    /// When it was sampled.
    pub time_us: u64,
    /// The kernel's figure.
    pub resident_bytes: u64,
    /// The peak fell between two measurements, and its parts are worked out from both.
    pub estimated: bool,
    /// In the heap: live blocks, and what the allocator keeps.
    pub heap_bytes: u64,
    /// The tracker's own.
    pub tracker_bytes: u64,
    /// In the program's own mappings, named or not.
    pub mapping_bytes: u64,
    /// In the threads' stacks.
    pub stack_bytes: u64,
    /// How many stacks there were, with those that the C library keeps for reuse.
    pub stack_count: u64,
    /// In the modules' code and constants.
    pub code_bytes: u64,
    /// In the modules' variables.
    pub data_bytes: u64,
    /// In mapped files.
    pub file_bytes: u64,
    /// The kernel's figure less all the parts, which are measured one by one.
    pub unexplained_bytes: i64,
    /// The modules with the most.
    pub modules: Vec<ModuleSummary>,
    /// The files with the most.
    pub files: Vec<FileSummary>,
}

/// What was resident of an executable or library.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ModuleSummary {
    /// Where it was loaded from.
    pub path: String,
    /// Of its code and constants.
    pub code_bytes: u64,
    /// Of its variables.
    pub data_bytes: u64,
}

/// What was resident of a mapped file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileSummary {
    /// Its path. It is empty for files that were unmapped before they were measured.
    pub path: String,
    /// Its resident bytes.
    pub resident_bytes: u64,
    /// Where it was mapped.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The memory that the program mapped from one stack.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MappingSummary {
    /// What was resident at the moment of [`ProcessMemory`].
    pub resident_bytes: u64,
    /// What was mapped at the end. Addresses that were reserved or decommitted do not count.
    pub live_bytes: u64,
    /// How many mappings that was.
    pub live_mappings: u64,
    /// The most that was mapped at once.
    pub peak_bytes: u64,
    /// Where it was mapped. The row of what no call was seen to map has no stack, and only
    /// `resident_bytes`.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The memory that the program allocated from graphics devices.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeviceMemory {
    /// The heaps that were used, the highest peak first.
    pub heaps: Vec<DeviceUsage>,
    /// The stacks with the highest peaks, in each of those heaps.
    pub callers: Vec<DeviceCaller>,
}

/// What was allocated from one heap of a device.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceUsage {
    /// The heap's name.
    pub heap: String,
    /// Bytes allocated and not freed at the end.
    pub live_bytes: u64,
    /// How many allocations that was.
    pub live_allocations: u64,
    /// The most bytes at once.
    pub peak_bytes: u64,
    /// The driver takes this memory from the process, so it is in the other figures already.
    pub in_process: bool,
}

/// What one stack allocated from one heap of a device.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceCaller {
    /// Its figures.
    #[serde(flatten)]
    pub usage: DeviceUsage,
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
}

fn is_wrapper(capture: &Capture, call: &StackFrame) -> bool {
    let path = call.function.as_deref().map(names::function_path);
    let (file, module) = (call.file.as_deref(), call.module.as_deref());
    users_word(&capture.wrappers, path.as_deref(), file, module)
        .unwrap_or_else(|| call.names().is_wrapper())
}

/// Where an area comes from: its stack's first call that is no wrapper by name.
pub(super) fn origin(capture: &Capture, area: &Area) -> Origin {
    let mut wrappers = stack::resolve(capture, area.stack.iter().copied());
    let caller = wrappers.iter().position(|it| !is_wrapper(capture, it));
    let mut origin = Origin::of_category(match area.kind {
        AreaKind::Mapping | AreaKind::Unnamed => "mappings",
        AreaKind::Block if !area.name.is_empty() => &area.name,
        AreaKind::Block => "heap",
        AreaKind::Unknown => "other memory",
        AreaKind::File => "mapped files",
        AreaKind::Stacks => "thread stacks",
        AreaKind::Code | AreaKind::Data => "static data",
        AreaKind::DeviceHeap | AreaKind::Device | AreaKind::SoftwareDevice => "device memory",
    });
    origin.stack = wrappers.split_off(caller.unwrap_or(0));
    origin.via = wrappers.pop().map(|call| call.name());
    origin.site_count = usize::from(!origin.stack.is_empty());
    origin.caller = match (origin.stack.first(), area.kind) {
        (Some(call), _) => call.to_string(),
        (None, AreaKind::Unnamed) => "(unnamed)".into(),
        (None, AreaKind::Block) => "(a large block that is being filled)".into(),
        (None, AreaKind::Stacks) => "(threads that were started)".into(),
        (None, AreaKind::Code | AreaKind::Data) => format!("(variables of {})", area.name),
        (None, _) => origin.caller,
    };
    origin
}

/// The `top` items with the highest keys, without those whose key is the default.
fn highest<T, K: Ord + Default>(
    items: impl Iterator<Item = T>,
    top: usize,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut items = Vec::from_iter(items.filter(|it| key(it) > K::default()));
    items.sort_by_key(|it| Reverse(key(it)));
    items.truncate(top);
    items
}

impl Analysis<'_> {
    /// None if the capture does not say who owns the memory outside the heap.
    pub(crate) fn process_memory(&self, moment: &Resident, top: usize) -> Option<ProcessMemory> {
        let areas = self.capture.areas();
        let (rows, estimated) = resident_at(areas, moment)?;
        let of = |kinds: &'static [AreaKind]| {
            (areas.list.iter().zip(&rows)).filter(|(area, _)| kinds.contains(&area.kind))
        };
        let bytes = |kinds| sum(of(kinds).map(|(_, row)| row));
        let mut modules = BTreeMap::<&str, ModuleSummary>::new();
        for (area, row) in of(&[AreaKind::Code, AreaKind::Data]) {
            let module = modules.entry(&area.name).or_default();
            module.path.clone_from(&area.name);
            match area.kind {
                AreaKind::Code => module.code_bytes = row.bytes,
                _ => module.data_bytes = row.bytes,
            }
        }
        let file = |(area, row): (&Area, &AreaRow)| FileSummary {
            path: area.name.clone(),
            resident_bytes: row.bytes,
            origin: origin(self.capture, area),
        };
        let files = highest(of(&[AreaKind::File]), top, |(_, row)| row.bytes);
        Some(ProcessMemory {
            time_us: moment.time_us,
            resident_bytes: moment.resident_bytes,
            estimated,
            heap_bytes: moment.live_bytes + moment.kept_bytes,
            tracker_bytes: moment.tracker_bytes,
            mapping_bytes: bytes(&[AreaKind::Mapping, AreaKind::Unnamed]),
            stack_bytes: bytes(&[AreaKind::Stacks]),
            stack_count: (of(&[AreaKind::Stacks]).map(|(_, row)| row.count).max()).unwrap_or(0),
            code_bytes: bytes(&[AreaKind::Code]),
            data_bytes: bytes(&[AreaKind::Data]),
            file_bytes: bytes(&[AreaKind::File]),
            unexplained_bytes: moment.outside_bytes.wrapping_sub(sum(&rows)) as i64,
            modules: highest(modules.into_values(), top, |it| {
                it.code_bytes.saturating_add(it.data_bytes)
            }),
            files: files.into_iter().map(file).collect(),
        })
    }

    /// The stacks with the most resident at a moment, and then those that mapped the most.
    pub(crate) fn mappings(&self, moment: Option<&Resident>, top: usize) -> Vec<MappingSummary> {
        let areas = self.capture.areas();
        let held = areas.after(&areas.held);
        let resident = moment.and_then(|it| resident_at(areas, it));
        let resident_bytes = |id: usize| resident.as_ref().map_or(0, |it| it.0[id].bytes);
        let is_mapping =
            |&id: &usize| matches!(areas.list[id].kind, AreaKind::Mapping | AreaKind::Unnamed);
        let ids = (0..areas.list.len()).filter(is_mapping);
        let summary = |id: usize| MappingSummary {
            resident_bytes: resident_bytes(id),
            live_bytes: held[id].bytes,
            live_mappings: held[id].count,
            peak_bytes: held[id].peak_bytes,
            origin: origin(self.capture, &areas.list[id]),
        };
        let ids = highest(ids, top, |&id| (resident_bytes(id), held[id].peak_bytes));
        ids.into_iter().map(summary).collect()
    }

    /// None if the recording could not see device memory.
    pub(crate) fn device_memory(&self, top: usize) -> Option<DeviceMemory> {
        let areas = self.capture.areas();
        areas.watched.filter(|it| it.device_memory)?;
        let held = areas.after(&areas.held);
        let of = |kinds: &'static [AreaKind], top| {
            let all = (areas.list.iter().zip(&held)).filter(|it| kinds.contains(&it.0.kind));
            highest(all, top, |(_, row)| row.peak_bytes).into_iter()
        };
        let mut is_in_process = BTreeMap::new();
        for (area, _) in of(&[AreaKind::Device, AreaKind::SoftwareDevice], usize::MAX) {
            *is_in_process.entry(&area.name).or_insert(true) &= area.kind != AreaKind::Device;
        }
        let usage = |(area, row): (&Area, &AreaRow)| DeviceUsage {
            heap: area.name.clone(),
            live_bytes: row.bytes,
            live_allocations: row.count,
            peak_bytes: row.peak_bytes,
            in_process: match area.kind {
                AreaKind::DeviceHeap => is_in_process.get(&area.name) == Some(&true),
                kind => kind == AreaKind::SoftwareDevice,
            },
        };
        let caller = |(area, row)| DeviceCaller {
            usage: usage((area, row)),
            origin: origin(self.capture, area),
        };
        let callers = of(&[AreaKind::Device, AreaKind::SoftwareDevice], top);
        Some(DeviceMemory {
            heaps: of(&[AreaKind::DeviceHeap], usize::MAX).map(usage).collect(),
            callers: callers.map(caller).collect(),
        })
    }

    /// What the capture cannot show of the process, and why.
    pub(crate) fn unseen(&self) -> Vec<String> {
        let areas = self.capture.areas();
        let Some(watched) = areas.watched else {
            return vec!["This capture does not say who owns the memory outside the heap.".into()];
        };
        let notes = [
            (
                areas.resident.is_empty(),
                "The memory outside the heap is not split. That needs Linux with /proc, and no \
                 sanitizer.",
            ),
            (
                !areas.resident.is_empty() && !watched.mappings,
                "The program's own mappings have no stacks. Those need a recording, glibc's shared \
                 library, and in Rust Larder's heap as the global allocator.",
            ),
            (
                !watched.device_memory,
                "Device memory is not shown. Only `larder run` sees Vulkan's calls for it.",
            ),
        ];
        Vec::from_iter(notes.iter().filter(|it| it.0).map(|it| it.1.into()))
    }
}
