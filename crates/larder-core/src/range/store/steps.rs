//! Counts accesses to records, so that unit tests can bound an operation's work without timing it.

#[cfg(test)]
std::thread_local!(static STEPS: core::cell::Cell<u64> = const { core::cell::Cell::new(0) });

/// Counts one step. Outside unit tests it does nothing.
#[inline(always)]
pub(crate) fn step() {
    #[cfg(test)]
    STEPS.set(STEPS.get() + 1);
}

/// How many steps `work` takes.
#[cfg(test)]
pub(crate) fn count<R>(work: impl FnOnce() -> R) -> u64 {
    let before = STEPS.get();
    work();
    STEPS.get() - before
}
