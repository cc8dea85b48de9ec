//! The little that the program's own threads do for the scans. None of it locks or allocates.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use larder_sys::{Native, Os, inspect};

use super::untouched;
use crate::record::live::Block;
use crate::settings::{self, Level};

static IS_WATCHING: AtomicBool = AtomicBool::new(false);

pub(super) fn set_watching(is_watching: bool) {
    if is_watching {
        // They may be an earlier recording's, or the parent's.
        take_freed(|_| ());
        BRIEF_CHECKS.store(0, Relaxed);
    }
    IS_WATCHING.store(is_watching, Relaxed);
}

#[inline(always)]
fn is_watching() -> bool {
    IS_WATCHING.load(Relaxed) && settings::current() == Level::Full
}

/// Clears the heap's links from a new block, where they would pass for the program's pointers.
///
/// # Safety
///
/// The caller has just taken `block` from the heap, for `size` bytes.
#[inline(always)]
pub(crate) unsafe fn clear_links(block: NonNull<u8>, size: usize) {
    // A larger block has none, and may not be resident.
    if is_watching() && larder_heap::Class::of_size(size).is_some() {
        // SAFETY: every block has room for two words, and is aligned for them.
        unsafe { block.cast::<[usize; 2]>().write([0; 2]) };
    }
}

/// A large block that was freed with much of it never written.
pub(super) struct Freed {
    pub(super) block: Block,
    pub(super) unwritten: usize,
    pub(super) freed_ms: u32,
}

/// Blocks that live less long are only checked so many times, since programs churn them.
const BRIEF_MS: u32 = 50;
const MOST_BRIEF_CHECKS: usize = 256;
static BRIEF_CHECKS: AtomicUsize = AtomicUsize::new(0);

/// A ring for the writer to empty. The last word of an entry is written last, and is never zero.
static FREED: [[AtomicU64; 4]; 1024] = [const { [const { AtomicU64::new(0) }; _] }; _];
static FREED_COUNT: AtomicUsize = AtomicUsize::new(0);
static TAKEN_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Only now is it certain that the program was not about to write the block.
#[inline(always)]
pub(crate) fn before_free(size: usize, block: impl FnOnce() -> Block) {
    if size >= untouched::LEAST_SIZE && is_watching() {
        note_if_untouched(block());
    }
}

#[cold]
#[inline(never)]
fn note_if_untouched(block: Block) {
    let now = Native.now_ms() as u32;
    if now.wrapping_sub(block.born_ms) < BRIEF_MS
        && (BRIEF_CHECKS.load(Relaxed) >= MOST_BRIEF_CHECKS
            || BRIEF_CHECKS.fetch_add(1, Relaxed) >= MOST_BRIEF_CHECKS)
    {
        return;
    }
    let unwritten = inspect::absent_bytes(block.range(), untouched::most_written(block.size));
    let has_room = |count: usize| {
        (count.wrapping_sub(TAKEN_COUNT.load(Acquire)) < FREED.len()).then(|| count.wrapping_add(1))
    };
    if let Some(unwritten @ 1..) = unwritten
        && let Ok(count) = FREED_COUNT.try_update(Relaxed, Relaxed, has_room)
    {
        let [site, times, size, last] = &FREED[count % FREED.len()];
        site.store(block.site.into(), Relaxed);
        times.store(u64::from(block.born_ms) << 32 | u64::from(now), Relaxed);
        size.store(block.size as u64, Relaxed);
        last.store(unwritten as u64, Release);
    }
}

/// Only the writer calls this. It waits at an unfinished entry, but not for good: a `fork` may
/// have left its thread behind.
pub(super) fn take_freed(mut visit: impl FnMut(Freed)) {
    let (mut count, end) = (TAKEN_COUNT.load(Relaxed), FREED_COUNT.load(Relaxed));
    while count != end {
        let [site, times, size, last] = &FREED[count % FREED.len()];
        let unwritten = last.swap(0, Acquire) as usize;
        let (times, site) = (times.load(Relaxed), site.load(Relaxed) as u32);
        let block = Block {
            granule: 0,
            size: size.load(Relaxed) as usize,
            site,
            born_ms: (times >> 32) as u32,
        };
        if unwritten == 0 && end.wrapping_sub(count) < FREED.len() / 2 {
            break;
        } else if unwritten > 0 {
            visit(Freed {
                block,
                unwritten,
                freed_ms: times as u32,
            });
        }
        count = count.wrapping_add(1);
    }
    TAKEN_COUNT.store(count, Release);
}

/// No thread can read another's registers without interrupting it. So the writer asks, and the next
/// thread that allocates or marks a frame copies its own here.
static REGISTERS: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; _];
static REQUEST: AtomicU8 = AtomicU8::new(NOT_ASKED);
const NOT_ASKED: u8 = 0;
const ASKED: u8 = 1;
const ANSWERED: u8 = 2;

#[inline(always)]
pub(crate) fn offer_registers() {
    if REQUEST.load(Relaxed) == ASKED {
        answer();
    }
}

#[cold]
#[inline(never)]
fn answer() {
    if REQUEST
        .compare_exchange(ASKED, NOT_ASKED, Acquire, Relaxed)
        .is_ok()
        && inspect::copy_registers(&REGISTERS)
    {
        REQUEST.store(ANSWERED, Release);
    }
}

pub(super) fn ask_for_registers(is_asking: bool) {
    REQUEST.store(if is_asking { ASKED } else { NOT_ASKED }, Release);
}

/// The answer, if there is one. It is cleared, since it would soon be stale.
pub(super) fn take_registers() -> Option<impl Iterator<Item = usize>> {
    (REQUEST.compare_exchange(ANSWERED, NOT_ASKED, Acquire, Relaxed)).ok()?;
    Some(REGISTERS.iter().map(|word| word.swap(0, Relaxed)))
}
