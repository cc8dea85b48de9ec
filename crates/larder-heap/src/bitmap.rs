//! Sets of slices, one bit each.

use std::ops::Range;

use super::segment::SLICES;

const BITS: usize = u64::BITS as usize;
const WORDS: usize = SLICES / BITS;

/// All zeros is the empty set.
pub(crate) struct Bitmap([u64; WORDS]);

/// Each word that `range` touches, with the mask of its bits there.
fn masks(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let words = range.start / BITS..range.end.div_ceil(BITS);
    words.map(move |word| {
        let from = range.start.saturating_sub(word * BITS);
        let spare = ((word + 1) * BITS).saturating_sub(range.end);
        (word, (u64::MAX << from) & (u64::MAX >> spare))
    })
}

impl Bitmap {
    pub(crate) fn insert(&mut self, range: Range<usize>) {
        masks(range).for_each(|(word, mask)| self.0[word] |= mask);
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        masks(range).for_each(|(word, mask)| self.0[word] &= !mask);
    }

    pub(crate) fn view(&self) -> View<impl Fn(usize) -> u64 + Copy> {
        View(|word: usize| self.0[word])
    }
}

/// A set that is worked out a word at a time from one or more bitmaps.
#[derive(Clone, Copy)]
pub(crate) struct View<F>(F);

impl<F: Fn(usize) -> u64 + Copy> View<F> {
    pub(crate) fn without(self, other: &Bitmap) -> View<impl Fn(usize) -> u64 + Copy> {
        View(move |word: usize| self.0(word) & !other.0[word])
    }

    pub(crate) fn complement(self) -> View<impl Fn(usize) -> u64 + Copy> {
        View(move |word: usize| !self.0(word))
    }

    pub(crate) fn count(self, range: Range<usize>) -> usize {
        let ones = |(word, mask): (usize, u64)| (self.0(word) & mask).count_ones() as usize;
        masks(range).map(ones).sum()
    }

    pub(crate) fn first(self, range: Range<usize>) -> Option<usize> {
        if range.is_empty() {
            return None;
        }
        let mut word = range.start / BITS;
        let mut bits = self.0(word) & (u64::MAX << (range.start % BITS));
        while bits == 0 {
            word += 1;
            if word * BITS >= range.end {
                return None;
            }
            bits = self.0(word);
        }
        Some(word * BITS + bits.trailing_zeros() as usize).filter(|&slice| slice < range.end)
    }

    pub(crate) fn covers(self, range: Range<usize>) -> bool {
        self.complement().first(range).is_none()
    }

    /// The first stretch of members in `range`.
    pub(crate) fn first_run(self, range: Range<usize>) -> Option<Range<usize>> {
        let start = self.first(range.clone())?;
        Some(
            start
                ..self
                    .complement()
                    .first(start..range.end)
                    .unwrap_or(range.end),
        )
    }

    /// The shortest range that holds every member in `range`.
    pub(crate) fn hull(self, range: Range<usize>) -> Option<Range<usize>> {
        let mut hull = self.first_run(range.clone())?;
        while let Some(run) = self.first_run(hull.end..range.end) {
            hull.end = run.end;
        }
        Some(hull)
    }

    /// The start of the stretch of members that ends just before `end`, or `end` if there is none.
    pub(crate) fn run_start(self, end: usize) -> usize {
        let mut start = end;
        while start > 0 {
            let below = (start - 1) % BITS + 1;
            let members = (self.0((start - 1) / BITS) << (BITS - below)).leading_ones() as usize;
            start -= members;
            if members < below {
                break;
            }
        }
        start
    }

    /// The end of the stretch of members that begins at `start`, or `start` if there is none.
    pub(crate) fn run_end(self, start: usize) -> usize {
        self.complement().first(start..SLICES).unwrap_or(SLICES)
    }
}

#[cfg(test)]
mod tests {
    use larder_testkit::Rng;

    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_flags() {
        let mut rng = Rng::new(1);
        let (mut bitmap, mut flags) = (Bitmap([0; WORDS]), vec![false; SLICES]);
        for _ in 0..3000 {
            let mut random_range = |longest: usize| {
                let start = rng.below(SLICES);
                start..(start + rng.below(longest)).min(SLICES)
            };
            let (changed, asked) = (random_range(150), random_range(600));
            let member = rng.below(2) == 0;
            flags[changed.clone()].fill(member);
            if member {
                bitmap.insert(changed);
            } else {
                bitmap.remove(changed);
            }

            let members: Vec<_> = asked.clone().filter(|&slice| flags[slice]).collect();
            let view = bitmap.view();
            assert_eq!(view.count(asked.clone()), members.len());
            let hull = members.first().zip(members.last());
            assert_eq!(view.hull(asked.clone()), hull.map(|(&a, &b)| a..b + 1));

            let (before, after) = flags.split_at(asked.start);
            let below = before.iter().rev().take_while(|&&flag| flag).count();
            let above = after.iter().take_while(|&&flag| flag).count();
            assert_eq!(view.run_start(asked.start), asked.start - below);
            assert_eq!(view.run_end(asked.start), asked.start + above);
        }
    }
}
