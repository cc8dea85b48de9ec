//! What the guarantee promises, worked out by trying each address in turn.

use std::ops::Range;

/// A block that is in memory.
#[derive(Clone, Copy)]
pub struct Placed {
    pub address: usize,
    pub size: usize,
    pub align: usize,
    pub is_immovable: bool,
    pub is_purgeable: bool,
}

/// The blocks of a zone, by rising address.
pub struct Oracle {
    pub memory: Range<usize>,
    pub blocks: Vec<Placed>,
}

impl Oracle {
    /// Each stretch between immovable blocks, with the blocks in it.
    fn stretches(&self) -> Vec<(Range<usize>, Vec<Placed>)> {
        let mut stretches = vec![(self.memory.clone(), Vec::new())];
        for &block in &self.blocks {
            let (range, blocks) = stretches.last_mut().unwrap();
            if block.is_immovable {
                range.end = block.address;
                stretches.push((block.address + block.size..self.memory.end, Vec::new()));
            } else {
                blocks.push(block);
            }
        }
        stretches
    }

    pub fn has_room(&self, size: usize, align: usize) -> bool {
        self.stretches().into_iter().any(|(range, blocks)| {
            let kept = blocks.iter().filter(|block| !block.is_purgeable);
            let shapes = kept.map(|block| (block.size, block.align));
            fit_in_order(range, shapes.chain([(size, align)]))
        })
    }

    /// Whether a loose block could have this size in its own place in the order, or elsewhere.
    pub fn can_resize(&self, address: usize, size: usize) -> bool {
        let own = self.blocks.iter().find(|block| block.address == address);
        let align = own.unwrap().align;
        self.stretches().into_iter().any(|(range, blocks)| {
            let shapes = blocks.iter().filter_map(|block| match block.address {
                own if own == address => Some((size, align)),
                _ => (!block.is_purgeable).then_some((block.size, block.align)),
            });
            let newcomer = (!range.contains(&address)).then_some((size, align));
            fit_in_order(range, shapes.chain(newcomer))
        })
    }

    /// The largest size that is possible, or zero.
    pub fn largest(&self, is_possible: impl Fn(usize) -> bool) -> usize {
        Vec::from_iter(1..=self.memory.len()).partition_point(|&size| is_possible(size))
    }
}

fn fit_in_order(range: Range<usize>, mut shapes: impl Iterator<Item = (usize, usize)>) -> bool {
    let end = shapes.try_fold(range.start, |from, (size, align)| {
        let address = (from..range.end).find(|address| address % align == 0)?;
        Some(address + size.max(1))
    });
    end.is_some_and(|end| end <= range.end)
}
