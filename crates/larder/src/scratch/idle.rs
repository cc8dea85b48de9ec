//! Each thread's list of chains that no scope holds.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::chain::Chain;
use crate::backing;

/// Ends a list. Null instead means that nothing would free the list: the thread has not opened a
/// scope yet, or is ending.
const END: *mut Chain = ptr::without_provenance_mut(1);

thread_local! {
    /// Has no destructor, so that reading it needs no check.
    static FIRST: Cell<*mut Chain> = const { Cell::new(ptr::null_mut()) };
    static JANITOR: Janitor = const { Janitor };
}

struct Janitor;

impl Drop for Janitor {
    fn drop(&mut self) {
        clear();
        FIRST.set(ptr::null_mut());
    }
}

/// Lets the list take chains, unless the thread is ending.
pub(super) fn prepare() {
    if FIRST.get().is_null() && JANITOR.try_with(|_| ()).is_ok() && FIRST.get().is_null() {
        FIRST.set(END);
    }
}

#[inline(always)]
pub(super) fn pop() -> Option<NonNull<Chain>> {
    let first = FIRST.get();
    if first.addr() <= END.addr() {
        return None;
    }
    // SAFETY: the list owns its chains.
    unsafe {
        FIRST.with(|link| link.set((*first).next));
        Some(NonNull::new_unchecked(first))
    }
}

/// # Safety
///
/// The caller gives up the chain.
#[inline(always)]
pub(super) unsafe fn push(chain: NonNull<Chain>) {
    let first = FIRST.get();
    // SAFETY: passed on to the caller.
    unsafe {
        if first.is_null() {
            return destroy(chain);
        }
        (*chain.as_ptr()).next = first;
    }
    FIRST.with(|link| link.set(chain.as_ptr()));
}

pub(super) fn clear() {
    while let Some(chain) = pop() {
        // SAFETY: it has left the list.
        unsafe { destroy(chain) };
    }
}

/// # Safety
///
/// The caller gives up the chain.
#[cold]
#[inline(never)]
unsafe extern "C" fn destroy(chain: NonNull<Chain>) {
    // SAFETY: passed on to the caller.
    unsafe { backing::destroy(chain) }
}
