//! Workers that share a memory cannot block on the main thread, so a waiter spins.

pub use std::thread::sleep;

use std::sync::atomic::AtomicU32;

pub use super::host::{ask_for_exit_hook, nap};
pub use crate::local::thread_id as id;
pub use crate::no_liveness::LivenessMutex;
pub use crate::no_modules::at_load;

pub fn wait(_word: &AtomicU32, _expected: u32) {
    nap();
}

pub fn wake_one(_word: &AtomicU32) {}

#[macro_export]
macro_rules! at_thread_exit {
    ($arm:ident, $hook:path) => {
        fn $arm() {
            $crate::exit_hook::HOOK.set(Some(|()| $hook()));
            $crate::thread::ask_for_exit_hook();
        }
    };
}
pub use at_thread_exit;
