//! The heap's calls at the `guard` level.
//!
//! The recorder and the tags know a guarded block by its base. The counters take its requested size
//! for its usable one, so that red zones are in no category's figures.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use super::tag::{Origin, RECORDED, UNTRACKED};
use super::{allocate_untagged, check, count_free, detach, free_untagged, is_trackers, reattach};
use crate::guard::{self, Claim, Guarded};
use crate::settings::Level;
use crate::thread::{INSIDE, Thread};
use crate::{callbacks, measure, record};
use larder_heap::thread::CENTRAL;
use larder_heap::{self as heap, HeapError, HeapErrorKind, process, tags};

/// From here on the heap's sizes are so close together that a block which grows by small steps
/// would be copied at nearly every one.
const LEAST_WITH_SPARE: usize = 64 << 10;

/// A new guarded block, claimed but not yet counted, so that a refusal changes no figure.
#[inline]
fn obtain(
    thread: Thread,
    layout: Layout,
    spare: usize,
    zeroed: bool,
) -> Result<Guarded, HeapError> {
    let for_request =
        |error: HeapError| CENTRAL.describe(error.kind(), layout.size(), layout.align());
    let Some(padded) = guard::padded(layout, spare) else {
        let kind = match layout.align() > heap::MAX_ALIGN {
            true => HeapErrorKind::BadAlignment,
            false => HeapErrorKind::TooLarge,
        };
        return Err(for_request(process::refuse(kind, layout.size())));
    };
    let base = allocate_untagged(thread, padded, zeroed).map_err(for_request)?;
    // SAFETY: the block is new and padded, and nobody else has had it.
    unsafe {
        let block = Guarded::new(base, layout);
        if !guard::claim_new(thread, block) {
            free_untagged(thread, base);
            return Err(process::refuse(HeapErrorKind::OutOfMemory, layout.size()));
        }
        Ok(block)
    }
}

/// Tags, records and counts a block, and makes it live.
///
/// # Safety
///
/// The caller has claimed `block`, which the recorder does not know.
#[inline(always)]
unsafe fn publish(thread: Thread, mut block: Guarded, resized: Option<Origin>) -> NonNull<u8> {
    let (base, size) = (block.base(), block.size);
    // SAFETY: this level has enabled the tags, and the block is the caller's.
    let (tag, usable) = unsafe { (tags::of(base), heap::usable_size(base)) };
    let is_users = !thread.has(INSIDE);
    if is_users {
        let category = thread
            .category()
            .or_owner(resized.and_then(Origin::category));
        let mut category = thread.open_or_overflow(category);
        block.allocated_at = record::allocation(
            thread,
            Level::Guard,
            base,
            (size, usable),
            category,
            resized,
        );
        match block.allocated_at {
            Some(_) => tag.store(RECORDED, Relaxed),
            // SAFETY: as above.
            None => category = unsafe { super::tag::write(base, tag, category) },
        }
        thread.count_allocation(category, size);
        thread.review(category);
    } else {
        tag.store(UNTRACKED, Relaxed);
    }
    // SAFETY: passed on to the caller.
    unsafe {
        guard::admit(thread, block);
        check(thread, (base, block.start), size, resized.is_some());
    }
    #[cfg(feature = "capture")]
    if is_users {
        crate::fork::resume_if_forked();
    }
    block.start
}

/// # Safety
///
/// The caller owns `block`, which has been published.
#[inline]
unsafe fn count_end(thread: Thread, block: Guarded) {
    // SAFETY: passed on to the caller.
    let origin = unsafe {
        measure::release(thread, block.base(), true);
        detach(thread, block.base(), true)
    };
    if let Some(category) = origin.and_then(|origin| count_free(thread, origin, block.size)) {
        thread.review(category);
    }
}

#[cold]
#[inline(never)]
pub(super) fn allocate(
    thread: Thread,
    layout: Layout,
    zeroed: bool,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: the block is new, and claimed.
    Ok(unsafe { publish(thread, obtain(thread, layout, 0, zeroed)?, None) })
}

/// Returns false if the block is not guarded, and so is still to be freed.
///
/// # Safety
///
/// The caller gives up the block, if there is one.
#[cold]
#[inline(never)]
pub(super) unsafe fn free(thread: Thread, address: NonNull<u8>) -> bool {
    match guard::claim(thread, address) {
        Claim::Unguarded => return false,
        Claim::Unknown => {}
        Claim::Refused(misuse) => misuse.report(thread),
        // SAFETY: the block is claimed.
        Claim::Guarded(block) => unsafe {
            guard::check_ends(thread, block);
            count_end(thread, block);
            let freed_at = record::free_stack_here(thread);
            guard::quarantine(thread, block.freed(freed_at));
        },
    }
    true
}

/// `None` means that the block is the tracker's own, and is still to be resized. A block from
/// before this level becomes a guarded one.
///
/// # Safety
///
/// The caller gives up the block, if there is one, on success.
#[cold]
#[inline(never)]
pub(super) unsafe fn reallocate(
    thread: Thread,
    address: NonNull<u8>,
    new: Layout,
) -> Option<Result<NonNull<u8>, HeapError>> {
    // SAFETY: passed on to the caller.
    unsafe {
        match guard::claim(thread, address) {
            Claim::Unguarded if thread.has(INSIDE) || is_trackers(address) => None,
            Claim::Unguarded => Some(resize(thread, address, None, new)),
            Claim::Unknown => Some(Err(process::refuse(HeapErrorKind::OutOfMemory, new.size()))),
            Claim::Guarded(block) => {
                guard::check_ends(thread, block);
                Some(resize(thread, block.base(), Some(block), new))
            }
            Claim::Refused(misuse) => {
                misuse.report(thread);
                Some(Err(invalid(new)))
            }
        }
    }
}

fn invalid(new: Layout) -> HeapError {
    process::refuse(HeapErrorKind::InvalidBlock, new.size())
}

/// Room to grow, unless that could be what passes a limit.
fn spare_for(old_size: usize, new: Layout) -> usize {
    let has_limit = || {
        let refusal = CENTRAL.describe(HeapErrorKind::LimitReached, 0, 1);
        refusal.available().is_some()
    };
    match new.size() > old_size.max(LEAST_WITH_SPARE) && !has_limit() {
        true => old_size / 8,
        false => 0,
    }
}

/// # Safety
///
/// A block of the heap starts at `base`. If it is guarded, `old` is that block, which is claimed.
#[inline(always)]
unsafe fn resize(
    thread: Thread,
    base: NonNull<u8>,
    old: Option<Guarded>,
    new: Layout,
) -> Result<NonNull<u8>, HeapError> {
    // SAFETY: passed on to the caller, and `detach` vouches for a block that is not guarded.
    unsafe {
        let measured = measure::release(thread, base, false);
        let origin = detach(thread, base, false).ok_or_else(|| invalid(new))?;
        let usable = heap::usable_size(base);
        let (start, size) = old.map_or((base, usable), |old| (old.start, old.size));
        let stays = old.is_some_and(|old| old.can_stay_for(new));
        let undo = |_: &HeapError| {
            reattach(thread, base, usable, origin, &measured);
            old.inspect(|&old| guard::admit(thread, old));
        };
        let block = if stays {
            Guarded::new(base, new)
        } else {
            let block = obtain(thread, new, spare_for(size, new), false).inspect_err(undo)?;
            (block.start).copy_from_nonoverlapping(start, size.min(new.size()));
            block
        };
        if let Origin::Recorded(record) = origin {
            record::retire(thread, base, record);
        }
        let due = count_free(thread, origin, size);
        callbacks::note_resized(thread, origin.category());
        let resized = publish(thread, block, Some(origin));
        due.inspect(|&category| thread.review(category));
        match old {
            Some(_) if stays => {}
            Some(old) => guard::quarantine(thread, old.freed(record::free_stack_here(thread))),
            None => free_untagged(thread, base),
        }
        Ok(resized)
    }
}
