//! An asymmetric memory barrier. A [`light`] one on one thread and a [`heavy`] one on another order
//! memory as two sequentially consistent fences would, and all of the cost is the second's.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

#[inline(always)]
pub fn light() {
    compiler_fence(SeqCst);
}

/// Interrupts the process's running threads. False means that the system cannot, and has not.
#[must_use]
pub fn heavy() -> bool {
    cfg_select! {
        any(target_os = "linux", target_os = "android") => {
            #[cfg(target_os = "android")]
            if !crate::system::allows_membarrier() {
                return false;
            }
            const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
            const REGISTER: libc::c_int = 1 << 4;
            // SAFETY: the call takes no pointer.
            let ask = |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } == 0;
            let run = || ask(PRIVATE_EXPEDITED) || ask(REGISTER) && ask(PRIVATE_EXPEDITED);
            crate::sandbox::unless_confined(|| crate::keeping_errno(run)) == Some(true)
        }
        windows => {
            // SAFETY: it has no preconditions.
            unsafe { windows_sys::Win32::System::Threading::FlushProcessWriteBuffers() };
            true
        }
        _ => { false }
    }
}
