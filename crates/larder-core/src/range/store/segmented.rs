//! An array whose values never move, so that no call pays to copy all that came before.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use super::NoMemory;
use super::steps::step;

/// The length of the first segment. Each later one is twice as long as the one before.
const FIRST: usize = 16;
const SEGMENTS: usize = 28;
const MAX_LEN: usize = ((1 << SEGMENTS) - 1) * FIRST;

pub(crate) struct Segmented<T> {
    /// One more than are used, so that every index has a segment.
    segments: [Vec<T>; SEGMENTS + 1],
    len: usize,
    capacity: usize,
}

/// The segment of an index, and its place there.
#[inline(always)]
fn locate(index: u32) -> (usize, usize) {
    step();
    let number = u64::from(index) + FIRST as u64;
    let bit = number.ilog2();
    ((bit - FIRST.ilog2()) as usize, (number ^ 1 << bit) as usize)
}

impl<T> Segmented<T> {
    pub(crate) const fn new() -> Self {
        Self {
            segments: [const { Vec::new() }; SEGMENTS + 1],
            len: 0,
            capacity: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> u32 {
        self.len as u32
    }

    /// Makes sure that `count` more values can be pushed. Every index fits 32 bits.
    pub(crate) fn try_reserve(&mut self, count: usize) -> Result<(), NoMemory> {
        if count > MAX_LEN - self.len {
            return Err(NoMemory);
        }
        while self.capacity - self.len < count {
            let segment = locate(self.capacity as u32).0;
            self.segments[segment].try_reserve_exact(FIRST << segment)?;
            self.capacity += FIRST << segment;
        }
        Ok(())
    }

    /// Room has been reserved.
    #[inline]
    pub(crate) fn push(&mut self, value: T) {
        assert!(self.len < self.capacity);
        self.segments[locate(self.len as u32).0].push(value);
        self.len += 1;
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        self.segments[locate(self.len as u32).0].pop()
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let (segment, place) = locate(index);
        self.segments[segment].get(place)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        let (segment, place) = locate(index);
        self.segments[segment].get_mut(place)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.segments.iter().flatten().inspect(|_| step())
    }
}

impl<T> Index<u32> for Segmented<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        self.get(index).expect("the index is in bounds")
    }
}

impl<T> IndexMut<u32> for Segmented<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        self.get_mut(index).expect("the index is in bounds")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_order_and_their_addresses() {
        let (mut array, mut addresses) = (Segmented::new(), Vec::new());
        for value in 0..1000u32 {
            array.try_reserve(1 + value as usize % 40).unwrap();
            array.push(value);
            addresses.push(&raw const array[value]);
        }
        assert!(array.iter().map(core::ptr::from_ref).eq(addresses));
        assert_eq!((array.get(1000), array.get(u32::MAX)), (None, None));
        assert!(core::iter::from_fn(|| array.pop()).eq((0..1000).rev()));
    }
}
