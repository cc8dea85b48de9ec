//! The loads that are under way, and who waits for them.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::borrow::Borrow;

use lock_api::{Mutex, RawMutex};

use super::MAX_NESTING;
use crate::zone::ZoneError;

/// Its loader holds it for the whole load, so waiting for the load is taking it.
pub(super) type Gate<L> = Arc<Mutex<L, ()>>;

struct Load<K, L> {
    key: K,
    thread: usize,
    gate: Gate<L>,
    waiting: Vec<usize>,
}

pub(super) struct Loads<K, L>(Vec<Load<K, L>>);

impl<K, L: RawMutex> Loads<K, L> {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    /// If the key is being loaded, notes that `thread` waits for it, and returns the gate.
    pub(super) fn join<Q>(&mut self, key: &Q, thread: usize) -> Result<Option<Gate<L>>, ZoneError>
    where
        K: Borrow<Q>,
        Q: Eq + ?Sized,
    {
        let Some(index) = self.0.iter().position(|load| load.key.borrow() == key) else {
            return Ok(None);
        };
        // No wait closes a circle, so following them ends.
        let mut awaited = Some(&self.0[index]);
        while let Some(load) = awaited {
            if load.thread == thread {
                return Err(ZoneError::Cycle);
            }
            awaited = self
                .0
                .iter()
                .find(|next| next.waiting.contains(&load.thread));
        }
        self.0[index].waiting.push(thread);
        Ok(Some(Arc::clone(&self.0[index].gate)))
    }

    pub(super) fn begin(&mut self, key: K, thread: usize, gate: &Gate<L>) -> Result<(), ZoneError> {
        if self.0.iter().filter(|load| load.thread == thread).count() >= MAX_NESTING {
            return Err(ZoneError::TooDeep);
        }
        self.0.push(Load {
            key,
            thread,
            gate: Arc::clone(gate),
            waiting: Vec::new(),
        });
        Ok(())
    }

    /// Returns the load's key.
    pub(super) fn end(&mut self, gate: &Gate<L>) -> Option<K> {
        let index = self
            .0
            .iter()
            .position(|load| Arc::ptr_eq(&load.gate, gate))?;
        Some(self.0.swap_remove(index).key)
    }
}
