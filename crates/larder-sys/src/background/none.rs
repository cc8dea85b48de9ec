//! Systems on which Larder starts no thread, and so records no capture.

use std::ffi::CStr;
use std::io;
use std::time::Duration;

pub use super::arguments as command;

pub enum Thread {}

impl Thread {
    pub fn spawn(_name: &CStr, _adopt: super::Adopt, _work: impl FnOnce()) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn is_current(&self) -> bool {
        match *self {}
    }

    /// # Safety
    ///
    /// None here; other systems join a thread at most once.
    pub unsafe fn join(&self, _patience: Option<Duration>) -> bool {
        match *self {}
    }
}

pub fn memory() -> super::Memory {
    Default::default()
}
