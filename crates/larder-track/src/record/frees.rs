//! The stacks that free blocks, for the `guard` level. They are no part of the sites' figures.

use super::shortcuts::Shortcuts;
use super::sites::{SITE_LIMIT, Sites};
use super::{RECORDER, usage};
use crate::category::Category;
use crate::stack::{self, Stack};
use crate::tenant::Thread;
use larder_unwind::{self as unwind, Address, Start};

pub(super) struct Frees {
    stacks: Sites,
    shortcuts: Shortcuts,
}

impl Frees {
    pub(super) const fn new() -> Self {
        Self {
            stacks: Sites::new(SITE_LIMIT),
            shortcuts: Shortcuts::new(),
        }
    }
}

/// A number for the caller's stack, unless there is no room for it.
#[inline(always)]
pub(crate) fn here(thread: Thread) -> Option<u32> {
    let depth = stack::depth(true) + stack::GUARD_FRAMES;
    Start::with(
        depth,
        #[inline(always)]
        |start| thread.inside(|| number_from(start, depth)),
    )
}

fn number_from(start: &Start, depth: usize) -> Option<u32> {
    let known = (RECORDER.lock().frees.shortcuts).site(start, Category::NONE, depth);
    known.or_else(|| number_by_walking(start, depth))
}

#[inline(never)]
fn number_by_walking(start: &Start, depth: usize) -> Option<u32> {
    let mut stack = [Address::default(); stack::CAPACITY];
    let (len, footprint) = unwind::capture_from(start, &mut stack[..depth]);
    let frees = &mut RECORDER.lock().frees;
    let number = frees.stacks.id(Category::NONE, &stack[..len]);
    match (number, &footprint) {
        (None, _) => usage::count_untracked(),
        (Some(number), Some(footprint)) => {
            (frees.shortcuts).add(start, Category::NONE, depth, footprint, number);
        }
        _ => {}
    }
    number
}

/// The thread is inside the tracker.
pub(crate) fn stack(number: u32) -> Stack {
    RECORDER.lock().frees.stacks.copy_stack(number)
}
