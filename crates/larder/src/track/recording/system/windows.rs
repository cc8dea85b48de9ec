//! What a recording needs from Windows.

use std::ffi::{CStr, c_void};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;
use std::{io, ptr};

use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    CreateThread, GetCurrentProcess, GetCurrentThreadId, INFINITE, WaitForSingleObject,
};

pub(super) use super::arguments as command;
use crate::track::internal;

/// Reserved, not committed. The executable's default may be small.
const STACK_BYTES: usize = 2 << 20;
const STACK_SIZE_IS_A_RESERVATION: u32 = 0x10000;

/// A thread of the tracker's. The standard library's would allocate before it could be adopted.
pub(in crate::track::recording) struct Thread {
    handle: OwnedHandle,
    id: u32,
}

impl Thread {
    pub(in crate::track::recording) fn spawn<F: FnOnce() + Send + 'static>(
        _name: &'static CStr,
        work: F,
    ) -> io::Result<Self> {
        extern "system" fn main<F: FnOnce()>(work: *mut c_void) -> u32 {
            // SAFETY: `spawn` gave this box up to us.
            internal::adopt_this_thread(|| unsafe { Box::from_raw(work.cast::<F>())() });
            0
        }

        let (work, mut id) = (Box::into_raw(Box::new(work)), 0);
        let flags = STACK_SIZE_IS_A_RESERVATION;
        // SAFETY: the box has one owner either way, and the handle is new.
        unsafe {
            let handle = CreateThread(
                ptr::null(),
                STACK_BYTES,
                Some(main::<F>),
                work.cast(),
                flags,
                &mut id,
            );
            if handle.is_null() {
                let error = io::Error::last_os_error();
                drop(Box::from_raw(work));
                return Err(error);
            }
            let handle = OwnedHandle::from_raw_handle(handle);
            Ok(Self { handle, id })
        }
    }

    pub(in crate::track::recording) fn is_current(&self) -> bool {
        // SAFETY: it has no preconditions.
        self.id == unsafe { GetCurrentThreadId() }
    }

    /// Waits for the thread's end, and says whether it came.
    ///
    /// # Safety
    ///
    /// None here; other systems join a thread at most once.
    pub(in crate::track::recording) unsafe fn join(&self, patience: Option<Duration>) -> bool {
        let milliseconds = patience.map_or(INFINITE, |patience| patience.as_millis() as u32);
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.handle.as_raw_handle(), milliseconds) == WAIT_OBJECT_0 }
    }
}

pub(super) fn resident_bytes() -> Option<u64> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let len = size_of_val(&counters) as u32;
    // SAFETY: the call is told the structure's length.
    let is_filled =
        unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, len) } != 0;
    is_filled.then_some(counters.WorkingSetSize as u64)
}
