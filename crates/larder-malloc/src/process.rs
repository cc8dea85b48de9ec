//! A process's start and end under `larder run`: settings in, figures out. The heap needs neither
//! step, and serves allocations before the first and after the second.

use std::ffi::{CStr, c_char, c_int};
use std::fmt;
use std::io::Write;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::backend;
use crate::protocol::{OWN_FAILURE, Page, PageAddress, SETTINGS_VARIABLE, Settings};

type Strings = *mut *mut c_char;

#[used]
#[unsafe(link_section = ".init_array.00001")]
static ADOPT_ENVIRONMENT: unsafe extern "C" fn(c_int, Strings, Strings) = adopt_environment;

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static FINISH: extern "C" fn() = finish;

static REPORTER: OnceLock<Reporter> = OnceLock::new();

struct Reporter {
    page: &'static Page,
    /// A fork inherits all this, but is not the process to report on.
    pid: u32,
    /// Whether `larder run` started this process itself.
    is_program: bool,
}

/// This library's constructors run first (see build.rs), even before the one in which the C library
/// sets `environ`. This does the same a moment earlier.
unsafe extern "C" fn adopt_environment(_: c_int, _: Strings, environment: Strings) {
    unsafe extern "C" {
        static mut environ: Strings;
    }
    // SAFETY: the loader passes the environment, and while it is unset there is only one thread.
    unsafe {
        if environ.is_null() {
            environ = environment;
        }
    }
}

extern "C" fn start() {
    backend::watch_forks();
    let Some(settings) = settings() else { return };
    // SAFETY: the location is this thread's `errno`, which C promises `main` to be zero.
    let errno = unsafe { *libc::__errno_location() };
    if let Some(page) = map_page(&settings.page) {
        let is_program = std::os::unix::process::parent_id() == settings.page.owner;
        if is_program {
            page.stage.store(Page::LOADED, Release);
        }
        let pid = std::process::id();
        REPORTER.get_or_init(|| Reporter {
            page,
            pid,
            is_program,
        });
    }
    if let Err(error) = backend::configure(&settings) {
        complain(format_args!("cannot set the reserve aside: {error}"));
        finish();
        // SAFETY: no preconditions.
        unsafe { libc::_exit(OWN_FAILURE.into()) }
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

extern "C" fn finish() {
    let Some(reporter) = REPORTER.get() else {
        return;
    };
    if reporter.pid != std::process::id() {
        return;
    }
    let (page, figures) = (reporter.page, backend::figures());
    if reporter.is_program {
        page.peak_committed.store(figures.peak_committed, Relaxed);
        page.committed.store(figures.committed, Relaxed);
        page.cached.store(figures.cached, Relaxed);
        page.failures.store(figures.failures, Relaxed);
        page.stage.store(Page::EXITED, Release);
    } else {
        page.largest_child_peak
            .fetch_max(figures.peak_committed, Relaxed);
        page.child_failures.fetch_add(figures.failures, Relaxed);
        page.children.fetch_add(1, Release);
    }
}

fn settings() -> Option<Settings> {
    // SAFETY: the value is null or a C string, and nothing changes the environment during start-up.
    let text = unsafe {
        let value = libc::getenv(SETTINGS_VARIABLE.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value))?
    };
    Settings::parse(text.to_str().ok()?)
}

/// Maps the shared page for good. It fails, harmlessly, in a process that outlives `larder run`.
fn map_page(address: &PageAddress) -> Option<&'static Page> {
    let mut buffer = [0; 64];
    write!(&mut buffer[..], "/proc/{}/fd/{}", address.owner, address.fd).ok()?;
    let path = CStr::from_bytes_until_nul(&buffer).ok()?.as_ptr();
    let mut status = MaybeUninit::uninit();
    // SAFETY: `stat64` fills `status` in when it succeeds.
    let status =
        unsafe { (libc::stat64(path, status.as_mut_ptr()) == 0).then(|| status.assume_init())? };
    if (status.st_dev, status.st_ino) != (address.device, address.inode) {
        return None;
    }
    // SAFETY: the file is the page, whose size is sealed. Any bytes are valid for its atomics, and
    // it is never unmapped.
    unsafe {
        let fd = libc::open(path, libc::O_RDWR | libc::O_CLOEXEC);
        if fd < 0 {
            return None;
        }
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let page = libc::mmap(
            ptr::null_mut(),
            size_of::<Page>(),
            access,
            libc::MAP_SHARED,
            fd,
            0,
        );
        libc::close(fd);
        (page != libc::MAP_FAILED).then(|| &*page.cast::<Page>())
    }
}

/// Writes a line to standard error without allocating.
pub fn complain(message: fmt::Arguments) {
    // With no standard error there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "larder: {message}");
}
