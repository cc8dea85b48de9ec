//! An instance has one memory and one copy of this crate, so there are no stamps to find.

use std::ops::ControlFlow;

use crate::os::Stamp;

macro_rules! stamp_copy {
    ($version:expr, $beacon:path) => {};
}
pub(crate) use stamp_copy;

/// Not a stable interface.
#[doc(hidden)]
#[macro_export]
macro_rules! __stamp_role {
    ($role:ident) => {};
}

/// Not a stable interface.
pub struct RoleStamp(());

/// None is ever made.
pub(crate) struct Module {
    pub(crate) is_executable: bool,
}

impl Module {
    pub(crate) fn path(&self) -> &[u8] {
        &[]
    }

    pub(crate) fn stamps(&self) -> impl Iterator<Item = Stamp> {
        std::iter::empty()
    }
}

pub(crate) fn for_each(_visit: impl FnMut(&Module) -> ControlFlow<()>) {}

pub(crate) fn stay_loaded() {}

macro_rules! at_unload {
    ($function:path) => {
        const _: extern "C" fn() = $function;
    };
}
pub(crate) use at_unload;
