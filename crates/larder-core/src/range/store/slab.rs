//! Values in numbered slots.

use core::mem;
use core::ops::{Index, IndexMut};

use super::{NoMemory, Segmented};

enum Slot<T> {
    Full(T),
    /// With the next vacant slot.
    Vacant(Option<u32>),
}

pub(crate) struct Slab<T> {
    slots: Segmented<Slot<T>>,
    vacant: Option<u32>,
}

impl<T> Slab<T> {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Segmented::new(),
            vacant: None,
        }
    }

    /// Makes room for one value, and returns the slot that it will get.
    pub(crate) fn reserve(&mut self) -> Result<u32, NoMemory> {
        if self.vacant.is_none() {
            self.slots.try_reserve(1)?;
            self.slots.push(Slot::Vacant(None));
        }
        Ok(*self.vacant.get_or_insert(self.slots.len() - 1))
    }

    /// Room has been reserved.
    pub(crate) fn insert(&mut self, value: T) -> u32 {
        let index = self.vacant.expect("a slot is reserved");
        if let Slot::Vacant(next) = mem::replace(&mut self.slots[index], Slot::Full(value)) {
            self.vacant = next;
        }
        index
    }

    pub(crate) fn remove(&mut self, index: u32) -> T {
        let next = self.vacant.replace(index);
        match mem::replace(&mut self.slots[index], Slot::Vacant(next)) {
            Slot::Full(value) => value,
            Slot::Vacant(_) => vacant(),
        }
    }

    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        match self.slots.get(index)? {
            Slot::Full(value) => Some(value),
            Slot::Vacant(_) => None,
        }
    }

    /// One more than the highest slot.
    pub(crate) fn end(&self) -> u32 {
        self.slots.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..self.end()).filter_map(|index| Some((index, self.get(index)?)))
    }
}

#[cold]
fn vacant() -> ! {
    panic!("the slot is vacant")
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        match &self.slots[index] {
            Slot::Full(value) => value,
            Slot::Vacant(_) => vacant(),
        }
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        match &mut self.slots[index] {
            Slot::Full(value) => value,
            Slot::Vacant(_) => vacant(),
        }
    }
}
