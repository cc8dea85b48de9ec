//! The two stages of a thread's end, for state that its very last destructor may still use:
//! [`on_exit`] runs among its destructors, and an [`EndWatch`] tells when it is gone.
//!
//! Linux's `LivenessMutex` says what the calls of a watch must do.
#![allow(clippy::missing_safety_doc)]

#[cfg(all(target_os = "android", not(larder_provider)))]
mod android;
#[cfg(any(larder_provider, target_arch = "wasm32"))]
pub(crate) mod announced;
#[cfg(all(target_vendor = "apple", not(larder_provider)))]
mod apple;
#[cfg(all(larder_posix, not(larder_provider)))]
mod unix;
#[cfg(all(windows, not(larder_provider)))]
mod windows;

cfg_select! {
    any(larder_provider, target_arch = "wasm32") => { pub use announced::{EndWatch, on_exit}; }
    windows => { pub use windows::{EndWatch, on_exit}; }
    target_os = "linux" => { pub use {crate::thread::LivenessMutex as EndWatch, unix::on_exit}; }
    target_os = "android" => { pub use {android::EndWatch, unix::on_exit}; }
    _ => { pub use {apple::EndWatch, unix::on_exit}; }
}
