//! A WebAssembly memory can only grow. What is released is kept for later reservations.

use std::arch::wasm32::memory_grow;
use std::ops::Range;
use std::ptr::{self, NonNull};

use crate::lock::Lock;
use crate::{Decommit, Os, touch_pages};

const PAGE: usize = 64 << 10;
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

/// Returns the first new page.
fn grow(pages: usize) -> Option<usize> {
    Some(memory_grow(0, pages)).filter(|&first| first != usize::MAX)
}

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

    /// Nothing ages: there is no clock, and nobody to hand idle memory to.
    fn now_ms(&self) -> u64 {
        0
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        let step = align.div_ceil(PAGE);
        let starts = (step - skew / PAGE % step..).step_by(step);
        let mut states = STATES.lock();
        loop {
            let end = grow(0)?;
            let run = find(&*states, end, len / PAGE, starts.clone())?;
            if run.end > end {
                // Another allocator may grow it first, so look again afterwards.
                let first = grow(run.end - end)?;
                states[first..][..run.end - end].fill(State::Zeroed);
                continue;
            }
            for page in run.clone() {
                if std::mem::replace(&mut states[page], State::Taken) == State::Dirty {
                    // SAFETY: the page is in the memory, and was free.
                    unsafe { address_of(page).write_bytes(0, PAGE) };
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
