//! The pool whose values are named by handles.

use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::ops::Range;
use core::{fmt, mem};

use super::{PoolFull, SetupError};
use crate::collections::{Global, Vec};
use crate::id::AllocatorId;
use crate::watch::{self, BlockState, PoolStats, Watch};
use crate::{Allocator, CheckError, HandleError};

/// Ends the list of free slots.
const NONE: usize = usize::MAX;

/// Names a value in a [`HandlePool`]. It borrows nothing, so it can be kept anywhere.
pub struct PoolHandle<T> {
    /// No two values of a pool have the same, and 64 bits never run out.
    serial: u64,
    index: u32,
    pool: Option<AllocatorId>,
    values: PhantomData<fn() -> T>,
}

enum Slot<T> {
    Used { serial: u64, value: T },
    Free { next: usize },
}

/// A fixed number of values of one type, which the pool owns and [`PoolHandle`]s name.
///
/// ```
/// use larder_core::HandleError;
/// use larder_core::pool::HandlePool;
///
/// let mut routes = HandlePool::with_capacity(100)?;
/// let route = routes.try_alloc([3, 1, 4])?;
/// routes.get_mut(route)?[0] = 2;
/// assert_eq!(routes.free(route)?, [2, 1, 4]);
/// assert_eq!(routes.get(route), Err(HandleError::Stale));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct HandlePool<T, A: Allocator = Global> {
    /// Those that have ever been used. It has room for all, so it never moves.
    slots: Vec<Slot<T>, A>,
    capacity: usize,
    first_free: usize,
    live: usize,
    last_serial: u64,
    failures: u64,
    id: AllocatorId,
}

impl<T> HandlePool<T> {
    /// A pool of `count` values, in memory from the global allocator.
    pub fn with_capacity(count: usize) -> Result<Self, SetupError> {
        Self::with_capacity_in(count, Global)
    }
}

impl<T, A: Allocator> HandlePool<T, A> {
    const SLOT: usize = size_of::<Slot<T>>();

    /// A pool of `count` values, in memory from `allocator`. The most is `u32::MAX`.
    pub fn with_capacity_in(count: usize, allocator: A) -> Result<Self, SetupError> {
        if count == 0 {
            return Err(SetupError::EmptyPool);
        }
        u32::try_from(count).map_err(|_| SetupError::TooManyValues)?;
        let (mut slots, needed) = (Vec::new_in(allocator), count.saturating_mul(Self::SLOT));
        (slots.try_reserve_exact(count)).map_err(|_| SetupError::OutOfMemory { needed })?;
        Ok(Self {
            slots,
            capacity: count,
            first_free: NONE,
            live: 0,
            last_serial: 0,
            failures: 0,
            id: AllocatorId::new(),
        })
    }

    /// Moves a value into the pool, or hands it back.
    #[inline]
    pub fn try_alloc(&mut self, value: T) -> Result<PoolHandle<T>, PoolFull<T>> {
        if self.live == self.capacity {
            self.failures += 1;
            return Err(PoolFull {
                block_size: Self::SLOT,
                blocks: self.capacity,
                value,
            });
        }
        self.live += 1;
        self.last_serial += 1;
        let serial = self.last_serial;
        let (used, index) = (
            Slot::Used { serial, value },
            self.first_free.min(self.slots.len()),
        );
        match self.slots.get(index) {
            Some(&Slot::Free { next }) => (self.first_free, self.slots[index]) = (next, used),
            _ => self.slots.push(used),
        }
        Ok(PoolHandle::new(self.id, index, serial))
    }

    /// A handle's value.
    #[inline]
    pub fn get(&self, handle: PoolHandle<T>) -> Result<&T, HandleError> {
        match self.slots.get(handle.index_in(self.id)?) {
            Some(Slot::Used { serial, value }) if *serial == handle.serial => Ok(value),
            _ => Err(HandleError::Stale),
        }
    }

    /// A handle's value, to change.
    #[inline]
    pub fn get_mut(&mut self, handle: PoolHandle<T>) -> Result<&mut T, HandleError> {
        match self.slots.get_mut(handle.index_in(self.id)?) {
            Some(Slot::Used { serial, value }) if *serial == handle.serial => Ok(value),
            _ => Err(HandleError::Stale),
        }
    }

    /// Takes a value out of the pool. All copies of its handle are then stale.
    #[inline]
    pub fn free(&mut self, handle: PoolHandle<T>) -> Result<T, HandleError> {
        self.get(handle)?;
        Ok(self.take(handle.index as usize))
    }

    /// Drops each value for which `is_kept` is false.
    pub fn retain(&mut self, mut is_kept: impl FnMut(PoolHandle<T>, &mut T) -> bool) {
        for index in 0..self.slots.len() {
            if let Slot::Used { serial, value } = &mut self.slots[index]
                && !is_kept(PoolHandle::new(self.id, index, *serial), value)
            {
                self.take(index);
            }
        }
    }

    /// Drops all values.
    pub fn clear(&mut self) {
        self.retain(|_, _| false);
    }

    /// Each value with its handle, in the order of their addresses.
    pub fn iter(&self) -> impl Iterator<Item = (PoolHandle<T>, &T)> {
        (self.slots.iter().enumerate()).filter_map(|(index, slot)| match slot {
            Slot::Used { serial, value } => Some((PoolHandle::new(self.id, index, *serial), value)),
            Slot::Free { .. } => None,
        })
    }

    /// The same, to change.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (PoolHandle<T>, &mut T)> {
        let id = self.id;
        (self.slots.iter_mut().enumerate()).filter_map(move |(index, slot)| match slot {
            Slot::Used { serial, value } => Some((PoolHandle::new(id, index, *serial), value)),
            Slot::Free { .. } => None,
        })
    }

    /// How many values it has room for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many it holds.
    pub fn live(&self) -> usize {
        self.live
    }

    /// The pool's figures. Each value counts with its bookkeeping.
    pub fn stats(&self) -> PoolStats {
        let bytes = |slots: usize| (slots * Self::SLOT) as u64;
        PoolStats {
            capacity: bytes(self.capacity),
            used: bytes(self.live),
            peak: bytes(self.slots.len()),
            largest_free: bytes(usize::from(self.live < self.capacity)),
            failures: self.failures,
            ..PoolStats::default()
        }
    }

    /// Verifies the pool's invariants.
    pub fn check(&self) -> Result<(), CheckError> {
        let is_counted = self.iter().count() == self.live;
        CheckError::unless(is_counted, "a pool's count of values is right")?;
        let follow = |index, _| match self.slots.get(index) {
            Some(&Slot::Free { next }) => Some(next),
            _ => None,
        };
        let end = (self.live..self.slots.len()).try_fold(self.first_free, follow);
        CheckError::unless(end == Some(NONE), "a pool lists each free slot once")
    }

    /// The pool is whole again before the value's destructor runs.
    #[inline]
    fn take(&mut self, index: usize) -> T {
        let next = mem::replace(&mut self.first_free, index);
        self.live -= 1;
        match mem::replace(&mut self.slots[index], Slot::Free { next }) {
            Slot::Used { value, .. } => value,
            Slot::Free { .. } => unreachable!("callers have seen the value"),
        }
    }
}

impl<T, A: Allocator> Watch for HandlePool<T, A> {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let state = |slot: &Slot<T>| BlockState::used_if(matches!(slot, Slot::Used { .. }));
        let runs = self.slots.iter().map(move |slot| (Self::SLOT, state(slot)));
        let untouched = (self.capacity - self.slots.len()) * Self::SLOT;
        watch::end_to_end(runs.chain([(untouched, BlockState::Free)]))
    }
}

impl<T, A: Allocator> fmt::Debug for HandlePool<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HandlePool").field(&self.stats()).finish()
    }
}

impl<T> PoolHandle<T> {
    fn new(pool: AllocatorId, index: usize, serial: u64) -> Self {
        Self {
            serial,
            index: index as u32,
            pool: Some(pool),
            values: PhantomData,
        }
    }

    #[inline]
    fn index_in(self, pool: AllocatorId) -> Result<usize, HandleError> {
        match self.pool {
            Some(own) if own == pool => Ok(self.index as usize),
            Some(_) => Err(HandleError::Foreign),
            None => Err(HandleError::Unset),
        }
    }

    fn key(self) -> (Option<AllocatorId>, u64) {
        (self.pool, self.serial)
    }
}

/// A handle that every pool refuses.
impl<T> Default for PoolHandle<T> {
    fn default() -> Self {
        Self {
            serial: 0,
            index: 0,
            pool: None,
            values: PhantomData,
        }
    }
}

impl<T> Clone for PoolHandle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for PoolHandle<T> {}

impl<T> PartialEq for PoolHandle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl<T> Eq for PoolHandle<T> {}

impl<T> Hash for PoolHandle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl<T> fmt::Debug for PoolHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolHandle")
            .field("index", &self.index)
            .field("serial", &self.serial)
            .finish_non_exhaustive()
    }
}
