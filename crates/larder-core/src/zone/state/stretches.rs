//! A summary of the room that purging and sliding would leave among some neighbouring blocks.
//!
//! A *wall* is a pinned or locked block, and a *stretch* lies between two walls. Its room is what is
//! left at its end once its permanent blocks have been slid down. The summaries of two neighbouring
//! groups of blocks give that of both, so a tree of them finds room without visiting the blocks.

use super::Block;
use super::holes::fits;

/// Room is summed up for each alignment up to 64 KiB. A larger one is judged as that, and then tried.
const ALIGNMENTS: usize = 17;

/// Where some blocks would end if they were slid down to an address: add `before`, round up to the
/// alignment, and add `after`. Any number of blocks comes to this form.
#[derive(Clone, Copy, Default, PartialEq)]
struct Packing {
    before: usize,
    after: usize,
    align_shift: u8,
}

/// It saturates, since the summaries also weigh up sizes that cannot be had.
fn round_up(address: usize, shift: u8) -> usize {
    let mask = (1 << shift) - 1;
    address
        .checked_add(mask)
        .map_or(usize::MAX, |it| it & !mask)
}

impl Packing {
    fn end_from(self, start: usize) -> usize {
        round_up(start.saturating_add(self.before), self.align_shift).saturating_add(self.after)
    }

    fn then(self, next: Self) -> Self {
        let between = self.after.saturating_add(next.before);
        if next.align_shift <= self.align_shift {
            let after = round_up(between, next.align_shift).saturating_add(next.after);
            Self { after, ..self }
        } else {
            let before = (self.before).saturating_add(round_up(between, self.align_shift));
            Self { before, ..next }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Walls {
    /// The address of the first.
    first: usize,
    /// Where the blocks after the last would end.
    packed_end: usize,
    /// The most room in a stretch between them, by alignment. `u32::MAX` stands for more too.
    rooms: [u32; ALIGNMENTS],
}

/// The default is the summary of no blocks.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Summary {
    /// Of the blocks before the first wall.
    head: Packing,
    walls: Option<Walls>,
}

/// One block, as far as room depends on it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Shape {
    /// Its address, if it is a wall.
    pub(super) wall: Option<usize>,
    size: usize,
    align_shift: u8,
}

impl Shape {
    pub(super) fn of(block: &Block) -> Self {
        Self {
            wall: block.is_immovable().then_some(block.address),
            size: block.size(),
            align_shift: block.align_shift,
        }
    }

    /// Where it would end, if the blocks before it ended at `start`.
    pub(super) fn end_from(self, start: usize) -> usize {
        (self.wall.unwrap_or(round_up(start, self.align_shift))).saturating_add(self.size)
    }
}

impl From<Shape> for Summary {
    fn from(shape: Shape) -> Self {
        let mut summary = Self::default();
        match shape.wall {
            None => {
                (summary.head.after, summary.head.align_shift) = (shape.size, shape.align_shift)
            }
            Some(first) => {
                summary.walls = Some(Walls {
                    first,
                    packed_end: first + shape.size,
                    rooms: [0; ALIGNMENTS],
                })
            }
        }
        summary
    }
}

impl Summary {
    /// Adds the blocks that come next.
    #[inline]
    pub(super) fn extend(&mut self, next: &Self) {
        let Some(walls) = &mut self.walls else {
            (self.head, self.walls) = (self.head.then(next.head), next.walls);
            return;
        };
        walls.packed_end = next.head.end_from(walls.packed_end);
        if let Some(more) = &next.walls {
            let room = more.first.saturating_sub(walls.packed_end);
            let room = u32::try_from(room).unwrap_or(u32::MAX);
            let padding = (walls.packed_end as u32).wrapping_neg();
            for (shift, most) in walls.rooms.iter_mut().enumerate() {
                let aligned = room.saturating_sub(padding & ((1 << shift) - 1));
                *most = (*most).max(more.rooms[shift]).max(aligned);
            }
            walls.packed_end = more.packed_end;
        }
    }

    /// Where the last block would end, if those before the first ended at `start`.
    pub(super) fn end_from(&self, start: usize) -> usize {
        (self.walls.as_ref()).map_or_else(|| self.head.end_from(start), |it| it.packed_end)
    }

    /// What is left of the stretch that begins at `start`, if a wall here ends it.
    pub(super) fn first_room(&self, start: usize) -> Option<(usize, usize)> {
        Some((self.head.end_from(start), self.walls.as_ref()?.first))
    }

    /// False if no stretch from `start` to `end` can hold a request at its end.
    pub(super) fn may_hold(&self, start: usize, end: usize, size: usize, align: usize) -> bool {
        // Room that has saturated has also lost its padding.
        let wanted = size.min(u32::MAX as usize - (1 << ALIGNMENTS)) as u32;
        let shift = (align.ilog2() as usize).min(ALIGNMENTS - 1);
        fits(self.end_from(start), end, size, align)
            || (self.first_room(start)).is_some_and(|(start, end)| fits(start, end, size, align))
            || (self.walls.as_ref()).is_some_and(|walls| walls.rooms[shift] >= wanted)
    }
}
