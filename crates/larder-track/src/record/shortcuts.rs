//! Remembers which site recent stacks led to, so that most need no walk and no look-up.

use larder_core::prefetch::prefetch;

use super::hash::mix;
use crate::category::Category;
use larder_unwind::{Footprint, Start};

const SETS: usize = 1024;
/// Different stacks are often equally deep, and so share a set.
const WAYS: usize = 8;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Shortcut {
    site: u32,
    category: u8,
    depth: u8,
    footprint: Footprint,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Set {
    /// The ways, most recently used first.
    order: [u8; WAYS],
    ways: [Shortcut; WAYS],
}

pub(super) struct Shortcuts(Vec<Set>);

impl Shortcuts {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    #[inline]
    fn set(&mut self, start: &Start) -> Option<&mut Set> {
        self.0.get_mut(mix(start.key()) as usize % SETS)
    }

    #[inline]
    pub(super) fn site(&mut self, start: &Start, category: Category, depth: usize) -> Option<u32> {
        let set = self.set(start)?;
        // The ways lie lines apart, and would otherwise be waited for in turn.
        set.ways.iter().for_each(|way| prefetch(way));
        let mut previous = set.order[0];
        // Each way that fails moves down a place, so the one that matches ends up first.
        for place in 0..WAYS {
            let way = std::mem::replace(&mut set.order[place], previous);
            set.order[0] = way;
            previous = way;
            let shortcut = &set.ways[usize::from(way) % WAYS];
            if (usize::from(shortcut.category), usize::from(shortcut.depth))
                == (category.index(), depth)
                && shortcut.footprint.matches(start)
            {
                return Some(shortcut.site);
            }
        }
        None
    }

    /// Follows a miss, which left the least recently used way first.
    pub(super) fn add(
        &mut self,
        start: &Start,
        category: Category,
        depth: usize,
        footprint: &Footprint,
        site: u32,
    ) {
        if self.0.is_empty() && self.0.try_reserve_exact(SETS).is_ok() {
            let order = std::array::from_fn(|way| way as u8);
            self.0.resize(
                SETS,
                Set {
                    order,
                    ways: [Shortcut::default(); WAYS],
                },
            );
        }
        if let Some(set) = self.set(start) {
            let (category, depth) = (category.index() as u8, depth as u8);
            set.ways[usize::from(set.order[0]) % WAYS] = Shortcut {
                site,
                category,
                depth,
                footprint: *footprint,
            };
        }
    }
}
