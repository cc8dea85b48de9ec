//! What the systems with POSIX threads share.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::time::Duration;
use std::{io, ptr};

use super::{Adopt, native};

/// A thread of Larder's own. The standard library's would allocate before it could be adopted.
pub struct Thread(libc::pthread_t);

impl Thread {
    /// Starts it with all signals blocked, so that none that is meant for the program lands on it.
    pub fn spawn<F: FnOnce() + Send + 'static>(
        name: &'static CStr,
        adopt: Adopt,
        work: F,
    ) -> io::Result<Self> {
        extern "C" fn main<F: FnOnce()>(start: *mut c_void) -> *mut c_void {
            crate::sandbox::note_own_thread();
            let start = start.cast::<(Adopt, &CStr, F)>();
            let mut unopened = Some(start);
            // SAFETY: `spawn` gave this box up to us, and it is taken once.
            unsafe {
                ((*start).0)(&mut || {
                    if let Some((_, name, work)) = unopened.take().map(|it| *Box::from_raw(it)) {
                        native::name_this_thread(name);
                        crate::address_space::on_own_stack(work);
                    }
                });
            }
            crate::sandbox::note_own_threads_end();
            ptr::null_mut()
        }

        let start = Box::into_raw(Box::new((adopt, name, work)));
        let mut thread = MaybeUninit::uninit();
        // SAFETY: each value is written before it is read, and the box has one owner either way.
        unsafe {
            let create =
                || libc::pthread_create(thread.as_mut_ptr(), ptr::null(), main::<F>, start.cast());
            let error = crate::unix::with_signals_blocked(|| crate::workers::create_own(create));
            if error != 0 {
                drop(Box::from_raw(start));
                return Err(io::Error::from_raw_os_error(error));
            }
            Ok(Self(thread.assume_init()))
        }
    }

    pub fn is_current(&self) -> bool {
        // SAFETY: it has no preconditions.
        self.0 == unsafe { libc::pthread_self() }
    }

    /// Waits for the thread's end, and says whether it came.
    ///
    /// # Safety
    ///
    /// It is called at most once, in the process that started the thread.
    pub unsafe fn join(&self, patience: Option<Duration>) -> bool {
        // SAFETY: passed on to the caller.
        unsafe {
            match patience {
                Some(patience) => join_within(self.0, patience),
                None => libc::pthread_join(self.0, ptr::null_mut()) == 0,
            }
        }
    }
}

/// # Safety
///
/// Nothing else joins the thread.
#[cfg(target_os = "linux")]
unsafe fn join_within(thread: libc::pthread_t, patience: Duration) -> bool {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    // SAFETY: passed on to the caller; zeros are a valid time.
    unsafe {
        let mut deadline: libc::timespec = std::mem::zeroed();
        deadline.tv_sec = (now + patience).as_secs() as _;
        libc::pthread_timedjoin_np(thread, ptr::null_mut(), &deadline) == 0
    }
}

/// There is no timed join, but a thread that has ended can no longer be signalled.
///
/// # Safety
///
/// Nothing else joins the thread.
#[cfg(not(target_os = "linux"))]
unsafe fn join_within(thread: libc::pthread_t, patience: Duration) -> bool {
    let deadline = std::time::Instant::now() + patience;
    // SAFETY: the thread has not been joined, and signal zero is not sent.
    unsafe {
        while libc::pthread_kill(thread, 0) == 0 {
            if std::time::Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        libc::pthread_join(thread, ptr::null_mut()) == 0
    }
}
