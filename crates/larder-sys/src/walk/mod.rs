//! The walk up a stack, where the system does it. Each system provides:
//!
//! - `return_addresses(out)`, which starts in its caller and neither allocates nor waits for long;
//! - `with_image_at(address, visit)`, which describes the module that holds an address. It is unsafe,
//!   since that module must stay loaded meanwhile, as one with a frame on this thread's stack does.
#![allow(clippy::missing_safety_doc)]

#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(target_vendor = "apple", path = "apple.rs")]
#[cfg_attr(not(any(windows, target_vendor = "apple")), path = "none.rs")]
mod native;

use std::ops::Range;
use std::path::PathBuf;

pub use native::{return_addresses, with_image_at};

/// An executable or library in memory.
pub struct LoadedImage<'a> {
    /// Its file's addresses count from the start.
    pub addresses: Range<usize>,
    pub build_id: &'a [u8],
    /// Empty if the build ID is enough to tell its file from another's.
    pub name: &'a [u8],
    /// This allocates.
    pub path: &'a dyn Fn() -> PathBuf,
}
