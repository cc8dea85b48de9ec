//! Windows.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use windows_sys::Win32::Foundation::{CloseHandle, DuplicateHandle, HANDLE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, THREAD_SYNCHRONIZE, WaitForSingleObject,
};

use crate::thread::{Callback, is_thread_end, keep_callback};

/// The loader calls an image's own callbacks for every thread. This one comes before the heap's.
/// Fibre-local storage would end with each fibre.
pub fn on_exit(hook: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    type Call = (unsafe extern "C" fn(*mut c_void), *mut c_void);

    crate::lasting_local! {
        static CALL: Cell<Option<Call>> = None;
    }

    extern "system" fn on_event(_: *mut c_void, reason: u32, _: *mut c_void) {
        if is_thread_end(reason)
            && let Some((hook, argument)) = CALL.replace(None)
        {
            // SAFETY: this thread asked for the call.
            unsafe { hook(argument) }
        }
    }

    #[used]
    #[unsafe(link_section = ".CRT$XLX")]
    static CALLBACK: Callback = on_event;

    keep_callback(&CALLBACK);
    CALL.set(Some((hook, argument)));
}

/// A handle to the holder, which is signalled when the thread is gone. If the system has no handle
/// left, the end goes unnoticed.
pub struct EndWatch(Cell<HANDLE>);

impl EndWatch {
    pub const fn new() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }

    pub unsafe fn reset(&self) {}

    pub fn hold(&self) {
        let mut held = ptr::null_mut();
        // SAFETY: the call only writes the new handle.
        unsafe {
            let (process, thread) = (GetCurrentProcess(), GetCurrentThread());
            DuplicateHandle(
                process,
                thread,
                process,
                &mut held,
                THREAD_SYNCHRONIZE,
                0,
                0,
            );
        }
        self.0.set(held);
    }

    pub unsafe fn release(&self) {
        // SAFETY: `hold` made this handle.
        unsafe { CloseHandle(self.0.replace(ptr::null_mut())) };
    }

    pub fn take_if_dead(&self) -> bool {
        let held = self.0.get();
        // SAFETY: the handle is open.
        !held.is_null() && unsafe { WaitForSingleObject(held, 0) } == WAIT_OBJECT_0
    }
}
