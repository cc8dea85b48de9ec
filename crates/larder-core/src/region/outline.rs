//! A map of a region that is drawn in bounded time and fits on the stack.
//!
//! It is cut into equal cells. How full each one is comes from its first few blocks, and is then
//! scaled so that the used and the free bytes add up to the region's own figures.

use core::ops::Range;

use super::Block;
use super::heap::HEADER;
use super::state::State;
use crate::BlockState;

const CELLS: usize = 1024;
/// The rest of a cell is taken to be like this many blocks.
const BLOCKS_PER_CELL: usize = 8;

// What is known of a cell. The numbers between are its used share, out of `PARTS`.
const EMPTY: u8 = 0;
const PARTS: u64 = 253;
const FULL: u8 = 254;
const BOOKKEEPING: u8 = 255;

pub(super) struct Outline {
    cells: [u8; CELLS],
    cell_size: u64,
    extent: u64,
    used: u64,
    free: u64,
}

/// Hands out a total in proportion to weights, with nothing lost to rounding.
struct Shares {
    total: u64,
    weights: u64,
}

impl Shares {
    fn take(&mut self, weight: u64) -> u64 {
        let share = u128::from(self.total) * u128::from(weight) / u128::from(self.weights.max(1));
        let share = (share as u64).min(weight);
        (self.total, self.weights) = (self.total - share, self.weights - weight);
        share
    }
}

impl Outline {
    pub(super) fn new(state: &State, free: usize) -> Self {
        let areas = || state.first.and_later();
        let extent: u64 = areas().map(|area| area.addresses.len() as u64).sum();
        let mut this = Self {
            cells: [BOOKKEEPING; CELLS],
            cell_size: extent.div_ceil(CELLS as u64),
            extent,
            used: state.used as u64,
            free: free as u64,
        };
        // The last cell that a block was found in, and the bytes found there.
        let (mut base, mut found) = (0, (0, 0));
        for area in areas() {
            let offset = |address: usize| base + (address - area.addresses.start) as u64;
            let place = |block: Block| {
                let start = block.start().addr().get();
                offset(start - block.header())..offset(start + block.size())
            };
            let heap = area.first_chunk.address().addr().get() - HEADER;
            let pools = state.fixed().iter().map(|it| it.raw.start().addr().get());
            let first = (pools.filter(|it| area.addresses.contains(it))).fold(heap, usize::min);
            let (mut from, end) = (offset(first), offset(heap + area.heap_size));
            for index in this.touched(from..end) {
                if this.cells[index] == BOOKKEEPING {
                    this.cells[index] = EMPTY;
                }
            }
            while from < end {
                let address = area.addresses.start + (from - base) as usize;
                let blocks = state.used_blocks_from(area, address).map(place);
                from = (this.sample_cell(from, blocks, &mut found)).unwrap_or(end);
            }
            base += area.addresses.len() as u64;
        }
        this
    }

    fn range(&self, index: usize) -> Range<u64> {
        let start = index as u64 * self.cell_size;
        start..self.extent.min(start + self.cell_size)
    }

    fn len(&self, index: usize) -> u64 {
        self.range(index).end - self.range(index).start
    }

    fn touched(&self, bytes: Range<u64>) -> Range<usize> {
        (bytes.start / self.cell_size) as usize..bytes.end.div_ceil(self.cell_size) as usize
    }

    fn set_share(&mut self, index: usize, bytes: u64, of: u64) {
        self.cells[index] = ((bytes * PARTS + of / 2) / of).clamp(1, PARTS) as u8;
    }

    /// Notes the used blocks of the first cell that has any after `from`. Says where to go on.
    fn sample_cell(
        &mut self,
        from: u64,
        blocks: impl Iterator<Item = Range<u64>>,
        found: &mut (usize, u64),
    ) -> Option<u64> {
        let mut blocks = blocks.map(|it| it.start.max(from)..it.end).peekable();
        let first = blocks.peek()?.start;
        let cell = (first / self.cell_size) as usize;
        let mut next = self.range(cell).end;
        let end = next;
        for (count, block) in blocks.take_while(|it| it.start < end).enumerate() {
            if count == BLOCKS_PER_CELL {
                let seen = u128::from(found.1) * u128::from(end - first);
                let likely = (seen / u128::from(block.start - first)) as u64;
                self.set_share(cell, likely.min(self.len(cell)), self.len(cell));
                break;
            }
            for index in self.touched(block.clone()) {
                let range = self.range(index);
                let earlier = if found.0 == index { found.1 } else { 0 };
                let added = block.end.min(range.end) - block.start.max(range.start);
                *found = (index, earlier + added);
                match found.1 == self.len(index) {
                    true => self.cells[index] = FULL,
                    false => self.set_share(index, found.1, self.len(index)),
                }
            }
            next = next.max(block.end);
        }
        Some(next)
    }

    /// A cell's used bytes as they were sampled, and its size, if it is partly used.
    fn partial(&self, index: usize) -> Option<(u64, u64)> {
        let (share, len) = (u64::from(self.cells[index]), self.len(index));
        (1..=PARTS)
            .contains(&share)
            .then(|| (len * share / PARTS, len))
    }

    /// Each cell's bookkeeping comes first, as a gap, and then its used and its free bytes.
    pub(super) fn runs(self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let all = self.touched(0..self.extent);
        let bytes_of = |kind: u8| {
            let cells = all.clone().filter(|&index| self.cells[index] == kind);
            cells.map(|index| self.len(index)).sum::<u64>()
        };
        let partial = all.clone().filter_map(|index| self.partial(index));
        let (sampled, room) = partial.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let used = self.used.saturating_sub(bytes_of(FULL)).min(room);
        let mut correction = Shares {
            total: used.abs_diff(sampled),
            weights: if used < sampled {
                sampled
            } else {
                room - sampled
            },
        };
        // Most of the scattered bookkeeping heads pages that are in use.
        let scattered = (self.extent - bytes_of(BOOKKEEPING)).saturating_sub(self.used + self.free);
        let mut among_blocks = Shares {
            total: scattered.min(room - used),
            weights: room - used,
        };
        let mut elsewhere = scattered - among_blocks.total;
        let cells = all.flat_map(move |index| {
            let (Range { start, end }, len) = (self.range(index), self.len(index));
            let (gap, used) = match (self.partial(index), self.cells[index]) {
                (Some((share, _)), _) => {
                    let share = match used < sampled {
                        true => share - correction.take(share),
                        false => share + correction.take(len - share),
                    };
                    (among_blocks.take(len - share), share)
                }
                (None, FULL) => (0, len),
                (None, EMPTY) => {
                    let gap = elsewhere.min(len);
                    elsewhere -= gap;
                    (gap, 0)
                }
                _ => (len, 0),
            };
            [
                (start + gap..start + gap + used, BlockState::Used),
                (start + gap + used..end, BlockState::Free),
            ]
        });
        cells.filter(|(run, _)| !run.is_empty())
    }
}
