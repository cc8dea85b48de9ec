//! Threads on Windows: waiting and exit.

pub use std::thread::sleep;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicU32;

use windows_sys::Win32::System::SystemServices::DLL_THREAD_DETACH;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThreadId, GetExitCodeProcess, INFINITE, Sleep, TerminateProcess,
    WaitOnAddress, WakeByAddressSingle,
};

use super::keeping_errno;
pub use crate::no_liveness::LivenessMutex;

pub fn id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { GetCurrentThreadId() as usize }
}

/// Whether `ExitProcess` has killed all other threads, as it does before the libraries' destructors.
pub(crate) fn is_process_ending() -> bool {
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }

    RtlDllShutdownInProgress() != 0
}

/// A wait for a thread that has been killed would never end. The system's own locks end the process
/// then, and so do these.
fn end_if_no_other_thread_is_left() {
    if is_process_ending() {
        let mut code = 1;
        // SAFETY: the process is ending anyway.
        unsafe {
            GetExitCodeProcess(GetCurrentProcess(), &mut code);
            TerminateProcess(GetCurrentProcess(), code);
        }
    }
}

pub(crate) fn wait_on_address(word: &AtomicU32, expected: u32, milliseconds: u32) {
    let (word, expected) = (word.as_ptr().cast(), (&raw const expected).cast());
    // SAFETY: the call only reads the two words.
    keeping_errno(|| unsafe { WaitOnAddress(word, expected, 4, milliseconds) });
}

pub fn wait(word: &AtomicU32, expected: u32) {
    end_if_no_other_thread_is_left();
    wait_on_address(word, expected, INFINITE);
}

pub fn wake_one(word: &AtomicU32) {
    // SAFETY: the address is only compared.
    unsafe { WakeByAddressSingle(word.as_ptr().cast()) }
}

pub fn nap() {
    end_if_no_other_thread_is_left();
    // SAFETY: it has no preconditions.
    unsafe { Sleep(1) }
}

pub type Callback = unsafe extern "system" fn(*mut c_void, u32, *mut c_void);

pub fn is_thread_end(reason: u32) -> bool {
    reason == DLL_THREAD_DETACH
}

/// Keeps the linker from dropping the image's table of callbacks, or this entry in it.
pub fn keep_callback(callback: &'static Callback) {
    unsafe extern "C" {
        static _tls_used: u8;
    }
    // SAFETY: both are statics that nothing writes to.
    unsafe {
        (&raw const _tls_used).read_volatile();
        ptr::from_ref(callback).read_volatile();
    }
}

/// Defines `$arm`, which a thread calls to have `$hook` called when it ends.
///
/// The loader calls the image's own callbacks, for every thread, and no longer once it is unloaded.
/// This one comes after the standard library's. Fibre-local storage would end with each fibre.
#[macro_export]
macro_rules! at_thread_exit {
    ($arm:ident, $hook:path) => {
        fn $arm() {
            use std::ffi::c_void;

            use $crate::thread::{Callback, is_thread_end, keep_callback};

            extern "system" fn on_event(_: *mut c_void, reason: u32, _: *mut c_void) {
                if is_thread_end(reason) {
                    $hook();
                }
            }

            #[used]
            #[unsafe(link_section = ".CRT$XLY")]
            static CALLBACK: Callback = on_event;
            keep_callback(&CALLBACK);
        }
    };
}
pub use at_thread_exit;

/// Has a function called before the module's C++ constructors.
#[macro_export]
macro_rules! at_load {
    ($function:path) => {
        #[used]
        #[unsafe(link_section = ".CRT$XCC")]
        static AT_LOAD: extern "C" fn() = $function;
    };
}
pub use at_load;
