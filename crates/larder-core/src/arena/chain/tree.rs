//! The spare blocks of custom sizes, ordered by size.
//!
//! It is a treap whose nodes are the blocks' headers and whose priorities are hashes of their
//! addresses. So it allocates nothing, and each operation takes time logarithmic in its size.

use core::cell::Cell;
use core::iter;

use super::header::{BlockRef, Link};

#[derive(Default)]
pub(super) struct SizeTree(Cell<Link>);

fn key(block: BlockRef) -> (usize, usize) {
    (block.capacity, block.start().addr())
}

fn priority(block: BlockRef) -> u64 {
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mix(mix(block.start().addr() as u64))
}

impl SizeTree {
    pub(super) fn insert(&self, block: BlockRef) {
        let mut link = &self.0;
        while let Some(node) = link.get().filter(|&node| priority(node) > priority(block)) {
            link = node.child(key(block) > key(node));
        }
        // The subtree that it displaces is split between its children.
        let mut rest = link.replace(Some(block));
        let mut ends = [block.child(false), block.child(true)];
        while let Some(node) = rest {
            let is_larger = key(node) > key(block);
            let end = &mut ends[usize::from(is_larger)];
            end.set(rest);
            *end = node.child(!is_larger);
            rest = end.get();
        }
        ends.iter().for_each(|end| end.set(None));
    }

    /// Removes the smallest block that has this capacity.
    #[inline]
    pub(super) fn take(&self, capacity: usize) -> Link {
        let mut link = self.first_from((capacity, 0))?;
        let block = link.get()?;
        let mut sides = [block.child(false).get(), block.child(true).get()];
        while let [Some(smaller), Some(larger)] = sides {
            let is_larger = priority(larger) > priority(smaller);
            let side = &mut sides[usize::from(is_larger)];
            link.set(*side);
            link = (if is_larger { larger } else { smaller }).child(!is_larger);
            *side = link.get();
        }
        link.set(sides[0].or(sides[1]));
        Some(block)
    }

    pub(super) fn largest(&self) -> Link {
        iter::successors(self.0.get(), |node| node.child(true).get()).last()
    }

    /// Each step searches afresh, so the tree may change between steps.
    pub(super) fn iter(&self) -> impl Iterator<Item = BlockRef> {
        let from = |key| self.first_from(key)?.get();
        iter::successors(from((0, 0)), move |&block| {
            from((block.capacity, block.start().addr() + 1))
        })
    }

    #[inline]
    fn first_from(&self, least: (usize, usize)) -> Option<&Cell<Link>> {
        let (mut link, mut found) = (&self.0, None);
        while let Some(node) = link.get() {
            if key(node) >= least {
                found = Some(link);
            }
            link = node.child(key(node) < least);
        }
        found
    }
}
