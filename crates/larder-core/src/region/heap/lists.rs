//! Free chunks, in lists by size, with a two-level bitmap of the lists that are not empty.

use core::hint::select_unpredictable;
use core::iter;
use core::ptr::{self, NonNull};

use super::chunk::{Chunk, GRAIN, Node};

const BITS: usize = usize::BITS as usize;
const WORDS: usize = 32;

/// How sizes map to lists: each doubling of the size is split into `1 << precision` lists.
#[derive(Clone, Copy)]
pub(in crate::region) struct Scale {
    precision: u32,
    /// Below twice this, every size has its own list.
    linear: usize,
    lists: usize,
}

impl Scale {
    /// The finest scale whose table is a small part of a block of `len` bytes.
    pub(in crate::region) const fn for_block(len: usize) -> Self {
        let precision = match len >> 16 {
            0 => 2,
            1 => 3,
            2..4 => 4,
            _ => 5,
        };
        let mut scale = Self {
            precision,
            linear: GRAIN << precision,
            lists: 0,
        };
        scale.lists = scale.list_of(len) + 1;
        scale
    }

    pub(in crate::region) const fn table_bytes(self) -> usize {
        self.lists * size_of::<*mut Node>()
    }

    #[inline(always)]
    pub(super) const fn list_of(self, size: usize) -> usize {
        let shift = (size | self.linear | 1).ilog2() - self.precision;
        (((shift - GRAIN.ilog2()) as usize) << self.precision) + (size >> shift)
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
    /// A bit for each word of `filled` that is not zero.
    summary: usize,
    filled: [usize; WORDS],
}

/// Takes a node out of its list, and returns the one after it.
///
/// # Safety
///
/// The node is listed, and `link` leads to it.
#[inline(always)]
unsafe fn unlink(node: *mut Node, link: *mut *mut Node) -> *mut Node {
    // SAFETY: passed on to the caller. With no next node, this one takes the write meant for it.
    unsafe {
        let next = (*node).next;
        link.write(next);
        (*select_unpredictable(next.is_null(), node, next)).link = link;
        next
    }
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
            summary: 0,
            filled: [0; WORDS],
        }
    }

    /// Makes a chunk free, and lists it.
    ///
    /// # Safety
    ///
    /// As for [`Chunk::make_free`].
    #[inline(always)]
    pub(super) unsafe fn insert(&mut self, chunk: Chunk, size: usize) {
        let (list, node) = (self.scale.list_of(size), chunk.node());
        // SAFETY: passed on to the caller. With no next node, this one takes the write meant for it.
        unsafe {
            chunk.make_free(size);
            let link = self.table.add(list).as_ptr();
            let next = link.replace(node);
            (*select_unpredictable(next.is_null(), node, next)).link = &raw mut (*node).next;
            node.write(Node { next, link });
        }
        self.filled[list / BITS % WORDS] |= 1 << (list % BITS);
        self.summary |= 1 << (list / BITS);
    }

    /// # Safety
    ///
    /// The chunk is listed.
    #[inline(always)]
    pub(super) unsafe fn remove(&mut self, chunk: Chunk) {
        // SAFETY: passed on to the caller.
        let (link, next) = unsafe {
            let link = (*chunk.node()).link;
            (link, unlink(chunk.node(), link))
        };
        // Only a list's first chunk is linked from the table, and the entry says which list it is.
        let list = link.addr().wrapping_sub(self.table.addr().get()) / size_of::<*mut Node>();
        self.mark_empty_if(next.is_null() & (list < self.scale.lists), list);
    }

    /// # Safety
    ///
    /// The chunk is the first of this list.
    #[inline(always)]
    pub(super) unsafe fn remove_first(&mut self, list: usize, chunk: Chunk) {
        // SAFETY: passed on to the caller.
        let next = unsafe { unlink(chunk.node(), self.head(list)) };
        self.mark_empty_if(next.is_null(), list);
    }

    /// Without a branch, which would often be mispredicted.
    #[inline(always)]
    fn mark_empty_if(&mut self, is_empty: bool, list: usize) {
        let word = list / BITS % WORDS;
        self.filled[word] ^= usize::from(is_empty) << (list % BITS);
        self.summary &= !(usize::from(self.filled[word] == 0) << word);
    }

    /// The first list from this one on that is not empty, and its first chunk.
    #[inline(always)]
    pub(super) fn first_from(&self, list: usize) -> Option<(usize, Chunk)> {
        let word = list / BITS % WORDS;
        let here = self.filled[word] & (usize::MAX << (list % BITS));
        let later = (self.summary & (!1 << word)).trailing_zeros() as usize % WORDS;
        let there = select_unpredictable(later > word, self.filled[later], 0);
        let (word, bits) = select_unpredictable(here != 0, (word, here), (later, there));
        if bits == 0 {
            return None;
        }
        let list = word * BITS + bits.trailing_zeros() as usize;
        // SAFETY: the bit says that the list exists, and has a chunk.
        let first =
            unsafe { Chunk::at(NonNull::new_unchecked(self.table.add(list).read().cast())) };
        Some((list, first))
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
            let node = NonNull::new(unsafe { link?.read() });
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
