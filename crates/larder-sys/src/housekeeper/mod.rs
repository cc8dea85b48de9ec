//! The heap's own thread. Unlike one from `background`, starting it calls no Rust allocator, and
//! neither starting nor joining it takes the loader's lock.
//!
//! Each system has these items:
//!
//! - `Thread::spawn(name, main)`, which may fail, and `Thread::join`. There is one thread at a time.
//! - `is_first_thread()`, which says whether the caller is the thread that the process started with,
//!   or may be.
//! - `wait_for(word, expected, milliseconds)`, in which the thread sleeps for under a second while
//!   the word holds `expected`. Changing the word, `thread::wake_one` and then `join` end the sleep.

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "linux.rs")]
#[cfg_attr(target_vendor = "apple", path = "apple.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg(all(any(larder_posix, windows), not(larder_provider)))]
mod native;
#[cfg(any(not(any(larder_posix, windows)), larder_provider))]
#[path = "none.rs"]
mod native;
#[cfg(all(larder_posix, not(larder_provider)))]
mod pthread;

pub use native::{Thread, is_first_thread, wait_for};

/// Has a function called when this module is unloaded or the process ends, on the systems that unload
/// a module which holds Larder.
#[macro_export]
macro_rules! at_housekeepers_unload {
    ($function:path) => {
        #[cfg_attr(target_os = "linux", used, unsafe(link_section = ".fini_array"))]
        #[allow(dead_code)]
        static STOP_AT_UNLOAD: extern "C" fn() = $function;
        #[cfg(windows)]
        $crate::modules::at_unload!($function);
    };
}
pub use at_housekeepers_unload as at_unload;
