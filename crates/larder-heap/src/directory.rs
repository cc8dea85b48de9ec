//! Tells without a lock, and without reading through it, whether an address is in a segment.
//!
//! The directory is a direct-mapped table. A segment that is mapped only in part, or whose place is
//! taken by another that lies a multiple of 4 TiB away, is not listed, and neither is a huge
//! block. So "yes" is certain, and "no" is left to the exact search.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::fused::{self, Place};
use super::segment::{FIRST_SLICE, SEGMENT, SLICE};

const PLACES: usize = if usize::BITS >= 64 { 1 << 16 } else { 1 << 8 };

/// Each holds a segment's last address, which is never zero.
static DIRECTORY: [AtomicUsize; PLACES] = [const { AtomicUsize::new(0) }; PLACES];

fn entry(address: usize) -> (&'static AtomicUsize, usize) {
    let Place { last, number, .. } = Place::portably_of(address);
    (&DIRECTORY[number], last)
}

#[inline(always)]
pub(crate) fn find(address: usize) -> Option<Place> {
    let place = Place::of(address);
    // SAFETY: there is a place for every number.
    unsafe { fused::holds(&DIRECTORY, place.number, place.last) }.then_some(place)
}

#[inline(always)]
pub fn is_in_segment(address: usize) -> bool {
    find(address).is_some()
}

/// Whether an address lies in a segment's header or tags.
pub fn is_in_header(address: usize) -> bool {
    address % SEGMENT < FIRST_SLICE * SLICE && is_in_segment(address)
}

/// The start and the length of the addresses that a segment around this one would have.
pub fn segment_around(address: usize) -> (usize, usize) {
    (address & !(SEGMENT - 1), SEGMENT)
}

/// Lists a mapping of `len` bytes whose header is committed.
pub(crate) fn add(start: usize, len: usize) {
    let (place, key) = entry(start);
    if len == SEGMENT {
        _ = place.compare_exchange(0, key, Relaxed, Relaxed);
    }
}

/// Comes before the segment is unmapped.
pub(crate) fn remove(start: usize) {
    let (place, key) = entry(start);
    _ = place.compare_exchange(key, 0, Relaxed, Relaxed);
}
