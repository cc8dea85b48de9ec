//! A process's start and end under `larder run`: settings in, figures out. The heap needs neither
//! step, and serves allocations before the first and after the second.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

use larder_protocol::{OWN_FAILURE, Page, PageAddress, SETTINGS_VARIABLE, Settings};
use larder_sys::keeping_errno;
use larder_sys::process::warn;
use larder_sys::sandbox::unless_confined;

use crate::{backend, region, tracking};

type Strings = *mut *mut c_char;

#[used]
#[unsafe(link_section = ".init_array.00000")]
static ADOPT_ENVIRONMENT: unsafe extern "C" fn(c_int, Strings, Strings) = adopt_environment;

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

static REPORTER: OnceLock<Reporter> = OnceLock::new();
static IS_FORK: AtomicBool = AtomicBool::new(false);

struct Reporter {
    page: &'static Page,
    /// A fork inherits all this, but is not the process to report on.
    pid: u32,
    /// Whether `larder run` started this process itself.
    is_program: bool,
}

/// This library's constructors run first (see build.rs), even before the one in which the C library
/// sets `environ`. This does the same a moment earlier.
unsafe extern "C" fn adopt_environment(_: c_int, arguments: Strings, environment: Strings) {
    unsafe extern "C" {
        static mut environ: Strings;
    }
    // SAFETY: the loader passes the environment, and while it is unset there is only one thread.
    unsafe {
        if environ.is_null() {
            environ = environment;
            crate::sanitizer::put_first(arguments, environment);
        }
    }
    larder_core::checker::start_early();
}

extern "C" fn start() {
    // SAFETY: a preloaded library is never unloaded, and this is its constructor.
    unsafe { larder_sys::malloc::serve_deep_binding(start as *const ()) };
    keeping_errno(crate::threads::prepare);
    // C promises `main` that `errno` is zero.
    keeping_errno(|| settings().map(|settings| apply(&settings)));
    (larder_abi::table().adopt_every_block)();
}

fn apply(settings: &Settings) {
    let is_program = std::os::unix::process::parent_id() == settings.page.owner;
    let page = map_page(&settings.page);
    if let Some(page) = page {
        if is_program {
            page.stage.store(Page::LOADED, Release);
        }
        let pid = std::process::id();
        // SAFETY: a preloaded library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
        REPORTER.get_or_init(|| Reporter {
            page,
            pid,
            is_program,
        });
    }
    if let Err(error) = backend::configure(settings) {
        give_up(format_args!("cannot set the reserve aside: {error}"));
    }
    // Registered first, it runs after every destructor has freed what it will.
    // SAFETY: a preloaded library is never unloaded.
    unsafe { larder_sys::at_exit(finish) };
    tracking::start(settings, is_program);
    #[cfg(target_arch = "x86_64")]
    if let Some(name) = settings.frame_function
        && !crate::frames::function::start(name, page)
        && is_program
    {
        give_up(format_args!("the program was not run"));
    }
    if let Some(size) = settings.region
        && let Err(error) = region::start(size, settings, page, is_program)
    {
        give_up(format_args!(
            "cannot set up a region of {size} bytes: {error}"
        ));
    }
}

extern "C" fn note_fork() {
    IS_FORK.store(true, Relaxed);
}

fn give_up(message: fmt::Arguments) -> ! {
    warn(message);
    finish(ptr::null_mut());
    larder_sys::exit_now(OWN_FAILURE)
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

pub fn report() {
    let Some(reporter) = REPORTER.get() else {
        return;
    };
    // Under a seccomp filter only a fork handler can tell.
    let is_another = unless_confined(std::process::id).is_some_and(|pid| pid != reporter.pid);
    if is_another || IS_FORK.load(Relaxed) {
        return;
    }
    let Some(figures) = backend::figures() else {
        return;
    };
    let page = reporter.page;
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
    let path = OsStr::from_bytes(CStr::from_bytes_until_nul(&buffer).ok()?.to_bytes());
    let status = fs::metadata(path).ok()?;
    if (status.dev(), status.ino()) != (address.device, address.inode) {
        return None;
    }
    let file = File::options().read(true).write(true).open(path).ok()?;
    let page = larder_sys::map_for_good(size_of::<Page>(), Some(&file)).ok()?;
    // SAFETY: the file is the page, whose size is sealed. Any bytes are valid for its atomics.
    Some(unsafe { page.cast().as_ref() })
}
