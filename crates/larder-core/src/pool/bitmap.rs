//! A set of indices that finds its lowest member with one bit scan for each level.

use core::cell::Cell;
use core::ptr::NonNull;

const BITS: usize = usize::BITS as usize;
const MAX_LEVELS: usize = usize::BITS.div_ceil(usize::BITS.ilog2()) as usize;

/// A bit of level zero is a member. A bit of a higher level says that a word below is not zero.
pub(super) struct Bitmap {
    words: NonNull<Cell<usize>>,
    /// Where each level starts among the words. The last has one word.
    starts: [usize; MAX_LEVELS],
    levels: usize,
}

/// How many words a set of indices below `len` takes.
pub(super) const fn words_for(mut len: usize) -> usize {
    let mut total = 0;
    loop {
        len = len.div_ceil(BITS);
        total += len;
        if len <= 1 {
            return total;
        }
    }
}

impl Bitmap {
    /// The set of all indices below `len`.
    ///
    /// # Safety
    ///
    /// `len` is not zero, and the set alone uses [`words_for`] that many words, for as long as it lives.
    pub(super) unsafe fn full(words: NonNull<usize>, mut len: usize) -> Self {
        let (mut starts, mut levels, mut start) = ([0; MAX_LEVELS], 0, 0);
        while levels == 0 || len > 1 {
            starts[levels] = start;
            for first in (0..len).step_by(BITS) {
                // SAFETY: `words_for` counts these same words.
                unsafe { (words.add(start)).write(usize::MAX >> BITS.saturating_sub(len - first)) };
                start += 1;
            }
            (len, levels) = (len.div_ceil(BITS), levels + 1);
        }
        Self {
            words: words.cast(),
            starts,
            levels,
        }
    }

    /// # Safety
    ///
    /// The word is one of the set's.
    #[inline(always)]
    unsafe fn word(&self, at: usize) -> &Cell<usize> {
        super::steps::count();
        // SAFETY: passed on to the caller.
        unsafe { self.words.add(at).as_ref() }
    }

    #[inline(always)]
    fn starts(&self) -> &[usize] {
        &self.starts[..self.levels.min(MAX_LEVELS)]
    }

    /// # Safety
    ///
    /// `index` is below the length.
    #[inline(always)]
    pub(super) unsafe fn contains(&self, index: usize) -> bool {
        // SAFETY: passed on to the caller.
        unsafe { self.word(index / BITS) }.get() & (1 << (index % BITS)) != 0
    }

    /// # Safety
    ///
    /// `index` is below the length.
    #[inline]
    pub(super) unsafe fn insert(&self, mut index: usize) {
        for start in self.starts() {
            // SAFETY: passed on to the caller.
            unsafe { self.word(start + index / BITS) }.update(|word| word | 1 << (index % BITS));
            index /= BITS;
        }
    }

    /// The lowest index from this one on that is not a member.
    ///
    /// # Safety
    ///
    /// `len` is the set's length.
    pub(super) unsafe fn first_absent(&self, mut index: usize, len: usize) -> Option<usize> {
        while index < len {
            // SAFETY: the index is below the length.
            match !unsafe { self.word(index / BITS) }.get() >> (index % BITS) {
                0 => index = (index / BITS + 1) * BITS,
                absent => {
                    return Some(index + absent.trailing_zeros() as usize).filter(|&it| it < len);
                }
            }
        }
        None
    }

    /// Removes the lowest member.
    #[inline]
    pub(super) fn take_first(&self) -> Option<usize> {
        let mut first = 0;
        for start in self.starts().iter().rev() {
            // SAFETY: it is the top word, or a bit above stands for it.
            let word = unsafe { self.word(start + first) }.get();
            if word == 0 {
                return None;
            }
            first = first * BITS + word.trailing_zeros() as usize;
        }
        let mut index = first;
        for start in self.starts() {
            index /= BITS;
            // SAFETY: these are the words that were just read.
            let word = unsafe { self.word(start + index) };
            word.update(|bits| bits & (bits - 1));
            if word.get() != 0 {
                break;
            }
        }
        Some(first)
    }

    /// Counts the members, if every level agrees with the one below.
    pub(super) fn count_if_consistent(&self) -> Option<usize> {
        // SAFETY: each level's words lie before the next level's, and the last has one.
        let word = |at: usize| unsafe { self.word(at) }.get();
        let is_consistent = self.starts().array_windows().all(|&[below, above]| {
            (0..above - below).all(|at| {
                (word(below + at) != 0) == (word(above + at / BITS) >> (at % BITS) & 1 != 0)
            })
        });
        let leaves = 0..self.starts().get(1).copied().unwrap_or(1);
        is_consistent.then(|| leaves.map(|at| word(at).count_ones() as usize).sum())
    }
}
