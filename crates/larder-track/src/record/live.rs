//! The records of live blocks, by address.
//!
//! Under full tracking nearly every block has one, so those are kept in an array for each 16 KiB of
//! the heap, where neighbours share cache lines as the blocks do. The few sampled ones are hashed.

use std::collections::HashMap;

use larder_core::prefetch::prefetch;

use super::Record;
use super::hash::Mixing;
use crate::internal;

const AREA_SHIFT: u32 = 14;
/// Up to this many empty arrays are kept for reuse, or as many as there are in use.
const KEPT_AREAS: usize = 256;
/// A table of samples up to this size is never shrunk.
const KEPT_SAMPLES: usize = 1 << 14;

const VACANT: u32 = u32::MAX;

/// The records of the blocks that start in one area, all of which are at least `1 << shift` long.
struct Area {
    shift: u32,
    len: usize,
    /// An exact record's weight is always one, so here that field holds the block's offset in the
    /// area instead, or [`VACANT`].
    slots: Vec<Record>,
}

pub(super) struct LiveBlocks {
    areas: HashMap<usize, Area, Mixing>,
    empty_areas: usize,
    samples: HashMap<usize, Record, Mixing>,
}

fn split(address: usize) -> (usize, u32) {
    (address >> AREA_SHIFT, (address % (1 << AREA_SHIFT)) as u32)
}

impl Area {
    #[cold]
    fn new(shift: u32, filler: Record) -> Option<Self> {
        let mut slots = Vec::new();
        slots.try_reserve_exact(1 << (AREA_SHIFT - shift)).ok()?;
        slots.resize(
            1 << (AREA_SHIFT - shift),
            Record {
                weight: VACANT,
                ..filler
            },
        );
        Some(Self {
            shift,
            len: 0,
            slots,
        })
    }
}

impl LiveBlocks {
    pub(super) const fn new() -> Self {
        Self {
            areas: HashMap::with_hasher(Mixing),
            empty_areas: 0,
            samples: HashMap::with_hasher(Mixing),
        }
    }

    /// `usable` is the block's size, which all live blocks of its area share. `None` means that
    /// there was no memory.
    #[inline(always)]
    pub(super) fn insert(&mut self, address: usize, usable: usize, record: Record) -> Option<()> {
        if !record.is_exact() {
            self.samples.try_reserve(1).ok()?;
            self.samples.insert(address, record);
            return Some(());
        }
        let ((key, offset), shift) = (split(address), usable.ilog2().min(AREA_SHIFT));
        let area = match self.areas.get_mut(&key) {
            Some(area) if area.shift == shift || area.len > 0 => area,
            _ => {
                self.areas.try_reserve(1).ok()?;
                self.empty_areas +=
                    usize::from(self.areas.insert(key, Area::new(shift, record)?).is_none());
                self.areas.get_mut(&key)?
            }
        };
        // The slot is written without being read, so a cache miss holds up only the unlock.
        *area.slots.get_mut((offset >> area.shift) as usize)? = Record {
            weight: offset,
            ..record
        };
        self.empty_areas -= usize::from(area.len == 0);
        area.len += 1;
        Some(())
    }

    /// Starts to fetch the place of a block's exact record.
    #[inline(always)]
    pub(super) fn prefetch(&self, address: usize) {
        let (key, offset) = split(address);
        if let Some(area) = self.areas.get(&key) {
            prefetch((area.slots.as_ptr()).wrapping_add((offset >> area.shift) as usize));
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, address: usize) -> Option<Record> {
        let (key, offset) = split(address);
        if let Some(area) = self.areas.get_mut(&key)
            && let Some(slot) = area.slots.get_mut((offset >> area.shift) as usize)
            && slot.weight == offset
        {
            let record = Record { weight: 1, ..*slot };
            slot.weight = VACANT;
            area.len -= 1;
            if area.len == 0 {
                self.note_empty_area();
            }
            return Some(record);
        }
        let record = self.samples.remove(&address)?;
        if self.samples.capacity() > KEPT_SAMPLES.max(self.samples.len() * 16) {
            self.shrink_samples();
        }
        Some(record)
    }

    fn note_empty_area(&mut self) {
        self.empty_areas += 1;
        if self.empty_areas > KEPT_AREAS.max(self.areas.len() / 2) {
            self.areas.retain(|_, area| area.len > 0);
            self.empty_areas = 0;
            // The tracker's heap may see no further call that would hand the arrays back.
            internal::HEAP.trim(None);
        }
    }

    /// Unlike `shrink_to`, this cannot abort for want of memory.
    #[cold]
    fn shrink_samples(&mut self) {
        let mut smaller = HashMap::with_hasher(Mixing);
        if smaller.try_reserve(self.samples.len() * 2).is_ok() {
            smaller.extend(self.samples.drain());
            self.samples = smaller;
            internal::HEAP.trim(None);
        }
    }
}
