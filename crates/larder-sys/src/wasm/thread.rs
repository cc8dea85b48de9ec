//! Workers that share a memory cannot block on the main thread and end without notice, so a waiter
//! spins, and a worker keeps its cache for good.

pub use std::thread::sleep;

use std::ptr;
use std::sync::atomic::AtomicU32;

pub use crate::no_liveness::LivenessMutex;

pub fn id() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| ptr::from_ref(place).addr())
}

pub fn wait(_word: &AtomicU32, _expected: u32) {
    nap();
}

pub fn wake_one(_word: &AtomicU32) {}

pub fn nap() {
    std::hint::spin_loop();
}

#[macro_export]
macro_rules! at_thread_exit {
    ($arm:ident, $hook:path) => {
        fn $arm() {
            let _never_called: fn() = $hook;
        }
    };
}
pub use at_thread_exit;

/// A copy binds on first use, and there is nothing else to prepare.
#[macro_export]
macro_rules! at_load {
    ($function:path) => {
        const _: extern "C" fn() = $function;
    };
}
pub use at_load;
