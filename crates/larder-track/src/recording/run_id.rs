//! The number that the captures of one run's processes share. A fork inherits it.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

static RUN: AtomicU64 = AtomicU64::new(0);

/// Makes this process part of a run that another has begun.
pub fn join_run(run: u64) {
    RUN.store(run, Relaxed);
}

/// Begins a run, if this process is part of none.
pub(super) fn get() -> u64 {
    let new = RandomState::new().hash_one(std::process::id()).max(1);
    (RUN.compare_exchange(0, new, Relaxed, Relaxed).err()).unwrap_or(new)
}
