//! Where the tables are mapped, so that the system can be asked how much of them is resident.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const PLACES: usize = 16384;
/// A mapping that finds none of this many places free is left out, and so counts as resident.
const TRIES: usize = 16;
/// An entry counts in these bytes: its start above `LEN_BITS`, and its length below.
const UNIT: usize = 4096;
const LEN_BITS: u32 = 20;

static LISTED: [AtomicU64; PLACES] = [const { AtomicU64::new(0) }; PLACES];

/// Replaces the first of the mapping's places that holds `old`, where both are zero or its entry.
fn replace(start: usize, len: usize, old_and_new: impl Fn(u64) -> (u64, u64)) {
    let units = ((len / UNIT) as u64).min((1 << LEN_BITS) - 1);
    let entry = ((start / UNIT) as u64) << LEN_BITS | units;
    let first = (entry.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % PLACES;
    let (old, new) = old_and_new(entry);
    let mut places = (first..first + TRIES).map(|place| &LISTED[place % PLACES]);
    places.any(|place| place.compare_exchange(old, new, Relaxed, Relaxed).is_ok());
}

pub(super) fn add(start: usize, len: usize) {
    replace(start, len, |entry| (0, entry));
}

pub(super) fn remove(start: usize, len: usize) {
    replace(start, len, |entry| (entry, 0));
}

#[cfg_attr(not(feature = "capture"), expect(dead_code))]
pub(crate) fn all() -> impl Iterator<Item = Range<usize>> {
    let entries = LISTED.iter().map(|place| place.load(Relaxed));
    entries.filter(|&entry| entry != 0).map(|entry| {
        let start = (entry >> LEN_BITS) as usize * UNIT;
        start..start + (entry % (1 << LEN_BITS)) as usize * UNIT
    })
}
