//! A zone's figures and map.

use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use super::{Zone, ZoneHandle};
use crate::lock::RawMutex;
use crate::{BlockState, CheckError, PoolStats, Watch};

/// What freeing a tag did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FreedTag {
    /// How many blocks were freed.
    pub blocks: usize,
    /// How many bytes those had in memory.
    pub bytes: usize,
    /// How many stay, since they are pinned or locked.
    pub skipped_blocks: usize,
    /// Those blocks. Some are left out if the global allocator has no room for the list.
    pub skipped: Vec<ZoneHandle>,
}

/// What a zone holds, in bytes, and what it has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ZoneUsage {
    /// In no block.
    pub free: usize,
    /// In pinned or locked blocks.
    pub pinned: usize,
    /// In other permanent blocks.
    pub permanent: usize,
    /// In other purgeable blocks.
    pub purgeable: usize,
    /// What would be free if those were purged.
    pub free_if_purged: usize,
    /// How many blocks have been purged.
    pub purges: u64,
    /// Their bytes.
    pub purged_bytes: u64,
    /// How many purged blocks have been filled again.
    pub reloads: u64,
    /// Their bytes.
    pub reloaded_bytes: u64,
    /// How many times a block has been moved.
    pub moves: u64,
    /// The bytes that were moved.
    pub moved_bytes: u64,
    /// Whether blocks are being reloaded, frame after frame, within 16 frames of their last use.
    pub is_thrashing: bool,
    /// An estimate of the capacity that would have avoided all such reloads, and all refusals. If
    /// there were none, it is the most that the zone has held.
    pub enough: usize,
}

impl<L: RawMutex> Zone<'_, L> {
    /// The figures that every allocator gives. An overflow is a request that needed purging or sliding.
    pub fn stats(&self) -> PoolStats {
        let state = self.state.lock();
        let [before, after] = state.totals.overflows_at_frames;
        PoolStats {
            capacity: state.memory.len() as u64,
            used: state.used() as u64,
            peak: state.totals.peak as u64,
            largest_free: state.largest_hole() as u64,
            failures: state.totals.failures,
            overflows: state.totals.overflows,
            frame_overflows: after - before,
            enough: state.pressure.enough.max(state.totals.peak) as u64,
        }
    }

    /// The figures that only a zone has.
    pub fn usage(&self) -> ZoneUsage {
        let state = self.state.lock();
        let (census, totals) = (state.census(0, 1), &state.totals);
        ZoneUsage {
            free: census.free,
            pinned: census.pinned,
            permanent: census.permanent,
            purgeable: census.purgeable,
            free_if_purged: census.free + census.purgeable,
            purges: totals.purges,
            purged_bytes: totals.purged_bytes,
            reloads: totals.reloads,
            reloaded_bytes: totals.reloaded_bytes,
            moves: totals.moves,
            moved_bytes: totals.moved_bytes,
            is_thrashing: state.pressure.is_thrashing,
            enough: state.pressure.enough.max(totals.peak),
        }
    }

    /// Verifies every invariant, and names the first broken one.
    pub fn check(&self) -> Result<(), CheckError> {
        self.state.lock().check()
    }
}

impl<L: RawMutex> Watch for Zone<'_, L> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    /// One range for each block and each hole, as they were at one moment. There are none if the
    /// global allocator has no room for the list.
    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let (state, mut map) = (self.state.lock(), Vec::new());
        if map.try_reserve_exact(2 * state.residents + 1).is_ok() {
            let base = state.memory.addresses().start;
            let runs = state.by_address().flat_map(|(_, block)| {
                let kind = match block {
                    _ if block.is_immovable() => BlockState::Pinned,
                    _ if block.is_purgeable() => BlockState::Purgeable,
                    _ => BlockState::Used,
                };
                let end = block.end().min(state.memory.addresses().end);
                [
                    (block.hole_start()..block.address, BlockState::Free),
                    (block.address..end, kind),
                ]
            });
            for (run, kind) in runs.filter(|(run, _)| !run.is_empty()) {
                map.push(((run.start - base) as u64..(run.end - base) as u64, kind));
            }
        }
        map.into_iter()
    }
}

impl<L: RawMutex> fmt::Debug for Zone<'_, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Zone").field(&self.usage()).finish()
    }
}
