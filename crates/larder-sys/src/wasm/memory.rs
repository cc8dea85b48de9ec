//! A WebAssembly memory can only grow. What is released is kept for later reservations.

use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;

use super::host;
use crate::lock::Lock;
use crate::{Decommit, Os, touch_pages};

pub(super) const PAGE: usize = 64 << 10;
const PAGES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Reserved, another allocator's, or past the end.
    Taken,
    Zeroed,
    Dirty,
}

static STATES: Lock<[State; PAGES]> = Lock::new([State::Taken; PAGES]);

/// The running instance.
pub struct Native;

/// Emscripten's `emmalloc` can hand pages back after it has used them.
const GROWN: State = if cfg!(target_os = "emscripten") {
    State::Dirty
} else {
    State::Zeroed
};

fn address_of(page: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(page * PAGE)
}

/// The lowest aligned run that is free, once the memory has grown to hold it.
fn find(
    states: &[State],
    end: usize,
    count: usize,
    starts: impl Iterator<Item = usize>,
) -> Option<Range<usize>> {
    (starts.map(|start| start..start + count))
        // The address just past a block must exist.
        .take_while(|run| run.end < PAGES)
        .find(|run| !states[run.start.min(end)..run.end.min(end)].contains(&State::Taken))
}

// SAFETY: a page is handed out only if this module grew the memory by it, and is zeroed if it was used.
unsafe impl Os for Native {
    fn page_size(&self) -> usize {
        PAGE
    }

    fn physical_memory(&self) -> usize {
        usize::MAX
    }

    fn now_ms(&self) -> u64 {
        host::now_ms()
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        let step = align.div_ceil(PAGE);
        let starts = (step - skew / PAGE % step..).step_by(step);
        let (mut states, mut has_offered_gap) = (STATES.lock(), false);
        loop {
            let end = host::end();
            let run = find(&*states, end, len / PAGE, starts.clone())?;
            if run.start > end && !std::mem::replace(&mut has_offered_gap, true) {
                host::offer_to_malloc(run.start - end);
                continue;
            }
            if run.end > end {
                // Another allocator may grow it first, so look again afterwards.
                states[host::grow(run.end - end)?].fill(GROWN);
                continue;
            }
            for page in run.clone() {
                if std::mem::replace(&mut states[page], State::Taken) == State::Dirty {
                    // SAFETY: the page is in the memory, and was free.
                    let words =
                        unsafe { slice::from_raw_parts_mut(address_of(page).cast(), PAGE / 8) };
                    // Reading a page that nobody has written takes none of the host's memory.
                    if words.iter().any(|&word: &u64| word != 0) {
                        words.fill(0);
                    }
                }
            }
            return NonNull::new(address_of(run.start));
        }
    }

    unsafe fn commit(&self, _start: NonNull<u8>, _len: usize) -> bool {
        true
    }

    unsafe fn decommit(&self, _start: NonNull<u8>, _len: usize) -> Decommit {
        Decommit::Stale
    }

    unsafe fn release(&self, start: NonNull<u8>, len: usize) {
        STATES.lock()[start.addr().get() / PAGE..][..len / PAGE].fill(State::Dirty);
    }

    unsafe fn populate(&self, start: NonNull<u8>, len: usize, _huge: bool) {
        // The engine backs the memory with the host's pages, which are smaller.
        // SAFETY: passed on to the caller.
        unsafe { touch_pages(start, len, 4096) }
    }
}
