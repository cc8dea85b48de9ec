//! Blocks too large, or too strictly aligned, for a segment. Each has a mapping of its own.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;

use super::error::HeapErrorKind;
use super::segment::{Head, Kind, SEGMENT, SLICE};
use super::spans::Spans;
use larder_sys::Os;

pub const MAX_ALIGN: usize = if usize::BITS >= 64 { 1 << 30 } else { 64 << 20 };

/// No system's address space has room for more.
const MAX_MAPPING: usize =
    (isize::MAX as usize >> if usize::BITS >= 64 { 16 } else { 0 }) - MAX_ALIGN;

/// The start of a huge block's mapping. The links are guarded by the lock on the spans.
#[repr(C)]
struct Header {
    head: Head,
    tag: AtomicU8,
    /// The length of the mapping, which the block fills from `offset` on.
    len: usize,
    offset: usize,
    /// Less than `len` when alignment leaves a gap after the header.
    committed: usize,
    previous: Option<NonNull<Header>>,
    next: Option<NonNull<Header>>,
}

const _: () = assert!(size_of::<Header>() <= SLICE);

/// # Safety
///
/// `block` is a live huge block.
unsafe fn header_of(block: NonNull<u8>) -> NonNull<Header> {
    // SAFETY: nothing is mapped at address zero.
    unsafe { NonNull::new_unchecked(Head::of(block).cast()) }
}

/// # Safety
///
/// `block` is a live huge block.
pub(crate) unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: only the block's owner changes these two fields.
    unsafe {
        let header = header_of(block).as_ptr();
        (*header).len - (*header).offset
    }
}

/// # Safety
///
/// `block` is a huge block that stays live.
pub(crate) unsafe fn tag<'a>(block: NonNull<u8>) -> &'a AtomicU8 {
    // SAFETY: a live block's header is mapped.
    unsafe { &(*header_of(block).as_ptr()).tag }
}

/// Every live huge block.
pub(crate) struct HugeList {
    first: Option<NonNull<Header>>,
}

impl HugeList {
    pub(crate) const fn new() -> Self {
        Self { first: None }
    }

    fn headers(&self) -> impl Iterator<Item = NonNull<Header>> {
        // SAFETY: listed headers are mapped.
        std::iter::successors(self.first, |header| unsafe { (*header.as_ptr()).next })
    }

    /// How far into a huge block an address lies, if it is in one.
    pub(crate) fn offset_of(&self, address: NonNull<u8>) -> Option<usize> {
        self.headers().find_map(|header| {
            // SAFETY: listed headers are mapped.
            let block = unsafe { (*header.as_ptr()).offset..(*header.as_ptr()).len };
            let offset = address.addr().get().wrapping_sub(header.addr().get());
            block.contains(&offset).then(|| offset - block.start)
        })
    }

    pub(crate) fn committed(&self) -> usize {
        // SAFETY: listed headers are mapped.
        self.headers()
            .map(|header| unsafe { (*header.as_ptr()).committed })
            .sum()
    }
}

/// A mapping that has been taken off the books. Unmapping is slow, so it is done outside the lock.
#[must_use]
pub(crate) struct Unlisted {
    start: NonNull<u8>,
    len: usize,
}

impl Unlisted {
    pub(crate) fn release(self, os: &impl Os) {
        // SAFETY: this is a whole reservation whose block has been freed.
        unsafe { os.release(self.start, self.len) }
    }
}

fn mapping_len(os: &impl Os, offset: usize, size: usize) -> Result<usize, HeapErrorKind> {
    (size.checked_add(offset))
        .and_then(|len| len.checked_next_multiple_of(os.page_size()))
        .filter(|&len| len <= MAX_MAPPING)
        .ok_or(HeapErrorKind::TooLarge)
}

impl Spans {
    /// The new block is all zeros.
    pub(crate) fn map_huge(
        &mut self,
        os: &impl Os,
        layout: Layout,
    ) -> Result<NonNull<u8>, HeapErrorKind> {
        if layout.align() > MAX_ALIGN {
            return Err(HeapErrorKind::BadAlignment);
        }
        let header_len = SLICE.max(os.page_size());
        let offset = layout.align().clamp(header_len, SEGMENT);
        let len = mapping_len(os, offset, layout.size())?;
        let committed = header_len + (len - offset);
        self.ledger.allow(committed)?;
        let skew = if layout.align() > SEGMENT { SEGMENT } else { 0 };
        let start = (os.reserve(len, layout.align().max(SEGMENT), skew))
            .ok_or(HeapErrorKind::OutOfMemory)?;
        // SAFETY: the reservation is new and ours, and zeros are a valid header.
        unsafe {
            let block = start.add(offset);
            if !(os.commit(start, header_len) && os.commit(block, len - offset)) {
                os.release(start, len);
                return Err(HeapErrorKind::OutOfMemory);
            }
            let header = start.cast::<Header>().as_mut();
            header.head.set_kind(offset / SLICE, Kind::Huge);
            (header.len, header.offset, header.committed) = (len, offset, committed);
            self.ledger.add_mapped(len);
            self.list(start.cast());
            Ok(block)
        }
    }

    /// # Safety
    ///
    /// `block` is a live huge block, which nothing uses any more.
    pub(crate) unsafe fn unmap_huge(&mut self, block: NonNull<u8>) -> Unlisted {
        // SAFETY: a live block's header is mapped and listed.
        unsafe {
            let header = header_of(block);
            self.unlist(header);
            let len = header.as_ref().len;
            self.ledger.remove_mapped(len);
            Unlisted {
                start: header.cast(),
                len,
            }
        }
    }

    /// Resizes a block without copying it, if that can be done. Its address may change.
    ///
    /// # Safety
    ///
    /// `block` is a live huge block, which the caller owns.
    pub(crate) unsafe fn resize_huge(
        &mut self,
        os: &impl Os,
        block: NonNull<u8>,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: a live block's header is mapped and listed. It is listed again wherever it ends up.
        unsafe {
            let old = header_of(block);
            let Header {
                len,
                offset,
                committed,
                ..
            } = *old.as_ref();
            let new_len = mapping_len(os, offset, new.size()).ok()?;
            let nearly_fits = (len / 2..=len).contains(&new_len).then_some(block);
            // A mapping with a gap is not wholly committed, and one that moves keeps only the
            // alignment of its offset.
            if new_len == len || committed != len || new.align() > offset {
                return nearly_fits;
            }
            self.ledger.allow(new_len.saturating_sub(len)).ok()?;
            self.unlist(old);
            let Some(start) = os.remap(old.cast(), len, new_len, SEGMENT) else {
                self.list(old);
                return nearly_fits;
            };
            let header = start.cast::<Header>().as_mut();
            (header.len, header.committed) = (new_len, new_len);
            self.ledger.remove_mapped(len.saturating_sub(new_len));
            self.ledger.add_mapped(new_len.saturating_sub(len));
            self.list(start.cast());
            Some(start.add(offset))
        }
    }

    /// # Safety
    ///
    /// The header is mapped and not listed.
    unsafe fn list(&mut self, header: NonNull<Header>) {
        let next = self.huge.first.replace(header);
        // SAFETY: the lock guards the links of every mapped header.
        let committed = unsafe {
            ((*header.as_ptr()).previous, (*header.as_ptr()).next) = (None, next);
            if let Some(next) = next {
                (*next.as_ptr()).previous = Some(header);
            }
            (*header.as_ptr()).committed
        };
        self.ledger.add_committed(committed);
        self.ledger.huge += committed;
    }

    /// # Safety
    ///
    /// The header is listed.
    unsafe fn unlist(&mut self, header: NonNull<Header>) {
        // SAFETY: the lock guards the links of every mapped header.
        unsafe {
            let Header {
                previous,
                next,
                committed,
                ..
            } = *header.as_ptr();
            match previous {
                Some(previous) => (*previous.as_ptr()).next = next,
                None => self.huge.first = next,
            }
            if let Some(next) = next {
                (*next.as_ptr()).previous = previous;
            }
            self.ledger.committed -= committed;
            self.ledger.huge -= committed;
        }
    }
}
