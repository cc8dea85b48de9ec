//! Allocations that change size: for collections, iterators and formatting.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;
use core::{fmt, slice};

use super::{Arena, ArenaError, ArenaErrorKind};

/// Resizes in place if it can, and moves the block otherwise.
///
/// # Safety
///
/// `block` is the arena's and has layout `old`. On success only the result may be used.
#[inline(always)]
pub(crate) unsafe fn resize<'a>(
    arena: impl Arena<'a>,
    block: NonNull<u8>,
    old: Layout,
    new: Layout,
) -> Result<NonNull<u8>, ArenaError> {
    // SAFETY: passed on to the caller.
    if let Some(resized) = unsafe { arena.resize_newest(block, old, new) } {
        return Ok(resized);
    }
    if new.size() <= old.size() && block.addr().get() & (new.align() - 1) == 0 {
        return Ok(block);
    }
    let moved = arena.try_alloc_layout(new)?;
    // SAFETY: the blocks are distinct, and both are this long.
    unsafe { copy(block, moved, old.size().min(new.size())) };
    Ok(moved)
}

/// Short lists are the usual ones, and two overlapping moves beat a call for those.
///
/// # Safety
///
/// As for `copy_nonoverlapping`.
#[inline(always)]
unsafe fn copy(from: NonNull<u8>, to: NonNull<u8>, len: usize) {
    // SAFETY: passed on to the caller, and every part lies within `len`.
    unsafe {
        let both_ends = |part: usize| {
            from.copy_to_nonoverlapping(to, part);
            (from.add(len - part)).copy_to_nonoverlapping(to.add(len - part), part);
        };
        match len {
            16..=32 => both_ends(16),
            33..=64 => both_ends(32),
            _ => from.copy_to_nonoverlapping(to, len),
        }
    }
}

/// A slice of unknown length in the making. Its values are never dropped; if it is not finished, its
/// memory is given back where that is possible.
pub(super) struct Gather<'a, T, A: Arena<'a>> {
    arena: A,
    start: NonNull<T>,
    len: usize,
    capacity: usize,
    lifetime: PhantomData<&'a mut T>,
}

impl<'a, T, A: Arena<'a>> Gather<'a, T, A> {
    #[inline]
    pub(super) fn new(arena: A) -> Self {
        Self {
            arena,
            start: NonNull::dangling(),
            len: 0,
            capacity: 0,
            lifetime: PhantomData,
        }
    }

    #[inline]
    fn layout(&self) -> Layout {
        // SAFETY: the memory was allocated with this layout.
        unsafe { Layout::array::<T>(self.capacity).unwrap_unchecked() }
    }

    #[inline]
    pub(super) fn reserve(&mut self, more: usize) -> Result<(), ArenaError> {
        if more <= self.capacity - self.len {
            return Ok(());
        }
        let too_many = |len| ArenaError::too_many::<T>(len, self.arena.room());
        let needed = (self.len.checked_add(more)).ok_or_else(|| too_many(usize::MAX))?;
        let exact = Layout::array::<T>(needed).map_err(|_| too_many(needed))?;
        (self.start, self.capacity) = self.grown(needed, exact)?;
        Ok(())
    }

    /// Doubles, unless that would cost a move or a refusal which the exact size avoids.
    #[inline]
    fn grown(&self, needed: usize, exact: Layout) -> Result<(NonNull<T>, usize), ArenaError> {
        let (arena, start, old) = (self.arena, self.start.cast(), self.layout());
        if self.capacity == 0 {
            return Ok((arena.try_alloc_layout(exact)?.cast(), needed));
        }
        let doubled = needed.max(self.capacity.saturating_mul(2));
        let ample = Layout::array::<T>(doubled).map_or((needed, exact), |ample| (doubled, ample));
        // SAFETY: the block is the arena's, and is replaced by the first result.
        unsafe {
            for (capacity, new) in [ample, (needed, exact)] {
                if let Some(block) = arena.resize_newest(start, old, new) {
                    return Ok((block.cast(), capacity));
                }
            }
            match resize(arena, start, old, ample.1) {
                Ok(block) => Ok((block.cast(), ample.0)),
                Err(error) if ample.0 == needed => Err(error),
                Err(_) => Ok((resize(arena, start, old, exact)?.cast(), needed)),
            }
        }
    }

    #[inline]
    pub(super) fn push(&mut self, value: T) -> Result<(), ArenaError> {
        self.reserve(1)?;
        // SAFETY: there is room for one more.
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
        Ok(())
    }

    #[inline]
    pub(super) fn finish(self) -> &'a mut [T] {
        let this = ManuallyDrop::new(self);
        // SAFETY: `len` values are initialised, in memory that the arena keeps for `'a`.
        unsafe {
            let mut start = this.start;
            if this.len < this.capacity {
                let exact = Layout::array::<T>(this.len).unwrap_unchecked();
                let shrunk = this.arena.resize_newest(start.cast(), this.layout(), exact);
                start = shrunk.map_or(start, NonNull::cast);
            }
            slice::from_raw_parts_mut(start.as_ptr(), this.len)
        }
    }
}

impl<'a, T, A: Arena<'a>> Drop for Gather<'a, T, A> {
    fn drop(&mut self) {
        if self.capacity > 0 {
            // SAFETY: the block is the arena's, and is not used again.
            unsafe { self.arena.deallocate(self.start.cast(), self.layout()) };
        }
    }
}

struct Text<'a, A: Arena<'a>> {
    bytes: Gather<'a, u8, A>,
    refusal: Option<ArenaError>,
}

impl<'a, A: Arena<'a>> fmt::Write for Text<'a, A> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let bytes = &mut self.bytes;
        if let Err(refusal) = bytes.reserve(text.len()) {
            self.refusal = Some(refusal);
            return Err(fmt::Error);
        }
        // SAFETY: there is room for the text.
        unsafe {
            let end = bytes.start.add(bytes.len).as_ptr();
            end.copy_from_nonoverlapping(text.as_ptr(), text.len());
        }
        bytes.len += text.len();
        Ok(())
    }
}

pub(super) fn format<'a>(
    arena: impl Arena<'a>,
    arguments: fmt::Arguments<'_>,
) -> Result<&'a mut str, ArenaError> {
    let mut text = Text {
        bytes: Gather::new(arena),
        refusal: None,
    };
    // A refusal counts even if the formatting code swallowed it.
    match (fmt::write(&mut text, arguments), text.refusal) {
        (_, Some(refusal)) => Err(refusal),
        // SAFETY: only whole strings were appended.
        (Ok(()), None) => Ok(unsafe { str::from_utf8_unchecked_mut(text.bytes.finish()) }),
        (Err(fmt::Error), None) => {
            let written = Layout::array::<u8>(text.bytes.len).unwrap_or(text.bytes.layout());
            Err(ArenaError::new(
                ArenaErrorKind::Format,
                written,
                arena.room(),
            ))
        }
    }
}
