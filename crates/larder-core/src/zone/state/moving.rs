//! Moving one block.

use super::State;
use crate::spans::NodeId;
use crate::zone::Event;

impl State<'_> {
    /// The lowest address that a block could slide to.
    pub(in crate::zone) fn lowest_place(&self, slot: u32) -> u64 {
        let block = &self.blocks[slot];
        match &self.spans[self.spans[block.node].before] {
            before if before.is_used() => block.address as u64,
            hole => hole.offset.next_multiple_of(block.align()),
        }
    }

    /// The highest address that a block could slide to.
    pub(super) fn highest_place(&self, slot: u32) -> u64 {
        let block = &self.blocks[slot];
        match &self.spans[self.spans[block.node].after] {
            after if after.is_used() => block.address as u64,
            hole => (hole.end() - block.size() as u64) & !(block.align() - 1),
        }
    }

    /// Moves a loose block within its own run and the free ones beside it. It may need a spare node.
    pub(in crate::zone) fn slide(&mut self, slot: u32, to: u64) {
        let (node, size) = (self.blocks[slot].node, self.blocks[slot].size() as u64);
        if to != self.spans[node].offset {
            self.spans.free(node);
            self.spans.take_at(node, to, size, slot);
            self.follow(slot, node);
        }
    }

    /// Brings a loose block's contents to the run that has just been taken for it, and tells of that.
    pub(super) fn follow(&mut self, slot: u32, node: NodeId) {
        let (block, run) = (&mut self.blocks[slot], &self.spans[node]);
        assert!(!block.is_immovable() && run.size >= block.len as u64);
        let (from, to, size) = (block.address, run.offset as usize, block.len);
        (block.address, block.node) = (to, node);
        // SAFETY: both runs are the block's alone, and it is not pinned.
        unsafe { self.memory.copy(from, to, size) };
        self.totals.moves += 1;
        self.totals.moved_bytes += size as u64;
        self.tell(Event::Moved {
            handle: self.handle(slot),
            from: self.memory.pointer(from),
            to: self.memory.pointer(to),
            size,
        });
    }
}
