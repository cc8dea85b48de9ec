//! How much of the calling thread's stack can safely be read.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{is_readable, keeping_errno, locals, thread};

/// The smallest size of a page.
const PAGE: usize = 4096;
/// A stack pointer that is further below the known part of a stack is taken for a fiber's.
const LONGEST_STEP: usize = 16 << 20;

/// The process's first thread, if it loaded this module.
static FIRST_THREAD: AtomicUsize = AtomicUsize::new(0);

/// What is known of the stack that the thread started on. It starts as zeros.
pub(super) struct Bounds {
    /// Everything from here up to `top` is that stack's.
    low: Cell<usize>,
    top: Cell<usize>,
    /// It ends above this, where a page could not be read.
    floor: Cell<usize>,
}

/// The kernel puts these bytes above the first thread's frames.
fn top_of_first_stack() -> usize {
    // SAFETY: it has no preconditions.
    keeping_errno(|| unsafe { libc::getauxval(libc::AT_RANDOM) }) as usize
}

fn is_near_first_stack(sp: usize) -> bool {
    top_of_first_stack().wrapping_sub(sp) < LONGEST_STEP
}

pub(super) fn note_loading_thread() {
    let marker = 0u8;
    if is_near_first_stack((&raw const marker).addr()) {
        FIRST_THREAD.store(thread::id(), Relaxed);
    }
}

/// If `sp` is on the stack that the calling thread started on, the top of that: all memory in
/// between stays readable. For a fiber's or a signal handler's own stack there is no answer.
#[inline(always)]
pub fn top_above(sp: usize) -> Option<usize> {
    locals::with(|it| {
        let Bounds { low, top, .. } = &it.stack;
        match (low.get()..top.get()).contains(&sp) {
            true => Some(top.get()),
            false => it.stack.extend_to(sp),
        }
    })
}

impl Bounds {
    #[cold]
    fn extend_to(&self, sp: usize) -> Option<usize> {
        if self.top.get() == 0 {
            // The C library keeps any other thread's descriptor at the top of its stack.
            let is_first = match FIRST_THREAD.load(Relaxed) {
                0 => is_near_first_stack(sp),
                first => first == thread::id(),
            };
            let top = match is_first {
                true => top_of_first_stack(),
                false => thread::id(),
            };
            self.low.set(top);
            self.top.set(top);
        }
        let (low, start) = (self.low.get(), sp & !(PAGE - 1));
        if sp <= self.floor.get() || low.wrapping_sub(sp) > LONGEST_STEP {
            return None;
        }
        // A guard page or a gap ends it. If it has neither, the memory just below is taken for its own.
        if let Some(gap) = (start..low).step_by(PAGE).find(|&page| !is_readable(page)) {
            self.floor.set(gap);
            return None;
        }
        self.low.set(start);
        Some(self.top.get())
    }
}
