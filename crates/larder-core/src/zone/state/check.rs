//! Verifies a zone's invariants.

use super::block::VACANT;
use super::{EDGE, State};
use crate::CheckError;

impl State<'_> {
    pub(in crate::zone) fn check(&self) -> Result<(), CheckError> {
        let (mut previous, mut end) = (EDGE, self.memory.addresses().start);
        let (mut held, mut immovable, mut linked, mut ranked) = ([0; 2], [0; 2], 0, 0);
        for (slot, block) in self.by_address() {
            CheckError::unless(block.before == previous, "neighbours are linked both ways")?;
            let is_placed = block.hole_start() == end && block.address % block.align() == 0;
            CheckError::unless(is_placed, "each block is aligned, and follows its hole")?;
            if slot == EDGE {
                break;
            }
            if let Some(level) = self.levels.get(block.keep as usize) {
                let is_ranked = level.get(block.rank) == Some(&slot);
                CheckError::unless(is_ranked, "each purgeable block is listed at its level")?;
                ranked += 1;
            }
            let kind = usize::from(block.is_purgeable());
            held[kind] += block.size();
            immovable[kind] += usize::from(block.is_immovable()) * block.size();
            (previous, end, linked) = (slot, block.end(), linked + 1);
        }
        let (mut live, mut resident) = (0, 0);
        for slot in 0..self.blocks.end() {
            let is_known = self.is_obstacle_known(slot);
            CheckError::unless(is_known, "the tree has the blocks that cannot be purged")?;
            if self.blocks[slot].status != VACANT {
                live += 1;
                resident += usize::from(!self.blocks[slot].is_purged());
            }
        }
        let is_linked = [linked, self.residents] == [resident; 2];
        CheckError::unless(is_linked, "the ring has the blocks that are in memory")?;
        let is_tagged = self.count_tagged() == Some(live);
        CheckError::unless(is_tagged, "each block is in the ring of its tag")?;
        CheckError::unless(
            self.levels.iter().map(|level| level.end()).sum::<u32>() == ranked,
            "the levels list only blocks that are in memory",
        )?;
        CheckError::unless(
            (held, immovable) == (self.held, self.immovable),
            "the blocks add up to the zone's figures",
        )?;
        let is_resident = self.blocks[self.blocks[self.compacted].after].before == self.compacted;
        CheckError::unless(is_resident, "compaction goes on after a block in memory")?;
        self.check_holes()
    }
}
