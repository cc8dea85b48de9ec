//! Each thread's stack of chains that no scope holds.
//!
//! The top is kept apart from the list of the rest, so scopes that follow one another, at any depth,
//! touch no links.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::chain::Chain;
use crate::backing;

/// The top has room for a chain. Null instead means that nothing would free one: the thread has not
/// opened a scope yet, or is ending.
const VACANT: *mut Chain = ptr::without_provenance_mut(1);

thread_local! {
    /// These two have no destructor, so that reading them needs no check.
    static TOP: Cell<*mut Chain> = const { Cell::new(ptr::null_mut()) };
    static REST: Cell<*mut Chain> = const { Cell::new(ptr::null_mut()) };
    static JANITOR: Janitor = const { Janitor };
}

struct Janitor;

impl Drop for Janitor {
    fn drop(&mut self) {
        clear();
        TOP.set(ptr::null_mut());
    }
}

/// Lets the stack take chains, unless the thread is ending.
pub(super) fn prepare() {
    if TOP.get().is_null() && JANITOR.try_with(|_| ()).is_ok() && TOP.get().is_null() {
        TOP.set(VACANT);
    }
}

#[inline(always)]
pub(super) fn pop() -> Option<NonNull<Chain>> {
    let top = TOP.get();
    if top.addr() <= VACANT.addr() {
        return pop_rest();
    }
    TOP.with(|top| top.set(VACANT));
    NonNull::new(top)
}

#[cold]
#[inline]
fn pop_rest() -> Option<NonNull<Chain>> {
    let first = NonNull::new(REST.get())?;
    // SAFETY: the list owns its chains.
    REST.set(unsafe { first.as_ref() }.next);
    Some(first)
}

/// # Safety
///
/// The caller gives up the chain.
#[inline(always)]
pub(super) unsafe fn push(chain: NonNull<Chain>) {
    if TOP.get() == VACANT {
        TOP.with(|top| top.set(chain.as_ptr()));
    } else {
        // SAFETY: passed on to the caller.
        unsafe { displace_top(chain) }
    }
}

/// # Safety
///
/// The caller gives up the chain, and the top is not vacant.
#[cold]
#[inline(never)]
unsafe extern "C" fn displace_top(chain: NonNull<Chain>) {
    let Some(mut top) = NonNull::new(TOP.get()) else {
        // SAFETY: passed on to the caller.
        return unsafe { backing::destroy(chain) };
    };
    // SAFETY: the stack owns its chains.
    unsafe { top.as_mut() }.next = REST.replace(top.as_ptr());
    TOP.set(chain.as_ptr());
}

pub(super) fn clear() {
    while let Some(chain) = pop() {
        // SAFETY: it has left the stack.
        unsafe { backing::destroy(chain) };
    }
}
