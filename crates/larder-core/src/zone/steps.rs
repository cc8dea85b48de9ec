//! Counts the records that a call touches, so that tests can bound its work without timing it.

#[cfg(test)]
std::thread_local!(static STEPS: core::cell::Cell<u64> = const { core::cell::Cell::new(0) });

/// Outside unit tests it does nothing.
#[inline(always)]
pub(super) fn step() {
    #[cfg(test)]
    STEPS.set(STEPS.get() + 1);
}

#[cfg(test)]
pub(super) fn count<R>(work: impl FnOnce() -> R) -> u64 {
    let before = STEPS.get();
    work();
    STEPS.get() - before
}
