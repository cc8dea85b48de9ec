//! A waiter polls. It sleeps meanwhile, since a console's scheduler runs no thread of lower priority
//! for one that only yields.

pub use std::thread::sleep;

use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub use crate::local::thread_id as id;
pub use crate::no_liveness::LivenessMutex;
pub use crate::no_modules::at_load;

pub fn wait(_word: &AtomicU32, _expected: u32) {
    nap();
}

pub fn wake_one(_word: &AtomicU32) {}

pub fn nap() {
    sleep(Duration::from_micros(20));
}
