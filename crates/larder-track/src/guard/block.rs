//! A guarded block's place in a block of the heap, and the patterns around and in it.
//!
//! ```text
//! base      start            start + size
//! | red zone | the program's | red zone   |
//! ```

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use crate::FaultKind;
use larder_heap::{self as heap, MAX_ALIGN};

/// The least length of a red zone. Where alignment or rounding leaves room, it grows to the most.
pub(super) const LEAST_ZONE: usize = 16;
const MOST_ZONE: usize = 256;

/// Neither is a likely value: not text, nor a small number, nor part of a valid pointer.
const RED: u8 = 0xfd;
const POISON: u8 = 0xdf;

/// A smaller block moves whenever it is resized, which exposes stale pointers to it.
const LEAST_RESIZED_IN_PLACE: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Guarded {
    /// The address that the program has.
    pub(crate) start: NonNull<u8>,
    /// The bytes that it asked for.
    pub(crate) size: usize,
    /// How far `start` is from the base: a power of two.
    pub(super) front: u32,
    /// The recorder's numbers for two stacks.
    pub(crate) allocated_at: Option<u32>,
    pub(super) freed_at: Option<u32>,
}

// SAFETY: it only describes memory, which any thread may use.
unsafe impl Send for Guarded {}

/// The first and last bytes that were written, as offsets from a block's start.
#[derive(Clone, Copy)]
pub(crate) struct Damage {
    pub(super) kind: FaultKind,
    pub(super) first: isize,
    pub(super) last: isize,
}

fn front_for(layout: Layout) -> usize {
    layout.align().max(LEAST_ZONE)
}

/// What to ask of the heap for a guarded block with `spare` bytes to grow into. `None` means that
/// the heap could never serve it.
#[inline]
pub(crate) fn padded(layout: Layout, spare: usize) -> Option<Layout> {
    let size = (layout.size().checked_add(spare)?).checked_add(front_for(layout) + LEAST_ZONE)?;
    let padded = Layout::from_size_align(size, layout.align()).ok();
    padded.filter(|_| layout.align() <= MAX_ALIGN)
}

/// The unsafe methods need the heap's block to be live, and no other thread to be in one of them.
impl Guarded {
    /// # Safety
    ///
    /// The caller owns `base`, a block of the heap that is at least as large as [`padded`] says.
    #[inline]
    pub(crate) unsafe fn new(base: NonNull<u8>, layout: Layout) -> Self {
        let front = front_for(layout);
        // SAFETY: passed on to the caller.
        unsafe {
            let block = Self {
                start: base.add(front),
                size: layout.size(),
                front: front as u32,
                allocated_at: None,
                freed_at: None,
            };
            let watched = block.watched();
            block.fill(watched.start..0, RED);
            block.fill(block.size as isize..watched.end, RED);
            block
        }
    }

    #[inline]
    pub(crate) fn base(self) -> NonNull<u8> {
        // SAFETY: this undoes the step in `new`. It reads nothing, as the block may be gone.
        unsafe { NonNull::new_unchecked(self.start.as_ptr().wrapping_sub(self.front as usize)) }
    }

    #[inline]
    pub(crate) fn freed(self, freed_at: Option<u32>) -> Self {
        Self { freed_at, ..self }
    }

    /// Its length with the least red zones.
    #[inline]
    pub(super) fn padded_size(self) -> usize {
        self.front as usize + self.size + LEAST_ZONE
    }

    /// The bytes from `start` to the end of the heap's block.
    #[inline]
    pub(super) unsafe fn room(self) -> usize {
        // SAFETY: passed on to the caller.
        unsafe { heap::usable_size(self.base()) - self.front as usize }
    }

    /// Whether it should take on a new layout where it is.
    pub(crate) unsafe fn can_stay_for(self, new: Layout) -> bool {
        // SAFETY: passed on to the caller.
        let most = unsafe { self.room() } - LEAST_ZONE;
        front_for(new) == self.front as usize
            && self.start.addr().get().is_multiple_of(new.align())
            && (LEAST_RESIZED_IN_PLACE.max(most / 2)..=most).contains(&new.size())
    }

    /// The offsets of the block with both red zones.
    #[inline]
    unsafe fn watched(self) -> Range<isize> {
        // SAFETY: passed on to the caller.
        let end = unsafe { self.room() }.min(self.size + MOST_ZONE);
        -(MOST_ZONE.min(self.front as usize) as isize)..end as isize
    }

    #[inline]
    unsafe fn fill(self, offsets: Range<isize>, pattern: u8) {
        // SAFETY: the offsets are among the watched ones.
        unsafe { (self.start.offset(offsets.start)).write_bytes(pattern, offsets.len()) }
    }

    /// Restores a pattern, so that each write is reported once.
    #[inline]
    unsafe fn mend(self, offsets: Range<isize>, pattern: u8, kind: FaultKind) -> Option<Damage> {
        // SAFETY: the offsets are among the watched ones, and were filled.
        let bytes = unsafe {
            std::slice::from_raw_parts(self.start.offset(offsets.start).as_ptr(), offsets.len())
        };
        // All are equal if each equals the next, and `memcmp` is quick even in a debug build.
        if bytes[0] == pattern && bytes[1..] == bytes[..bytes.len() - 1] {
            return None;
        }
        let differs = |&byte: &u8| byte != pattern;
        let first = offsets.start + bytes.iter().position(differs)? as isize;
        let last = offsets.start + bytes.iter().rposition(differs)? as isize;
        // SAFETY: as above.
        unsafe { self.fill(first..last + 1, pattern) };
        Some(Damage { kind, first, last })
    }

    #[inline]
    pub(super) unsafe fn mend_red_zones(self) -> [Option<Damage>; 2] {
        // SAFETY: passed on to the caller.
        unsafe {
            let watched = self.watched();
            [
                self.mend(watched.start..0, RED, FaultKind::Underflow),
                self.mend(self.size as isize..watched.end, RED, FaultKind::Overflow),
            ]
        }
    }

    /// The program has freed it.
    #[inline]
    pub(super) unsafe fn poison(self) {
        // SAFETY: passed on to the caller.
        unsafe { self.fill(self.watched(), POISON) }
    }

    /// It has been poisoned.
    #[inline]
    pub(super) unsafe fn mend_poison(self) -> Option<Damage> {
        // SAFETY: passed on to the caller.
        unsafe { self.mend(self.watched(), POISON, FaultKind::WriteAfterFree) }
    }
}
