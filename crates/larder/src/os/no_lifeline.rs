//! The lifeline of systems where a thread's exit hook is not missed, or there is nothing to ask.

/// It is never cut.
pub struct Lifeline(());

#[allow(missing_docs, clippy::new_without_default, clippy::missing_safety_doc)]
impl Lifeline {
    pub const fn new() -> Self {
        Self(())
    }

    pub unsafe fn reset(&self) {}

    pub fn hold(&self) {}

    pub unsafe fn let_go(&self) {}

    pub fn take_if_cut(&self) -> bool {
        false
    }
}
