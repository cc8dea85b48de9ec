//! Tells the heap of each thread that the program creates.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use larder_heap::background;
use larder_sys::inheritance;
use larder_sys::workers::{self, Create, Routine};
use libc::{pthread_attr_t, pthread_t};

/// The library's constructor calls this, so that no later call needs the loader's lock.
pub fn prepare() -> Create {
    static NEXT: OnceLock<Create> = OnceLock::new();
    // SAFETY: the C library, which this one links, defines the function with this type.
    *NEXT.get_or_init(|| unsafe {
        background::replace_malloc();
        transmute::<*mut c_void, Create>(libc::dlsym(libc::RTLD_NEXT, c"pthread_create".as_ptr()))
    })
}

/// # Safety
/// POSIX's contract.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    let next = prepare();
    // SAFETY: passed on to the caller.
    workers::create(routine, |routine| unsafe {
        inheritance::create(routine, argument, |routine, argument| {
            next(thread, attributes, routine, argument)
        })
    })
}
