//! A byte beside each block, for the tracker.
//!
//! A segment's tags form five bands, for blocks of at least 16, 32, 64, 128 and 256 bytes. The band
//! for `1 << shift` bytes has a byte for every that many of the segment, at
//! `(SEGMENT + offset) >> shift`. Two live blocks never share a tag, a page's tags are dense, and
//! tags cost no memory until they are written. A tag that is too high for the byte is *wide*.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::class::Class;
use super::segment::{Kind, SEGMENT, TAG_SHIFTS};
use super::{huge, wide};

/// A lower tag is its own byte.
pub const FIRST_WIDE: u16 = 252;
/// No block has this byte. So a table that expects it sends every free on to a slower path.
const NO_BLOCKS: u8 = FIRST_WIDE as u8;
/// The tag is in the wider array. The two higher bytes are left to the layer above.
pub(crate) const WIDE: u8 = NO_BLOCKS + 1;

/// The byte by which the fast paths know a block of this tag.
pub(crate) fn expected_byte(tag: u16) -> u8 {
    tag.min(NO_BLOCKS.into()) as u8
}

/// The tag that a block is counted under, or zero if its byte is one of the layer above's.
///
/// # Safety
///
/// As for [`of`].
#[inline]
pub(crate) unsafe fn read(block: NonNull<u8>) -> u16 {
    // SAFETY: passed on to the caller.
    unsafe { widen(block, of(block).load(Relaxed)) }
}

/// The same, for a block whose byte has been read.
///
/// # Safety
///
/// As for [`of`].
#[inline(always)]
pub unsafe fn widen(block: NonNull<u8>, byte: u8) -> u16 {
    match byte {
        _ if byte < NO_BLOCKS => byte.into(),
        // SAFETY: passed on to the caller.
        WIDE => unsafe { wide::read(block) },
        _ => 0,
    }
}

/// # Safety
///
/// Tags are enabled, and `block` is a block of `class` whose page stays in use.
#[inline(always)]
pub unsafe fn of_classed<'a>(block: NonNull<u8>, class: Class) -> &'a AtomicU8 {
    // SAFETY: passed on to the caller.
    unsafe { in_band(block, class.tag_shift()) }
}

/// # Safety
///
/// Tags are enabled, and `block` is a block whose span stays in use.
#[inline]
pub unsafe fn of<'a>(block: NonNull<u8>) -> &'a AtomicU8 {
    // SAFETY: passed on to the caller.
    unsafe {
        match Kind::of(block) {
            Kind::Classed(class) => of_classed(block, class),
            Kind::Large => in_band(block, *TAG_SHIFTS.end() as u8),
            Kind::Huge => huge::tag(block),
        }
    }
}

/// A reused block often has the right tag already. Not writing it then keeps a line of tags from
/// bouncing between threads whose blocks are neighbours. Only Linux drops discarded tags at once:
/// elsewhere, it is the write that keeps their page.
#[inline(always)]
pub fn set(tag: &AtomicU8, value: u8) {
    if cfg!(not(target_os = "linux")) || tag.load(Relaxed) != value {
        tag.store(value, Relaxed);
    }
}

/// # Safety
///
/// Tags are enabled, `block` lies in a segment that stays mapped, and `shift` is a band's.
#[inline(always)]
pub(crate) unsafe fn in_band<'a>(block: NonNull<u8>, shift: u8) -> &'a AtomicU8 {
    let address =
        |block: usize| (block & !(SEGMENT - 1)) + (((block % SEGMENT) | SEGMENT) >> shift);
    // SAFETY: the bands lie between the header and the first slice, and are committed.
    unsafe { &*block.as_ptr().map_addr(address).cast() }
}
