//! The macOS back end.

pub(super) mod memory;
pub(crate) mod modules;
pub(crate) mod thread;

pub(crate) use super::unix::keeping_errno;
#[cfg(feature = "tracking")]
pub(crate) use super::unix::with_variable;

pub(super) fn write_to_stderr(bytes: &[u8]) {
    // SAFETY: the kernel only reads the bytes.
    keeping_errno(|| unsafe {
        libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len())
    });
}
