//! The environment and standard error, usable inside an allocation and before `main`.

#[cfg(feature = "tracking")]
use std::ffi::CStr;
use std::fmt::{self, Write};

use super::keeping_errno;

/// Calls `read` with a variable's value, if it is set and not empty.
#[cfg(feature = "tracking")]
pub(crate) fn with_variable(name: &CStr, read: impl FnOnce(&str)) {
    // SAFETY: the value stays valid unless the environment is changed, which is unsafe to do while
    // other threads run.
    let value = unsafe {
        libc::getenv(name.as_ptr())
            .as_ref()
            .map(|value| CStr::from_ptr(value))
    };
    if let Some(value) = value.filter(|value| !value.is_empty()) {
        read(value.to_str().unwrap_or("\u{fffd}"));
    }
}

/// Gathers a message, so that most are written whole and none needs the heap.
struct Message {
    bytes: [u8; 1024],
    len: usize,
}

impl Message {
    fn flush(&mut self) {
        // SAFETY: the kernel only reads the filled part. Unlike `write`, this cannot be cancelled.
        keeping_errno(|| unsafe {
            libc::syscall(
                libc::SYS_write,
                libc::STDERR_FILENO,
                self.bytes.as_ptr(),
                self.len,
            )
        });
        self.len = 0;
    }
}

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            if self.len == self.bytes.len() {
                self.flush();
            }
            self.bytes[self.len] = byte;
            self.len += 1;
        }
        Ok(())
    }
}

/// Writes a line to standard error, without taking the lock that the program may hold on it.
pub(crate) fn warn(text: fmt::Arguments<'_>) {
    let mut message = Message {
        bytes: [0; 1024],
        len: 0,
    };
    let _ = writeln!(message, "larder: {text}");
    message.flush();
}
