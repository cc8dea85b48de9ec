//! Allocations under the loader's lock.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::plugin_allocate;

static ALLOCATED_WHILE_LOADING: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = on_unload;

/// How many threads allocated while the loader ran this library's constructor.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_threads_served_while_loading() -> usize {
    ALLOCATED_WHILE_LOADING.load(Ordering::Relaxed)
}

extern "C" fn allocate_while_loading(_: *mut c_void) -> *mut c_void {
    ALLOCATED_WHILE_LOADING.fetch_add(plugin_allocate().into(), Ordering::Relaxed);
    ptr::null_mut()
}

/// Runs under the loader's lock. The lock is recursive, so only a second thread would hang on it.
extern "C" fn on_load() {
    let mut thread = 0;
    // SAFETY: the thread uses no argument, and is joined once.
    unsafe {
        let start = allocate_while_loading;
        if libc::pthread_create(&mut thread, ptr::null(), start, ptr::null_mut()) == 0 {
            libc::pthread_join(thread, ptr::null_mut());
        }
    }
    allocate_while_loading(ptr::null_mut());
}

/// A library's own destructors allocate too, before or after Larder's has run.
extern "C" fn on_unload() {
    assert!(plugin_allocate());
}
