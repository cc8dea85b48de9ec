//! Lets a program that has one thread enter namespaces, though a recording has added threads to it.
//!
//! Each call is first made as it is. Only if Linux refuses it, and the recording's threads may be
//! the cause, is it made again without them.

use std::ffi::{c_int, c_long};
use std::mem;

use super::imports::Import;
use super::{endings, keeping_errno, sandbox, thread};
use crate::Os;
use crate::system::memory::Native;

/// What only a process with one thread may unshare.
const NEEDS_ONE_THREAD: c_int =
    libc::CLONE_NEWUSER | libc::CLONE_THREAD | libc::CLONE_SIGHAND | libc::CLONE_VM;
/// A thread that has been joined stays in its process for a moment.
const PATIENCE_MS: u64 = 10_000;

static UNSHARE: Import = Import::new(c"unshare");
static SETNS: Import = Import::new(c"setns");

pub(super) fn stand_ins() -> Vec<(&'static Import, *const ())> {
    extern "C" fn for_unshare(flags: c_int) -> c_int {
        unshare(flags, real_unshare) as c_int
    }
    extern "C" fn for_setns(descriptor: c_int, kinds: c_int) -> c_int {
        // SAFETY: only a redirected call gets here.
        let real = unsafe { SETNS.real::<extern "C" fn(c_int, c_int) -> c_int>() };
        setns(|| real(descriptor, kinds).into()) as c_int
    }
    vec![(&UNSHARE, for_unshare as _), (&SETNS, for_setns as _)]
}

fn real_unshare(flags: c_int) -> c_long {
    // SAFETY: each caller is a stand-in, or has asked `is_our_doing`.
    unsafe { UNSHARE.real::<extern "C" fn(c_int) -> c_int>()(flags).into() }
}

pub(super) fn unshare(flags: c_int, real: impl Fn(c_int) -> c_long) -> c_long {
    let result = real(flags);
    if flags & NEEDS_ONE_THREAD == 0 || !is_our_doing(result) {
        return result;
    }
    // No thread can start after a new PID namespace, and the writer's path may mean nothing among
    // new mounts. So the threads come back before the rest is unshared.
    match alone(|| real(flags & NEEDS_ONE_THREAD)) {
        0 => real(flags & !NEEDS_ONE_THREAD),
        failure => failure,
    }
}

pub(super) fn setns(real: impl Fn() -> c_long) -> c_long {
    let mut result = real();
    if is_our_doing(result) {
        // For a mount namespace it is enough not to share the root and the working folder.
        real_unshare(libc::CLONE_FS);
        result = real();
    }
    if is_our_doing(result) {
        result = alone(real);
    }
    result
}

fn errno() -> *mut c_int {
    // SAFETY: it has no preconditions.
    unsafe { libc::__errno_location() }
}

/// Whether a call was refused as it is for having threads, and all the others are a recording's.
fn is_our_doing(result: c_long) -> bool {
    // SAFETY: zeros are a valid status, and the path is a C string.
    let others = || unsafe {
        let mut status: libc::stat = mem::zeroed();
        libc::stat(c"/proc/self/task".as_ptr(), &mut status);
        // A folder has two links of its own.
        (status.st_nlink as usize).saturating_sub(3)
    };
    result == -1
        // SAFETY: it is this thread's.
        && matches!(unsafe { *errno() }, libc::EINVAL | libc::EUSERS)
        && UNSHARE.is_redirected()
        && sandbox::own_threads() > 0
        && keeping_errno(|| sandbox::unless_confined(others)) == Some(sandbox::own_threads())
}

/// Makes a call that has just been refused again, while the recording has no threads.
fn alone(call: impl Fn() -> c_long) -> c_long {
    // SAFETY: it is this thread's.
    let mut outcome = (-1, unsafe { *errno() });
    endings::without_threads(&mut || {
        let deadline = Native.now_ms() + PATIENCE_MS;
        // This changes nothing, and succeeds once there is one thread.
        while real_unshare(libc::CLONE_THREAD) != 0 && Native.now_ms() < deadline {
            thread::nap();
        }
        // SAFETY: as above.
        outcome = (call(), unsafe { *errno() });
    });
    // SAFETY: as above.
    unsafe { *errno() = outcome.1 };
    outcome.0
}
