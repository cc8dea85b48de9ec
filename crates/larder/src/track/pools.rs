//! Pools: how the owner of any other allocator shows it to the tracker.

use std::ops::Range;
use std::sync::Arc;

use larder_core::{BlockState, PoolStats, Watch};

use super::category::Category;
use super::{internal, remote, usage};
use larder_sys::lock::Lock;

type Map = Vec<(Range<u64>, BlockState)>;

/// What a pool's owner last published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolSnapshot {
    pub(super) id: u32,
    pub(super) name: Arc<str>,
    pub(super) stats: PoolStats,
    pub(super) map: Option<Arc<Map>>,
    /// Counts up with each publication, so that a capture stores only what has changed.
    pub(super) version: u64,
}

impl PoolSnapshot {
    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its figures.
    pub fn stats(&self) -> PoolStats {
        self.stats
    }

    /// Its block map, in which neighbours in the same state are merged.
    pub fn map(&self) -> &[(Range<u64>, BlockState)] {
        self.map.as_deref().map_or(&[], Vec::as_slice)
    }
}

/// Nothing is allocated or freed under this lock, so publishing figures is safe anywhere.
pub(super) struct Registry {
    slots: [Option<PoolSnapshot>; Pool::LIMIT],
    next_id: u32,
}

pub(super) static POOLS: Lock<Registry> = Lock::new(Registry {
    slots: [const { None }; Pool::LIMIT],
    next_id: 0,
});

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
    pub(super) slot: Option<usize>,
}

pub(super) fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(Category::MAX_NAME_LEN)]
}

impl Pool {
    /// How many pools can be shown at once. One more is counted as untracked, and shows nothing.
    pub const LIMIT: usize = 1024;
    /// The most runs that a map keeps. A longer one is coarsened: each pair of neighbours takes the
    /// state of the longer.
    pub const MAX_RUNS: usize = 4096;

    /// Adds a pool. Names need not be unique, and are cut to [`Category::MAX_NAME_LEN`] bytes.
    pub fn new(name: &str) -> Self {
        if let Some(host) = remote::host() {
            return Self {
                slot: host.open_pool(name),
            };
        }
        let slot = internal::run(|| Arc::from(cut(name))).and_then(Self::register);
        if slot.is_none() {
            usage::count_untracked();
        }
        Self { slot }
    }

    fn register(name: Arc<str>) -> Option<usize> {
        let mut registry = POOLS.lock();
        let slot = registry.slots.iter().position(Option::is_none)?;
        let (id, stats) = (registry.next_id, PoolStats::default());
        registry.next_id = id.wrapping_add(1);
        registry.slots[slot] = Some(PoolSnapshot {
            id,
            name,
            stats,
            map: None,
            version: 0,
        });
        Some(slot)
    }

    fn change(&self, change: impl FnOnce(&mut PoolSnapshot)) {
        if let Some(slot) = self.slot
            && let Some(pool) = &mut POOLS.lock().slots[slot]
        {
            change(pool);
            pool.version += 1;
        }
    }

    /// Replaces the pool's figures. It does not allocate, and is cheap enough for every frame.
    pub fn publish(&self, stats: &PoolStats) {
        match remote::host().zip(self.slot) {
            Some((host, slot)) => host.publish(slot, stats),
            None => self.change(|pool| pool.stats = *stats),
        }
    }

    /// Replaces the pool's block map. The blocks are ranges of offsets, in rising order.
    pub fn publish_map(&self, blocks: impl IntoIterator<Item = (Range<u64>, BlockState)>) {
        if let Some((host, slot)) = remote::host().zip(self.slot) {
            return host.inside(|| host.publish_map(slot, &condense(blocks.into_iter())));
        }
        let mut map = internal::run(|| Arc::new(condense(blocks.into_iter())));
        self.change(|pool| std::mem::swap(&mut pool.map, &mut map));
    }

    /// Replaces both with an allocator's own.
    pub fn watch(&self, allocator: &impl Watch) {
        self.publish(&allocator.stats());
        self.publish_map(allocator.blocks());
    }

    /// Does what dropping does. The pool is not used again.
    pub(crate) fn close(&self) {
        if let Some((host, slot)) = remote::host().zip(self.slot) {
            return host.close_pool(slot);
        }
        let _last = self.slot.and_then(|slot| POOLS.lock().slots[slot].take());
        #[cfg(feature = "capture")]
        if let Some(last) = &_last {
            super::journal::note_closed_pool(last);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.close();
    }
}

/// Merges like neighbours, and then pairs of runs for as long as there are too many.
fn condense(blocks: impl Iterator<Item = (Range<u64>, BlockState)>) -> Map {
    let mut map = Map::new();
    // How many runs each entry may stand for, and how many the last one does.
    let (mut stride, mut filled) = (1, 1);
    let mut previous = None;
    for (range, state) in blocks.filter(|(range, _)| !range.is_empty()) {
        let continues = previous.replace((range.end, state)) == Some((range.start, state));
        if !continues && filled == stride && map.len() == Pool::MAX_RUNS {
            map = map
                .chunks_exact(2)
                .map(|pair| join(&pair[0], &pair[1]))
                .collect();
            stride *= 2;
            filled = stride;
        }
        match map.last_mut() {
            Some(last) if continues || filled < stride => {
                *last = join(last, &(range, state));
                filled += u64::from(!continues);
            }
            _ => {
                map.push((range, state));
                filled = 1;
            }
        }
    }
    map
}

fn join(
    first: &(Range<u64>, BlockState),
    second: &(Range<u64>, BlockState),
) -> (Range<u64>, BlockState) {
    let len = |range: &Range<u64>| range.end - range.start;
    let state = if len(&second.0) > len(&first.0) {
        second.1
    } else {
        first.1
    };
    (
        first.0.start.min(second.0.start)..first.0.end.max(second.0.end),
        state,
    )
}

/// Every pool, as its owner last published it, oldest first.
pub fn pools() -> Vec<PoolSnapshot> {
    if let Some(host) = remote::host() {
        return host.pools();
    }
    // One at a time, so that the list grows outside the lock.
    let read = |slot: usize| POOLS.lock().slots[slot].clone();
    let mut pools: Vec<_> = (0..Pool::LIMIT).filter_map(read).collect();
    pools.sort_unstable_by_key(|pool| pool.id);
    pools
}
