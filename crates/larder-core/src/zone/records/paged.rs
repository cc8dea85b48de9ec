//! A list that grows by pages, and so never copies more than one page.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use super::NONE;
use crate::zone::ZoneError;
use crate::zone::steps::step;

const PAGE: usize = 1024;

/// Every page but the first has its full capacity from the start. The first grows as a `Vec` does,
/// so that a short list stays small. Equal pages make a look-up a shift and a mask, which a hit needs.
#[derive(Debug)]
pub struct Paged<T> {
    pages: Vec<Vec<T>>,
    len: u32,
    capacity: usize,
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            len: 0,
            capacity: 0,
        }
    }
}

impl<T> Paged<T> {
    /// The index that the next value will get.
    #[inline(always)]
    pub fn end(&self) -> u32 {
        self.len
    }

    /// Makes room for `total` values in all.
    #[inline(always)]
    pub fn reserve(&mut self, total: usize) -> Result<(), ZoneError> {
        match total <= self.capacity {
            true => Ok(()),
            false => self.grow(total).ok_or(ZoneError::OutOfMemory),
        }
    }

    #[cold]
    fn grow(&mut self, total: usize) -> Option<()> {
        if total >= NONE as usize {
            return None;
        }
        if total - self.capacity > PAGE {
            // Page by page, a hopeless request would use up all memory before it failed.
            let mut whole = Vec::<T>::new();
            whole.try_reserve_exact(total - self.capacity).ok()?;
            core::hint::black_box(&whole);
        }
        while self.capacity < total {
            if self.capacity / PAGE == self.pages.len() {
                self.pages.try_reserve(1).ok()?;
                self.pages.push(Vec::new());
            }
            let (page, len) = (self.capacity / PAGE, total.min(PAGE).next_power_of_two());
            let values = &mut self.pages[page];
            values.try_reserve_exact(len - values.len()).ok()?;
            self.capacity = page * PAGE + len;
        }
        Some(())
    }

    /// Adds a value for which room has been reserved, and returns its index.
    #[inline]
    pub fn push(&mut self, value: T) -> u32 {
        debug_assert!((self.len as usize) < self.capacity);
        self.pages[self.len as usize / PAGE].push(value);
        self.len += 1;
        self.len - 1
    }

    /// Takes the last value away.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        self.pages[self.len as usize / PAGE].pop()
    }

    /// The value at an index.
    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&T> {
        step();
        (self.pages.get(index as usize / PAGE)?).get(index as usize % PAGE)
    }

    /// The value at an index.
    #[inline(always)]
    pub fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        step();
        (self.pages.get_mut(index as usize / PAGE)?).get_mut(index as usize % PAGE)
    }
}

impl<T> Index<u32> for Paged<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        self.get(index).expect("the record exists")
    }
}

impl<T> IndexMut<u32> for Paged<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        self.get_mut(index).expect("the record exists")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_copies_nothing_once_the_first_page_is_whole() {
        let (mut list, mut places) = (Paged::default(), Vec::new());
        list.reserve(PAGE).unwrap();
        for value in 0..10 * PAGE as u32 {
            list.reserve(value as usize + 1).unwrap();
            assert_eq!(list.push(value), value);
            places.push(&raw const list[value]);
        }
        assert!((0..list.end()).map(|it| &raw const list[it]).eq(places));
        assert!(core::iter::from_fn(|| list.pop()).eq((0..10 * PAGE as u32).rev()));
    }
}
