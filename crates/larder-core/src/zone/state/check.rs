//! Verifies a zone's invariants.

use super::State;
use crate::CheckError;

impl State<'_> {
    pub(in crate::zone) fn check(&self) -> Result<(), CheckError> {
        self.spans.check([(self.edge, self.memory.addresses())])?;
        let (mut held, mut immovable, mut resident, mut ranked) = ([0; 2], [0; 2], 0, 0);
        for (slot, block) in self.blocks.iter().filter(|(_, block)| !block.is_purged()) {
            let run = &self.spans[block.node];
            CheckError::unless(
                run.tag() == Some(slot)
                    && (run.offset, run.size) == (block.address as u64, block.size() as u64)
                    && run.offset.is_multiple_of(block.align()),
                "each block has an aligned run of its size",
            )?;
            if let Some(level) = self.levels.get(block.keep as usize) {
                let is_ranked = level.get(block.rank as usize) == Some(&slot);
                CheckError::unless(is_ranked, "each purgeable block is listed at its level")?;
                ranked += 1;
            }
            let kind = usize::from(block.is_purgeable());
            held[kind] += block.size();
            immovable[kind] += if block.is_immovable() {
                block.size()
            } else {
                0
            };
            resident += 1;
        }
        let used = self.spans.runs(self.edge).filter(|(_, run)| run.is_used());
        CheckError::unless(used.count() == resident, "each used run has a block")?;
        CheckError::unless(
            self.levels.iter().map(|level| level.len()).sum::<usize>() == ranked,
            "the levels list only blocks that are in memory",
        )?;
        CheckError::unless(
            (held, immovable) == (self.held, self.immovable),
            "the blocks add up to the zone's figures",
        )?;
        let is_used = self.spans[self.compacted].is_used();
        CheckError::unless(is_used, "compaction goes on after a used run")
    }
}
