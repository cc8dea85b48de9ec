//! Background threads on Windows.

use std::ffi::{CStr, c_void};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr};

use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    CreateEventW, CreateThread, GetCurrentProcess, GetCurrentThreadId, INFINITE, SetEvent,
    WaitForMultipleObjects,
};

use super::Adopt;
pub use super::arguments as command;
use crate::modules;

/// Reserved, not committed. The executable's default may be small.
const STACK_BYTES: usize = 2 << 20;
const STACK_SIZE_IS_A_RESERVATION: u32 = 0x10000;

/// A thread of Larder's own. The standard library's would allocate before it could be adopted.
pub struct Thread {
    handle: OwnedHandle,
    id: u32,
    /// Set once the work is done. The thread itself cannot end while the loader's lock is held.
    done: Arc<OwnedHandle>,
}

impl Thread {
    pub fn spawn<F: FnOnce() + Send + 'static>(
        _name: &'static CStr,
        adopt: Adopt,
        work: F,
    ) -> io::Result<Self> {
        type Job<F> = (Adopt, F, Arc<OwnedHandle>);

        extern "system" fn main<F: FnOnce()>(job: *mut c_void) -> u32 {
            crate::sandbox::note_own_thread();
            let job = job.cast::<Job<F>>();
            let mut unopened = Some(job);
            // SAFETY: `spawn` gave this box up to us, and it is taken once. The handle is open.
            unsafe {
                ((*job).0)(&mut || {
                    if let Some((_, work, done)) = unopened.take().map(|it| *Box::from_raw(it)) {
                        work();
                        SetEvent(done.as_raw_handle());
                    }
                });
            }
            crate::sandbox::note_own_threads_end();
            0
        }

        // The thread runs this module's code for a moment after `join` has returned.
        modules::stay_loaded();
        // SAFETY: the event needs neither attributes nor a name, and its handle is new.
        let done = Arc::new(unsafe { owned(CreateEventW(ptr::null(), 1, 0, ptr::null())) }?);
        let (job, mut id) = (Box::into_raw(Box::new((adopt, work, done.clone()))), 0);
        let (start, flags) = (main::<F>, STACK_SIZE_IS_A_RESERVATION);
        // SAFETY: the box has one owner either way, and the handle is new.
        let handle = unsafe {
            let new = CreateThread(
                ptr::null(),
                STACK_BYTES,
                Some(start),
                job.cast(),
                flags,
                &mut id,
            );
            owned(new).inspect_err(|_| drop(Box::from_raw(job)))?
        };
        Ok(Self { handle, id, done })
    }

    pub fn is_current(&self) -> bool {
        // SAFETY: it has no preconditions.
        self.id == unsafe { GetCurrentThreadId() }
    }

    /// Waits for the end of the work, and says whether it came. It does not if the process's exit
    /// has killed the thread.
    ///
    /// # Safety
    ///
    /// None here; other systems join a thread at most once.
    pub unsafe fn join(&self, patience: Option<Duration>) -> bool {
        let milliseconds = patience.map_or(INFINITE, |patience| patience.as_millis() as u32);
        let either = [self.done.as_raw_handle(), self.handle.as_raw_handle()];
        // SAFETY: both handles are open.
        unsafe { WaitForMultipleObjects(2, either.as_ptr(), 0, milliseconds) == WAIT_OBJECT_0 }
    }
}

/// # Safety
///
/// A call has just returned `handle`, which is null or the caller's to close.
unsafe fn owned(handle: *mut c_void) -> io::Result<OwnedHandle> {
    if handle.is_null() {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: passed on to the caller.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

pub fn memory() -> super::Memory {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let len = size_of_val(&counters) as u32;
    // SAFETY: the call is told the structure's length. If it fails, the zeros stay.
    unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, len) };
    super::Memory {
        resident: counters.WorkingSetSize as u64,
        anonymous: 0,
        peak_resident: counters.PeakWorkingSetSize as u64,
    }
}
