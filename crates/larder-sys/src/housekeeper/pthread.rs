//! What the systems with POSIX threads share.

use std::ffi::{CStr, c_void};
use std::mem::{self, MaybeUninit};
use std::ptr;

use super::native;
use crate::sandbox::unless_confined;
use crate::unix::{self, without_cancellation};
use crate::{keeping_errno, spare_stack};

/// glibc takes the program's thread-locals out of this.
const STACK_BYTES: usize = 768 << 10;

pub struct Thread {
    handle: libc::pthread_t,
    process: libc::pid_t,
}

// SAFETY: any thread may join another.
unsafe impl Send for Thread {}

impl Thread {
    /// The C library may call `calloc` meanwhile.
    pub fn spawn(name: &'static CStr, main: fn()) -> Option<Self> {
        unless_confined(|| spare_stack::on_small(|| Self::spawn_here(name, main)))?
    }

    fn spawn_here(name: &'static CStr, main: fn()) -> Option<Self> {
        extern "C" fn start(main: *mut c_void) -> *mut c_void {
            #[cfg(target_vendor = "apple")]
            native::name_this_thread();
            // SAFETY: `spawn` passes a function of this type.
            crate::address_space::on_own_stack(unsafe {
                mem::transmute::<*mut c_void, fn()>(main)
            });
            ptr::null_mut()
        }
        // SAFETY: each value is written before it is read, and the last thread is gone.
        keeping_errno(|| unsafe {
            if !native::prepare(name) {
                return None;
            }
            let (mut attributes, mut handle) = (MaybeUninit::uninit(), MaybeUninit::uninit());
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_BYTES);
            // The caller may be a real-time thread, which this one must not compete with.
            native::ask_for_ordinary_priority(attributes.assume_init_mut());
            let mut create =
                |with| libc::pthread_create(handle.as_mut_ptr(), with, start, main as _);
            let error = unix::with_signals_blocked(|| match create(attributes.as_ptr()) {
                // The thread-locals do not fit, or the caller's priority is lower still.
                libc::EINVAL | libc::EPERM => create(ptr::null()),
                error => error,
            });
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            (error == 0).then(|| {
                let (handle, process) = (handle.assume_init(), libc::getpid());
                // It may wait long for its first turn.
                #[cfg(target_os = "linux")]
                crate::address_space::note_own_stack(handle as usize);
                #[cfg(not(target_vendor = "apple"))]
                without_cancellation(|| native::name_and_unpin(handle, name));
                Self { handle, process }
            })
        })
    }

    /// Waits for the thread's end. A child that was forked without the handlers has no such thread.
    pub fn join(self) {
        // SAFETY: the thread is joinable, and this process has it.
        without_cancellation(|| unsafe {
            if self.process == libc::getpid() {
                native::join(self.handle);
            }
        });
    }
}
