//! Quick lists: freed chunks that wait, unmerged, for another request of exactly their size.
//!
//! Each small size has a list. Larger sizes share a few, and one claims a list by being freed twice
//! running. A waiting chunk keeps its neighbours apart. So the lists drain in a burst of frees, as when
//! a level is unloaded, and while the region is over three quarters full.

use core::iter;
use core::ptr::NonNull;

use super::checked::{peek, poke};
use super::heap::{Chunk, GRAIN};
use crate::CheckError;

/// The most lists for one size each: up to the chunk that holds 4 KiB.
const OWN_LISTS: usize = 4096 / GRAIN + 2;
const SHARED_LISTS: usize = 64;
/// How many lists one bit stands for.
const GROUP: usize = 128 / GRAIN;
/// The most that a list holds.
const MOST_CHUNKS: usize = 32;
const MOST_BYTES_IN_OWN: usize = 32 << 10;

type Link = Option<Chunk>;

pub(super) struct QuickLists {
    /// Chunks below this size have their own list.
    limit: usize,
    /// Each list's chunks, linked through their first words.
    heads: NonNull<Link>,
    /// How many more each list takes.
    room: NonNull<u8>,
    /// The size that each shared list is for, if there are any.
    claims: Option<NonNull<[usize; SHARED_LISTS]>>,
    /// A bit for each group of lists that may have a chunk.
    undrained: u64,
    /// Each free adds its size and `weight` to this, and each allocation halves it.
    burst: usize,
    weight: usize,
    /// The lists are open while the burst and the bytes in use are below these.
    most_burst: usize,
    most_used: usize,
}

/// The own and the shared lists. A region of less than 256 KiB has none, and one of 4 MiB has all.
const fn lists_for(len: usize) -> (usize, usize) {
    match len >> 10 {
        ..256 => (0, 0),
        4096.. => (OWN_LISTS, SHARED_LISTS),
        largest => (largest / GRAIN + 2, 0),
    }
}

/// Eight lists for each doubling, so that powers of two never meet.
#[inline(always)]
fn shared_for(size: usize) -> usize {
    let shift = (size | 8).ilog2() as usize - 3;
    (shift * 8 + (size >> shift)) % SHARED_LISTS
}

impl QuickLists {
    pub(super) const fn table_bytes(len: usize) -> usize {
        let (own, shared) = lists_for(len);
        shared * size_of::<usize>() + (own + shared) * (size_of::<Link>() + 1)
    }

    /// The lists for a block of `len` bytes.
    ///
    /// # Safety
    ///
    /// They alone use [`Self::table_bytes`] at `table`, which is aligned for a word.
    pub(super) unsafe fn new(table: NonNull<u8>, len: usize) -> Self {
        let ((own, shared), weight) = (lists_for(len), len / 1024);
        // SAFETY: passed on to the caller. Zeros are empty lists.
        let (heads, room) = unsafe {
            table.write_bytes(0, Self::table_bytes(len));
            let heads = table.cast::<usize>().add(shared).cast::<Link>();
            let room = heads.add(own + shared).cast::<u8>();
            for list in 1..own {
                let chunks = MOST_BYTES_IN_OWN.min(weight) / (list * GRAIN);
                room.add(list).write(chunks.clamp(1, MOST_CHUNKS) as u8);
            }
            (heads, room)
        };
        Self {
            limit: own * GRAIN,
            heads,
            room,
            claims: (shared > 0).then(|| table.cast()),
            undrained: 0,
            burst: 0,
            weight,
            most_burst: len / 16,
            most_used: len / 4 * 3,
        }
    }

    /// Makes the lists stay open for longer, in a region that has gained this many bytes.
    pub(super) fn allow_for(&mut self, added: usize) {
        if self.limit > 0 {
            self.most_used += added / 4 * 3;
        }
    }

    fn lists(&self) -> usize {
        self.limit / GRAIN + self.claims.map_or(0, |_| SHARED_LISTS)
    }

    /// The list that holds chunks of a size, which is below [`Self::lists`].
    #[inline(always)]
    fn list_for(&self, size: usize) -> Option<usize> {
        if size < self.limit {
            return Some(size / GRAIN);
        }
        // SAFETY: the table is initialised, and is the lists' alone.
        let claims = unsafe { self.claims?.as_ref() };
        (claims[shared_for(size)] == size).then(|| OWN_LISTS + shared_for(size))
    }

    /// For each request to the heap: the latest chunk of its size, if that has the alignment.
    #[inline(always)]
    pub(super) fn take(&mut self, size: usize, align: usize) -> Link {
        self.burst /= 2;
        if self.is_drained() {
            return None;
        }
        let list = self.list_for(size)?;
        // SAFETY: the list exists, and its head leads to the chunk.
        unsafe {
            let (head, chunk) = (self.heads.add(list), self.heads.add(list).read()?);
            (align <= GRAIN || chunk.address().addr().get() & (align - 1) == 0)
                .then(|| self.unlink(list, head, chunk))
        }
    }

    /// # Safety
    ///
    /// The link leads to the chunk, in this list.
    #[inline(always)]
    unsafe fn unlink(&mut self, list: usize, link: NonNull<Link>, chunk: Chunk) -> Chunk {
        // SAFETY: passed on to the caller.
        unsafe {
            poke(link.as_ptr(), peek(chunk.address().cast().as_ptr()));
            *self.room.add(list).as_ptr() += 1;
            chunk.toggle_waiting();
        }
        chunk
    }

    /// For each free in the heap: says whether the lists are open. If not, they should drain.
    #[inline(always)]
    pub(super) fn note_free(&mut self, size: usize, used: usize) -> bool {
        self.burst = self.burst.wrapping_add(size + self.weight);
        self.burst < self.most_burst && used < self.most_used
    }

    /// Whether many requests have come with no free among them, in a region with room to spare.
    #[inline(always)]
    pub(super) fn is_in_run(&self, used: usize) -> bool {
        self.burst == 0 && used < self.most_used
    }

    /// Fails if the size has no list, or that is full.
    ///
    /// # Safety
    ///
    /// The chunk is used and has this size, and on success the caller gives it up.
    #[inline(always)]
    pub(super) unsafe fn push(&mut self, chunk: Chunk, size: usize) -> bool {
        let Some(list) = self.list_for(size).or_else(|| self.claim(size)) else {
            return false;
        };
        // SAFETY: passed on to the caller; the list exists.
        unsafe {
            let Some(room) = self.room.add(list).read().checked_sub(1) else {
                return false;
            };
            self.room.add(list).write(room);
            poke(
                chunk.address().cast().as_ptr(),
                self.heads.add(list).replace(Some(chunk)),
            );
            chunk.toggle_waiting();
        }
        self.undrained |= 1 << (list / GROUP % 64);
        true
    }

    /// Claims a size's shared list for its next free, if that is empty. It gives no list yet.
    #[inline(always)]
    fn claim(&mut self, size: usize) -> Option<usize> {
        let (mut claims, shared) = (self.claims?, shared_for(size));
        // SAFETY: the tables are initialised, and have the shared lists.
        unsafe {
            if self.heads.add(OWN_LISTS + shared).read().is_none() {
                claims.as_mut()[shared] = size;
                // About a 256th of the region, without a division.
                let chunks = (self.weight * 4) >> (size | 1).ilog2();
                (self.room.add(OWN_LISTS + shared)).write(chunks.min(MOST_CHUNKS) as u8);
            }
        }
        None
    }

    /// Each link of a list that leads to a chunk, which is read only when the next is asked for.
    fn links(&self, list: usize) -> impl Iterator<Item = (NonNull<Link>, Chunk)> + use<> {
        // SAFETY: the table has that many heads.
        let mut next = (list < self.lists()).then(|| unsafe { self.heads.add(list) });
        iter::from_fn(move || {
            // SAFETY: it is a list's head, or the start of one of its chunks.
            let (link, chunk) = (next?, unsafe { peek(next?.as_ptr()) }?);
            next = Some(chunk.address().cast());
            Some((link, chunk))
        })
    }

    /// Takes a chunk out of its list, if it is waiting.
    pub(super) fn remove(&mut self, chunk: Chunk) -> Link {
        let list = chunk.is_waiting().then(|| self.list_for(chunk.size()))??;
        let (link, _) = self.links(list).find(|&(_, it)| it == chunk)?;
        // SAFETY: the link leads to the chunk.
        Some(unsafe { self.unlink(list, link, chunk) })
    }

    #[inline(always)]
    pub(super) fn is_drained(&self) -> bool {
        self.undrained == 0
    }

    /// Takes out a chunk, the larger ones first.
    pub(super) fn drain(&mut self) -> Link {
        loop {
            let group = self.undrained.checked_ilog2()? as usize;
            for list in group * GROUP..(group + 1) * GROUP {
                if let Some((link, chunk)) = self.links(list).next() {
                    // SAFETY: the link leads to the chunk.
                    return Some(unsafe { self.unlink(list, link, chunk) });
                }
            }
            self.undrained ^= 1 << group;
        }
    }

    /// The most bytes that one waiting chunk holds.
    pub(super) fn largest_free(&self) -> usize {
        let lists = if self.is_drained() { 0 } else { self.lists() };
        let firsts = (0..lists).filter_map(|list| self.links(list).next());
        (firsts.map(|(_, chunk)| chunk.usable_size()).max()).unwrap_or(0)
    }

    /// Verifies that the lists hold `waiting` chunks. `is_inside` says whether an address is in a run.
    pub(super) fn check(
        &self,
        mut waiting: usize,
        is_inside: impl Fn(usize) -> bool,
    ) -> Result<(), CheckError> {
        const ONCE: &str = "each waiting chunk is once in the quick list of its size";
        for list in (0..self.lists()).filter(|list| self.undrained >> (list / GROUP) & 1 != 0) {
            for (_, chunk) in self.links(list) {
                let address = chunk.address().addr().get();
                let is_chunk = address.is_multiple_of(GRAIN) && is_inside(address);
                CheckError::unless(is_chunk && waiting > 0, ONCE)?;
                let is_right = chunk.is_waiting() && self.list_for(chunk.size()) == Some(list);
                CheckError::unless(is_right, ONCE)?;
                waiting -= 1;
            }
        }
        CheckError::unless(waiting == 0, ONCE)
    }
}
