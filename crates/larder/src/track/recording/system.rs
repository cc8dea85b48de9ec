//! What a recording needs from Linux.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::time::{Duration, SystemTime};
use std::{fs, io, ptr};

use larder_capture::{Process, Sample, Totals};

use crate::Heap;
use crate::os::{Native, Os};
use crate::track::internal;

/// A thread of the tracker's. The standard library's would allocate before it could be adopted.
pub(super) struct Thread(libc::pthread_t);

impl Thread {
    /// Starts it with all signals blocked, so that none that is meant for the program lands on it.
    pub(super) fn spawn<F: FnOnce() + Send + 'static>(
        name: &'static CStr,
        work: F,
    ) -> io::Result<Self> {
        extern "C" fn main<F: FnOnce()>(start: *mut c_void) -> *mut c_void {
            internal::adopt_this_thread(|| {
                // SAFETY: `spawn` gave this box up to us.
                let (name, work) = *unsafe { Box::from_raw(start.cast::<(&CStr, F)>()) };
                // SAFETY: the name is a C string.
                unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
                work();
            });
            ptr::null_mut()
        }

        let start = Box::into_raw(Box::new((name, work)));
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let mut thread = MaybeUninit::uninit();
        // SAFETY: each value is written before it is read, and the box has one owner either way.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            let error =
                libc::pthread_create(thread.as_mut_ptr(), ptr::null(), main::<F>, start.cast());
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
            if error != 0 {
                drop(Box::from_raw(start));
                return Err(io::Error::from_raw_os_error(error));
            }
            Ok(Self(thread.assume_init()))
        }
    }

    pub(super) fn is_current(&self) -> bool {
        // SAFETY: it has no preconditions.
        self.0 == unsafe { libc::pthread_self() }
    }

    /// Waits for the thread's end, and says whether it came.
    ///
    /// # Safety
    ///
    /// It is called at most once, in the process that started the thread.
    pub(super) unsafe fn join(&self, patience: Option<Duration>) -> bool {
        // SAFETY: passed on to the caller; zeros are a valid time.
        unsafe {
            let Some(patience) = patience else {
                return libc::pthread_join(self.0, ptr::null_mut()) == 0;
            };
            let mut deadline: libc::timespec = std::mem::zeroed();
            deadline.tv_sec = (since_1970() + patience).as_secs() as _;
            libc::pthread_timedjoin_np(self.0, ptr::null_mut(), &deadline) == 0
        }
    }
}

/// Gives the calling thread an empty descriptor table of its own. Before Linux 5.9 this fails, and
/// the program's table then holds a descriptor of ours for the moment that each write takes.
pub(super) fn leave_descriptor_table() {
    // SAFETY: with this flag, only the calling thread's copies of the descriptors are closed.
    unsafe {
        libc::syscall(
            libc::SYS_close_range,
            0,
            u32::MAX,
            libc::CLOSE_RANGE_UNSHARE,
        )
    };
}

/// Whether the main thread has called `pthread_exit`, and no more than `count` threads still run.
pub(super) fn only_left(count: u64) -> bool {
    let status = fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let field = |name| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::trim)
    };
    // The main thread stays in the count, as a zombie.
    field("State:").is_some_and(|state| state.starts_with('Z'))
        && field("Threads:").and_then(|threads| threads.parse().ok()) == Some(count + 1)
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The process's own files are empty once its main thread has ended.
fn read_own(name: &str) -> String {
    let bytes = fs::read(format!("/proc/thread-self/{name}"))
        .or_else(|_| fs::read(format!("/proc/self/{name}")));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

pub(super) fn process() -> Process {
    let mut process = Process::default();
    process.pid = std::process::id();
    process.command = read_own("cmdline")
        .split_terminator('\0')
        .map(str::to_owned)
        .collect();
    process.started_at = since_1970().as_secs();
    process
}

pub(super) fn sample(totals: &Totals) -> Sample {
    let pages = read_own("statm")
        .split(' ')
        .nth(1)
        .and_then(|pages| pages.parse::<u64>().ok());
    let mut sample = Sample::default();
    sample.time_us = totals.time_us;
    sample.resident_bytes = pages.unwrap_or(0) * Native.page_size() as u64;
    sample.heap_bytes = Heap.stats().committed as u64;
    sample.live_bytes = totals.counts.live_bytes();
    sample.tracker_bytes = totals.tracker_bytes;
    sample
}
