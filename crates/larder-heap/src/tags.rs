//! A byte beside each block, for the tracker.
//!
//! A segment's tags form five bands, for blocks of at least 16, 32, 64, 128 and 256 bytes. The band
//! for `1 << shift` bytes has a byte for every that many of the segment, at
//! `(SEGMENT + offset) >> shift`. Two live blocks never share a tag, a page's tags are dense, and
//! tags cost no memory until they are written.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::class::Class;
use super::huge;
use super::segment::{Kind, SEGMENT, TAG_SHIFTS};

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
