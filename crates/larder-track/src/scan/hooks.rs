//! The little that the program's own threads do for the scans. None of it locks or allocates.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use larder_sys::{Native, Os, inspect, thread_info};

use super::{canaries, untouched};
use crate::record::live::Block;
use crate::settings::{self, Level};

static IS_WATCHING: AtomicBool = AtomicBool::new(false);

/// Has the threads that block from now on leave their registers where a scan finds them. The level
/// does not matter, since it may be raised while they wait.
///
/// # Safety
///
/// The caller is starting a recording, which has made this module permanent.
pub(crate) unsafe fn watch_blocking_calls() {
    if larder_core::checker::current().is_none() {
        // SAFETY: passed on to the caller.
        unsafe { inspect::watch_blocking_calls() };
    }
}

pub(super) fn set_watching(is_watching: bool) {
    if is_watching {
        // They may be an earlier recording's, or the parent's.
        take_freed(|_| ());
        BRIEF_CHECKS.store(0, Relaxed);
        ANSWERED.store(0, Relaxed);
        stop_asking();
    }
    IS_WATCHING.store(is_watching, Relaxed);
}

#[inline(always)]
fn is_watching() -> bool {
    IS_WATCHING.load(Relaxed) && settings::current() == Level::Full
}

/// Clears the heap's links from a small block, where they would pass for the program's pointers, and
/// puts canaries in a large one.
///
/// # Safety
///
/// The caller has just taken `block` from the heap, for `size` bytes.
#[inline(always)]
pub(crate) unsafe fn after_allocation(block: NonNull<u8>, size: usize, is_zeroed: bool) {
    if !is_watching() {
        return;
    }
    // SAFETY: passed on to the caller. Every block has room for two words, and is aligned for them.
    unsafe {
        if larder_heap::Class::of_size(size).is_some() {
            block.cast::<[usize; 2]>().write([0; 2]);
        } else if size >= canaries::LEAST_SIZE && !is_zeroed {
            canaries::plant(block, size);
        }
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
///
/// # Safety
///
/// The caller is freeing the block at `start`, which has `size` bytes.
#[inline(always)]
pub(crate) unsafe fn before_free(start: NonNull<u8>, size: usize, block: impl FnOnce() -> Block) {
    if size >= untouched::LEAST_SIZE && is_watching() {
        // SAFETY: passed on to the caller.
        unsafe { note_if_untouched(start, block()) };
    }
}

/// # Safety
///
/// As for [`before_free`].
#[cold]
#[inline(never)]
unsafe fn note_if_untouched(start: NonNull<u8>, block: Block) {
    let now = Native.now_ms() as u32;
    if now.wrapping_sub(block.born_ms) < BRIEF_MS
        && (BRIEF_CHECKS.load(Relaxed) >= MOST_BRIEF_CHECKS
            || BRIEF_CHECKS.fetch_add(1, Relaxed) >= MOST_BRIEF_CHECKS)
    {
        return;
    }
    let unwritten = inspect::absent_bytes(block.range(), untouched::most_written(block.size));
    // SAFETY: passed on to the caller.
    let unwritten =
        unwritten.or_else(|| unsafe { canaries::unwritten_in_freed(start, block.size) });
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

/// No thread can read the registers of one that runs. So the writer asks it, and it copies them here
/// when it next allocates or marks a frame.
static REGISTERS: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; _];
/// The ID of the thread that is asked, or zero.
static ASKED: AtomicU64 = AtomicU64::new(0);
/// The ID that has been answered for, or zero.
static ANSWERED: AtomicU64 = AtomicU64::new(0);
/// Stands for the ID of a program's only thread.
pub(super) const ANY: u64 = u64::MAX;
/// In `ANSWERED`, while a thread copies. The writer may have stopped waiting for that one.
const COPYING: u64 = ANY - 1;

#[inline(always)]
pub(crate) fn offer_registers() {
    if ASKED.load(Relaxed) != 0 {
        answer();
    }
}

#[cold]
#[inline(never)]
fn answer() {
    let asked = ASKED.load(Relaxed);
    if (asked == ANY || asked == thread_info::id())
        && (ANSWERED.compare_exchange(0, COPYING, Acquire, Relaxed)).is_ok()
    {
        let is_copied = inspect::copy_registers(&REGISTERS);
        ANSWERED.store(if is_copied { asked } else { 0 }, Release);
    }
}

pub(super) fn ask_for_registers(id: u64) {
    take_registers(0, |_, _| ());
    ASKED.store(id, Relaxed);
}

pub(super) fn stop_asking() {
    ASKED.store(0, Relaxed);
    take_registers(0, |_, _| ());
}

/// Visits each word of the answer after its address or zero, if it is that thread's.
/// Any answer is cleared, since it would soon be stale.
pub(super) fn take_registers(id: u64, mut visit: impl FnMut(usize, usize)) -> bool {
    let answered = ANSWERED.load(Acquire);
    if matches!(answered, 0 | COPYING) {
        return false;
    }
    ASKED.update(Relaxed, Relaxed, |it| if it == answered { 0 } else { it });
    let words = REGISTERS.iter().map(|word| word.swap(0, Relaxed));
    let stack = REGISTERS[inspect::COPIED_REGISTERS - 1].load(Relaxed);
    for (index, word) in words.enumerate().filter(|_| answered == id) {
        let place = index.checked_sub(inspect::COPIED_REGISTERS);
        visit(place.map_or(0, |it| stack + it * size_of::<usize>()), word);
    }
    ANSWERED.store(0, Release);
    answered == id
}
