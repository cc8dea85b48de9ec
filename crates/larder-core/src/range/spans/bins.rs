//! Size classes for gaps, and a two-level bitmap of those that have one.

/// Each doubling of the size is split into `1 << PRECISION` bins.
const PRECISION: u32 = 6;
const WORDS: usize = 64;
pub(super) const BINS: usize = WORDS * 64;

/// The place of a size's leading bit, and the bits that follow it. The size is not zero.
#[inline(always)]
pub(super) fn bin_of(size: u64) -> usize {
    let leading = size.ilog2();
    let following = size.rotate_right(leading.wrapping_sub(PRECISION)) % (1 << PRECISION);
    (leading as usize) << PRECISION | following as usize
}

/// A quick test that two sizes share a bin, which may miss some that do.
#[inline(always)]
pub(super) fn share_bin(size: u64, other: u64) -> bool {
    size ^ other <= size >> (PRECISION + 1)
}

pub(super) struct Bitmap {
    /// A bit for each word of `filled` that is not zero.
    summary: u64,
    filled: [u64; WORDS],
}

impl Bitmap {
    pub(super) const EMPTY: Self = Self {
        summary: 0,
        filled: [0; WORDS],
    };

    #[inline(always)]
    pub(super) fn set(&mut self, bin: usize) {
        let word = &mut self.filled[bin / 64 % WORDS];
        if *word == 0 {
            self.summary |= 1 << (bin / 64 % WORDS);
        }
        *word |= 1 << (bin % 64);
    }

    #[inline(always)]
    pub(super) fn clear_if(&mut self, bin: usize, is_empty: bool) {
        let word = &mut self.filled[bin / 64 % WORDS];
        *word &= !(u64::from(is_empty) << (bin % 64));
        if *word == 0 {
            self.summary &= !(1 << (bin / 64 % WORDS));
        }
    }

    /// The first bin from this one on that is not empty.
    #[inline(always)]
    pub(super) fn first_from(&self, bin: usize) -> Option<usize> {
        self.first_of(bin, u64::MAX)
    }

    /// The first later bin that is not empty.
    #[inline(always)]
    pub(super) fn first_after(&self, bin: usize) -> Option<usize> {
        self.first_of(bin, !1)
    }

    /// `wanted` has a bit for each bin of the word, from `bin` on.
    #[inline(always)]
    fn first_of(&self, bin: usize, wanted: u64) -> Option<usize> {
        let word = bin / 64 % WORDS;
        let here = self.filled[word] & (wanted << (bin % 64));
        if here != 0 {
            return Some(word * 64 + here.trailing_zeros() as usize);
        }
        let later = self.summary & (!1 << word);
        let word = (later != 0).then(|| later.trailing_zeros() as usize)?;
        Some(word * 64 + self.filled[word].trailing_zeros() as usize)
    }

    pub(super) fn last(&self) -> Option<usize> {
        let word = self.summary.checked_ilog2()? as usize;
        Some(word * 64 + self.filled[word].ilog2() as usize)
    }

    /// Whether it says which bins are filled.
    pub(super) fn is_right(&self, is_filled: impl Fn(usize) -> bool) -> bool {
        (0..BINS).all(|bin| (self.filled[bin / 64] >> (bin % 64) & 1 != 0) == is_filled(bin))
            && (0..WORDS).all(|word| (self.summary >> word & 1 != 0) == (self.filled[word] != 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_rise_with_the_size_and_are_a_64th_wide() {
        let edges =
            (2..64).flat_map(|bit| (0..64).map(move |step| (1 << bit) + step * (1 << bit >> 6)));
        for size in (2..5000).chain(edges).chain([u64::MAX]) {
            assert!(bin_of(size) >= bin_of(size - 1), "{size}");
            assert!(bin_of(size) < BINS);
            for other in [
                size - 1,
                size | size >> 6,
                size | size >> 7,
                size | size >> 8,
            ] {
                assert!(!share_bin(size, other) || bin_of(size) == bin_of(other));
            }
            assert!(bin_of(size - size / 64 - 1) < bin_of(size), "{size}");
        }
    }
}
