//! Windows lends the thread from the process's pool.
//!
//! A thread of our own could neither start nor end while the loader's lock is held, and it is held
//! when a DLL is unloaded and when a thread's exit hook runs. A pool's work can be withdrawn if it has
//! not begun, and is known to have left this module's code when the wait for it returns.

use std::ffi::{CStr, c_void};
use std::sync::atomic::AtomicU32;
use std::{mem, ptr};

use windows_sys::Win32::System::Threading::{
    CallbackMayRunLong, CloseThreadpoolWork, CreateThreadpoolWork, PTP_CALLBACK_INSTANCE, PTP_WORK,
    SubmitThreadpoolWork, WaitForThreadpoolWorkCallbacks,
};

use crate::keeping_errno;
use crate::system::thread::{is_process_ending, wait_on_address};

pub struct Thread(PTP_WORK);

impl Thread {
    /// The thread gets no name, since it goes back to the pool.
    pub fn spawn(_name: &'static CStr, main: fn()) -> Option<Self> {
        unsafe extern "system" fn start(
            call: PTP_CALLBACK_INSTANCE,
            main: *mut c_void,
            _: PTP_WORK,
        ) {
            // SAFETY: the pool passes this call's instance, and `spawn` a function of this type.
            unsafe {
                CallbackMayRunLong(call);
                mem::transmute::<*mut c_void, fn()>(main)();
            }
        }
        // By then the pool's threads have been killed, and its functions raise an exception.
        if is_process_ending() {
            return None;
        }
        // SAFETY: `start` gets the argument that it expects, and the work is new.
        keeping_errno(|| unsafe {
            let work = CreateThreadpoolWork(Some(start), main as _, ptr::null());
            (work != 0).then(|| {
                SubmitThreadpoolWork(work);
                Self(work)
            })
        })
    }

    pub fn join(self) {
        const WITHDRAW: i32 = 1;
        if !is_process_ending() {
            // SAFETY: the work is open, and is not used again.
            keeping_errno(|| unsafe {
                WaitForThreadpoolWorkCallbacks(self.0, WITHDRAW);
                CloseThreadpoolWork(self.0);
            });
        }
    }
}

/// Windows does not say.
pub fn is_first_thread() -> bool {
    true
}

pub fn wait_for(word: &AtomicU32, expected: u32, milliseconds: u32) {
    wait_on_address(word, expected, milliseconds);
}
