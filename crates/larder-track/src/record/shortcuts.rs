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

/// It lies apart from its ways, so that all sets together stay in the processor's cache.
struct Set {
    /// The ways, a byte each, with the most recently used lowest. It is stored XOR [`IN_ORDER`].
    order: u64,
    /// A byte of each way's hash, in the same order. Only ways with the right one are read.
    tags: u64,
}

const IN_ORDER: u64 = u64::from_le_bytes([0, 1, 2, 3, 4, 5, 6, 7]);

impl Set {
    #[inline(always)]
    fn way_at(&self, place: usize) -> usize {
        ((self.order ^ IN_ORDER) >> (8 * place)) as usize % WAYS
    }

    #[inline(always)]
    fn move_to_front(&mut self, place: usize, tag: u8) {
        let moved = u64::MAX >> (8 * (WAYS - 1 - place));
        let rotate = |bytes: u64, first: u64| bytes & !moved | (bytes << 8 | first) & moved;
        self.order = rotate(self.order ^ IN_ORDER, self.way_at(place) as u64) ^ IN_ORDER;
        self.tags = rotate(self.tags, tag.into());
    }
}

pub(super) struct Sets {
    sets: [Set; SETS],
    ways: [[Shortcut; WAYS]; SETS],
}

pub(super) struct Shortcuts(pub(super) UnsafeCell<Sets>);

// SAFETY: one thread at a time reaches it, through its recorder.
unsafe impl Sync for Shortcuts {}
// SAFETY: it holds only numbers and flags. No walk has a depth of zero, so zeros match nothing.
unsafe impl Zeroed for Shortcuts {}

impl Sets {
    #[inline(always)]
    fn set(&mut self, start: &Start, purpose: Purpose) -> (&mut Set, &mut [Shortcut; WAYS], u8) {
        let hash = mix(start.key() ^ u64::from(purpose.0) << 8);
        let index = hash as usize % SETS;
        (
            &mut self.sets[index],
            &mut self.ways[index],
            (hash >> 32) as u8,
        )
    }

    #[inline(always)]
    pub(super) fn find(&mut self, start: &Start, purpose: Purpose) -> Option<u32> {
        let (set, ways, tag) = self.set(start, purpose);
        for place in 0..WAYS {
            let way = &ways[set.way_at(place)];
            if (set.tags >> (8 * place)) as u8 == tag
                && way.purpose == purpose
                && way.footprint.matches(start)
            {
                set.move_to_front(place, tag);
                return Some(way.result);
            }
        }
        None
    }

    /// Replaces the set's least recently used way.
    pub(super) fn add(
        &mut self,
        start: &Start,
        purpose: Purpose,
        footprint: &Footprint,
        result: u32,
    ) {
        let (set, ways, tag) = self.set(start, purpose);
        set.move_to_front(WAYS - 1, tag);
        ways[set.way_at(0)] = Shortcut {
            result,
            purpose,
            footprint: *footprint,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ways_and_their_tags_stay_in_the_order_of_use() {
        let (mut set, mut model) = (Set { order: 0, tags: 0 }, Vec::from_iter(0..WAYS));
        for step in 0..200 {
            let place = if step < WAYS {
                WAYS - 1
            } else {
                step * step / 3 % WAYS
            };
            model[..=place].rotate_right(1);
            set.move_to_front(place, model[0] as u8);
            assert_eq!(Vec::from_iter((0..WAYS).map(|at| set.way_at(at))), model);
        }
        assert_eq!(set.tags, set.order ^ IN_ORDER);
    }
}
