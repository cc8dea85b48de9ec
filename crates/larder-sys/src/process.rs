//! The environment and standard error, usable inside an allocation and before `main`.

use std::fmt::{self, Write};

pub use super::system::with_variable;

/// Gathers a message, so that most are written whole and none needs the heap.
struct Message {
    bytes: [u8; 1024],
    len: usize,
}

impl Message {
    fn flush(&mut self) {
        super::system::write_to_stderr(&self.bytes[..self.len]);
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
pub fn warn(text: fmt::Arguments<'_>) {
    let mut message = Message {
        bytes: [0; 1024],
        len: 0,
    };
    let _ = writeln!(message, "larder: {text}");
    message.flush();
}

/// Whether writing a large file could end the process with `SIGXFSZ`.
pub fn is_file_size_limited() -> bool {
    #[cfg(larder_posix)]
    {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the pointer is to a valid `rlimit`.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    }
    #[cfg(not(larder_posix))]
    false
}
