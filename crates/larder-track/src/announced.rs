//! The blocks that a listener takes to be live, so that each address's allocations and frees alternate.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

use larder_sys::lock::Lock;

const SHARD_BITS: u32 = 6;
pub(super) const SHARDS: usize = 1 << SHARD_BITS;

#[repr(align(64))]
pub(super) struct CacheLine<T>(pub(super) T);

/// By inverted address, since a leak checker would take the address itself for a reference.
type Shard<T> = HashMap<usize, T, BuildHasherDefault<DefaultHasher>>;

pub(super) fn shard_of(address: usize) -> usize {
    ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SHARD_BITS)) as usize
}

pub(super) struct Announced<T>([CacheLine<Lock<Shard<T>>>; SHARDS]);

impl<T> Announced<T> {
    pub(super) const fn new() -> Self {
        Self(
            [const {
                CacheLine(Lock::counted(HashMap::with_hasher(
                    BuildHasherDefault::new(),
                )))
            }; _],
        )
    }

    /// Says whether there was memory for it.
    pub(super) fn insert(&self, address: usize, block: T) -> bool {
        let mut shard = self.0[shard_of(address)].0.lock();
        let has_room = shard.try_reserve(1).is_ok();
        if has_room {
            shard.insert(!address, block);
        }
        has_room
    }

    pub(super) fn remove(&self, address: usize) -> Option<T> {
        self.0[shard_of(address)].0.lock().remove(&!address)
    }

    #[cfg(all(test, feature = "stacks"))]
    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|shard| shard.0.lock().len()).sum()
    }

    /// Takes the blocks out a shard at a time, as long as `goes_on` says so under that shard's lock.
    /// No lock is held between two items.
    pub(super) fn drain_while(
        &self,
        mut goes_on: impl FnMut() -> bool,
    ) -> impl Iterator<Item = (usize, T)> {
        let shards = self.0.iter().map_while(move |shard| {
            let mut blocks = shard.0.lock();
            goes_on().then(|| std::mem::take(&mut *blocks))
        });
        shards.flatten().map(|(key, block)| (!key, block))
    }
}
