//! The liveness mutex of systems where a thread's exit hook is not missed, or there is nothing to ask.

/// It is never cut.
pub struct LivenessMutex(());

#[allow(missing_docs, clippy::new_without_default, clippy::missing_safety_doc)]
impl LivenessMutex {
    pub const fn new() -> Self {
        Self(())
    }

    pub unsafe fn reset(&self) {}

    pub fn hold(&self) {}

    pub unsafe fn release(&self) {}

    pub fn take_if_dead(&self) -> bool {
        false
    }
}
