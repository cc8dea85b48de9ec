//! What the systems with a POSIX C library share. Emscripten has only some of it.
#![cfg_attr(target_os = "emscripten", allow(dead_code))]

#[cfg(any(target_os = "linux", target_os = "android"))]
pub(super) mod futex;
#[cfg(any(target_os = "android", target_vendor = "apple"))]
pub mod keyed_slot;
#[cfg(larder_posix)]
pub(super) mod mapping;
#[cfg(any(target_os = "android", target_vendor = "apple"))]
pub(super) mod memory;

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

#[cfg(target_os = "android")]
use libc::__errno as errno_location;
#[cfg(any(target_os = "linux", target_os = "emscripten"))]
use libc::__errno_location as errno_location;
#[cfg(target_vendor = "apple")]
use libc::__error as errno_location;

/// Runs `call` and puts `errno` back, since `free` must not change it.
pub fn keeping_errno<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: the C library gives each thread a valid `errno` for its whole life.
    unsafe {
        let errno = errno_location();
        let saved = *errno;
        let result = call();
        *errno = saved;
        result
    }
}

/// Calls `read` with a variable's value, if it is set and not empty.
pub fn with_variable(name: &CStr, read: impl FnOnce(&str)) {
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

#[cfg(not(target_os = "linux"))]
pub fn write_to_stderr(bytes: &[u8]) {
    // SAFETY: the system only reads the bytes.
    keeping_errno(|| unsafe {
        libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len())
    });
}

/// A thread that is created meanwhile inherits the mask, and so takes no signal meant for the program.
pub(super) fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        result
    }
}

/// A pthread key that is created on first use and never deleted, so its module must stay loaded.
pub(super) struct ExitKey(AtomicUsize);

impl ExitKey {
    const NONE: usize = usize::MAX;

    pub(super) const fn new() -> Self {
        Self(AtomicUsize::new(Self::NONE))
    }

    #[inline(always)]
    pub(super) fn existing(&self) -> Option<libc::pthread_key_t> {
        let key = self.0.load(Acquire);
        (key != Self::NONE).then_some(key as _)
    }

    /// Has `hook` called with `value`, unless that is null, as this thread ends. Every call passes the
    /// same hook. Nothing happens if the process has no key left.
    pub(super) fn set(&self, hook: unsafe extern "C" fn(*mut c_void), value: *mut c_void) {
        let mut created = 0;
        // SAFETY: only a key that was created here is set or deleted.
        unsafe {
            if self.existing().is_none()
                && libc::pthread_key_create(&mut created, Some(hook)) == 0
                && (self
                    .0
                    .compare_exchange(Self::NONE, created as _, AcqRel, Acquire))
                .is_err()
            {
                libc::pthread_key_delete(created);
            }
            if let Some(key) = self.existing() {
                libc::pthread_setspecific(key, value.cast_const());
            }
        }
    }
}

/// A non-zero number that no other live thread has. A forked child keeps its parent's.
pub fn thread_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

#[inline]
pub(super) fn milliseconds_on(clock: libc::clockid_t) -> u64 {
    // SAFETY: zeros are a valid `timespec`, and the call only fills it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Keeps the library that holds this copy loaded for good. The loader may allocate.
pub fn stay_loaded() {
    static HERE: u8 = 0;
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` fills in a C string when it succeeds.
    keeping_errno(|| unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr((&raw const HERE).cast(), &mut found) != 0 {
            // Unless it is told otherwise, macOS makes the library's symbols global.
            let flags =
                libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            libc::dlopen(found.dli_fname, flags);
        }
    });
}

/// Runs `call`, which may reach a cancellation point, as `malloc` must not.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
pub fn without_cancellation<T>(call: impl FnOnce() -> T) -> T {
    use std::ffi::c_int;

    const DISABLE: c_int = if cfg!(target_os = "linux") { 1 } else { 0 };
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    }

    let mut state = 0;
    // SAFETY: the state is put back as it was.
    keeping_errno(|| unsafe {
        pthread_setcancelstate(DISABLE, &mut state);
        let result = call();
        pthread_setcancelstate(state, &mut state);
        result
    })
}

// Android cannot cancel a thread.
#[cfg(target_os = "android")]
pub use keeping_errno as without_cancellation;
