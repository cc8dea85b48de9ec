//! The `guard` level's checks: red zones around each block, and a quarantine for freed ones.
//!
//! All that is known of a block lies in the ledger, so no stray write can mislead the checks.
//! `hooks::guarded` joins them to the heap's calls and to the recorder.

mod block;
mod ledger;
mod report;

use std::ptr::NonNull;

pub(super) use block::{Guarded, padded};
pub(super) use ledger::LEDGER;
use ledger::{Ledger, State};
pub(super) use report::Misuse;
use report::Occasion;

use super::settings::{self, Level};
use super::tenant::{INSIDE, Thread};
use super::{internal, usage};
use larder_core::CheckError;
use larder_heap::thread::{self, CENTRAL};
use larder_heap::{self as heap, process};

#[inline(always)]
pub fn is_on() -> bool {
    settings::current() == Level::Guard
}

/// Comes just before the level is set.
pub(super) fn prepare() {
    process::GIVE_UP_SPARE_MEMORY.get_or_init(|| empty_quarantine);
}

#[inline(always)]
fn with_ledger<R>(thread: Thread, work: impl FnOnce(&mut Ledger) -> R) -> R {
    thread.inside(|| work(&mut LEDGER.lock()))
}

/// Runs `work` at this level only, and not for the tracker itself, which could not report.
fn for_program<R>(work: impl FnOnce(Thread) -> R) -> Option<R> {
    if !is_on() {
        return None;
    }
    let work = |local| (!Thread(local).has(INSIDE)).then(|| work(Thread(local)));
    thread::with_heap(thread::current(), work).flatten()
}

/// Puts a block into the ledger as live, and says whether there was memory for that.
#[inline]
pub(super) fn admit(thread: Thread, block: Guarded) -> bool {
    with_ledger(thread, |ledger| ledger.admit(block))
}

/// What an address turns out to be, when it is freed or resized.
pub(super) enum Claim {
    /// A live block, which is the caller's until it is admitted again or quarantined.
    Guarded(Guarded),
    /// The tracker's own, or from before this level. The other levels' rules apply.
    Unguarded,
    Refused(Misuse),
}

/// Any address may be given.
#[inline]
pub(super) fn claim(thread: Thread, address: NonNull<u8>) -> Claim {
    // The ledger frees its own memory with its lock held.
    if thread.has(INSIDE) && internal::HEAP.has_block_at(address) {
        return Claim::Unguarded;
    }
    match with_ledger(thread, |ledger| ledger.claim(address)) {
        Some((block, State::Live)) => Claim::Guarded(block),
        Some((block, _)) => Claim::Refused(Misuse::FreedAgain(block)),
        None => examine_stranger(thread, address),
    }
}

#[cold]
fn examine_stranger(thread: Thread, address: NonNull<u8>) -> Claim {
    if internal::HEAP.has_block_at(address) {
        return Claim::Unguarded;
    }
    let (is_block, is_ours) = (CENTRAL.has_block_at(address), CENTRAL.contains(address));
    with_ledger(thread, |ledger| {
        if is_block && !ledger.has_base(address) {
            return Claim::Unguarded;
        }
        let around = || is_ours.then(|| ledger.block_around(address)).flatten();
        Claim::Refused(if let Some(block) = ledger.departed(address) {
            Misuse::FreedAgain(block)
        } else if let Some(block) = around() {
            Misuse::Interior(address, block)
        } else if is_ours {
            Misuse::NoBlock(address)
        } else {
            Misuse::Foreign(address)
        })
    })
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
    // SAFETY: passed on to the caller; what leaves the ledger is ours alone.
    unsafe {
        let is_held = ledger::fits_quarantine(block) && {
            block.poison();
            with_ledger(thread, |ledger| ledger.hold(block))
        };
        if !is_held {
            with_ledger(thread, |ledger| ledger.dismiss(block));
            process::free(block.base());
        }
        if !thread.has(INSIDE) {
            release_while(thread, Ledger::take_excess);
        }
    }
}

#[inline]
fn release_while(thread: Thread, take: impl Fn(&mut Ledger) -> Option<Guarded>) {
    while let Some(block) = with_ledger(thread, &take) {
        // SAFETY: the block was poisoned, and has left the ledger, so it is ours alone.
        unsafe {
            if let Some(damage) = block.mend_poison() {
                Misuse::Written(block, damage, Occasion::Eviction).report(thread);
            }
            process::free(block.base());
        }
    }
}

/// Checks the quarantined blocks, and gives them back to the heap.
pub(crate) fn empty_quarantine() {
    for_program(|thread| release_while(thread, Ledger::take_oldest));
}

/// The size that was asked for, or zero where there is no live block.
pub fn usable_size(address: NonNull<u8>) -> usize {
    let known = LEDGER.lock().find(address);
    match known {
        Some((block, State::Live)) => block.size,
        None if CENTRAL.has_block_at(address) || internal::HEAP.has_block_at(address) => {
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
        with_ledger(thread, |ledger| {
            ledger.mend_all(|block, damage| {
                is_damaged = true;
                match found.try_reserve(1) {
                    Ok(()) => found.push(Misuse::Written(block, damage, occasion)),
                    Err(_) => usage::count_untracked(),
                }
            });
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

larder_sys::modules::at_unload!(sweep_at_exit);

extern "C" fn sweep_at_exit() {
    sweep(Occasion::Exit);
}
