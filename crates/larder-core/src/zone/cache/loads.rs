//! The loads that are under way, and who waits for them.

use alloc::vec::Vec;
use core::borrow::Borrow;

use lock_api::{Mutex, RawMutex};

use super::MAX_NESTING;
use crate::collections::Global;
use crate::ptr::Shared;
use crate::zone::ZoneError;

/// Its loader holds it for the whole load, so waiting for the load is taking it.
pub(super) type Gate<L> = Shared<Mutex<L, ()>, Global>;

fn make_room<T>(list: &mut Vec<T>) -> Result<(), ZoneError> {
    list.try_reserve(1).map_err(ZoneError::no_memory)
}

struct Load<K, L> {
    key: K,
    thread: usize,
    gate: Gate<L>,
    waiting: Vec<usize>,
}

pub(super) struct Loads<K, L> {
    running: Vec<Load<K, L>>,
    /// Kept to be used again, so that a load need not allocate.
    gates: Vec<Gate<L>>,
}

impl<K, L: RawMutex> Loads<K, L> {
    pub(super) const fn new() -> Self {
        Self {
            running: Vec::new(),
            gates: Vec::new(),
        }
    }

    /// A gate that no loader or waiter has. They get theirs only under the zone's lock.
    pub(super) fn unused_gate(&mut self) -> Result<Gate<L>, ZoneError> {
        if let Some(gate) = self.gates.iter().find(|it| Shared::strong_count(it) == 1) {
            return Ok(gate.clone());
        }
        make_room(&mut self.gates)?;
        let gate =
            Shared::try_new_in(Mutex::new(()), Global).map_err(|_| ZoneError::OutOfMemory)?;
        self.gates.push(gate.clone());
        Ok(gate)
    }

    /// Prepares for one more load.
    pub(super) fn reserve(&mut self) -> Result<(), ZoneError> {
        make_room(&mut self.running)?;
        self.unused_gate().map(drop)
    }

    /// Which of the loads is the key's.
    pub(super) fn position<Q>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
        Q: Eq + ?Sized,
    {
        (self.running.iter()).position(|load| load.key.borrow() == key)
    }

    /// If the key is being loaded, notes that `thread` waits for it, and returns the gate.
    pub(super) fn join<Q>(&mut self, key: &Q, thread: usize) -> Result<Option<Gate<L>>, ZoneError>
    where
        K: Borrow<Q>,
        Q: Eq + ?Sized,
    {
        let Some(index) = self.position(key) else {
            return Ok(None);
        };
        // No wait closes a circle, so following them ends.
        let mut awaited = Some(&self.running[index]);
        while let Some(load) = awaited {
            if load.thread == thread {
                return Err(ZoneError::Cycle);
            }
            awaited = self
                .running
                .iter()
                .find(|next| next.waiting.contains(&load.thread));
        }
        make_room(&mut self.running[index].waiting)?;
        self.running[index].waiting.push(thread);
        Ok(Some(Shared::clone(&self.running[index].gate)))
    }

    pub(super) fn begin(&mut self, key: K, thread: usize, gate: &Gate<L>) -> Result<(), ZoneError> {
        if self
            .running
            .iter()
            .filter(|load| load.thread == thread)
            .count()
            >= MAX_NESTING
        {
            return Err(ZoneError::TooDeep);
        }
        make_room(&mut self.running)?;
        self.running.push(Load {
            key,
            thread,
            gate: Shared::clone(gate),
            waiting: Vec::new(),
        });
        Ok(())
    }

    /// Returns the load's key.
    pub(super) fn end(&mut self, gate: &Gate<L>) -> Option<K> {
        let index = self
            .running
            .iter()
            .position(|load| Shared::ptr_eq(&load.gate, gate))?;
        Some(self.running.swap_remove(index).key)
    }
}
