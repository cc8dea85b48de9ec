//! A cache's keys, in many small hash tables, so that no call rehashes or prunes more than one.
//!
//! The tables are numbered by linear hashing: as the keys grow, they are split in two in turn.

use alloc::vec::Vec;
use core::borrow::Borrow;
use core::hash::{BuildHasher, Hash};
use core::hint::select_unpredictable;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::zone::state::State;
use crate::zone::steps::step;
use crate::zone::{ZoneError, ZoneHandle};

/// The mean number of keys in a table. One that is about to be split has twice as many,
const MEAN: usize = 750;
/// which stays eight standard deviations below this.
const MOST: usize = 1792;

/// The keys of purged assets are kept, for their history, until there are this many keys
const MIN_KEYS: usize = 1 << 16;
/// and this many for each block in memory.
const KEYS_PER_BLOCK: usize = 4;
/// Past that, each load looks at this many places for keys to forget, and stops at the second.
const SWEEP: usize = 64;

pub(super) struct Entry<K> {
    key: K,
    hash: u64,
    pub(super) slot: u32,
    pub(super) generation: u32,
}

impl<K> Entry<K> {
    /// The slot of its block, unless that has been freed.
    pub(super) fn live_slot(&self, state: &State<'_>) -> Option<u32> {
        state.block(self.slot, self.generation).map(|_| self.slot)
    }

    fn hash(&self) -> u64 {
        step();
        self.hash
    }
}

pub(super) struct Keys<K> {
    hasher: DefaultHashBuilder,
    tables: Vec<HashTable<Entry<K>>>,
    /// Covers the number of every table.
    mask: usize,
    top_bit: usize,
    len: usize,
    /// The table and the place in it at which pruning goes on.
    swept: (usize, usize),
}

/// A table itself uses a hash's lowest and highest bits.
#[inline(always)]
fn table_bits(hash: u64) -> usize {
    (hash >> 32) as usize
}

impl<K> Keys<K> {
    pub(super) fn new() -> Self {
        Self {
            hasher: DefaultHashBuilder::default(),
            tables: Vec::new(),
            mask: 0,
            top_bit: 0,
            len: 0,
            swept: (0, 0),
        }
    }

    #[inline(always)]
    pub(super) fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> u64 {
        let hash = self.hasher.hash_one(key);
        // On a 32-bit target the hasher may leave the upper half weak.
        #[cfg(not(target_pointer_width = "64"))]
        let hash = hash ^ u64::from((hash as u32).wrapping_mul(0x9e37_79b9).rotate_left(16)) << 32;
        hash
    }

    #[inline(always)]
    fn table_of(&self, hash: u64) -> usize {
        let table = table_bits(hash) & self.mask;
        select_unpredictable(table < self.tables.len(), table, table ^ self.top_bit)
    }

    #[inline(always)]
    pub(super) fn get<Q>(&self, key: &Q) -> Option<&Entry<K>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let hash = self.hash(key);
        (self.tables.get(self.table_of(hash))?).find(hash, |it| it.key.borrow() == key)
    }

    pub(super) fn remove<Q>(&mut self, key: &Q) -> Option<Entry<K>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let hash = self.hash(key);
        let table = self.table_of(hash);
        let found = (self.tables.get_mut(table)?).find_entry(hash, |it| it.key.borrow() == key);
        let (entry, _) = found.ok()?.remove();
        self.len -= 1;
        Some(entry)
    }

    /// Adds a table, which takes half the keys of an older one.
    #[cold]
    fn split(&mut self) -> Result<(), ZoneError> {
        let (number, mut new) = (self.tables.len(), HashTable::new());
        let mask = (number + 1).next_power_of_two() - 1;
        self.tables.try_reserve(1).map_err(ZoneError::no_memory)?;
        if let Some(old) = self.tables.get_mut(number & mask >> 1) {
            (new.try_reserve(old.len(), Entry::hash)).map_err(|_| ZoneError::OutOfMemory)?;
            for entry in old.extract_if(|it| table_bits(it.hash()) & mask == number) {
                new.insert_unique(entry.hash, entry, Entry::hash);
            }
        }
        self.tables.push(new);
        (self.mask, self.top_bit) = (mask, mask ^ mask >> 1);
        Ok(())
    }

    /// Makes room for `count` more keys.
    pub(super) fn reserve(&mut self, count: usize) -> Result<(), ZoneError> {
        // A load prepares for a new key even if it turns out to have an old one.
        let count = count.saturating_add(1);
        while self.tables.len() * MEAN < self.len.saturating_add(count) {
            self.split()?;
        }
        for table in &mut self.tables {
            let more = count.min(MOST.saturating_sub(table.len()));
            (table.try_reserve(more, Entry::hash)).map_err(|_| ZoneError::OutOfMemory)?;
        }
        Ok(())
    }

    /// Makes room for one key.
    pub(super) fn prepare(&mut self, hash: u64) -> Result<(), ZoneError> {
        if self.tables.len() * MEAN <= self.len {
            self.split()?;
        }
        let table = self.table_of(hash);
        (self.tables[table].try_reserve(1, Entry::hash)).map_err(|_| ZoneError::OutOfMemory)
    }

    /// Enters a key that has been prepared for, or gives an old one another block.
    pub(super) fn insert(&mut self, hash: u64, key: K, handle: ZoneHandle)
    where
        K: Eq,
    {
        let (table, slot, generation) = (self.table_of(hash), handle.slot, handle.generation);
        let table = &mut self.tables[table];
        if let Some(old) = table.find_mut(hash, |it| it.key == key) {
            (old.slot, old.generation) = (slot, generation);
            return;
        }
        let entry = Entry {
            key,
            hash,
            slot,
            generation,
        };
        table.insert_unique(hash, entry, Entry::hash);
        self.len += 1;
    }

    /// Forgets a few assets that are not in memory, if there are many.
    pub(super) fn prune(&mut self, state: &mut State<'_>) {
        let limit = MIN_KEYS.max(state.residents.saturating_mul(KEYS_PER_BLOCK));
        let goal = limit.max(self.len.saturating_sub(2));
        for _ in 0..SWEEP {
            if self.len <= goal {
                return;
            }
            let (table, place) = self.swept;
            self.swept = match place + 1 < self.tables[table].num_buckets() {
                true => (table, place + 1),
                false => ((table + 1) % self.tables.len(), 0),
            };
            let Ok(entry) = self.tables[table].get_bucket_entry(place) else {
                continue;
            };
            match entry.get().live_slot(state) {
                Some(slot) if !state.blocks[slot].is_purged() => continue,
                Some(slot) => state.free(slot),
                None => {}
            }
            self.len -= 1;
            entry.remove();
        }
    }
}
