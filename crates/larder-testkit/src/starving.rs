//! A global allocator that fails each of a thread's allocations in turn.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::Range;
use std::ptr;

/// The system's allocator, unless [`Starving::each_allocation`] is running on this thread.
#[derive(Debug)]
pub struct Starving;

thread_local! {
    static IS_ARMED: Cell<bool> = const { Cell::new(false) };
    static REQUESTS: Cell<usize> = const { Cell::new(0) };
    static REFUSED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static LIVE: Cell<isize> = const { Cell::new(0) };
}

impl Starving {
    /// Runs `test` once for each allocation that its [`Self::armed`] calls make: with that one refused,
    /// and again with the next few refused too. Each run must free all that it allocates. Returns how
    /// many allocations there are.
    pub fn each_allocation(test: impl Fn()) -> usize {
        let run = |refused: Range<usize>| {
            REFUSED.set((refused.start, refused.end));
            REQUESTS.set(0);
            let before = LIVE.get();
            test();
            LIVE.get() - before
        };
        // This one also makes whatever lasts for good.
        run(0..0);
        let requests = REQUESTS.get();
        for first in 0..requests {
            for refused in [first..first + 1, first..first + 4] {
                assert_eq!(
                    run(refused.clone()),
                    0,
                    "blocks lost with {refused:?} refused"
                );
            }
        }
        requests
    }

    /// Runs `call` with its allocations counted, and perhaps refused.
    pub fn armed<R>(call: impl FnOnce() -> R) -> R {
        struct Disarm;

        impl Drop for Disarm {
            fn drop(&mut self) {
                IS_ARMED.set(false);
            }
        }

        IS_ARMED.set(true);
        let _disarm = Disarm;
        call()
    }

    fn refuses() -> bool {
        let (first, end) = REFUSED.get();
        IS_ARMED.get() && (first..end).contains(&REQUESTS.replace(REQUESTS.get() + 1))
    }
}

// SAFETY: it is the system's, but for refusing more.
unsafe impl GlobalAlloc for Starving {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if Self::refuses() {
            return ptr::null_mut();
        }
        LIVE.set(LIVE.get() + 1);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - 1);
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(block, layout) }
    }
}
