//! Where the blocks lie: a ring by address, in which each block knows the hole before it.
//!
//! ```text
//! start                                        end
//!   | hole | block | block | hole | block | hole | EDGE
//! ```

use core::iter;

use super::{Block, EDGE, State};
use crate::zone::Event;

impl State<'_> {
    /// The blocks in memory, and then the edge.
    pub(in crate::zone) fn by_address(&self) -> impl Iterator<Item = (u32, &Block)> {
        let next = |&slot: &u32| (slot != EDGE).then(|| self.blocks[slot].after);
        iter::successors(Some(self.blocks[EDGE].after), next).map(|slot| (slot, &self.blocks[slot]))
    }

    /// Puts a block at an address in the hole before `next`.
    #[inline]
    pub(super) fn link(&mut self, slot: u32, next: u32, address: usize) {
        let following = &mut self.blocks[next];
        let (start, end) = (following.hole_start(), following.address);
        let before = core::mem::replace(&mut following.before, slot);
        self.blocks[before].after = slot;
        let block = &mut self.blocks[slot];
        (block.before, block.after, block.address) = (before, next, address);
        let rest = end - block.end();
        self.set_hole(next, rest);
        self.set_hole(slot, address - start);
    }

    /// Takes a block out of the ring, and returns the one whose hole now covers its place.
    #[inline]
    pub(super) fn unlink(&mut self, slot: u32) -> u32 {
        self.remove_obstacle(slot);
        let block = &self.blocks[slot];
        let (before, after, start) = (block.before, block.after, block.hole_start());
        self.blocks[before].after = after;
        self.blocks[after].before = before;
        self.set_hole(slot, 0);
        self.set_hole(after, self.blocks[after].address - start);
        if self.compacted == slot {
            self.compacted = before;
        }
        after
    }

    /// The lowest address that a block could slide to.
    pub(in crate::zone) fn lowest_place(&self, slot: u32) -> usize {
        let block = &self.blocks[slot];
        block.hole_start().next_multiple_of(block.align())
    }

    /// The highest address that a block could slide to.
    pub(super) fn highest_place(&self, slot: u32) -> usize {
        let block = &self.blocks[slot];
        (self.blocks[block.after].address - block.size()) & !(block.align() - 1)
    }

    /// Moves a loose block within the holes beside it.
    pub(in crate::zone) fn slide(&mut self, slot: u32, to: usize) {
        let block = &mut self.blocks[slot];
        let (from, start, after) = (block.address, block.hole_start(), block.after);
        if to != from {
            block.address = to;
            let end = block.end();
            self.set_hole(slot, to - start);
            self.set_hole(after, self.blocks[after].address - end);
            self.bring_contents(slot, from);
        }
    }

    /// Moves a loose block to the start of the hole before `next`, which can hold it.
    pub(super) fn relocate(&mut self, slot: u32, next: u32) {
        let Block { address: from, .. } = self.blocks[slot];
        let to = (self.blocks[next].hole_start()).next_multiple_of(self.blocks[slot].align());
        let after = self.unlink(slot);
        self.link(slot, if next == slot { after } else { next }, to);
        self.note_change(slot);
        self.bring_contents(slot, from);
    }

    /// Copies a loose block's contents to the place that it has just been given, and tells of that.
    fn bring_contents(&mut self, slot: u32, from: usize) {
        let block = &self.blocks[slot];
        let (to, size) = (block.address, block.len);
        assert!(!block.is_immovable() && block.end() <= self.blocks[block.after].address);
        self.memory.enter((from, size), (to, size));
        // SAFETY: both places are the block's alone, and it is not pinned.
        unsafe { self.memory.copy(from, to, size) };
        self.totals.moves += 1;
        self.totals.moved_bytes += size as u64;
        self.tell(Event::Moved {
            handle: self.handle(slot),
            from: self.memory.pointer(from),
            to: self.memory.pointer(to),
            size,
        });
        self.memory.leave((from, size), (to, size));
    }
}
