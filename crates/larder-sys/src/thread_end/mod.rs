//! The two stages of a thread's end, for state that its very last destructor may still use:
//! [`on_exit`] runs among its destructors, and an [`EndWatch`] tells when it is gone.
//!
//! Linux's `LivenessMutex` says what the calls of a watch must do.
#![allow(clippy::missing_safety_doc)]

#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use crate::thread::LivenessMutex as EndWatch;
#[cfg(target_os = "macos")]
pub use macos::EndWatch;
#[cfg(unix)]
pub use unix::on_exit;
#[cfg(windows)]
pub use windows::{EndWatch, on_exit};
