//! Each thread's stack of chains that no scope holds.
//!
//! The top is kept apart from the list of the rest, so scopes that follow one another, at any depth,
//! touch no links.

use std::ptr::{self, NonNull};

use super::chain::Chain;
use super::lent::{self, Lent};
use crate::backing;
use crate::module::guest::ON_THREAD_END;

/// The top has room for a chain. Null instead means that nothing would free one: the thread has not
/// opened a scope yet, or is ending.
const VACANT: *mut Chain = ptr::without_provenance_mut(1);

larder_sys::lasting_local! {
    /// These two have no destructor, so that reading them needs no check.
    static TOP: Cell<*mut Chain> = ptr::null_mut();
    static REST: Cell<*mut Chain> = ptr::null_mut();
}

thread_local!(static JANITOR: Janitor = const { Janitor });

struct Janitor;

impl Drop for Janitor {
    fn drop(&mut self) {
        close(&());
    }
}

fn close((): &()) {
    clear();
    TOP.set(ptr::null_mut());
}

/// Has [`close`] called when the thread ends, unless it is too late.
fn watch_thread() -> bool {
    let Some(host) = lent::lender() else {
        return JANITOR.try_with(|_| ()).is_ok();
    };
    ON_THREAD_END.set(Some(close));
    host.watch_thread()
}

/// Lets the stack take chains, unless the thread is ending.
pub(super) fn prepare() {
    if TOP.get().is_null() && watch_thread() && TOP.get().is_null() {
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
        return unsafe { backing::destroy(Lent, chain) };
    };
    // SAFETY: the stack owns its chains.
    unsafe { top.as_mut() }.next = REST.replace(top.as_ptr());
    TOP.set(chain.as_ptr());
}

pub(super) fn clear() {
    while let Some(chain) = pop() {
        // SAFETY: it has left the stack.
        unsafe { backing::destroy(Lent, chain) };
    }
}
