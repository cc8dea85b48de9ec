//! The layout of a segment, and what can be found from a block's address by arithmetic.
//!
//! ```text
//! 0        1/256            1/8                                       SEGMENT
//! | header | tags ......... | tile | tile | tile | ...                      |
//! ```
//!
//! A span is a run of tiles: a page of blocks of one class, or one large block. A huge block has a
//! mapping of its own, which starts with the same [`Head`].

use std::cell::UnsafeCell;
use std::ops::{Range, RangeInclusive};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::class::Class;
use super::page::Page;
use super::tiles::Tiles;

/// The size and alignment of a segment. Where address space is short, one may be mapped in part.
pub(crate) const SEGMENT: usize = if usize::BITS >= 64 {
    64 << 20
} else {
    16 << 20
};
pub(crate) const TILE: usize = 16 << 10;
pub(super) const TILES: usize = SEGMENT / TILE;
pub(super) const HEADER: usize = SEGMENT / 256;
/// The tiles below this one are taken by the header and the tags.
pub(super) const FIRST_TILE: usize = TILES / 8;
pub(super) const MAX_SPAN_TILES: usize = TILES - FIRST_TILE;

/// Each band of tags has a byte for every `1 << shift` of the segment.
pub(super) const TAG_SHIFTS: RangeInclusive<u32> = 4..=8;

/// What lies at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Classed(Class),
    Large,
    Huge,
}

const LARGE: u8 = u8::MAX - 1;
const HUGE: u8 = u8::MAX;

/// The start of every mapping.
#[repr(C)]
pub(super) struct Head {
    /// The [`Kind`] at each tile where a block starts. A huge block may start one past the last.
    kinds: [AtomicU8; TILES + 1],
}

impl Head {
    /// The mapping that holds `block`. A block never starts its mapping, and one aligned to a
    /// segment or more starts exactly one segment into it.
    #[inline(always)]
    pub(super) fn of(block: NonNull<u8>) -> *mut Self {
        let address = |block: usize| (block - 1) & !(SEGMENT - 1);
        block.as_ptr().map_addr(address).cast()
    }

    pub(super) fn set_kind(&self, tile: usize, kind: Kind) {
        let byte = match kind {
            Kind::Classed(class) => class.index() as u8,
            Kind::Large => LARGE,
            Kind::Huge => HUGE,
        };
        self.kinds[tile].store(byte, Relaxed);
    }
}

impl Kind {
    /// # Safety
    ///
    /// `block` is a live block of the heap.
    #[inline(always)]
    pub(crate) unsafe fn of(block: NonNull<u8>) -> Self {
        let head = Head::of(block);
        let tile = (block.addr().get() - head.addr()) / TILE;
        // SAFETY: a live block keeps its mapping alive, and starts at most `SEGMENT` into it.
        let byte = unsafe { (*head).kinds.get_unchecked(tile) }.load(Relaxed);
        match Class::from_index(byte.into()) {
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
    /// For each tile of a page, how many tiles back the page starts.
    back_to_start: [AtomicU8; TILES],
    /// Guarded by the lock on the spans.
    tiles: UnsafeCell<Tiles>,
    /// The record of the span that starts at each tile.
    pages: [Page; MAX_SPAN_TILES],
}

const _: () = assert!(size_of::<Header>() <= HEADER);

/// A segment that is mapped, with its header committed.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Segment(NonNull<Header>);

impl Segment {
    /// # Safety
    ///
    /// `address` lies in a segment, which stays mapped while the result is used.
    #[inline(always)]
    pub(super) unsafe fn containing(address: NonNull<u8>) -> Self {
        let start = address.as_ptr().map_addr(|inner| inner & !(SEGMENT - 1));
        // SAFETY: no segment is mapped at address zero.
        Self(unsafe { NonNull::new_unchecked(start.cast()) })
    }

    pub(super) fn start(self) -> NonNull<u8> {
        self.0.cast()
    }

    #[inline(always)]
    fn header<'a>(self) -> &'a Header {
        // SAFETY: the header is committed, and all of its fields are cells.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    ///
    /// The caller holds the lock on the spans, and no other reference to these tiles.
    pub(super) unsafe fn tiles<'a>(self) -> &'a mut Tiles {
        // SAFETY: passed on to the caller.
        unsafe { &mut *self.header().tiles.get() }
    }

    /// Whether a block starts `offset` bytes into the segment, judging by records that may be stale.
    /// The caller holds the lock on the spans, under which a span's length is zeroed as it ends.
    pub(super) fn has_block_at(self, offset: usize) -> bool {
        let (header, tile) = (self.header(), offset / TILE);
        let kind = |tile: usize| header.head.kinds[tile].load(Relaxed);
        let length = |tile: usize| header.pages[tile - FIRST_TILE].tiles();
        let Some(class) = Class::from_index(kind(tile).into()) else {
            return offset.is_multiple_of(TILE) && length(tile) > 0;
        };
        let first = tile - usize::from(header.back_to_start[tile].load(Relaxed));
        let inside = offset - first * TILE;
        kind(first) == kind(tile)
            && length(first) > tile - first
            && inside.is_multiple_of(class.size())
            && inside / class.size() < class.blocks_per_page()
    }

    pub(super) fn address_of(self, tile: usize) -> NonNull<u8> {
        self.start()
            .map_addr(|start| start.saturating_add(tile * TILE))
    }
}

/// The first tile of a span that is in use.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Span(NonNull<u8>);

impl Span {
    /// # Safety
    ///
    /// A span starts at `start`, and stays in use while the result is.
    pub(super) unsafe fn at(start: NonNull<u8>) -> Self {
        Self(start)
    }

    /// # Safety
    ///
    /// `block` is a block of a class that has been taken from its page.
    #[inline(always)]
    pub(super) unsafe fn of_block(block: NonNull<u8>) -> Self {
        let offset = block.addr().get() % SEGMENT;
        // SAFETY: the block keeps its page in use, and the page starts that many tiles back.
        unsafe {
            let header = Segment::containing(block).header();
            let back = usize::from(header.back_to_start[offset / TILE].load(Relaxed));
            Self(block.sub(offset % TILE + back * TILE))
        }
    }

    pub(super) fn start(self) -> NonNull<u8> {
        self.0
    }

    #[inline(always)]
    pub(super) fn segment(self) -> Segment {
        // SAFETY: a span in use keeps its segment mapped.
        unsafe { Segment::containing(self.0) }
    }

    #[inline(always)]
    fn first_tile(self) -> usize {
        self.0.addr().get() % SEGMENT / TILE
    }

    pub(super) fn tiles(self) -> Range<usize> {
        self.first_tile()..self.first_tile() + self.page().tiles()
    }

    #[inline(always)]
    pub(super) fn page<'a>(self) -> &'a Page {
        let pages = &self.segment().header().pages;
        // SAFETY: spans lie between `FIRST_TILE` and `TILES`.
        unsafe { pages.get_unchecked(self.first_tile() - FIRST_TILE) }
    }

    /// Writes to the header's entries for these tiles, so that using them takes no page fault.
    pub(super) fn fault_in_records(self) {
        let header = self.segment().header();
        for tile in self.tiles() {
            let page = &header.pages[tile - FIRST_TILE];
            page.set_tiles(std::hint::black_box(page.tiles()));
            header.head.set_kind(tile, Kind::Large);
            header.back_to_start[tile].store(0, Relaxed);
        }
    }

    pub(super) fn mark_large(self) {
        (self.segment().header().head).set_kind(self.first_tile(), Kind::Large);
    }

    pub(super) fn mark_classed(self, class: Class) {
        let header = self.segment().header();
        for (back, tile) in self.tiles().enumerate() {
            header.head.set_kind(tile, Kind::Classed(class));
            header.back_to_start[tile].store(back as u8, Relaxed);
        }
    }
}
