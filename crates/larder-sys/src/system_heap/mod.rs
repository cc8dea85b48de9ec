//! The C library's heap, for the blocks of it that reach Larder's `free`.
//!
//! Each system has these items:
//!
//! - `exists()` says whether there is such a heap.
//! - `has_block_at(address)` says whether a block of it starts there. Any address may be given.
//! - `free(block)` and `usable_size(block)` are C's functions, with their contracts.
#![allow(clippy::missing_safety_doc)]

cfg_select! {
    target_os = "linux" => {
        mod linux;
        pub use linux::*;
    }
    target_vendor = "apple" => {
        mod apple;
        pub use apple::*;
    }
    windows => {
        mod windows;
        pub use windows::*;
    }
    _ => {
        mod none;
        pub use none::*;
    }
}

/// The functions whose blocks a checker watches.
#[cfg(not(target_os = "linux"))]
pub fn functions() -> Option<larder_core::checker::Malloc> {
    larder_core::checker::sanitizer_malloc()
}
