//! Tells a present that is made inside another from one that follows an exception or a `longjmp`.
//!
//! Neither of those runs any code of ours as it leaves a present. So the outermost present puts a
//! marker on its stack, and a later one looks for signs that it has been left.

use std::cell::Cell;
use std::ptr;

use super::Address;

#[derive(Clone, Copy)]
struct Outermost {
    real: Address,
    marker: *const usize,
    /// How many presents have been made inside it.
    nested: u32,
}

thread_local! {
    static OUTERMOST: Cell<Option<Outermost>> = const { Cell::new(None) };
}

const MARK: usize = 0x9e37_79b9_7f4a_7c15;
/// No present makes more than this many others.
const MOST_NESTED: u32 = 8;

/// Whether a call of `real`, whose frame holds `marker`, is made inside another present.
pub fn is_nested(real: Address, marker: &Cell<usize>) -> bool {
    let running = OUTERMOST.get().filter(|outer| {
        outer.real != real
            && outer.nested < MOST_NESTED
            && marker.as_ptr().addr() < outer.marker.addr()
            // It may lie on the stack of a fiber that has gone.
            && larder_sys::is_readable(outer.marker.addr())
            // SAFETY: the word is aligned and readable, and any value will do.
            && unsafe { outer.marker.read_volatile() } == MARK
    });
    OUTERMOST.set(running.map(|outer| Outermost {
        nested: outer.nested + 1,
        ..outer
    }));
    running.is_some()
}

/// Exceptions pass through, so this holds nothing to drop.
pub fn as_outermost<R>(real: Address, marker: &Cell<usize>, call: impl FnOnce() -> R) -> R {
    marker.set(MARK);
    OUTERMOST.set(Some(Outermost {
        real,
        marker: ptr::from_ref(marker).cast(),
        nested: 0,
    }));
    let result = call();
    OUTERMOST.set(None);
    result
}
