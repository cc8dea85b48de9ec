//! Systems on which Larder knows of no other module, so that there are no stamps to find.

use std::ops::ControlFlow;

use crate::Stamp;

#[macro_export]
macro_rules! stamp_copy {
    ($version:expr, $entry:path) => {};
}
pub use stamp_copy;

#[macro_export]
macro_rules! stamp_role {
    ($role:ident) => {};
}

pub struct RoleStamp(());

/// None is ever made.
pub struct Module {
    pub is_executable: bool,
}

impl Module {
    pub fn path(&self) -> &[u8] {
        &[]
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        std::iter::empty()
    }
}

pub fn for_each(_visit: impl FnMut(&Module) -> ControlFlow<()>) {}

pub fn stay_loaded() {}

#[macro_export]
macro_rules! at_unload {
    ($function:path) => {
        const _: extern "C" fn() = $function;
    };
}
pub use at_unload;

/// A copy binds on first use, and there is nothing else to prepare.
pub use at_unload as at_load;
