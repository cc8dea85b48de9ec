//! Systems without an unwinder: every stack is empty.

use super::Loaded;

pub(super) fn return_addresses(_out: &mut [usize]) -> usize {
    0
}

pub(super) fn module_at(_address: usize) -> Option<Loaded> {
    None
}
