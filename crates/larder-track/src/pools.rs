//! Pools: how the owner of any other allocator shows it to the tracker.

use std::ops::Range;
use std::sync::Arc;

use larder_core::{BlockState, PoolStats};

use super::category::Category;
use super::{internal, usage};
use larder_sys::lock::{Guard, Lock};
use larder_sys::reentry;

pub const LIMIT: usize = 1024;

pub type Map = Vec<(Range<u64>, BlockState)>;

/// What a pool's owner last published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolSnapshot {
    pub(super) id: u32,
    pub(super) name: Arc<str>,
    pub(super) stats: PoolStats,
    pub(super) map: Option<Arc<Map>>,
    /// Counts up with each publication, so that a capture stores only what has changed.
    pub(super) version: u64,
    charge: Option<Charge>,
}

/// Where a pool's used bytes count, and how many of them do so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Charge {
    category: Category,
    backing: Option<Category>,
    bytes: i64,
}

impl PoolSnapshot {
    /// The pool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The registry is locked, so the changes are made in order. Its owner may hold a lock too.
    fn charge(&mut self, bytes: u64) {
        let bytes = i64::try_from(bytes).unwrap_or(i64::MAX);
        if let Some(it) = self.charge.as_mut().filter(|it| it.bytes != bytes)
            && it.category.charge_quietly(it.backing, bytes - it.bytes)
        {
            it.bytes = bytes;
        }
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
    slots: [Option<PoolSnapshot>; LIMIT],
    next_id: u32,
}

pub(super) static POOLS: Lock<Registry> = Lock::counted(Registry {
    slots: [const { None }; LIMIT],
    next_id: 0,
});

/// A destructor that a signal handler's `exit` runs may find that its own thread has the lock.
fn lock() -> Option<Guard<'static, Registry>> {
    match reentry::holds_lock() {
        true => POOLS.try_lock(),
        false => Some(POOLS.lock()),
    }
}

pub(super) fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(Category::MAX_NAME_LEN)]
}

/// A snapshot of another copy's pool.
pub fn snapshot(name: &str, stats: PoolStats, map: Map) -> PoolSnapshot {
    PoolSnapshot {
        id: 0,
        name: name.into(),
        stats,
        map: Some(map.into()),
        version: 0,
        charge: None,
    }
}

/// Adds a pool, and gives its slot.
pub fn open(name: &str) -> Option<usize> {
    let slot = internal::run(|| Arc::from(cut(name))).and_then(register);
    if slot.is_none() {
        usage::count_untracked();
    }
    slot
}

fn register(name: Arc<str>) -> Option<usize> {
    let mut registry = lock()?;
    let slot = registry.slots.iter().position(Option::is_none)?;
    let id = registry.next_id;
    registry.next_id = id.wrapping_add(1);
    registry.slots[slot] = Some(PoolSnapshot {
        id,
        name,
        stats: PoolStats::default(),
        map: None,
        version: 0,
        charge: None,
    });
    Some(slot)
}

fn change(slot: usize, change: impl FnOnce(&mut PoolSnapshot)) {
    if let Some(pool) = lock().as_mut().and_then(|it| it.slots[slot].as_mut()) {
        change(pool);
        pool.version += 1;
    }
}

pub fn publish(slot: usize, stats: PoolStats) {
    change(slot, |pool| {
        pool.stats = stats;
        pool.charge(stats.used);
    });
}

/// Keeps the pool's used bytes charged to a category, in place of any earlier one.
pub fn charge(slot: usize, category: Category, backing: Option<Category>) {
    change(slot, |pool| {
        pool.charge(0);
        pool.charge = Some(Charge {
            category,
            backing,
            bytes: 0,
        });
        pool.charge(pool.stats.used);
    });
}

pub fn publish_map(slot: usize, runs: impl Iterator<Item = (Range<u64>, BlockState)>) {
    let mut map = internal::run(|| Arc::new(runs.collect()));
    change(slot, |pool| std::mem::swap(&mut pool.map, &mut map));
}

pub fn close(slot: usize) {
    change(slot, |pool| pool.charge(0));
    let _last = lock().and_then(|mut it| it.slots[slot].take());
    #[cfg(feature = "capture")]
    if let Some(last) = &_last {
        super::journal::note_closed_pool(last);
    }
}

/// Oldest first.
pub fn pools() -> Vec<PoolSnapshot> {
    // One at a time, so that the list grows outside the lock.
    let read = |slot: usize| lock()?.slots[slot].clone();
    let mut pools: Vec<_> = (0..LIMIT).filter_map(read).collect();
    pools.sort_unstable_by_key(|pool| pool.id);
    pools
}
