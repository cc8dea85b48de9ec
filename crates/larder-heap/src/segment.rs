//! The layout of a segment, and what can be found from a block's address by arithmetic.
//!
//! ```text
//! 0        1/256            1/8                                       SEGMENT
//! | header | tags ......... | slice | slice | slice | ...                      |
//! ```
//!
//! A span is a run of slices: a page of blocks of one class, or one large block. A huge block has a
//! mapping of its own, which starts with the same [`Head`].

use std::cell::UnsafeCell;
use std::ops::{Range, RangeInclusive};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU16, AtomicUsize};

use larder_sys::HUGE_PAGE;

use super::class::Class;
use super::fused::Place;
use super::page::Page;
use super::slices::{POOLS, Slices};

/// The size and alignment of a segment. Where address space is short, one may be mapped in part.
pub const SEGMENT: usize = if larder_sys::ARE_ADDRESSES_SCARCE {
    16 << 20
} else {
    64 << 20
};
pub const SLICE: usize = 16 << 10;
pub(crate) const SLICES: usize = SEGMENT / SLICE;
pub(crate) const HEADER: usize = SEGMENT / 256;
/// The slices below this one are taken by the header and the tags.
pub(crate) const FIRST_SLICE: usize = SLICES / 8;
pub(crate) const MAX_SPAN_SLICES: usize = SLICES - FIRST_SLICE;
pub(crate) const HUGE_PAGE_SLICES: usize = HUGE_PAGE / SLICE;

/// Each band of tags has a byte for every `1 << shift` of the segment.
pub(crate) const TAG_SHIFTS: RangeInclusive<u32> = 4..=8;

/// What lies at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Classed(Class),
    Large,
    Huge,
}

const LARGE: u8 = Class::NO_CODE;
const HUGE: u8 = u8::MAX;

/// The start of every mapping.
#[repr(C)]
pub(crate) struct Head {
    /// The [`Kind`] at each slice where a block starts. A huge block may start one past the last.
    kinds: [AtomicU8; SLICES + 1],
}

impl Head {
    /// The mapping that holds `block`. A block never starts its mapping, and one aligned to a
    /// segment or more starts exactly one segment into it.
    #[inline(always)]
    pub(crate) fn of(block: NonNull<u8>) -> *mut Self {
        let address = |block: usize| (block - 1) & !(SEGMENT - 1);
        block.as_ptr().map_addr(address).cast()
    }

    pub(crate) fn set_kind(&self, slice: usize, kind: Kind) {
        let byte = match kind {
            Kind::Classed(class) => class.code(),
            Kind::Large => LARGE,
            Kind::Huge => HUGE,
        };
        self.kinds[slice].store(byte, Relaxed);
    }
}

impl Kind {
    /// # Safety
    ///
    /// `block` is a live block of the heap.
    #[inline(always)]
    pub unsafe fn of(block: NonNull<u8>) -> Self {
        let head = Head::of(block);
        let slice = (block.addr().get() - head.addr()) / SLICE;
        // SAFETY: a live block keeps its mapping alive, and starts at most `SEGMENT` into it.
        let byte = unsafe { (*head).kinds.get_unchecked(slice) }.load(Relaxed);
        match Class::from_code(byte) {
            Some(class) => Self::Classed(class),
            None if byte == LARGE => Self::Large,
            None => Self::Huge,
        }
    }
}

/// A segment's header. All zeros is a valid value.
#[repr(C)]
struct Header {
    head: Head,
    /// For each slice of a page, how many slices back the page starts.
    back_to_start: [AtomicU8; SLICES],
    /// The length of the span that starts at each slice, or zero.
    lengths: [AtomicU16; SLICES],
    /// The slices below this one are open: see [`larder_sys::Os::open`].
    opened: AtomicUsize,
    /// The wide tags of the smallest blocks, once one has needed them.
    wide_tags: AtomicPtr<AtomicU16>,
    /// Guarded by the lock on the spans.
    slices: UnsafeCell<Slices>,
    /// The record of the page that starts at each slice. Where none does, it may hold [`Links`].
    pages: UnsafeCell<[Page; MAX_SPAN_SLICES]>,
}

/// The neighbours of a free run or a cached span in its list, by the addresses of their first slices.
#[derive(Clone, Copy, Default)]
pub(crate) struct Links {
    pub(crate) previous: Option<NonNull<u8>>,
    pub(crate) next: Option<NonNull<u8>>,
}

const _: () = assert!(size_of::<[Links; POOLS]>() <= size_of::<Page>());
const _: () = assert!(size_of::<Header>() <= HEADER);

/// A segment that is mapped, with its header committed.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Segment(NonNull<Header>);

impl Segment {
    /// # Safety
    ///
    /// `address` lies in a segment, which stays mapped while the result is used.
    #[inline(always)]
    pub(crate) unsafe fn containing(address: NonNull<u8>) -> Self {
        let start = address.as_ptr().map_addr(|inner| inner & !(SEGMENT - 1));
        // SAFETY: no segment is mapped at address zero.
        Self(unsafe { NonNull::new_unchecked(start.cast()) })
    }

    pub(crate) fn start(self) -> NonNull<u8> {
        self.0.cast()
    }

    #[inline(always)]
    fn header<'a>(self) -> &'a Header {
        // SAFETY: the header is committed, and all of its fields are cells.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    ///
    /// The caller holds the lock on the spans, and no other reference to these slices.
    pub(crate) unsafe fn slices<'a>(self) -> &'a mut Slices {
        // SAFETY: passed on to the caller.
        unsafe { &mut *self.header().slices.get() }
    }

    /// The code of the class at a place in a listed segment, or [`Class::NO_CODE`].
    ///
    /// # Safety
    ///
    /// `place` is that of `address`, whose segment stays mapped during the call.
    #[inline(always)]
    pub(crate) unsafe fn code_at(address: NonNull<u8>, place: &Place) -> u8 {
        let head = address.as_ptr().with_addr(place.last - (SEGMENT - 1));
        // SAFETY: passed on to the caller. A kind does not change while a block lives there.
        unsafe {
            *(*head.cast::<Head>())
                .kinds
                .get_unchecked(place.slice)
                .as_ptr()
        }
    }

    /// Whether a block starts `offset` bytes into the segment, judging by records that may be stale.
    /// The caller holds the lock on the spans, under which a span's length is zeroed as it ends.
    pub(crate) fn has_block_at(self, offset: usize) -> bool {
        let (header, slice) = (self.header(), offset / SLICE);
        let kind = |slice: usize| header.head.kinds[slice].load(Relaxed);
        let length = |slice: usize| usize::from(header.lengths[slice].load(Relaxed));
        let Some(class) = Class::from_code(kind(slice)) else {
            return offset.is_multiple_of(SLICE) && length(slice) > 0;
        };
        let first = slice - usize::from(header.back_to_start[slice].load(Relaxed));
        let inside = offset - first * SLICE;
        kind(first) == kind(slice)
            && length(first) > slice - first
            && inside.is_multiple_of(class.size())
            && inside / class.size() < class.blocks_per_page()
    }

    /// The length of the span that starts at a slice, or zero, and whether it is a page. The caller
    /// holds the lock on the spans.
    pub(crate) fn span_at(self, slice: usize) -> (usize, bool) {
        let header = self.header();
        let class = Class::from_code(header.head.kinds[slice].load(Relaxed));
        (header.lengths[slice].load(Relaxed).into(), class.is_some())
    }

    pub(crate) fn opened<'a>(self) -> &'a AtomicUsize {
        &self.header().opened
    }

    pub(crate) fn wide_tags<'a>(self) -> &'a AtomicPtr<AtomicU16> {
        &self.header().wide_tags
    }

    /// The links in the record of `slice`, a pair for each pool. They are left zeroed after use.
    ///
    /// # Safety
    ///
    /// No page starts at the slice, which is the caller's or free under the caller's lock.
    #[inline(always)]
    pub(crate) unsafe fn links<'a>(self, slice: usize) -> &'a mut [Links; POOLS] {
        // SAFETY: passed on to the caller; any bytes are valid links.
        unsafe { &mut *self.record(slice).cast() }
    }

    #[inline(always)]
    fn record(self, slice: usize) -> *mut Page {
        debug_assert!((FIRST_SLICE..SLICES).contains(&slice));
        let pages = self.header().pages.get().cast::<Page>();
        pages.wrapping_add(slice - FIRST_SLICE)
    }

    pub(crate) fn address_of(self, slice: usize) -> NonNull<u8> {
        self.start()
            .map_addr(|start| start.saturating_add(slice * SLICE))
    }
}

/// Which slice of its segment an address lies in.
#[inline(always)]
pub(crate) fn slice_of(address: NonNull<u8>) -> usize {
    address.addr().get() % SEGMENT / SLICE
}

/// The first slice of a span that is in use.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Span(NonNull<u8>);

impl Span {
    /// # Safety
    ///
    /// A span starts at `start`, and stays in use while the result is.
    pub(crate) unsafe fn at(start: NonNull<u8>) -> Self {
        Self(start)
    }

    /// # Safety
    ///
    /// `block` is a block of a class that has been taken from its page.
    #[inline(always)]
    pub(crate) unsafe fn of_block(block: NonNull<u8>) -> Self {
        let offset = block.addr().get() % SEGMENT;
        // SAFETY: the block keeps its page in use, and the page starts that many slices back.
        unsafe {
            let header = Segment::containing(block).header();
            let back = usize::from(header.back_to_start[offset / SLICE].load(Relaxed));
            Self(block.sub(offset % SLICE + back * SLICE))
        }
    }

    pub(crate) fn start(self) -> NonNull<u8> {
        self.0
    }

    #[inline(always)]
    pub(crate) fn segment(self) -> Segment {
        // SAFETY: a span in use keeps its segment mapped.
        unsafe { Segment::containing(self.0) }
    }

    #[inline(always)]
    pub(crate) fn first_slice(self) -> usize {
        slice_of(self.0)
    }

    #[inline(always)]
    pub(crate) fn slices(self) -> Range<usize> {
        let length = self.segment().header().lengths[self.first_slice()].load(Relaxed);
        self.first_slice()..self.first_slice() + usize::from(length)
    }

    pub(crate) fn set_length(self, slices: usize) {
        self.segment().header().lengths[self.first_slice()].store(slices as u16, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn page<'a>(self) -> &'a Page {
        // SAFETY: spans lie between `FIRST_SLICE` and `SLICES`, and a page's fields are cells.
        unsafe { &*self.segment().record(self.first_slice()) }
    }

    /// Writes to the header's entries for these slices, so that using them takes no page fault.
    ///
    /// # Safety
    ///
    /// The span is the caller's alone, and is not a page.
    pub(crate) unsafe fn fault_in_records(self) {
        let (header, slices) = (self.segment().header(), self.slices());
        for slice in slices.clone() {
            // SAFETY: passed on to the caller.
            *unsafe { self.segment().links(slice) } = Default::default();
            header.head.set_kind(slice, Kind::Large);
            header.back_to_start[slice].store(0, Relaxed);
            header.lengths[slice].store(0, Relaxed);
        }
        self.set_length(slices.len());
    }

    pub(crate) fn mark_large(self) {
        (self.segment().header().head).set_kind(self.first_slice(), Kind::Large);
    }

    pub(crate) fn mark_classed(self, class: Class) {
        let header = self.segment().header();
        for (back, slice) in self.slices().enumerate() {
            header.head.set_kind(slice, Kind::Classed(class));
            header.back_to_start[slice].store(back as u8, Relaxed);
        }
    }
}
