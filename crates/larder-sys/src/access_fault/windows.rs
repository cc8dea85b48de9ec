//! Windows.

use std::ptr;
use std::sync::OnceLock;

use windows_sys::Win32::Foundation::{EXCEPTION_ACCESS_VIOLATION, GetLastError, SetLastError};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Memory::{MEM_RESERVE, MEMORY_BASIC_INFORMATION, VirtualQuery};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

static EXPLAIN: OnceLock<fn(usize)> = OnceLock::new();

/// A vectored handler sees a fault before any `__try` does.
pub fn watch(explain: fn(usize)) {
    if EXPLAIN.set(explain).is_ok() {
        // SAFETY: the handler's module serves the arenas, and so stays loaded.
        unsafe { AddVectoredExceptionHandler(1, Some(handle)) };
    }
}

unsafe extern "system" fn handle(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes a valid record, and the other calls only read and restore state.
    unsafe {
        let record = &*(*exception).ExceptionRecord;
        if record.ExceptionCode == EXCEPTION_ACCESS_VIOLATION {
            let (address, error) = (record.ExceptionInformation[1], GetLastError());
            let mut found = MEMORY_BASIC_INFORMATION::default();
            VirtualQuery(
                ptr::without_provenance(address),
                &mut found,
                size_of_val(&found),
            );
            if found.State == MEM_RESERVE {
                EXPLAIN.get().inspect(|explain| explain(address));
            }
            SetLastError(error);
        }
    }
    EXCEPTION_CONTINUE_SEARCH
}

pub fn die() -> ! {
    // SAFETY: it has no preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), EXCEPTION_ACCESS_VIOLATION as u32) };
    std::process::abort()
}
