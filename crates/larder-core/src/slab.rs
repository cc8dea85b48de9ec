//! Values in numbered slots, with generations that tell a slot's successive values apart.

use alloc::vec::Vec;

use crate::spans::NoMemory;

/// Numbers from here on are never slots, so owners may give them meanings of their own.
pub(crate) const FIRST_SPECIAL: u32 = u32::MAX - 7;

struct Slot<T> {
    generation: u32,
    value: Option<T>,
}

pub(crate) struct Slab<T> {
    slots: Vec<Slot<T>>,
    /// Has room for every slot, so that removing never allocates.
    vacant: Vec<u32>,
}

impl<T> Slab<T> {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Vec::new(),
            vacant: Vec::new(),
        }
    }

    /// Makes sure that `count` more values can be inserted.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, count: usize) -> Result<(), NoMemory> {
        if self.vacant.len() >= count {
            return Ok(());
        }
        self.add_slots(count - self.vacant.len())
    }

    #[cold]
    fn add_slots(&mut self, count: usize) -> Result<(), NoMemory> {
        let first = self.slots.len();
        let len = (first.checked_add(count))
            .filter(|&len| len <= FIRST_SPECIAL as usize)
            .ok_or(NoMemory)?;
        (self.slots.try_reserve(count)).map_err(|_| NoMemory)?;
        (self.vacant.try_reserve(len - self.vacant.len())).map_err(|_| NoMemory)?;
        self.slots.resize_with(len, || Slot {
            generation: 0,
            value: None,
        });
        self.vacant.extend((first as u32..len as u32).rev());
        Ok(())
    }

    /// The slot that the next value will get. Room has been reserved.
    #[inline(always)]
    pub(crate) fn next_slot(&self) -> u32 {
        self.vacant[self.vacant.len() - 1]
    }

    /// Returns the slot and its generation. Room has been reserved.
    #[inline(always)]
    pub(crate) fn insert(&mut self, value: T) -> (u32, u32) {
        let index = self.next_slot();
        self.vacant.pop();
        let slot = &mut self.slots[index as usize];
        slot.value = Some(value);
        (index, slot.generation)
    }

    /// A slot whose generations have run out is not used again.
    #[inline(always)]
    pub(crate) fn remove(&mut self, index: u32) -> Option<T> {
        let slot = self.slots.get_mut(index as usize)?;
        let value = slot.value.take()?;
        slot.generation += 1;
        if slot.generation < u32::MAX {
            self.vacant.push(index);
        }
        Some(value)
    }

    #[inline(always)]
    pub(crate) fn generation(&self, index: u32) -> u32 {
        self.slots[index as usize].generation
    }

    /// Whether a slot holds the value of this generation.
    #[inline(always)]
    pub(crate) fn holds(&self, index: u32, generation: u32) -> bool {
        let slot = self.slots.get(index as usize);
        slot.is_some_and(|slot| slot.generation == generation && slot.value.is_some())
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        self.slots.get(index as usize)?.value.as_ref()
    }

    /// One more than the highest slot.
    pub(crate) fn end(&self) -> u32 {
        self.slots.len() as u32
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..self.end()).filter_map(|index| Some((index, self.get(index)?)))
    }
}

impl<T> core::ops::Index<u32> for Slab<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        (self.slots[index as usize].value.as_ref()).expect("the slot is in use")
    }
}

impl<T> core::ops::IndexMut<u32> for Slab<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        (self.slots[index as usize].value.as_mut()).expect("the slot is in use")
    }
}
