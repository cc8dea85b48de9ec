//! The books of huge blocks: those too large, or too strictly aligned, for a segment, and those that
//! have outgrown their place in one. Each has a mapping of its own.
//!
//! ```text
//! 0        offset                        end              len
//! | header | the block, committed ...... | room to grow   |
//! ```

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicUsize};

use larder_sys::Decommit;

use super::segment::{Head, Kind, SLICE};
use super::spans::Spans;

pub const MAX_ALIGN: usize = if usize::BITS >= 64 { 1 << 30 } else { 64 << 20 };

/// How many of the latest freed mappings are tried for a new block.
const TRIES: usize = 16;

/// A mapping serves a block that fills all but this fraction of it.
const WASTE: usize = 8;

/// The start of a huge block's mapping.
#[repr(C)]
struct Header {
    head: Head,
    tag: AtomicU8,
    wide_tag: AtomicU16,
    /// Only the mapping's owner changes it, and under the lock on the spans if it is listed.
    end: AtomicUsize,
    len: usize,
    offset: usize,
    /// Less than `offset` when alignment leaves a gap after the header.
    header_len: usize,
    /// The rest is guarded by the lock on the spans.
    freed_at: u64,
    previous: Option<Mapping>,
    next: Option<Mapping>,
}

const _: () = assert!(size_of::<Header>() <= SLICE);

/// A mapping whose header is committed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mapping(NonNull<Header>);

macro_rules! field {
    ($mapping:expr, $name:ident) => {
        (*$mapping.0.as_ptr()).$name
    };
}

impl Mapping {
    /// # Safety
    ///
    /// `start` is a new reservation of `len` bytes, of which the first `header_len` are committed.
    pub(crate) unsafe fn new(
        start: NonNull<u8>,
        len: usize,
        offset: usize,
        header_len: usize,
    ) -> Self {
        // SAFETY: zeros are a valid header.
        let header = unsafe { start.cast::<Header>().as_mut() };
        header.head.set_kind(offset / SLICE, Kind::Huge);
        (header.len, header.offset, header.header_len) = (len, offset, header_len);
        header.end = AtomicUsize::new(offset);
        Self(start.cast())
    }

    /// # Safety
    ///
    /// `block` is a huge block, which stays live while the result is used.
    pub(crate) unsafe fn of(block: NonNull<u8>) -> Self {
        // SAFETY: nothing is mapped at address zero.
        Self(unsafe { NonNull::new_unchecked(Head::of(block).cast()) })
    }

    pub(crate) fn address(self, offset: usize) -> NonNull<u8> {
        (self.0.cast()).map_addr(|start| start.saturating_add(offset))
    }

    pub(crate) fn block(self) -> NonNull<u8> {
        self.address(self.offset())
    }

    pub(crate) fn len(self) -> usize {
        // SAFETY: the header is committed, and this field never changes.
        unsafe { field!(self, len) }
    }

    pub(crate) fn offset(self) -> usize {
        // SAFETY: as above.
        unsafe { field!(self, offset) }
    }

    pub(crate) fn end(self) -> usize {
        // SAFETY: the header is committed.
        unsafe { field!(self, end).load(Relaxed) }
    }

    pub(crate) fn set_end(self, end: usize) {
        // SAFETY: the header is committed.
        unsafe { field!(self, end).store(end, Relaxed) }
    }

    pub(crate) fn usable_size(self) -> usize {
        self.end() - self.offset()
    }

    pub(crate) fn committed(self) -> usize {
        // SAFETY: the header is committed, and this field never changes.
        self.usable_size() + unsafe { field!(self, header_len) }
    }

    /// The caller holds the lock on the spans.
    pub(crate) fn freed_at(self) -> u64 {
        // SAFETY: the header is committed.
        unsafe { field!(self, freed_at) }
    }
}

/// # Safety
///
/// `block` is a huge block that stays live.
pub(crate) unsafe fn tag<'a>(block: NonNull<u8>) -> &'a AtomicU8 {
    // SAFETY: a live block's header is committed.
    unsafe { &field!(Mapping::of(block), tag) }
}

/// # Safety
///
/// As for [`tag`].
pub(crate) unsafe fn wide_tag<'a>(block: NonNull<u8>) -> &'a AtomicU16 {
    // SAFETY: a live block's header is committed.
    unsafe { &field!(Mapping::of(block), wide_tag) }
}

/// Mappings, linked through their headers under the lock on the spans.
pub(crate) struct HugeList {
    first: Option<Mapping>,
    last: Option<Mapping>,
}

impl HugeList {
    pub(crate) const fn new() -> Self {
        Self {
            first: None,
            last: None,
        }
    }

    pub(crate) fn last(&self) -> Option<Mapping> {
        self.last
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Mapping> {
        // SAFETY: listed headers are committed.
        std::iter::successors(self.first, |mapping| unsafe { field!(mapping, next) })
    }

    /// Makes `previous` and `next` neighbours, where `None` is the list's end.
    fn join(&mut self, previous: Option<Mapping>, next: Option<Mapping>) {
        // SAFETY: the headers are committed, and `&mut self` proves the lock.
        unsafe {
            match previous {
                Some(previous) => field!(previous, next) = next,
                None => self.first = next,
            }
            match next {
                Some(next) => field!(next, previous) = previous,
                None => self.last = previous,
            }
        }
    }

    fn insert(&mut self, previous: Option<Mapping>, mapping: Mapping, next: Option<Mapping>) {
        self.join(previous, Some(mapping));
        self.join(Some(mapping), next);
    }

    fn remove(&mut self, mapping: Mapping) {
        // SAFETY: as in `join`.
        unsafe { self.join(field!(mapping, previous), field!(mapping, next)) }
    }

    /// How far into a block an address lies, if it is in one.
    pub(crate) fn offset_of(&self, address: NonNull<u8>) -> Option<usize> {
        self.iter().find_map(|mapping| {
            let offset = (address.addr().get()).wrapping_sub(mapping.block().addr().get());
            (offset < mapping.usable_size()).then_some(offset)
        })
    }

    pub(crate) fn committed(&self) -> usize {
        self.iter().map(Mapping::committed).sum()
    }
}

/// A mapping is live, cached, or on no list while a thread works on it. Its memory is then pending.
impl Spans {
    pub(crate) fn list_huge(&mut self, mapping: Mapping) {
        self.huge.insert(None, mapping, self.huge.first);
        self.ledger.confirm_pending(mapping.committed());
        self.ledger.huge += mapping.committed();
        self.traffic = self.traffic.saturating_add(mapping.committed());
    }

    pub(crate) fn unlist_huge(&mut self, mapping: Mapping) {
        self.huge.remove(mapping);
        self.ledger.pending += mapping.committed();
        self.ledger.huge -= mapping.committed();
    }

    /// Keeps the mapping of a freed block, which is on no list.
    pub(crate) fn cache(&mut self, mapping: Mapping, now: u64) {
        self.retention.observe(&self.ledger, now);
        self.traffic = self.traffic.saturating_add(mapping.committed());
        // SAFETY: the header is committed, and `&mut self` proves the lock.
        unsafe { field!(mapping, freed_at) = now };
        (self.cached_huge).insert(None, mapping, self.cached_huge.first);
        self.ledger.pending -= mapping.committed();
        self.ledger.free += mapping.committed();
    }

    pub(crate) fn uncache(&mut self, mapping: Mapping) {
        self.cached_huge.remove(mapping);
        self.ledger.pending += mapping.committed();
        self.ledger.free -= mapping.committed();
    }

    /// Puts back a cached mapping that has lost its last `gone` bytes, or returns it if it is empty.
    pub(crate) fn recache(
        &mut self,
        mapping: Mapping,
        gone: usize,
        outcome: Decommit,
        now: u64,
    ) -> Option<Mapping> {
        mapping.set_end(mapping.end() - gone);
        self.ledger.pending -= gone;
        if mapping.usable_size() == 0 {
            self.forget_huge(mapping);
            return Some(mapping);
        }
        if outcome == Decommit::Failed {
            self.cache(mapping, now);
        } else {
            (self.cached_huge).insert(self.cached_huge.last, mapping, None);
            self.ledger.pending -= mapping.committed();
            self.ledger.free += mapping.committed();
        }
        None
    }

    /// Takes a mapping that is on no list off the books, for unmapping.
    pub(crate) fn forget_huge(&mut self, mapping: Mapping) {
        self.ledger.cancel_pending(mapping.committed());
        self.ledger.remove_mapped(mapping.len());
    }

    /// Takes a cached mapping that suits a block from `offset` to `end`, aligned to `align`.
    pub(crate) fn reuse_huge(
        &mut self,
        offset: usize,
        end: usize,
        align: usize,
    ) -> Option<Mapping> {
        let suits = |mapping: &Mapping| {
            mapping.offset() == offset
                && mapping.block().addr().get().is_multiple_of(align)
                && mapping.len() >= end
                && mapping.end().saturating_sub(end) <= (end - offset) / WASTE
        };
        let candidates = self.cached_huge.iter().take(TRIES).filter(suits);
        let mapping = candidates.min_by_key(|mapping| mapping.end().abs_diff(end))?;
        self.uncache(mapping);
        Some(mapping)
    }
}
