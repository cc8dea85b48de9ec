//! Systems on which the heap starts no thread. The Linux file says what each of these is for.

pub(crate) fn after_allocating() {}

pub(crate) fn after_freeing(_bytes: usize) {}

pub(crate) fn is_worth_counting(_bytes: usize) -> bool {
    false
}

pub(crate) fn after_thread_start() {}

pub(crate) fn after_thread_end() {}

/// # Safety
///
/// None here.
pub(crate) unsafe fn after_fork_in_child() {}

pub fn allow(_is_allowed: bool) {}
