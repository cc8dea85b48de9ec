//! An index of one pool's free runs by length, over all segments.
//!
//! A run is a longest stretch of a pool's slices. The pool's bitmap gives its ends, and the record
//! of its first slice links it into the list for its length. Nothing here grows with the heap.

use std::ops::Range;
use std::ptr::NonNull;

use crate::segment::{Links, MAX_SPAN_SLICES, Segment, slice_of};
use crate::slices::Pool;

const BINS: usize = bin_of(MAX_SPAN_SLICES) + 1;

/// How many runs that may or may not fit are tried, before one that is sure to.
const TRIES: usize = 12;
const TRIES_PER_BIN: usize = 4;

/// Lengths below 16 have a bin each, and then there are eight to each doubling.
#[inline(always)]
pub(crate) const fn bin_of(slices: usize) -> usize {
    let shift = (slices | 8).ilog2() as usize - 3;
    shift * 8 + (slices >> shift)
}

/// The first length from `slices` on that is the shortest of its bin.
#[inline(always)]
pub(crate) const fn round_to_bin(slices: usize) -> usize {
    let mask = (1 << ((slices | 8).ilog2() - 3)) - 1;
    (slices + mask) & !mask
}

/// The caller holds the lock on the spans, which `&mut self` proves.
pub(super) struct Runs {
    pool: Pool,
    filled: u128,
    #[cfg(test)]
    pub(super) tried: usize,
    heads: [Option<NonNull<u8>>; BINS],
}

fn locate(run: NonNull<u8>) -> (Segment, usize) {
    // SAFETY: a listed run keeps its segment mapped.
    (unsafe { Segment::containing(run) }, slice_of(run))
}

impl Runs {
    pub(super) const fn new(pool: Pool) -> Self {
        Self {
            pool,
            filled: 0,
            #[cfg(test)]
            tried: 0,
            heads: [None; BINS],
        }
    }

    fn links(&mut self, run: NonNull<u8>) -> &mut Links {
        let (segment, slice) = locate(run);
        // SAFETY: the slice is free, and the result borrows the proof of the lock.
        unsafe { &mut segment.links(slice)[self.pool as usize] }
    }

    fn bitmap(&mut self, segment: Segment) -> &mut crate::bitmap::Bitmap {
        // SAFETY: the result borrows the proof of the lock.
        unsafe { &mut segment.slices().pools[self.pool as usize] }
    }

    fn link(&mut self, segment: Segment, run: Range<usize>) {
        if run.is_empty() {
            return;
        }
        let (bin, start) = (bin_of(run.len()), segment.address_of(run.start));
        let next = self.heads[bin].replace(start);
        let previous = None;
        *self.links(start) = Links { previous, next };
        if let Some(next) = next {
            self.links(next).previous = Some(start);
        }
        self.filled |= 1 << bin;
    }

    fn unlink(&mut self, segment: Segment, run: Range<usize>) {
        if run.is_empty() {
            return;
        }
        let bin = bin_of(run.len());
        let Links { previous, next } = std::mem::take(self.links(segment.address_of(run.start)));
        match previous {
            Some(previous) => self.links(previous).next = next,
            None => self.heads[bin] = next,
        }
        match next {
            Some(next) => self.links(next).previous = previous,
            None if previous.is_none() => self.filled &= !(1 << bin),
            None => {}
        }
    }

    /// `range` with the pool's slices on either side of it.
    fn around(&mut self, segment: Segment, range: &Range<usize>) -> Range<usize> {
        let members = self.bitmap(segment).view();
        members.run_start(range.start)..members.run_end(range.end)
    }

    /// Adds slices of which none is in the pool.
    pub(super) fn insert(&mut self, segment: Segment, range: Range<usize>) {
        let merged = self.around(segment, &range);
        self.unlink(segment, merged.start..range.start);
        self.unlink(segment, range.end..merged.end);
        self.bitmap(segment).insert(range);
        self.link(segment, merged);
    }

    /// Takes out whichever slices of `range` are in the pool, and counts them.
    pub(super) fn remove(&mut self, segment: Segment, mut range: Range<usize>) -> usize {
        let mut count = 0;
        while let Some(part) = { self.bitmap(segment).view().first_run(range.clone()) } {
            let run = self.around(segment, &part);
            self.unlink(segment, run.clone());
            self.link(segment, run.start..part.start);
            self.link(segment, part.end..run.end);
            (count, range.start) = (count + part.len(), part.end);
            self.bitmap(segment).remove(part);
        }
        count
    }

    fn first_filled(&self, from: usize) -> Option<usize> {
        let above = self.filled & (u128::MAX << from);
        (above != 0).then(|| above.trailing_zeros() as usize)
    }

    /// A place for `count` slices at a multiple of `align`, in about the shortest run that has one.
    pub(super) fn find(&mut self, count: usize, align: usize) -> Option<(Segment, usize)> {
        let sure = bin_of(round_to_bin(count + align - 1));
        let (mut bin, mut tries) = (self.first_filled(bin_of(count))?, 0);
        loop {
            let mut next = self.heads[bin];
            for _ in 0..TRIES_PER_BIN {
                let Some(run) = next else { break };
                #[cfg(test)]
                (self.tried += 1);
                let (segment, first) = locate(run);
                let start = (first + align - 1) & !(align - 1);
                let members = self.bitmap(segment).view();
                if bin >= sure || members.run_end(first) >= start + count {
                    return Some((segment, start));
                }
                (next, tries) = (self.links(run).next, tries + 1);
            }
            bin = self.first_filled(if tries < TRIES {
                bin + 1
            } else {
                sure.max(bin + 1)
            })?;
        }
    }

    /// One of the longest runs.
    pub(super) fn longest(&mut self) -> Option<(Segment, Range<usize>)> {
        let (segment, first) = locate(self.heads[self.filled.checked_ilog2()? as usize]?);
        Some((segment, first..self.bitmap(segment).view().run_end(first)))
    }

    /// The slices in the lists, unless one of them is no whole run, is in the wrong bin, or is past
    /// `most` slices.
    pub(super) fn count(&mut self, most: usize) -> Option<usize> {
        let mut count = 0;
        for bin in 0..BINS {
            let mut next = self.heads[bin];
            while let Some(start) = next {
                let (segment, first) = locate(start);
                let run = self.around(segment, &(first..first));
                count += run.len();
                if run.start != first || run.is_empty() || bin_of(run.len()) != bin || count > most
                {
                    return None;
                }
                next = self.links(start).next;
            }
        }
        Some(count)
    }
}
