//! The `guard` level's checks: red zones around each block, and a quarantine for freed ones.
//!
//! `hooks::guarded` joins them to the heap's calls and to the recorder.

mod block;
mod blocks;
mod quarantine;
mod report;

use std::ptr::NonNull;

use larder_core::prefetch::prefetch;
use larder_heap::thread::{self, CENTRAL};
use larder_heap::{self as heap, process};

pub(super) use block::{Guarded, padded};
pub(super) use blocks::BLOCKS;
use blocks::{CLAIMED, LIVE, QUARANTINED};
use quarantine::Batch;
pub(super) use quarantine::{OpenBatch, QUARANTINE};
pub(super) use report::Misuse;
use report::Occasion;

use super::record::side_table::GONE;
use super::record::{RECLAIMING, enter};
use super::settings::{self, Level};
use super::thread::{INSIDE, Thread};
use super::{internal, usage};
use larder_core::CheckError;

#[inline(always)]
pub fn is_on() -> bool {
    settings::current() == Level::Guard
}

/// Runs `work` at this level only, and not for the tracker itself, which could not report.
fn for_program<R>(work: impl FnOnce(Thread) -> R) -> Option<R> {
    if !is_on() {
        return None;
    }
    let work = |local| (!Thread(local).has(INSIDE)).then(|| work(Thread(local)));
    thread::with_heap(thread::current(), work).flatten()
}

/// Makes a block live. That needs no memory, since its slot exists.
///
/// # Safety
///
/// The caller has claimed `block`.
#[inline]
pub(super) unsafe fn admit(thread: Thread, block: Guarded) {
    // SAFETY: passed on to the caller.
    enter(thread, |it| unsafe { blocks::set(it, block, LIVE) });
}

/// Claims a new block, and says whether there was memory for that.
///
/// # Safety
///
/// The caller has just obtained `block`.
#[inline]
pub(super) unsafe fn claim_new(thread: Thread, block: Guarded) -> bool {
    // SAFETY: passed on to the caller.
    enter(thread, |it| unsafe { blocks::set(it, block, CLAIMED) }).is_some()
}

/// What an address turns out to be, when it is freed or resized.
pub(super) enum Claim {
    /// A live block, which is the caller's until it is admitted again or quarantined.
    Guarded(Guarded),
    /// The tracker's own, or from before this level. The other levels' rules apply.
    Unguarded,
    Refused(Misuse),
    /// There is no memory to find out, so the block must be left alone.
    Unknown,
}

/// Any address may be given.
#[inline]
pub(super) fn claim(thread: Thread, address: NonNull<u8>) -> Claim {
    if thread.has(INSIDE) && internal::HEAP.has_block_at(address) {
        return Claim::Unguarded;
    }
    match enter(thread, |it| Some(blocks::find(it, address, CLAIMED))) {
        Some(Some((block, LIVE))) => Claim::Guarded(block),
        Some(Some((block, GONE))) => examine_unknown(thread, address, Some(block)),
        Some(Some((block, _))) => Claim::Refused(Misuse::FreedAgain(block)),
        Some(None) => examine_unknown(thread, address, None),
        None => {
            usage::count_untracked();
            Claim::Unknown
        }
    }
}

/// No guarded block starts at `address`. `gone` is the last one that did.
#[cold]
fn examine_unknown(thread: Thread, address: NonNull<u8>, gone: Option<Guarded>) -> Claim {
    if internal::HEAP.has_block_at(address) {
        return Claim::Unguarded;
    }
    let (is_block, is_ours) = (CENTRAL.has_block_at(address), CENTRAL.contains(address));
    let is_reported = !thread.has(INSIDE);
    let examine = enter(thread, |entered| {
        if is_block && !blocks::has_base(entered, address.addr().get()) {
            return Some(Claim::Unguarded);
        }
        let around = || blocks::around(&RECLAIMING.lock(), address.addr().get());
        Some(Claim::Refused(if let Some(block) = gone {
            Misuse::FreedAgain(block)
        } else if !is_ours {
            Misuse::Foreign(address)
        } else if let Some(block) = is_reported.then(around).flatten() {
            Misuse::Interior(address, block)
        } else {
            Misuse::NoBlock(address)
        }))
    });
    examine.unwrap_or(Claim::Unknown)
}

/// Reports and mends any damage to the red zones of a block that is being freed or resized.
///
/// # Safety
///
/// The caller has claimed `block`.
#[inline(always)]
pub(super) unsafe fn check_ends(thread: Thread, block: Guarded) {
    // SAFETY: passed on to the caller.
    for damage in unsafe { block.mend_red_zones() }.into_iter().flatten() {
        Misuse::Written(block, damage, Occasion::Release).report(thread);
    }
}

/// Holds a freed block back, and releases those that have waited longest.
///
/// # Safety
///
/// The caller has claimed `block` and gives it up, and the recorder no longer knows it.
#[inline]
pub(super) unsafe fn quarantine(thread: Thread, block: Guarded) {
    let mut is_due = None;
    enter(thread, |entered| {
        // A signal handler may have interrupted this very function, under the queues' lock.
        let is_held = quarantine::has_room_for(block) && !entered.is_nested;
        // SAFETY: passed on to the caller.
        unsafe {
            if !is_held {
                return blocks::set(entered, block, GONE);
            }
            block.poison();
            blocks::set(entered, block, QUARANTINED)?;
        }
        is_due = entered.recorder().batch.hold(block);
        if is_due.is_none() {
            blocks::take_quarantined(entered, block.base().addr().get());
        }
        Some(())
    });
    let Some(mut is_due) = is_due else {
        // SAFETY: it is no longer a guarded block, and is ours alone.
        return unsafe { process::free(block.base()) };
    };
    while is_due
        && !thread.has(INSIDE)
        && let Some((batch, is_another_due)) =
            enter(thread, |it| quarantine::take_excess(&it.recorder().batch))
    {
        release(thread, batch);
        is_due = is_another_due;
    }
}

/// Checks a batch's blocks, and gives them back to the heap.
fn release(thread: Thread, batch: Batch) {
    for &base in batch.bases() {
        prefetch(std::ptr::without_provenance::<u8>(base));
        BLOCKS.prefetch(base);
    }
    for &base in batch.bases() {
        let Some(block) = enter(thread, |it| blocks::take_quarantined(it, base)) else {
            continue;
        };
        // SAFETY: the block was poisoned, and has left the quarantine, so it is ours alone.
        unsafe {
            if let Some(damage) = block.mend_poison() {
                Misuse::Written(block, damage, Occasion::Eviction).report(thread);
            }
            process::free(block.base());
        }
    }
    enter(thread, |entered| {
        entered.recorder().batch.reuse(batch);
        Some(())
    });
}

/// Checks the quarantined blocks, and gives them back to the heap.
pub(crate) fn empty_quarantine() {
    for_program(|thread| {
        let mut batches = quarantine::take_all();
        while let Some(batch) = enter(thread, |_| batches.next()) {
            release(thread, batch);
        }
    });
}

fn find(address: NonNull<u8>) -> Option<Option<(Guarded, u8)>> {
    let find = |local| enter(Thread(local), |it| Some(blocks::find(it, address, LIVE)));
    thread::with_heap(thread::current(), find).flatten()
}

/// The size that was asked for, if a live guarded block starts there.
pub(super) fn live_size(address: NonNull<u8>) -> Option<usize> {
    let (block, state) = find(address)??;
    (state == LIVE).then_some(block.size)
}

/// Reports a live block that is about to be freed with another size than was asked for.
#[cold]
pub fn check_size(address: NonNull<u8>, size: usize) {
    // The preloaded library asks for one byte in place of none.
    let is_wrong = |block: &Guarded| block.size.max(1) != size.max(1);
    if !thread::is_interrupted()
        && let Some(Some((block, LIVE))) = find(address)
        && is_wrong(&block)
    {
        for_program(|thread| Misuse::WrongSize(block, size).report(thread));
    }
}

/// The size that was asked for, or zero where there is no live block.
pub fn usable_size(address: NonNull<u8>) -> usize {
    // A signal handler cannot ask the heap that it has interrupted, and is trusted.
    let is_heaps = || thread::is_interrupted() || CENTRAL.has_block_at(address);
    match find(address) {
        Some(Some((block, LIVE))) => block.size,
        Some(None | Some((_, GONE))) if internal::HEAP.has_block_at(address) || is_heaps() => {
            // SAFETY: a block starts there.
            unsafe { heap::usable_size(address) }
        }
        _ => 0,
    }
}

/// Reports and mends the damage to every block, and says whether there was any.
fn sweep(occasion: Occasion) -> bool {
    let sweep = |thread| {
        let (mut found, mut is_damaged) = (Vec::new(), false);
        enter(thread, |_| {
            blocks::mend_all(&RECLAIMING.lock(), |block, damage| {
                is_damaged = true;
                match found.try_reserve(1) {
                    Ok(()) => found.push(Misuse::Written(block, damage, occasion)),
                    Err(_) => usage::count_untracked(),
                }
            });
            Some(())
        });
        found.iter().for_each(|misuse| misuse.report(thread));
        is_damaged
    };
    for_program(sweep).unwrap_or(false)
}

pub fn check() -> Result<(), CheckError> {
    CheckError::unless(
        !sweep(Occasion::Check),
        "nothing writes beside a block or into a freed one",
    )
}

pub(super) fn sweep_at_exit() {
    sweep(Occasion::Exit);
}
