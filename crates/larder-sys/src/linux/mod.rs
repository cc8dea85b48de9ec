//! The Linux back end.

pub(super) mod blocking;
pub mod endings;
mod exec;
mod imports;
pub mod inheritance;
mod locals;
pub mod mallinfo;
pub mod malloc;
pub(super) mod mappings;
pub(super) mod memory;
pub mod modules;
mod namespaces;
mod naming;
pub mod objects;
pub mod reentry;
pub mod sandbox;
pub mod spare_stack;
pub mod stack;
mod symbols;
pub mod thread;
pub mod workers;

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};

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

/// Asks the kernel whether the aligned eight bytes around `address`, which is not null, can be read.
pub fn is_readable(address: usize) -> bool {
    // Every sandbox allows this call. It compares the word, and so ends at once either way.
    const OPERATION: libc::c_int = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    const UNLIKELY: u32 = 0x9e37_79b9;
    let _quiet = larder_core::checker::Quiet::new();
    // SAFETY: zeros are a valid `timespec`, and the kernel only reads its arguments.
    keeping_errno(|| unsafe {
        let (word, no_time): (_, libc::timespec) = (address & !7, std::mem::zeroed());
        libc::syscall(
            libc::SYS_futex,
            word,
            OPERATION,
            UNLIKELY,
            &raw const no_time,
        ) == 0
            || matches!(*libc::__errno_location(), libc::EAGAIN | libc::ETIMEDOUT)
    })
}

/// The same for writing. The kernel adds zero to a word there, which faults its page in.
pub fn is_writable(address: usize) -> bool {
    const OPERATION: libc::c_int = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    const ADD_ZERO: libc::c_int = libc::FUTEX_OP_ADD << 28;
    let word = address & !7;
    // SAFETY: the kernel checks the address, and changes no value.
    keeping_errno(|| unsafe {
        libc::syscall(libc::SYS_futex, word, OPERATION, 0, 0usize, word, ADD_ZERO) >= 0
    })
}

/// Has `run` called at exit, on behalf of no library. Registered before all others or from a
/// destructor, it runs after every destructor.
///
/// # Safety
///
/// This module is never unloaded.
pub unsafe fn at_exit(run: extern "C" fn(*mut c_void)) {
    unsafe extern "C" {
        fn __cxa_atexit(run: extern "C" fn(*mut c_void), with: usize, owner: usize) -> libc::c_int;
    }
    // SAFETY: passed on to the caller.
    unsafe { __cxa_atexit(run, 0, 0) };
}

/// Ends the process at once, with no destructors.
pub fn exit_now(code: u8) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(code.into()) }
}

/// Maps a file's first bytes for good, shared and writable, or with no file, new private zeros.
pub fn map_for_good(len: usize, file: Option<&File>) -> io::Result<NonNull<u8>> {
    let (flags, descriptor) = match file {
        Some(file) => (libc::MAP_SHARED, file.as_raw_fd()),
        None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1),
    };
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is new.
    let start = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, descriptor, 0) };
    NonNull::new(start.cast())
        .filter(|_| start != libc::MAP_FAILED)
        .ok_or_else(io::Error::last_os_error)
}
