//! Remembers where a thread's recent stacks led, so that most need no walk and no look-up.

use std::cell::UnsafeCell;

use super::hash::mix;
use super::table::Zeroed;
use larder_unwind::{Footprint, Start};

const SETS: usize = 256;
/// Different stacks are often equally deep, and so share a set.
const WAYS: usize = 8;

/// What a walk is for. The same stack leads to another result for another purpose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Purpose(u32);

impl Purpose {
    #[inline(always)]
    pub(super) fn new(label: u16, depth: usize) -> Self {
        Self(u32::from(label) << 16 | depth as u32)
    }
}

#[repr(C)]
struct Shortcut {
    result: u32,
    purpose: Purpose,
    footprint: Footprint,
}

#[repr(C)]
struct Set {
    /// The ways, most recently used first. Each is stored XOR its place, so that zeros are in order.
    order: [u8; WAYS],
    ways: [Shortcut; WAYS],
}

pub(super) struct Sets([Set; SETS]);

pub(super) struct Shortcuts(pub(super) UnsafeCell<Sets>);

// SAFETY: one thread at a time reaches it, through its recorder.
unsafe impl Sync for Shortcuts {}
// SAFETY: it holds only numbers and flags. No walk has a depth of zero, so zeros match nothing.
unsafe impl Zeroed for Shortcuts {}

impl Sets {
    #[inline(always)]
    fn set(&mut self, start: &Start, purpose: Purpose) -> &mut Set {
        &mut self.0[mix(start.key() ^ u64::from(purpose.0) << 8) as usize % SETS]
    }

    #[inline(always)]
    pub(super) fn find(&mut self, start: &Start, purpose: Purpose) -> Option<u32> {
        let set = self.set(start, purpose);
        let mut previous = set.order[0];
        // Each way that fails moves down a place, so the one that matches ends up first.
        for place in 0..WAYS as u8 {
            let way =
                std::mem::replace(&mut set.order[usize::from(place)], previous ^ place) ^ place;
            set.order[0] = way;
            previous = way;
            let shortcut = &set.ways[usize::from(way) % WAYS];
            if shortcut.purpose == purpose && shortcut.footprint.matches(start) {
                return Some(shortcut.result);
            }
        }
        None
    }

    /// Follows a miss, which left the least recently used way first.
    pub(super) fn add(
        &mut self,
        start: &Start,
        purpose: Purpose,
        footprint: &Footprint,
        result: u32,
    ) {
        let set = self.set(start, purpose);
        set.ways[usize::from(set.order[0]) % WAYS] = Shortcut {
            result,
            purpose,
            footprint: *footprint,
        };
    }
}
