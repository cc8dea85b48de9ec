//! Size classes: steps of 16 bytes to 256, then eight to each doubling, up to 64 KiB.
//!
//! Size and alignment alone decide the class, so a free that knows the layout reads no metadata.
//! A size is first rounded up to its alignment; the class of the result is a multiple of that
//! alignment too.

use std::alloc::Layout;

use super::segment::{SLICE, TAG_SHIFTS};
use super::tally::Step;

/// Every block is aligned to this, and no smaller.
pub const MIN_BLOCK: usize = 16;
pub const MAX_BLOCK: usize = 64 << 10;
pub const CLASSES: usize = 80;

const LINEAR_CLASSES: usize = 16;
const STEPS_PER_DOUBLING: usize = 8;

/// A size class. It holds its *code*: twice its index, which an address mode scales to a bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Class(u8);

#[derive(Clone, Copy)]
struct Shape {
    step: Step,
    blocks_per_page: u16,
    slices_per_page: u8,
    tag_shift: u8,
}

const fn size_of_class(index: usize) -> usize {
    if index < LINEAR_CLASSES {
        return (index + 1) * MIN_BLOCK;
    }
    let above = index - LINEAR_CLASSES;
    let base = (LINEAR_CLASSES * MIN_BLOCK) << (above / STEPS_PER_DOUBLING);
    base + base / STEPS_PER_DOUBLING * (above % STEPS_PER_DOUBLING + 1)
}

/// The shortest page that holds a few blocks and wastes at most a thirty-second of itself.
const fn shape_of_class(index: usize) -> Shape {
    let size = size_of_class(index);
    let least_blocks = if size <= SLICE { 4 } else { 2 };
    let mut slices = (size * least_blocks).div_ceil(SLICE);
    while slices * SLICE % size > slices * SLICE / 32 {
        slices += 1;
    }
    Shape {
        step: Step::of(size),
        blocks_per_page: (slices * SLICE / size) as u16,
        slices_per_page: slices as u8,
        tag_shift: if size.ilog2() < *TAG_SHIFTS.end() {
            size.ilog2()
        } else {
            *TAG_SHIFTS.end()
        } as u8,
    }
}

const SHAPES: &[Shape; CLASSES] = &{
    let mut shapes = [shape_of_class(0); CLASSES];
    let mut index = 0;
    while index < CLASSES {
        shapes[index] = shape_of_class(index);
        index += 1;
    }
    shapes
};

/// Indexed by the offset of a block's last byte, over 16. It is a constant so that the class of a
/// constant layout is found at compile time.
const CODE_BY_LAST_BYTE: &[u8; MAX_BLOCK / MIN_BLOCK] = &{
    let mut table = [0; MAX_BLOCK / MIN_BLOCK];
    let (mut slot, mut class) = (0, 0);
    while slot < table.len() {
        if size_of_class(class) <= slot * MIN_BLOCK {
            class += 1;
        }
        table[slot] = (class * Class::CODE_STEP) as u8;
        slot += 1;
    }
    table
};

impl Class {
    pub(crate) const CODE_STEP: usize = 2;
    /// Follows the last code, and stands for a block of no class.
    pub(crate) const NO_CODE: u8 = (CLASSES * Self::CODE_STEP) as u8;
    pub(crate) const LARGEST: Self = Self(Self::NO_CODE - Self::CODE_STEP as u8);

    /// The class of a layout, unless it is empty or too large for one.
    #[inline(always)]
    pub fn of(layout: Layout) -> Option<Self> {
        Self::of_last_byte(layout.size().wrapping_sub(1) | (layout.align() - 1))
    }

    /// The class of a size at the least alignment, likewise.
    #[inline(always)]
    pub fn of_size(size: usize) -> Option<Self> {
        Self::of_last_byte(size.wrapping_sub(1))
    }

    #[inline(always)]
    fn of_last_byte(last_byte: usize) -> Option<Self> {
        (last_byte < MAX_BLOCK).then(|| Self(CODE_BY_LAST_BYTE[last_byte / MIN_BLOCK]))
    }

    pub(crate) fn from_index(index: usize) -> Option<Self> {
        (index < CLASSES).then(|| Self((index * Self::CODE_STEP) as u8))
    }

    /// `code` is some class's, or at least [`Self::NO_CODE`].
    #[inline(always)]
    pub(crate) fn from_code(code: u8) -> Option<Self> {
        (code < Self::NO_CODE).then_some(Self(code))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..CLASSES).map(|index| Self((index * Self::CODE_STEP) as u8))
    }

    #[inline(always)]
    pub(crate) fn code(self) -> u8 {
        self.0
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        let index = usize::from(self.0) / Self::CODE_STEP;
        // SAFETY: every constructor keeps the code below `NO_CODE`.
        unsafe { std::hint::assert_unchecked(index < CLASSES) };
        index
    }

    #[inline(always)]
    fn shape(self) -> Shape {
        let offset = usize::from(self.0) * (size_of::<Shape>() / Self::CODE_STEP);
        // SAFETY: codes count the shapes in steps.
        unsafe { *SHAPES.as_ptr().byte_add(offset) }
    }

    /// The following class, wrapping around.
    pub fn next(self) -> Self {
        Self::from_index(self.index() + 1).unwrap_or(Self::SMALLEST)
    }

    pub const SMALLEST: Self = Self(0);

    #[inline(always)]
    pub fn size(self) -> usize {
        self.step().size()
    }

    #[inline]
    pub fn blocks_per_page(self) -> usize {
        self.shape().blocks_per_page.into()
    }

    #[inline]
    pub fn slices_per_page(self) -> usize {
        self.shape().slices_per_page.into()
    }

    #[inline(always)]
    pub(crate) fn tag_shift(self) -> u8 {
        self.shape().tag_shift
    }

    #[inline(always)]
    pub(crate) fn step(self) -> Step {
        self.shape().step
    }

    /// The alignment of every block: the largest power of two that divides the size.
    pub fn align(self) -> usize {
        1 << self.size().trailing_zeros()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_gets_the_smallest_class_that_fits_and_is_aligned() {
        for align in (0..=16).map(|shift| 1 << shift) {
            for size in 1..=MAX_BLOCK {
                let class = Class::of(Layout::from_size_align(size, align).unwrap()).unwrap();
                let fits = |class: &Class| class.size() >= size && class.align() >= align;
                assert_eq!(
                    Some(class),
                    Class::all().find(fits),
                    "{size} aligned {align}"
                );
            }
        }
    }

    #[test]
    fn empty_and_large_layouts_have_no_class() {
        for (size, align) in [(0, 1), (MAX_BLOCK + 1, 1), (1, 2 * MAX_BLOCK)] {
            assert_eq!(
                Class::of(Layout::from_size_align(size, align).unwrap()),
                None
            );
        }
    }
}
