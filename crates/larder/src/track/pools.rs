//! Pools: how the owner of any other allocator shows it to the tracker.

use std::ops::Range;

use larder_abi::tracker;
use larder_abi::tracker::{PoolForm, PoolStatsForm, Run};
use larder_abi::wire::{Sink, Slice, Text};
use larder_core::{BlockState, PoolStats, Watch};

use super::charge::backing_number;
use super::condense::condense;
use super::{Category, PoolSnapshot};

/// Shows an allocator in the tracker and its captures, until this is dropped. The owner pushes
/// snapshots, so the allocator need not be `Sync`.
///
/// ```
/// use larder::track::{self, BlockState, Pool, PoolStats};
///
/// let pool = Pool::new("Particles");
/// let mut stats = PoolStats::default();
/// (stats.capacity, stats.used) = (4096, 1024);
/// pool.publish(&stats);
/// pool.publish_map([(0..1024, BlockState::Used), (1024..4096, BlockState::Free)]);
/// assert_eq!(track::pools()[0].stats().used, 1024);
/// ```
#[derive(Debug)]
pub struct Pool {
    slot: Option<usize>,
}

impl Pool {
    /// How many pools can be shown at once. One more is counted as untracked, and shows nothing.
    pub const LIMIT: usize = larder_track::pools::LIMIT;
    /// The most runs that a map keeps. A longer one is coarsened: the runs of each short stretch
    /// are sorted by state, so that each state keeps its bytes.
    pub const MAX_RUNS: usize = 4096;

    /// Adds a pool. Names need not be unique, and are cut to 256 bytes.
    pub fn new(name: &str) -> Self {
        let slot = (tracker().open_pool)(Text::new(name)).get();
        Self { slot }
    }

    /// Replaces the pool's figures. It does not allocate, and is cheap enough for every frame.
    pub fn publish(&self, stats: &PoolStats) {
        if let Some(slot) = self.slot {
            (tracker().publish)(slot, PoolStatsForm::new(stats));
        }
    }

    /// Replaces the pool's block map. The blocks are ranges of offsets, in rising order. What lies
    /// between them is shown as bookkeeping.
    pub fn publish_map(&self, blocks: impl IntoIterator<Item = (Range<u64>, BlockState)>) {
        let Some(slot) = self.slot else { return };
        tracker().inside(|| {
            let runs = Vec::from_iter(
                condense(blocks.into_iter(), Self::MAX_RUNS)
                    .iter()
                    .map(Run::new),
            );
            (tracker().publish_map)(slot, Slice::new(&runs));
        });
    }

    /// Replaces both with an allocator's own.
    pub fn watch(&self, allocator: &impl Watch) {
        self.publish(&allocator.stats());
        self.publish_map(allocator.blocks());
    }

    /// Keeps the pool's `used` bytes [charged](super::Charge) to a category, as they were last
    /// published. `backing` is the category under which the pool's memory came from the heap, or
    /// `None` if it lies elsewhere. A budget that this crosses is noticed at the next frame mark.
    pub fn charge_to(&self, category: Category, backing: Option<Category>) {
        if let Some(slot) = self.slot {
            (tracker().charge_pool)(slot, category.number(), backing_number(backing));
        }
    }

    /// Does what dropping does. The pool is not used again.
    pub(crate) fn close(&self) {
        if let Some(slot) = self.slot {
            (tracker().close_pool)(slot);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.close();
    }
}

/// Every pool, as its owner last published it, oldest first.
pub fn pools() -> Vec<PoolSnapshot> {
    let mut pools = Vec::new();
    (tracker().pools)(Sink::new(&mut |pool: &PoolForm<'_>| pools.push(pool.get())));
    pools
}
