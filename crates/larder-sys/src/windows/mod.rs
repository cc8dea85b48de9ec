//! The Windows back end.

#[cfg(target_env = "gnu")]
pub mod image_local;
pub(super) mod memory;
pub mod modules;
pub mod thread;

use std::ptr;

use windows_sys::Win32::Foundation::{GetLastError, SetLastError};
use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE};
use windows_sys::Win32::System::Diagnostics::Debug::OutputDebugStringA;

/// Runs `call` and puts the thread's last error back. The system's calls leave C's `errno` alone.
pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: neither has a precondition.
    unsafe {
        let saved = GetLastError();
        let result = call();
        SetLastError(saved);
        result
    }
}

pub fn with_variable(name: &std::ffi::CStr, read: impl FnOnce(&str)) {
    use windows_sys::Win32::Foundation::LocalFree;
    use windows_sys::Win32::System::Environment::GetEnvironmentVariableA;
    use windows_sys::Win32::System::Memory::{LMEM_FIXED, LocalAlloc};

    // SAFETY: the name is a C string, the call is told the buffer's length, and says how much it wrote.
    keeping_errno(|| unsafe {
        let room = GetEnvironmentVariableA(name.as_ptr().cast(), ptr::null_mut(), 0);
        // That counts the final zero.
        if room <= 1 {
            return;
        }
        let buffer = LocalAlloc(LMEM_FIXED, room as usize);
        if buffer.is_null() {
            return;
        }
        let len = GetEnvironmentVariableA(name.as_ptr().cast(), buffer.cast(), room);
        if (1..room).contains(&len) {
            let value = std::slice::from_raw_parts(buffer.cast(), len as usize);
            read(str::from_utf8(value).unwrap_or("\u{fffd}"));
        }
        LocalFree(buffer);
    });
}

/// A program with a window has no standard error, and then a debugger gets the text.
pub(super) fn write_to_stderr(bytes: &[u8]) {
    // SAFETY: the calls only read their text, and each piece ends in a zero.
    keeping_errno(|| unsafe {
        let (stderr, len) = (GetStdHandle(STD_ERROR_HANDLE), bytes.len() as u32);
        if WriteFile(stderr, bytes.as_ptr(), len, &mut 0, ptr::null_mut()) == 0 {
            for piece in bytes.chunks(255) {
                let mut text = [0; 256];
                text[..piece.len()].copy_from_slice(piece);
                OutputDebugStringA(text.as_ptr());
            }
        }
    });
}
