//! The back end for macOS and iOS.

pub mod modules;
pub mod thread;

pub use super::unix::{keeping_errno, with_variable};
pub(super) use super::unix::{memory, write_to_stderr};
