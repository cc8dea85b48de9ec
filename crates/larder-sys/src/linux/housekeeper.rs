//! The heap's own thread. Unlike one from `background`, starting it calls no Rust allocator.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ptr;
use std::sync::atomic::AtomicU32;

use super::sandbox::unless_confined;
use super::{keeping_errno, spare_stack};

/// The C library takes the program's thread-locals out of this.
const STACK_BYTES: usize = 768 << 10;

/// A thread that has not ended by now waits for a lock that a signal handler's `exit` interrupted.
const JOIN_SECONDS: libc::time_t = 2;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

pub struct Thread {
    handle: libc::pthread_t,
    process: libc::pid_t,
}

// SAFETY: any thread may join another.
unsafe impl Send for Thread {}

/// Whether the calling thread is the one that the process started with, or may be.
pub fn is_first_thread() -> bool {
    // SAFETY: plain queries, which cannot fail.
    let ask = || unsafe { libc::syscall(libc::SYS_gettid) == libc::getpid().into() };
    unless_confined(ask) != Some(false)
}

/// Whether there is a filter that `sandbox` has not seen, which may punish a new thread with death.
/// A container's filter, which allows threads, is set by a privileged parent without the second flag.
fn is_sandboxed() -> bool {
    // SAFETY: plain queries.
    let ask = |option| unsafe { libc::prctl(option, 0usize, 0usize, 0usize, 0usize) };
    ask(libc::PR_GET_SECCOMP) > 0 && ask(libc::PR_GET_NO_NEW_PRIVS) != 0
}

impl Thread {
    /// The C library may call `calloc` meanwhile.
    pub fn spawn(name: &'static CStr, main: fn()) -> Option<Self> {
        unless_confined(|| spare_stack::on_small(|| Self::spawn_here(name, main)))?
    }

    fn spawn_here(name: &'static CStr, main: fn()) -> Option<Self> {
        extern "C" fn start(main: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` passes a function of this type.
            unsafe { mem::transmute::<*mut c_void, fn()>(main)() };
            ptr::null_mut()
        }
        // SAFETY: each value is written before it is read.
        keeping_errno(|| unsafe {
            if is_sandboxed() {
                return None;
            }
            let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
            let (mut attributes, mut handle) = (MaybeUninit::uninit(), MaybeUninit::uninit());
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_BYTES);
            // The caller may be a real-time thread, which this one must not compete with.
            libc::pthread_attr_setinheritsched(
                attributes.as_mut_ptr(),
                libc::PTHREAD_EXPLICIT_SCHED,
            );
            libc::pthread_attr_setschedpolicy(attributes.as_mut_ptr(), libc::SCHED_OTHER);
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            let mut create =
                |with| libc::pthread_create(handle.as_mut_ptr(), with, start, main as _);
            let error = match create(attributes.as_ptr()) {
                // The thread-locals do not fit, or the caller's priority is lower still.
                libc::EINVAL | libc::EPERM => create(ptr::null()),
                error => error,
            };
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            (error == 0).then(|| {
                let (handle, process) = (handle.assume_init(), libc::getpid());
                without_cancellation(|| libc::pthread_setname_np(handle, name.as_ptr()));
                // Nor is it to stay on a core that the caller is pinned to.
                let (mut cores, size) = (mem::zeroed(), size_of::<libc::cpu_set_t>());
                if libc::sched_getaffinity(process, size, &mut cores) == 0 {
                    libc::pthread_setaffinity_np(handle, size, &cores);
                }
                Self { handle, process }
            })
        })
    }

    /// Waits for the thread's end. A child that was forked without the handlers has no such thread.
    pub fn join(self) {
        // SAFETY: the thread is joinable, and zeros are a valid `timespec`.
        without_cancellation(|| unsafe {
            let mut deadline: libc::timespec = mem::zeroed();
            libc::clock_gettime(libc::CLOCK_REALTIME, &mut deadline);
            deadline.tv_sec += JOIN_SECONDS;
            if self.process == libc::getpid() {
                libc::pthread_timedjoin_np(self.handle, ptr::null_mut(), &deadline);
            }
        });
    }
}

fn without_cancellation<T>(call: impl FnOnce() -> T) -> T {
    let mut state = 0;
    // SAFETY: the state is put back as it was.
    keeping_errno(|| unsafe {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state);
        let result = call();
        pthread_setcancelstate(state, &mut state);
        result
    })
}

/// Sleeps for up to `milliseconds`, which is under a second, while `word` holds `expected`.
pub fn wait_for(word: &AtomicU32, expected: u32, milliseconds: u32) {
    // SAFETY: zeros are a valid `timespec`, and the kernel only reads its arguments.
    keeping_errno(|| unsafe {
        let mut timeout: libc::timespec = mem::zeroed();
        timeout.tv_nsec = (milliseconds * 1_000_000) as _;
        let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        libc::syscall(
            libc::SYS_futex,
            word.as_ptr(),
            operation,
            expected,
            &raw const timeout,
        )
    });
}
