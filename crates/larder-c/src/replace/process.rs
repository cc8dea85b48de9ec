//! The start, the forks and the end of a process whose `malloc` is replaced.

use std::ffi::c_void;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, process, thread};

use larder_sys::fork::{self, Handlers, Stage};

use super::source::{REPLACEMENT, Supply};
use super::{larder_region_supplier, outstanding};

/// The process that lists its blocks at exit, or zero. A fork's child has its parent's blocks.
static LISTING_PROCESS: AtomicU32 = AtomicU32::new(0);
static EMPTY_RUNTIMES: OnceLock<Option<unsafe extern "C" fn()>> = OnceLock::new();

/// Says whether this process lists its outstanding blocks at exit. At first it does, and the child of
/// a `fork` does not.
#[unsafe(no_mangle)]
pub extern "C" fn larder_replace_list_at_exit(lists: bool) {
    LISTING_PROCESS.store(if lists { process::id() } else { 0 }, Relaxed);
}

/// For `larder/replace.h`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_start(supplier: larder_region_supplier) {
    let (executable, _) = larder_sys::modules::executable_headers();
    // SAFETY: the executable replaces `malloc`, and calls this from a constructor.
    unsafe { larder_sys::malloc::serve_deep_binding(std::ptr::without_provenance(executable)) };
    larder_replace_list_at_exit(true);
    (larder_abi::table().adopt_every_block)();
    if let Some(region) = Supply(supplier).own_region() {
        if let Some(name) = REPLACEMENT.get().and_then(|it| it.name.as_deref()) {
            region.show(name);
        }
        let handlers = &Handlers {
            before: before_fork,
            in_parent: after_fork,
            in_child: after_fork,
        };
        fork::watch(Stage::Region, handlers);
    } else {
        // SAFETY: as above, and a library that the executable is linked with is never unloaded.
        unsafe {
            larder_heap::background::replace_malloc();
            larder_sys::workers::stand_in();
        }
    }
}

unsafe fn before_fork() {
    if let Some(replacement) = REPLACEMENT.get() {
        // SAFETY: `after_fork` undoes just this, and a region never locks itself twice.
        unsafe { replacement.region.shared.__lock().as_ref().hold_for_fork() };
    }
}

unsafe fn after_fork() {
    if let Some(replacement) = REPLACEMENT.get() {
        // SAFETY: `before_fork` took it: the region is made before these are watched.
        unsafe {
            replacement
                .region
                .shared
                .__lock()
                .as_ref()
                .release_after_fork()
        };
    }
}

/// For `larder/replace.h`. `empty_runtimes` may be called after the last destructor, by a lone thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_replace_stop(empty_runtimes: Option<unsafe extern "C" fn()>) {
    if let Some(replacement) = REPLACEMENT.get() {
        replacement.region.publish();
    }
    EMPTY_RUNTIMES.get_or_init(|| empty_runtimes);
    // Registered from a destructor, it runs after all the other destructors.
    // SAFETY: a library that the executable is linked with is never unloaded.
    unsafe { larder_sys::at_exit(finish) };
}

extern "C" fn finish(_: *mut c_void) {
    if LISTING_PROCESS.load(Relaxed) == process::id() && outstanding::is_any() {
        let is_alone = is_alone();
        if is_alone && let Some(Some(empty_runtimes)) = EMPTY_RUNTIMES.get() {
            // SAFETY: the promise of `larder_replace_stop`'s caller. The streams are then closed too.
            unsafe {
                empty_runtimes();
                crate::temporary::free_all();
            }
        }
        outstanding::list(is_alone);
    }
}

/// A thread that has been joined may take a moment more to end.
fn is_alone() -> bool {
    // The folder has a link for each thread, and two of its own.
    let is_now = || fs::metadata("/proc/self/task").is_ok_and(|folder| folder.nlink() == 3);
    (0..20).any(|attempt| {
        thread::sleep(Duration::from_millis(attempt.min(1)));
        is_now()
    })
}
