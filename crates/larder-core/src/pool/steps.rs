//! Counts the records that a call reads, so that tests can bound its work. Otherwise it is nothing.

#[cfg(test)]
std::thread_local!(static STEPS: core::cell::Cell<usize> = const { core::cell::Cell::new(0) });

#[inline(always)]
pub(crate) fn count() {
    #[cfg(test)]
    STEPS.set(STEPS.get() + 1);
}

/// The result of some work, and its steps.
#[cfg(test)]
pub(crate) fn of<R>(work: impl FnOnce() -> R) -> (R, usize) {
    let before = STEPS.get();
    (work(), STEPS.get() - before)
}
