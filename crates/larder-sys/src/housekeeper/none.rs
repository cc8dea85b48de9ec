//! WebAssembly can hand no memory back, and an engine with a provider places every thread itself.

use std::ffi::CStr;
use std::sync::atomic::AtomicU32;

pub enum Thread {}

impl Thread {
    pub fn spawn(_name: &'static CStr, _main: fn()) -> Option<Self> {
        None
    }

    pub fn join(self) {}
}

pub fn is_first_thread() -> bool {
    true
}

pub fn wait_for(_word: &AtomicU32, _expected: u32, _milliseconds: u32) {}
