//! The holes, in bins by size. A hole goes by the slot of the block that follows it.

use alloc::vec::Vec;
use core::iter;

use super::State;
use crate::CheckError;
use crate::zone::ZoneError;
use crate::zone::records::NONE;

/// Each doubling of the size is split into `1 << PRECISION` bins.
const PRECISION: u32 = 6;
/// How many bins near a request's size are tried, before one whose holes are sure to hold it.
const CLOSE_TRIES: usize = 3;
/// How many holes of the last bin are compared to find the largest.
const COMPARED: usize = 256;

#[inline(always)]
fn bin_of(size: usize) -> usize {
    let shift = (size | 1 << PRECISION).ilog2() - PRECISION;
    ((shift as usize) << PRECISION) + (size >> shift)
}

/// Whether a request fits between two addresses.
#[inline(always)]
pub(super) fn fits(start: usize, end: usize, size: usize, align: usize) -> bool {
    let padding = start.wrapping_neg() & (align - 1);
    end.saturating_sub(start).checked_sub(size) >= Some(padding)
}

pub(super) struct Holes {
    heads: Vec<u32>,
    /// A bit for each bin that has a hole.
    filled: Vec<u64>,
}

impl Holes {
    pub(super) fn new(largest: usize) -> Result<Self, ZoneError> {
        let (mut heads, mut filled) = (Vec::new(), Vec::new());
        let words = bin_of(largest) / 64 + 1;
        (heads.try_reserve_exact(words * 64)).map_err(ZoneError::no_memory)?;
        (filled.try_reserve_exact(words)).map_err(ZoneError::no_memory)?;
        heads.resize(words * 64, NONE);
        filled.resize(words, 0);
        Ok(Self { heads, filled })
    }

    #[inline(always)]
    fn first_from(&self, bin: usize) -> Option<usize> {
        let mut word = bin / 64;
        let mut bits = self.filled.get(word)? & u64::MAX << (bin % 64);
        while bits == 0 {
            word += 1;
            bits = *self.filled.get(word)?;
        }
        Some(word * 64 + bits.trailing_zeros() as usize)
    }

    /// The bins that have holes, from the last down.
    fn falling(&self) -> impl Iterator<Item = usize> {
        let words = self.filled.iter().enumerate().rev();
        words.flat_map(|(word, &(mut bits))| {
            iter::from_fn(move || {
                let bit = bits.checked_ilog2()?;
                bits ^= 1 << bit;
                Some(word * 64 + bit as usize)
            })
        })
    }
}

impl State<'_> {
    /// Gives the hole before a block another size, which may be zero.
    #[inline]
    pub(super) fn set_hole(&mut self, slot: u32, size: usize) {
        let block = &mut self.blocks[slot];
        let (old, [previous, next]) = (core::mem::replace(&mut block.hole, size), block.in_bin);
        if old > 0 {
            let bin = bin_of(old);
            match previous {
                NONE => self.holes.heads[bin] = next,
                _ => self.blocks[previous].in_bin[1] = next,
            }
            if next != NONE {
                self.blocks[next].in_bin[0] = previous;
            } else if previous == NONE {
                self.holes.filled[bin / 64] ^= 1 << (bin % 64);
            }
        }
        if size > 0 {
            let bin = bin_of(size);
            let next = core::mem::replace(&mut self.holes.heads[bin], slot);
            self.holes.filled[bin / 64] |= 1 << (bin % 64);
            self.blocks[slot].in_bin = [NONE, next];
            if next != NONE {
                self.blocks[next].in_bin[0] = slot;
            }
        }
    }

    #[inline(always)]
    pub(super) fn hole_holds(&self, slot: u32, size: usize, align: usize) -> bool {
        let block = &self.blocks[slot];
        fits(block.hole_start(), block.address, size, align)
    }

    /// A hole that holds a request, found in constant time. It may overlook one that only just does.
    #[inline]
    pub(super) fn find_hole(&self, size: usize, align: usize) -> Option<u32> {
        let (holes, mut bin) = (&self.holes, bin_of(size));
        for _ in 0..CLOSE_TRIES {
            bin = holes.first_from(bin)?;
            if self.hole_holds(holes.heads[bin], size, align) {
                return Some(holes.heads[bin]);
            }
            bin += 1;
        }
        let sure = bin_of(size.checked_add(align - 1)? - 1) + 1;
        Some(holes.heads[holes.first_from(sure)?])
    }

    fn holes_in(&self, bin: usize) -> impl Iterator<Item = u32> {
        let some = |slot| (slot != NONE).then_some(slot);
        iter::successors(some(self.holes.heads[bin]), move |&slot| {
            some(self.blocks[slot].in_bin[1])
        })
    }

    /// The holes, roughly from the largest down.
    pub(super) fn largest_holes(&self) -> impl Iterator<Item = u32> {
        self.holes.falling().flat_map(|bin| self.holes_in(bin))
    }

    /// Exact, unless more than [`COMPARED`] holes are within a 64th of it.
    pub(in crate::zone) fn largest_hole(&self) -> usize {
        let holes = (self.holes.falling().take(1)).flat_map(|bin| self.holes_in(bin));
        let sizes = holes.take(COMPARED).map(|slot| self.blocks[slot].hole);
        sizes.max().unwrap_or(0)
    }

    pub(super) fn check_holes(&self) -> Result<(), CheckError> {
        let mut listed = 0;
        for bin in self.holes.falling() {
            let mut previous = NONE;
            for slot in self.holes_in(bin) {
                let block = &self.blocks[slot];
                let belongs = bin_of(block.hole) == bin && block.in_bin[0] == previous;
                CheckError::unless(belongs, "a bin links holes of its size both ways")?;
                (previous, listed) = (slot, listed + 1);
            }
            CheckError::unless(previous != NONE, "the bitmap says which bins are empty")?;
        }
        let holes = self.by_address().filter(|(_, block)| block.hole > 0);
        CheckError::unless(listed == holes.count(), "each hole is in one bin")
    }
}
