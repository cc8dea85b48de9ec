//! Systems without an unwinder: every stack is empty and broken.

use super::{Address, Captured, Module};

pub(crate) const TABLE_BYTES: usize = 0;

pub(crate) fn capture(_out: &mut [Address]) -> Captured {
    Captured {
        len: 0,
        broken: true,
    }
}

pub(crate) fn modules_from(_index: usize) -> Vec<Module> {
    Vec::new()
}

pub(crate) fn before_fork() {}

pub(crate) fn after_fork() {}

pub(crate) struct Start;

impl Start {
    pub(crate) fn with<R>(work: impl FnOnce(&Self) -> R) -> R {
        work(&Self)
    }

    pub(crate) fn key(&self) -> u64 {
        0
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint;

impl Footprint {
    pub(crate) fn matches(&self, _start: &Start) -> bool {
        false
    }
}

pub(crate) fn capture_from(_start: &Start, _out: &mut [Address]) -> (usize, Option<Footprint>) {
    (0, None)
}
