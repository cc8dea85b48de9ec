//! Tells how much of a large block was never written, although it reuses memory that is resident.
//!
//! A *canary* is one of a few pages of a new block that are filled with a pattern. Their places
//! follow from the block's size, so nothing needs to remember them.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use larder_sys::inspect::{self, Inspector};
use larder_sys::{Native, Os};

use super::untouched::most_written;
use super::work::{CALL, Work};

pub(super) const LEAST_SIZE: usize = 1 << 20;
const COUNT: usize = 32;
const PAGE: usize = 4096;
const PATTERN: u64 = 0xd3a9_5cb1_e687_9a4d;
/// A program that churns large blocks has canaries in one for every so many milliseconds, after a
/// burst of at most this many.
const INTERVAL_MS: u64 = 8;
const BURST: u64 = 128;

/// One page in each of [`COUNT`] equal parts of a block, at no regular stride.
fn place(block: &Range<usize>, number: usize) -> usize {
    let first = block.start.next_multiple_of(PAGE);
    let part = (block.end - first) / PAGE / COUNT;
    let jitter = ((number as u64 + 1).wrapping_mul(PATTERN) >> 40) as usize % part;
    first + (number * part + jitter) * PAGE
}

/// `None` means that the system does not say.
fn is_resident(address: usize) -> Option<bool> {
    let (start, len) = (address & !(Native.page_size() - 1), Native.page_size());
    Some(inspect::absent_bytes(start..start + len, len)? == 0)
}

/// # Safety
///
/// The caller has just taken `block` from the heap, for `size` bytes that need not be zeros.
#[cold]
#[inline(never)]
pub(super) unsafe fn plant(block: NonNull<u8>, size: usize) {
    static BUSY_UNTIL_MS: AtomicU64 = AtomicU64::new(0);

    let now = Native.now_ms();
    let book =
        |until: u64| (until < now + BURST * INTERVAL_MS).then(|| until.max(now) + INTERVAL_MS);
    if BUSY_UNTIL_MS.try_update(Relaxed, Relaxed, book).is_err() {
        return;
    }
    let range = block.addr().get()..block.addr().get() + size;
    for address in (0..COUNT).map(|number| place(&range, number)) {
        // The last owner may have left the page protected, as the guard of a fiber's stack.
        if is_resident(address) == Some(true) && inspect::is_readable(address) {
            // SAFETY: the page is aligned, lies in the block, and allows each access. The system
            // has initialised it.
            unsafe {
                let page = block.add(address - range.start).cast::<u64>();
                // Some programs count on the zeros that a fresh mapping has.
                if (0..PAGE / 8).any(|index| page.add(index).read_volatile() != 0)
                    && inspect::is_writable(address)
                {
                    (0..PAGE / 8).for_each(|index| page.add(index).write(PATTERN));
                }
            }
        }
    }
}

/// The bytes between neighbouring canaries that are both unwritten, if those are most of the block.
fn unwritten(block: Range<usize>, mut is_unwritten: impl FnMut(usize) -> bool) -> Option<usize> {
    let mut check = |number| is_unwritten(place(&block, number));
    // Most blocks are written all over.
    if block.len() < LEAST_SIZE || !(1..4).any(|quarter| check(quarter * COUNT / 4)) {
        return None;
    }
    let (mut bytes, mut was_unwritten) = (0, check(0));
    for number in 1..COUNT {
        let is_unwritten = check(number);
        if was_unwritten && is_unwritten {
            bytes += place(&block, number) - place(&block, number - 1);
        }
        was_unwritten = is_unwritten;
    }
    (block.len() - bytes <= most_written(block.len())).then_some(bytes)
}

/// For the writer. The inner `None` means that too much has been written.
pub(super) fn unwritten_in_live(
    block: Range<usize>,
    inspector: &mut Inspector,
    work: &mut Work,
) -> Option<Option<usize>> {
    let (mut page, mut calls) = ([0; PAGE], 0);
    let bytes = unwritten(block, |address| {
        calls += 3;
        match inspector.resident(address..address + PAGE) {
            Some(runs) if runs.is_empty() => true,
            Some(_) if inspector.read(address, &mut page) == Some(PAGE) => {
                (page.as_chunks().0.iter()).all(|&word| u64::from_ne_bytes(word) == PATTERN)
            }
            _ => false,
        }
    });
    work.spend(calls * CALL).map(|()| bytes)
}

/// # Safety
///
/// The caller is freeing `block`, which has `size` bytes.
#[inline(never)]
pub(super) unsafe fn unwritten_in_freed(block: NonNull<u8>, size: usize) -> Option<usize> {
    let start = block.addr().get();
    unwritten(start..start + size, |address| match is_resident(address) {
        // The program may have left a guard page in it.
        Some(true) if inspect::is_readable(address) => {
            // SAFETY: the page is aligned, lies in the block, and can be read.
            let word = |index| unsafe {
                block
                    .add(address - start)
                    .cast::<u64>()
                    .add(index)
                    .read_volatile()
            };
            (0..PAGE / 8).all(|index| word(index) == PATTERN)
        }
        is_resident => is_resident == Some(false),
    })
}
