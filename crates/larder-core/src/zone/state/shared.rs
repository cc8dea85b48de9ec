//! The lock around a zone's state.

use lock_api::{Mutex, MutexGuard, RawMutex};

use super::State;

pub(in crate::zone) struct SharedState<'m, L>(Mutex<L, State<'m>>);

impl<'m, L: RawMutex> SharedState<'m, L> {
    pub(in crate::zone) fn new(state: State<'m>) -> Self {
        Self(Mutex::new(state))
    }

    pub(in crate::zone) fn with_lock<M: RawMutex>(self) -> SharedState<'m, M> {
        SharedState::new(self.0.into_inner())
    }

    /// The state, with every block showing all its pins.
    #[inline(always)]
    pub(in crate::zone) fn lock(&self) -> MutexGuard<'_, L, State<'m>> {
        let mut state = self.0.lock();
        state.settle();
        state
    }

    /// Only for pinning and unpinning: a pinned block may look loose in this state.
    #[inline(always)]
    pub(in crate::zone) fn lock_unsettled(&self) -> MutexGuard<'_, L, State<'m>> {
        self.0.lock()
    }
}
