//! Free chunks, in lists by size, with a two-level bitmap of the lists that are not empty.

use core::iter;
use core::num::NonZero;
use core::ptr::{self, NonNull};

use super::chunk::{Chunk, GRAIN, Node};
use crate::region::checked::{peek, poke};

const BITS: usize = usize::BITS as usize;
const WORDS: usize = 32;
const FINEST: u32 = 5;

/// How sizes map to lists: each doubling of the size is split into `1 << precision` lists.
#[derive(Clone, Copy)]
pub(in crate::region) struct Scale {
    precision: u32,
    per_doubling: usize,
    /// Below twice this, every size has its own list.
    linear: NonZero<usize>,
    lists: usize,
}

impl Scale {
    /// The finest scale whose table is a small part of a block of `len` bytes.
    pub(in crate::region) const fn for_block(len: usize) -> Self {
        let precision = match len >> 16 {
            0 => 2,
            1 => 3,
            2..4 => 4,
            _ => FINEST,
        };
        let mut scale = Self {
            precision,
            per_doubling: 1 << precision,
            linear: NonZero::new(GRAIN << precision).unwrap(),
            lists: 0,
        };
        scale.lists = scale.list_of(len) + 1;
        scale
    }

    pub(super) const fn table_bytes(self) -> usize {
        self.lists * size_of::<*mut Node>()
    }

    pub(super) const fn is_finest(self) -> bool {
        self.precision == FINEST
    }

    /// Whether all of a list's chunks have one size.
    pub(super) fn is_exact(self, list: usize) -> bool {
        list < 2 << self.precision
    }

    /// For the finest scale: the least size of a large hole, and the least summary of lists with one.
    /// That size starts a word of the bitmap, and lies between a 512th and a 128th of the block.
    pub(super) fn large(self) -> [usize; 2] {
        let word = (self.lists - 1).saturating_sub(7 << FINEST) / BITS;
        let doublings = (word * BITS) >> FINEST;
        [((GRAIN << FINEST) / 2) << doublings, 1 << word]
    }

    #[inline(always)]
    pub(super) const fn list_of(self, size: usize) -> usize {
        let shift = (size | self.linear.get()).ilog2() - self.precision;
        (shift - GRAIN.ilog2()) as usize * self.per_doubling + (size >> shift)
    }

    /// The first list whose every chunk has at least this size.
    #[inline(always)]
    pub(super) fn list_above(self, size: usize) -> usize {
        self.list_of(size - 1) + 1
    }
}

const _: () = assert!(Scale::for_block(usize::MAX).lists < WORDS * BITS);

pub(super) struct Lists {
    /// Has `scale.lists` entries, enough for the largest chunk there can be.
    table: NonNull<*mut Node>,
    pub(super) scale: Scale,
    /// A request above this found no chunk, and none as large has been listed since.
    pub(super) ceiling: usize,
    /// A bit for each word of `filled` that is not zero.
    summary: usize,
    filled: [usize; WORDS],
}

impl Lists {
    /// # Safety
    ///
    /// The lists alone use the scale's `table_bytes` at `table`, for as long as they live.
    pub(super) unsafe fn new(table: NonNull<*mut Node>, scale: Scale) -> Self {
        for list in 0..scale.lists {
            // SAFETY: passed on to the caller.
            unsafe { table.add(list).write(ptr::null_mut()) };
        }
        Self {
            table,
            scale,
            ceiling: 0,
            summary: 0,
            filled: [0; WORDS],
        }
    }

    /// Hands every chunk to empty lists whose scale reaches further, and becomes those.
    pub(super) fn move_to(&mut self, mut new: Self) {
        let is_alike = self.scale.precision == new.scale.precision;
        let mut next = 0;
        while let Some((list, first)) = self.first_from(next) {
            // SAFETY: a whole list keeps its number, and a single chunk leaves one list for another.
            unsafe {
                if is_alike {
                    new.head(list).write(first.node());
                    poke(&raw mut (*first.node()).link, new.head(list));
                    (new.summary, new.filled, next) = (self.summary, self.filled, list + 1);
                } else {
                    self.remove_first(list, first);
                    new.insert(first, first.size());
                }
            }
        }
        new.ceiling = usize::MAX;
        *self = new;
    }

    #[inline(always)]
    pub(super) fn summary(&self) -> usize {
        self.summary
    }

    /// # Safety
    ///
    /// The chunk is free, has this size, and is in no list.
    #[inline(always)]
    pub(super) unsafe fn insert(&mut self, chunk: Chunk, size: usize) {
        let (list, node) = (self.scale.list_of(size), chunk.node());
        self.ceiling = self.ceiling.max(size);
        // SAFETY: passed on to the caller.
        unsafe {
            let link = self.head(list);
            let next = link.replace(node);
            poke(node, Node { next, link });
            if next.is_null() {
                self.filled[list / BITS % WORDS] |= 1 << (list % BITS);
                self.summary |= 1 << (list / BITS % BITS);
            } else {
                poke(&raw mut (*next).link, &raw mut (*node).next);
            }
        }
    }

    /// # Safety
    ///
    /// The chunk is listed.
    #[inline(always)]
    pub(super) unsafe fn remove(&mut self, chunk: Chunk) {
        // SAFETY: passed on to the caller.
        unsafe {
            let Node { next, link } = peek(chunk.node());
            poke(link, next);
            // Only a list's first chunk is linked from the table, and the entry says which list it is.
            let list = link.addr().wrapping_sub(self.table.addr().get()) / size_of::<*mut Node>();
            if !next.is_null() {
                poke(&raw mut (*next).link, link);
            } else if list < self.scale.lists {
                self.mark_empty(list);
            }
        }
    }

    /// # Safety
    ///
    /// The chunk is the first of this list.
    #[inline(always)]
    pub(super) unsafe fn remove_first(&mut self, list: usize, chunk: Chunk) {
        // SAFETY: passed on to the caller.
        unsafe {
            let (next, link) = (peek(&raw const (*chunk.node()).next), self.head(list));
            poke(link, next);
            if next.is_null() {
                self.mark_empty(list);
            } else {
                poke(&raw mut (*next).link, link);
            }
        }
    }

    #[inline(always)]
    fn mark_empty(&mut self, list: usize) {
        let word = list / BITS % WORDS;
        self.filled[word] ^= 1 << (list % BITS);
        if self.filled[word] == 0 {
            self.summary ^= 1 << word;
        }
    }

    /// The bits of this list and of the later ones in its word.
    #[inline(always)]
    fn bits_from(&self, list: usize) -> usize {
        self.filled[list / BITS % WORDS] >> (list % BITS)
    }

    /// The first list among some of [`Self::bits_from`] a list, or else in a later word.
    #[inline(always)]
    fn first_among(&self, bits: usize, from: usize) -> Option<(usize, Chunk)> {
        let list = if bits != 0 {
            from + bits.trailing_zeros() as usize
        } else {
            let later = NonZero::new(self.summary & (!1 << (from / BITS % WORDS)))?;
            let word = later.trailing_zeros() as usize % WORDS;
            word * BITS + NonZero::new(self.filled[word])?.trailing_zeros() as usize
        };
        // SAFETY: its bit is set.
        Some((list, unsafe { self.first_of(list) }))
    }

    /// # Safety
    ///
    /// The bitmap says that the list has a chunk.
    #[inline(always)]
    unsafe fn first_of(&self, list: usize) -> Chunk {
        // SAFETY: passed on to the caller. Nodes lie at their chunks' addresses.
        unsafe { Chunk::at(NonNull::new_unchecked(self.head(list).read().cast())) }
    }

    /// The first list from this one on that is not empty, and its first chunk.
    #[inline(always)]
    pub(super) fn first_from(&self, list: usize) -> Option<(usize, Chunk)> {
        self.first_among(self.bits_from(list), list)
    }

    /// As [`Self::first_from`], for a chunk of at least `size`.
    #[inline(always)]
    pub(super) fn closest(&self, size: usize) -> Option<(usize, Chunk)> {
        let list = self.scale.list_of(size);
        let mut bits = self.bits_from(list);
        // The size's own list may hold smaller chunks too, but its first is the closest fit to try.
        if bits & 1 != 0 {
            // SAFETY: its bit is set.
            let first = unsafe { self.first_of(list) };
            if first.size() >= size {
                return Some((list, first));
            }
            bits -= 1;
        }
        self.first_among(bits, list)
    }

    /// # Safety
    ///
    /// The chunk is listed.
    pub(super) unsafe fn after(chunk: Chunk) -> Option<Chunk> {
        // SAFETY: passed on to the caller. Nodes lie at their chunks' addresses.
        unsafe {
            NonNull::new(peek(&raw const (*chunk.node()).next)).map(|node| Chunk::at(node.cast()))
        }
    }

    pub(super) fn last(&self) -> Option<usize> {
        let word = self.summary.checked_ilog2()? as usize;
        Some(word * BITS + self.filled[word].ilog2() as usize)
    }

    /// The lists that the bitmap says are not empty, from this one on.
    pub(super) fn filled_from(&self, list: usize) -> impl Iterator<Item = usize> {
        let from = |list| self.first_from(list).map(|(list, _)| list);
        iter::successors(from(list), move |list| from(list + 1))
    }

    #[inline(always)]
    pub(super) fn head(&self, list: usize) -> *mut *mut Node {
        self.table.as_ptr().wrapping_add(list)
    }

    /// A list's chunks. A node is read only when the one after it is asked for.
    pub(super) fn chunks(&self, list: usize) -> impl Iterator<Item = Chunk> {
        let mut link = (list < self.scale.lists).then(|| self.head(list));
        iter::from_fn(move || {
            // SAFETY: it is an entry of the table, or the start of a listed chunk's node.
            let node = NonNull::new(unsafe { peek(link?) });
            link = node.map(|node| node.as_ptr().cast());
            // SAFETY: nodes lie at their chunks' addresses.
            node.map(|node| unsafe { Chunk::at(node.cast()) })
        })
    }

    /// Whether the bitmap says which lists are empty.
    pub(super) fn is_bitmap_right(&self) -> bool {
        let is_filled = |list: usize| self.filled[list / BITS] >> (list % BITS) & 1 != 0;
        (0..WORDS * BITS).all(|list| is_filled(list) == self.chunks(list).next().is_some())
            && (0..WORDS).all(|word| (self.summary >> word & 1 != 0) == (self.filled[word] != 0))
    }
}
