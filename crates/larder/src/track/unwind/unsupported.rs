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
