//! The free part of a block, and the arithmetic of taking from it.

use core::alloc::Layout;
use core::cell::Cell;
use core::hint;
use core::ptr::{self, NonNull};

use crate::{checker, poison};

/// The free bytes are those after `taken`, up to and including `last`.
///
/// Pointing one byte early makes aligning a single `or`, so bumping upward costs no more than
/// bumping downward, and the newest allocation can grow where it is.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Cursor {
    taken: Cell<*mut u8>,
    /// How far [`Self::bump`] may go. That is `last`, or `taken` while a checker must hear of each block.
    limit: Cell<*mut u8>,
    last: Cell<*mut u8>,
    is_checked: Cell<bool>,
}

/// What offsets are counted from. It points one byte early too, and may lie outside any block.
#[derive(Clone, Copy)]
pub(super) struct Origin(*mut u8);

impl Origin {
    /// The origin that puts the byte at `at` this far away.
    #[inline(always)]
    pub(super) fn before(at: *mut u8, offset: usize) -> Self {
        Self(at.wrapping_sub(1).wrapping_sub(offset))
    }

    #[inline(always)]
    pub(super) fn offset(self, from: Self) -> usize {
        self.0.addr().wrapping_sub(from.0.addr())
    }

    /// The origin that lies this much further on.
    #[inline(always)]
    pub(super) fn plus(self, offset: usize) -> Self {
        Self(self.0.wrapping_add(offset))
    }
}

/// Whether an address passes a limit. The two may have wrapped, but are at most `isize::MAX` apart:
/// no block is longer, and a `Layout` bounds its size and padding together in the same way.
#[inline(always)]
fn passes(address: usize, limit: usize) -> bool {
    (limit.wrapping_sub(address) as isize) < 0
}

impl Cursor {
    /// A cursor with no free bytes.
    pub(super) const fn new() -> Self {
        Self {
            taken: Cell::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            last: Cell::new(ptr::null_mut()),
            is_checked: Cell::new(false),
        }
    }

    /// The first free byte.
    #[inline(always)]
    pub(super) fn start(&self) -> *mut u8 {
        self.taken.get().wrapping_add(1)
    }

    /// One past the last free byte.
    #[inline(always)]
    pub(super) fn end(&self) -> *mut u8 {
        self.last.get().wrapping_add(1)
    }

    #[inline(always)]
    pub(super) fn room(&self) -> usize {
        self.last.get().addr() - self.taken.get().addr()
    }

    /// Whether the first free byte lies no later than an address.
    #[inline(always)]
    pub(super) fn starts_by(&self, address: usize) -> bool {
        self.taken.get().addr() < address
    }

    /// The origin from which the first free byte's offset is now zero.
    #[inline(always)]
    pub(super) fn here(&self) -> Origin {
        Origin(self.taken.get())
    }

    /// Frees all that was taken from the start after `origin`.
    ///
    /// # Safety
    ///
    /// Those bytes are in the cursor's block, and are not used again.
    #[inline(always)]
    pub(super) unsafe fn rewind_to(&self, origin: Origin) {
        let freed = self.offset(origin);
        // SAFETY: passed on to the caller.
        unsafe {
            self.rewind_unchecked(origin);
            if self.is_checked.get() {
                self.tell_checker(checker::forbid, self.start(), freed);
            }
        }
    }

    /// The same, but tells no checker.
    ///
    /// # Safety
    ///
    /// As for [`Self::rewind_to`].
    #[inline(always)]
    pub(super) unsafe fn rewind_unchecked(&self, origin: Origin) {
        let taken = self.taken.get().with_addr(origin.0.addr());
        let freed = self.offset(origin);
        self.taken.set(taken);
        // SAFETY: passed on to the caller.
        unsafe { poison::fill(taken.wrapping_add(1), freed) };
    }

    /// Whether a checker must hear of each change.
    #[inline(always)]
    pub(super) fn is_checked(&self) -> bool {
        self.is_checked.get()
    }

    /// Makes use of bytes that have just become free show.
    ///
    /// # Safety
    ///
    /// They are in the cursor's block, and are not used again.
    #[inline(always)]
    pub(super) unsafe fn release(&self, start: *mut u8, len: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            poison::fill(start, len);
            if self.is_checked.get() {
                self.tell_checker(checker::forbid, start, len);
            }
        }
    }

    /// # Safety
    ///
    /// As for `tell`, and the bytes are in the cursor's block.
    #[cold]
    #[inline(never)]
    unsafe fn tell_checker(&self, tell: unsafe fn(*const u8, usize), start: *mut u8, len: usize) {
        self.limit.set(self.taken.get());
        // SAFETY: passed on to the caller.
        unsafe { tell(start, len) };
    }

    /// How far the first free byte is from an origin.
    #[inline(always)]
    pub(super) fn offset(&self, origin: Origin) -> usize {
        self.here().offset(origin)
    }

    /// # Safety
    ///
    /// The bytes from `start` to `end` are free, and in one block. The caller allows them to the
    /// checker again before it gives the block up.
    pub(super) unsafe fn move_to(&self, start: *mut u8, end: *mut u8) {
        self.is_checked.set(checker::is_poisoning());
        self.taken.set(start.wrapping_sub(1));
        // SAFETY: passed on to the caller.
        unsafe {
            self.set_end(end);
            if self.is_checked.get() {
                self.tell_checker(checker::forbid, start, self.room());
            }
        }
    }

    /// # Safety
    ///
    /// By the cursor's next use, the bytes from its start to `end` are free, and in one block.
    #[inline(always)]
    pub(super) unsafe fn set_end(&self, end: *mut u8) {
        self.last.set(end.wrapping_sub(1));
        if !self.is_checked.get() {
            self.limit.set(end.wrapping_sub(1));
        }
    }

    /// Takes from the start. If this fails, [`Self::bump_slowly`] may not.
    #[inline(always)]
    pub(super) fn bump(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.bump_within(&self.limit, layout)
    }

    /// Takes from the start, also under a checker.
    pub(super) fn bump_slowly(&self, layout: Layout) -> Option<NonNull<u8>> {
        let block = self.bump_within(&self.last, layout)?;
        if self.is_checked.get() {
            // SAFETY: the block was free.
            unsafe { self.tell_checker(checker::allow, block.as_ptr(), layout.size()) };
        }
        Some(block)
    }

    #[inline(always)]
    fn bump_within(&self, limit: &Cell<*mut u8>, layout: Layout) -> Option<NonNull<u8>> {
        let mask = layout.align() - 1;
        let padded = self.taken.get().map_addr(|at| at | mask);
        let taken = padded.wrapping_add(layout.size());
        if passes(taken.addr(), limit.get().addr()) {
            // Keeping the mask alive stops the compiler from merging the load into the `or`. On
            // AMD's processors only a plain load gets the last bump's store with no delay.
            hint::cold_path();
            hint::black_box(mask);
            return None;
        }
        self.taken.set(taken);
        // SAFETY: the block was free, and no allocation holds the highest address, so it is not null.
        Some(unsafe { NonNull::new_unchecked(padded.wrapping_add(1)) })
    }

    /// Takes from the end.
    #[inline(always)]
    pub(super) fn bump_down(&self, layout: Layout) -> Option<NonNull<u8>> {
        let block = self.lower_end(layout)?;
        if self.is_checked.get() {
            // SAFETY: the block was free.
            unsafe { self.tell_checker(checker::allow, block.as_ptr(), layout.size()) };
        }
        Some(block)
    }

    #[inline(always)]
    fn lower_end(&self, layout: Layout) -> Option<NonNull<u8>> {
        let unaligned = self.end().wrapping_sub(layout.size());
        let block = unaligned.map_addr(|at| at & !(layout.align() - 1));
        if passes(self.start().addr(), block.addr()) {
            return None;
        }
        // SAFETY: the block was free, as what lies before it still is.
        unsafe {
            self.set_end(block);
            Some(NonNull::new_unchecked(block))
        }
    }

    /// Whether a block is the last that was taken from the start.
    #[inline(always)]
    pub(super) fn follows(&self, block: NonNull<u8>, size: usize) -> bool {
        block.addr().get() + size == self.start().addr()
    }

    /// Moves the end of the last block that was taken from the start.
    ///
    /// # Safety
    ///
    /// The caller owns `block`, which has layout `old` and ends at the cursor's start, in its block.
    #[inline(always)]
    pub(super) unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // The caller's pointer may be good for the old bytes only.
        let block = self.taken.get().with_addr(block.addr().get());
        let is_aligned = new.align() <= old.align() || block.addr() & (new.align() - 1) == 0;
        let end = block.wrapping_add(new.size());
        if !is_aligned || (new.size() > old.size() && passes(end.addr(), self.end().addr())) {
            return None;
        }
        // SAFETY: the old bytes are the caller's, and the new ones were free.
        unsafe {
            self.taken.set(end.wrapping_sub(1));
            if new.size() < old.size() {
                self.release(end, old.size() - new.size());
            } else if self.is_checked.get() {
                let gained = new.size() - old.size();
                self.tell_checker(checker::allow, block.add(old.size()), gained);
            }
            Some(NonNull::new_unchecked(block))
        }
    }

    /// Resizes the last block that was taken from the end, by sliding its contents.
    ///
    /// # Safety
    ///
    /// The caller owns the `old_size` bytes at the cursor's end, in the same block.
    pub(super) unsafe fn resize_down(&self, old_size: usize, new: Layout) -> Option<NonNull<u8>> {
        let old = self.end();
        // SAFETY: the old bytes are the caller's, and count as free only while they are moved.
        unsafe {
            self.set_end(old.add(old_size));
            let Some(block) = self.lower_end(new) else {
                self.set_end(old);
                return None;
            };
            let (start, kept) = (block.as_ptr(), old_size.min(new.size()));
            checker::allow(start, old.addr().saturating_sub(start.addr()));
            start.copy_from(old, kept);
            self.release(old, start.addr().saturating_sub(old.addr()));
            checker::allow(start.add(kept), new.size() - kept);
            Some(block)
        }
    }
}

#[cfg(all(test, not(larder_asan)))]
mod tests {
    use super::*;

    /// Every small case, and the edges of the address space, against arithmetic that cannot wrap.
    #[test]
    fn bumping_agrees_with_wide_arithmetic() {
        let half = isize::MAX as usize;
        let starts = (1..20)
            .chain(half - 9..half + 9)
            .chain(usize::MAX - 60..usize::MAX - 40);
        for (start, len) in starts.flat_map(|start| (0..40).map(move |len| (start, len))) {
            for align in [1, 2, 8, 32, half / 2 + 1, half + 1] {
                let sizes = (0..42).chain([half + 1 - align]);
                for layout in sizes.filter_map(|size| Layout::from_size_align(size, align).ok()) {
                    let take = |bump: fn(&Cursor, Layout) -> Option<NonNull<u8>>| {
                        let cursor = Cursor::new();
                        // SAFETY: the addresses are never used.
                        unsafe {
                            let at = ptr::without_provenance_mut;
                            cursor.move_to(at(start), at(start + len));
                        }
                        bump(&cursor, layout).map(|block| block.addr().get() as i128)
                    };
                    let (first, end) = (start as i128, (start + len) as i128);
                    let (size, align) = (layout.size() as i128, align as i128);
                    let up = (first + align - 1) / align * align;
                    let down = (end - size).div_euclid(align) * align;
                    assert_eq!(take(Cursor::bump), (up + size <= end).then_some(up));
                    assert_eq!(take(Cursor::bump_down), (down >= first).then_some(down));
                }
            }
        }
    }
}
