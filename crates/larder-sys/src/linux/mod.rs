//! The Linux back end.

pub(super) mod memory;
pub mod modules;
pub mod thread;

pub use super::unix::keeping_errno;
pub use super::unix::with_variable;

pub(super) fn write_to_stderr(bytes: &[u8]) {
    // SAFETY: the kernel only reads the bytes. Unlike `write`, this cannot be cancelled.
    keeping_errno(|| unsafe {
        libc::syscall(
            libc::SYS_write,
            libc::STDERR_FILENO,
            bytes.as_ptr(),
            bytes.len(),
        )
    });
}
