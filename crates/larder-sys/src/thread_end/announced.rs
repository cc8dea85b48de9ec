//! Systems that cannot say when a thread is gone. There the thread announces its own end, after its
//! last use of what is watched.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::{iter, ptr};

type Call = (unsafe extern "C" fn(*mut c_void), *mut c_void);

crate::lasting_local! {
    static CALL: Cell<Option<Call>> = None;
    /// The first of the watches that this thread holds.
    static HELD: Cell<*const EndWatch> = ptr::null();
}

pub fn on_exit(hook: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    CALL.set(Some((hook, argument)));
}

/// # Safety
///
/// The calling thread makes no more use of what its watches stand for.
#[cfg(any(larder_provider, target_os = "emscripten"))]
pub(crate) unsafe fn announce() {
    // SAFETY: this thread asked for the call. A watch is not freed before its end is announced.
    unsafe {
        if let Some((hook, argument)) = CALL.replace(None) {
            hook(argument);
        }
        let mut next = HELD.replace(ptr::null());
        while !next.is_null() {
            let has_ended = &raw const (*next).has_ended;
            next = (*next).next.get();
            (*has_ended).store(true, std::sync::atomic::Ordering::Release);
        }
    }
}

pub struct EndWatch {
    has_ended: AtomicBool,
    next: Cell<*const Self>,
}

impl EndWatch {
    pub const fn new() -> Self {
        Self {
            has_ended: AtomicBool::new(false),
            next: Cell::new(ptr::null()),
        }
    }

    pub unsafe fn reset(&self) {}

    pub fn hold(&self) {
        crate::thread::ask_for_exit_hook();
        // SAFETY: a watch stays in place while it is held.
        let follow = |watch: *const Self| unsafe { watch.as_ref() };
        let mut held = iter::successors(follow(HELD.get()), |watch| follow(watch.next.get()));
        // The child of a `fork` holds its watch again.
        if !held.any(|watch| ptr::eq(watch, self)) {
            self.next.set(HELD.replace(self));
        }
    }

    pub unsafe fn release(&self) {
        self.has_ended.store(false, Relaxed);
    }

    pub fn take_if_dead(&self) -> bool {
        self.has_ended.load(Acquire)
    }
}
