//! From the caller's stack to what a table says of it.

use larder_unwind::{self as unwind, Address, Start};

use super::recorder::Entered;
use super::shortcuts::Purpose;
use crate::stack;

/// What `look_up` gives for the caller's stack, which is walked only if no shortcut matches.
#[inline(always)]
pub(super) fn recognise(
    entered: &mut Entered,
    start: &Start,
    label: u16,
    depth: usize,
    look_up: impl FnOnce(&[Address]) -> Option<u32>,
) -> Option<u32> {
    // A shortcut compares words of the stack that may now be uninitialised.
    let _quiet = larder_core::checker::Quiet::new();
    let (purpose, mut shortcuts) = (Purpose::new(label, depth), entered.shortcuts());
    let known = shortcuts.as_mut().and_then(|it| it.find(start, purpose));
    known.or_else(|| {
        walk(start, depth, |stack, footprint| {
            let result = look_up(stack)?;
            if let (Some(shortcuts), Some(footprint)) = (shortcuts, footprint) {
                shortcuts.add(start, purpose, footprint, result);
            }
            Some(result)
        })
    })
}

#[inline(always)]
pub(super) fn walk(
    start: &Start,
    depth: usize,
    then: impl FnOnce(&[Address], Option<&unwind::Footprint>) -> Option<u32>,
) -> Option<u32> {
    /// Enough for the default depth, which so takes less of the caller's stack.
    const USUAL: usize = 16;

    match depth <= USUAL {
        true => walk_into::<USUAL>(start, depth, then),
        false => walk_into::<{ stack::CAPACITY }>(start, depth, then),
    }
}

#[inline(never)]
fn walk_into<const CAPACITY: usize>(
    start: &Start,
    depth: usize,
    then: impl FnOnce(&[Address], Option<&unwind::Footprint>) -> Option<u32>,
) -> Option<u32> {
    let mut stack = [Address::default(); CAPACITY];
    let (len, footprint) = unwind::capture_from(start, &mut stack[..depth]);
    then(&stack[..len], footprint.as_ref())
}
