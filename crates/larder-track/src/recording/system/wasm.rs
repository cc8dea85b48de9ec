//! WebAssembly has no thread, file or clock to record with, so nothing here is reached.

use std::ffi::CStr;
use std::io;
use std::time::Duration;

pub(super) use super::arguments as command;

pub(crate) enum Thread {}

impl Thread {
    pub(crate) fn spawn(_name: &CStr, _work: impl FnOnce()) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn is_current(&self) -> bool {
        match *self {}
    }

    pub(crate) unsafe fn join(&self, _patience: Option<Duration>) -> bool {
        match *self {}
    }
}

pub(super) fn resident_bytes() -> Option<u64> {
    None
}
