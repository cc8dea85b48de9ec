//! A hash index of ids that all threads share. It takes no lock, and never rehashes.
//!
//! A key has a bucket in each of three levels, and takes the first vacant slot along them. Slots are
//! never vacated, so two threads that add one key meet at the same slot. A program with few keys
//! touches only the small first level.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use larder_core::prefetch::prefetch;

use super::table::Lazy;

const ID_BITS: u32 = 21;
/// Ids run from 1 to just below this. The rest of a slot holds bits of the hash.
pub(super) const ID_LIMIT: u32 = 1 << ID_BITS;

const BUCKET: usize = 8;
/// The last level has no other behind it, so a full bucket there spills into its neighbours.
const LAST_PROBES: usize = 64 * BUCKET;

pub(super) struct Index {
    small: Lazy<[AtomicU32; 1 << 14]>,
    medium: Lazy<[AtomicU32; 1 << 17]>,
    large: Lazy<[AtomicU32; 1 << ID_BITS]>,
}

#[inline(always)]
fn bucket(hash: u64, slots: usize) -> usize {
    (hash as usize).wrapping_mul(BUCKET) & (slots - 1)
}

#[inline(always)]
fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32 & !(ID_LIMIT - 1)
}

impl Index {
    pub(super) const fn new() -> Self {
        Self {
            small: Lazy::new(),
            medium: Lazy::new(),
            large: Lazy::new(),
        }
    }

    /// The id that `is_wanted`, or else one from `make`, which is called at most once. If another
    /// thread adds the key meanwhile, its id is returned and the made one is left unused.
    #[inline(always)]
    pub(super) fn find_or_add(
        &self,
        hash: u64,
        is_wanted: impl Fn(u32) -> bool,
        mut make: impl FnMut() -> Option<u32>,
    ) -> Option<u32> {
        let mut made = None;
        for level in 0..3 {
            let (slots, probes): (&[AtomicU32], _) = match level {
                0 => (self.small.get_or_map()?, BUCKET),
                1 => {
                    (self.large.get()).inspect(|large| prefetch(&large[bucket(hash, large.len())]));
                    (self.medium.get_or_map()?, BUCKET)
                }
                _ => (self.large.get_or_map()?, LAST_PROBES),
            };
            let (mask, first) = (slots.len() - 1, bucket(hash, slots.len()));
            for probe in 0..probes {
                let slot = &slots[first.wrapping_add(probe) & mask];
                let mut word = slot.load(Acquire);
                if word == 0 {
                    let id = *made.insert(made.or_else(&mut make)?);
                    match slot.compare_exchange(0, tag(hash) | id, AcqRel, Acquire) {
                        Ok(_) => return Some(id),
                        Err(winner) => word = winner,
                    }
                }
                let id = word ^ tag(hash);
                if id < ID_LIMIT && is_wanted(id) {
                    return Some(id);
                }
            }
        }
        None
    }
}
