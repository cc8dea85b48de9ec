//! A process's start and end under `larder run`: settings in, figures out. The heap needs neither
//! step, and serves allocations before the first and after the second.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::io::Write;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

use crate::protocol::{OWN_FAILURE, Page, PageAddress, SETTINGS_VARIABLE, Settings};
use crate::{backend, region, tracking};

type Strings = *mut *mut c_char;

#[used]
#[unsafe(link_section = ".init_array.00001")]
static ADOPT_ENVIRONMENT: unsafe extern "C" fn(c_int, Strings, Strings) = adopt_environment;

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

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
    // C promises `main` that `errno` is zero.
    keeping_errno(|| settings().map(|settings| apply(&settings)));
}

fn apply(settings: &Settings) {
    unsafe extern "C" {
        fn __cxa_atexit(
            run: extern "C" fn(*mut c_void),
            with: *mut c_void,
            owner: *mut c_void,
        ) -> c_int;
    }
    let is_program = std::os::unix::process::parent_id() == settings.page.owner;
    let page = map_page(&settings.page);
    if let Some(page) = page {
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
    if let Err(error) = backend::configure(settings) {
        give_up(format_args!("cannot set the reserve aside: {error}"));
    }
    // Registered first and for no library, it runs after every destructor has freed what it will.
    // SAFETY: a preloaded library is never unloaded.
    unsafe { __cxa_atexit(finish, ptr::null_mut(), ptr::null_mut()) };
    tracking::start(settings, is_program);
    if let Some(size) = settings.region
        && let Err(error) = region::start(size, settings, page, is_program)
    {
        give_up(format_args!(
            "cannot set up a region of {size} bytes: {error}"
        ));
    }
}

fn give_up(message: fmt::Arguments) -> ! {
    complain(message);
    finish(ptr::null_mut());
    // SAFETY: no preconditions.
    unsafe { libc::_exit(OWN_FAILURE.into()) }
}

extern "C" fn finish(_: *mut c_void) {
    if let Some(region) = region::active() {
        region.finish();
    }
    region::outside(|| {
        report();
        tracking::finish();
    });
}

fn report() {
    let Some(reporter) = REPORTER.get() else {
        return;
    };
    if reporter.pid != std::process::id() {
        return;
    }
    let (page, figures) = (reporter.page, backend::figures());
    let tracked = tracking::figures();
    if reporter.is_program {
        page.peak_committed.store(figures.peak_committed, Relaxed);
        page.committed.store(figures.committed, Relaxed);
        page.cached.store(figures.cached, Relaxed);
        page.failures.store(figures.failures, Relaxed);
        page.tracked.store(&tracked);
        page.stage.store(Page::EXITED, Release);
    } else {
        page.largest_child_peak
            .fetch_max(figures.peak_committed, Relaxed);
        page.child_failures.fetch_add(figures.failures, Relaxed);
        page.child_faults.fetch_add(tracked.faults, Relaxed);
        page.child_untracked.fetch_add(tracked.untracked, Relaxed);
        page.children.fetch_add(1, Release);
    }
}

fn settings() -> Option<Settings<'static>> {
    // SAFETY: the value is null or a C string, and nothing changes the environment during start-up.
    let text = unsafe {
        let value = libc::getenv(SETTINGS_VARIABLE.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value))?
    };
    Settings::parse(text.to_bytes())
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

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's `errno`.
    let errno = unsafe { *libc::__errno_location() };
    let result = work();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}
