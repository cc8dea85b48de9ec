//! The Windows back end.

#[cfg(target_env = "gnu")]
pub(crate) mod image_local;
pub(super) mod memory;
pub(crate) mod modules;
pub(crate) mod thread;

use std::ptr;

use windows_sys::Win32::Foundation::{GetLastError, SetLastError};
use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE};
use windows_sys::Win32::System::Diagnostics::Debug::OutputDebugStringA;

/// Runs `call` and puts the thread's last error back. The system's calls leave C's `errno` alone.
pub(crate) fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: neither has a precondition.
    unsafe {
        let saved = GetLastError();
        let result = call();
        SetLastError(saved);
        result
    }
}

#[cfg(feature = "tracking")]
pub(crate) fn with_variable(name: &std::ffi::CStr, read: impl FnOnce(&str)) {
    use windows_sys::Win32::System::Environment::GetEnvironmentVariableA;

    // Each setting is a word or a number.
    let mut value = [0; 256];
    // SAFETY: the name is a C string, and the call is told the buffer's length.
    let len = keeping_errno(|| unsafe {
        GetEnvironmentVariableA(name.as_ptr().cast(), value.as_mut_ptr(), value.len() as u32)
    });
    if len > 0 {
        let text = value
            .get(..len as usize)
            .and_then(|it| str::from_utf8(it).ok());
        read(text.unwrap_or("\u{fffd}"));
    }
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
