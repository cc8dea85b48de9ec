//! A mock driver's objects, and the rules that it holds its caller to.

use std::collections::BTreeMap;
use std::ops::Range;

use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::card::{COHERENT, Card, VISIBLE};

#[derive(Default)]
pub struct Memory {
    pub size: u64,
    pub memory_type: u32,
    pub owner: Option<u64>,
    pub has_device_address: bool,
    pub is_mapped: bool,
    /// How many pieces of the GPU's work use it.
    pub jobs: u32,
    /// What the GPU sees. It is made when first needed.
    pub contents: Vec<u8>,
    /// What the host sees of memory that is not coherent.
    pub cache: Vec<u8>,
}

impl Memory {
    /// By pointer, as a reference to all of it would clash with the host's mapping.
    pub fn contents_at(&mut self, offset: u64, len: u64) -> *mut u8 {
        assert!(offset + len <= self.size);
        if self.contents.is_empty() {
            self.contents = vec![0; self.size as usize];
        }
        self.contents.as_mut_ptr().wrapping_add(offset as usize)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Resource {
    pub requirements: vk::MemoryRequirements,
    pub is_optimal: bool,
    pub prefers_dedicated: bool,
    pub requires_dedicated: bool,
    pub has_device_address: bool,
    pub bound_at: Option<(u64, u64)>,
}

pub struct State {
    pub card: Card,
    pub memories: BTreeMap<u64, Memory>,
    pub resources: BTreeMap<u64, Resource>,
    /// The rules that have been broken.
    pub faults: Vec<&'static str>,
    /// The types in which allocating fails, one bit each.
    pub exhausted_types: u32,
    pub fails_to_map: bool,
    pub fails_to_bind: bool,
    /// Runs as the next bind begins.
    pub before_bind: Option<Box<dyn FnOnce() + Send>>,
    /// By heap.
    pub budgets: [u64; 3],
    pub used_by_others: [u64; 3],
    pub maps: usize,
    /// The ranges that have been flushed or invalidated.
    pub synced: Vec<Range<u64>>,
    last_handle: u64,
}

impl State {
    pub fn new(card: Card) -> Self {
        Self {
            card,
            memories: BTreeMap::new(),
            resources: BTreeMap::new(),
            faults: Vec::new(),
            exhausted_types: 0,
            fails_to_map: false,
            fails_to_bind: false,
            before_bind: None,
            budgets: [0; 3],
            used_by_others: [0; 3],
            maps: 0,
            synced: Vec::new(),
            last_handle: 0,
        }
    }

    pub fn require(&mut self, holds: bool, rule: &'static str) {
        if !holds {
            self.faults.push(rule);
        }
    }

    pub fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    pub fn memory(&mut self, handle: u64) -> &mut Memory {
        self.memories
            .get_mut(&handle)
            .expect("a live memory object")
    }

    fn flags_of(&self, memory: u64) -> Flags {
        self.card.types[self.memories[&memory].memory_type as usize].1
    }

    pub fn held(&self, heap: u32) -> u64 {
        let is_there = |memory: &&Memory| self.card.types[memory.memory_type as usize].0 == heap;
        self.memories
            .values()
            .filter(is_there)
            .map(|memory| memory.size)
            .sum()
    }

    pub fn allocate(&mut self, memory: Memory) -> Option<u64> {
        let card = self.card.clone();
        let (heap, flags) = card.types[memory.memory_type as usize];
        let largest = card.heaps[heap as usize].min(card.max_size);
        self.require((1..=largest).contains(&memory.size), "allocation size");
        self.require(
            self.memories.len() < card.max_objects as usize,
            "allocation count",
        );
        self.require(
            card.has_device_address || !memory.has_device_address,
            "address feature",
        );
        let is_amd = flags.contains(Flags::DEVICE_COHERENT_AMD);
        self.require(
            card.has_device_coherent_memory || !is_amd,
            "coherent feature",
        );
        if let Some(owner) = memory.owner {
            self.require(
                self.resources[&owner].requirements.size == memory.size,
                "dedicated size",
            );
        }
        if self.exhausted_types >> memory.memory_type & 1 == 1 {
            return None;
        }
        let handle = self.new_handle();
        self.memories.insert(handle, memory);
        Some(handle)
    }

    pub fn free(&mut self, handle: u64) {
        let memory = self.memories.remove(&handle);
        self.require(
            memory.is_some_and(|memory| memory.jobs == 0),
            "freed once, when idle",
        );
    }

    pub fn map(&mut self, handle: u64) -> *mut u8 {
        let flags = self.flags_of(handle);
        self.require(flags.contains(VISIBLE), "only visible memory is mapped");
        self.require(!self.memories[&handle].is_mapped, "mapped once");
        self.maps += 1;
        let memory = self.memory(handle);
        memory.is_mapped = true;
        if flags.contains(COHERENT) {
            return memory.contents_at(0, 0);
        }
        memory.cache = vec![0; memory.size as usize];
        memory.cache.as_mut_ptr()
    }

    pub fn sync(&mut self, handle: u64, range: Range<u64>, is_flush: bool) {
        let (atom, memory) = (self.card.atom, &self.memories[&handle]);
        let is_inside = memory.is_mapped && !range.is_empty() && range.end <= memory.size;
        let ends_well = range.end.is_multiple_of(atom) || range.end == memory.size;
        self.require(is_inside, "a range lies in mapped memory");
        self.require(range.start.is_multiple_of(atom) && ends_well, "whole atoms");
        if is_inside && !self.flags_of(handle).contains(COHERENT) {
            let (memory, len) = (self.memory(handle), range.end - range.start);
            let device = memory.contents_at(range.start, len);
            let host = memory.cache.as_mut_ptr().wrapping_add(range.start as usize);
            let (from, to) = if is_flush {
                (host, device)
            } else {
                (device, host)
            };
            // SAFETY: both copies of the memory hold the range.
            unsafe { from.copy_to(to, len as usize) };
        }
        self.synced.push(range);
    }

    pub fn bind(&mut self, handle: u64, to: u64, offset: u64) {
        let (new, memory) = (self.resources[&handle], &self.memories[&to]);
        let needs = new.requirements;
        let is_owned = memory.owner == Some(handle) && offset == 0;
        let pages = |offset: u64, size: u64, page: u64| offset / page..=(offset + size - 1) / page;
        let clashes = |other: &Resource| {
            let page = if other.is_optimal == new.is_optimal {
                1
            } else {
                self.card.granularity
            };
            other.bound_at.is_some_and(|(memory, at)| {
                let ours = pages(offset, needs.size, page);
                let theirs = pages(at, other.requirements.size, page);
                memory == to && ours.start() <= theirs.end() && theirs.start() <= ours.end()
            })
        };
        for (holds, rule) in [
            (new.bound_at.is_none(), "bound once"),
            (
                needs.memory_type_bits >> memory.memory_type & 1 == 1,
                "an allowed type",
            ),
            (offset.is_multiple_of(needs.alignment), "aligned"),
            (offset + needs.size <= memory.size, "inside its memory"),
            (
                is_owned || !(new.requires_dedicated || memory.owner.is_some()),
                "dedicated",
            ),
            (
                memory.has_device_address || !new.has_device_address,
                "address flag",
            ),
            (
                !self.resources.values().any(clashes),
                "no shared byte or page",
            ),
        ] {
            self.require(holds, rule);
        }
        self.resources.insert(
            handle,
            Resource {
                bound_at: Some((to, offset)),
                ..new
            },
        );
    }
}
