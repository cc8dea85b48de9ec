//! The macOS back end.

pub(super) mod memory;
pub mod modules;
pub mod thread;

pub use super::unix::keeping_errno;
pub use super::unix::with_variable;

pub(super) fn write_to_stderr(bytes: &[u8]) {
    // SAFETY: the kernel only reads the bytes.
    keeping_errno(|| unsafe {
        libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len())
    });
}
