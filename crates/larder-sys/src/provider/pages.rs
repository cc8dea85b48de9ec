//! Divides a provider's range into reservations, and knows which of its pages are committed. So the
//! provider needs no books of its own, and is never asked to commit a page twice.

use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Memory;
use crate::Decommit;

/// A multiple of every system's ordinary page.
pub(super) const PAGE: usize = 64 << 10;

const FREE: u8 = 0;
const RESERVED: u8 = 1;
const COMMITTED: u8 = 2;

pub(super) struct PageMap {
    memory: Memory,
    first: NonNull<u8>,
    /// One for each page. They lie in the range's last pages, and only a page's owner changes one that is not free.
    states: &'static [AtomicU8],
}

// SAFETY: the provider's functions may be called from any thread, and the states are atomic.
unsafe impl Sync for PageMap {}
// SAFETY: as above.
unsafe impl Send for PageMap {}

impl Memory {
    /// # Safety
    ///
    /// The pages are in the range, are not committed, and are the caller's alone.
    unsafe fn commit_zeros(&self, start: NonNull<u8>, len: usize) -> bool {
        // SAFETY: passed on to the caller.
        unsafe {
            let is_committed = self.commit.is_none_or(|commit| commit(start, len));
            if is_committed && !(self.commit_zeroes && self.commit.is_some()) {
                start.write_bytes(0, len);
            }
            is_committed
        }
    }
}

impl PageMap {
    /// # Safety
    ///
    /// The memory is as it is described, and is the map's for good.
    pub(super) unsafe fn new(memory: Memory) -> Result<Self, &'static str> {
        let start = memory.start.ok_or("its start is null")?;
        (start.addr().checked_add(memory.size))
            .ok_or("it reaches past the end of the address space")?;
        if memory.commit.is_some() != memory.decommit.is_some() {
            return Err("it has only one of `commit` and `decommit`");
        }
        let lead = start.addr().get().wrapping_neg() % PAGE;
        let whole = memory.size.saturating_sub(lead) / PAGE;
        let count = whole - whole.div_ceil(PAGE);
        if count == 0 {
            return Err("it has no whole page");
        }
        // SAFETY: the pages lie in the range, and zeros are valid states.
        unsafe {
            let first = start.add(lead);
            let states = first.add(count * PAGE);
            if !memory.commit_zeros(states, (whole - count) * PAGE) {
                return Err("its first pages could not be committed");
            }
            Ok(Self {
                memory,
                first,
                states: slice::from_raw_parts(states.as_ptr().cast(), count),
            })
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.states.len() * PAGE
    }

    fn address_of(&self, page: usize) -> NonNull<u8> {
        (self.first).map_addr(|first| first.saturating_add(page * PAGE))
    }

    fn pages_of(&self, start: NonNull<u8>, len: usize) -> Range<usize> {
        let first = (start.addr().get() - self.first.addr().get()) / PAGE;
        first..first + len.div_ceil(PAGE)
    }

    fn set(&self, pages: Range<usize>, state: u8) {
        (self.states[pages].iter()).for_each(|page| page.store(state, Release));
    }

    /// Takes the lowest free run that is aligned. There is no lock for a stopped thread to hold.
    pub(super) fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        let (count, step) = (len.div_ceil(PAGE), align.div_ceil(PAGE));
        let offset = self.first.addr().get().wrapping_add(skew) / PAGE;
        let aligned_from = |page: usize| page + (offset + page).wrapping_neg() % step;
        let claim = |page: &AtomicU8| page.compare_exchange(FREE, RESERVED, Acquire, Relaxed);
        let mut start = aligned_from(0);
        loop {
            let run = self.states.get(start..)?.get(..count)?;
            if let Some(taken) = run.iter().rposition(|page| page.load(Relaxed) != FREE) {
                start = aligned_from(start + taken + 1);
                continue;
            }
            match run.iter().position(|page| claim(page).is_err()) {
                Some(claimed) => self.set(start..start + claimed, FREE),
                None => return Some(self.address_of(start)),
            }
        }
    }

    /// Gives `change` each run of pages in the state `from`, which then are in the state `to`. It stops
    /// at the first refusal.
    fn change_runs(
        &self,
        mut pages: Range<usize>,
        [from, to]: [u8; 2],
        change: impl Fn(NonNull<u8>, usize) -> bool,
    ) -> bool {
        let (is_due, last) = (
            |page: usize| self.states[page].load(Acquire) == from,
            pages.end,
        );
        while let Some(start) = pages.find(|&page| is_due(page)) {
            let end = pages.find(|&page| !is_due(page)).unwrap_or(last);
            if !change(self.address_of(start), (end - start) * PAGE) {
                return false;
            }
            self.set(start..end, to);
        }
        true
    }

    /// # Safety
    ///
    /// The range lies in one reservation, and no other thread commits or decommits in it meanwhile.
    pub(super) unsafe fn commit(&self, start: NonNull<u8>, len: usize) -> bool {
        // SAFETY: passed on to the caller.
        let commit = |start, len| unsafe { self.memory.commit_zeros(start, len) };
        self.change_runs(self.pages_of(start, len), [RESERVED, COMMITTED], commit)
    }

    /// # Safety
    ///
    /// The range lies in one reservation, and nothing uses it.
    pub(super) unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        // A fixed block keeps its pages, which then need not be cleared again.
        let Some(decommit) = self.memory.decommit else {
            return Decommit::Stale;
        };
        self.change_runs(
            self.pages_of(start, len),
            [COMMITTED, RESERVED],
            |start, len| {
                // SAFETY: passed on to the caller.
                unsafe { decommit(start, len) };
                true
            },
        );
        Decommit::Zeroed
    }

    /// # Safety
    ///
    /// The range is one whole reservation, and nothing uses it.
    pub(super) unsafe fn release(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.decommit(start, len) };
        self.set(self.pages_of(start, len), FREE);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};
    use std::collections::BTreeSet;

    use super::*;
    use crate::provider::Pages;

    thread_local! {
        static BACKED: RefCell<BTreeSet<usize>> = const { RefCell::new(BTreeSet::new()) };
        static REFUSES: Cell<bool> = const { Cell::new(false) };
    }

    /// Hands out dirty pages, and fails the test if it is asked for what it has done already.
    struct Strict;

    fn each_page(start: NonNull<u8>, size: usize) -> impl Iterator<Item = usize> {
        (start.addr().get()..start.addr().get() + size).step_by(PAGE)
    }

    // SAFETY: the pages are always there.
    unsafe impl Pages for Strict {
        unsafe fn commit(start: NonNull<u8>, size: usize) -> bool {
            let add = |page| BACKED.with_borrow_mut(|all| all.insert(page));
            if !REFUSES.get() {
                assert!(each_page(start, size).all(add));
                // SAFETY: nothing uses the pages.
                unsafe { start.write_bytes(0xdd, size) };
            }
            !REFUSES.get()
        }

        unsafe fn decommit(start: NonNull<u8>, size: usize) {
            let remove = |page| BACKED.with_borrow_mut(|all| all.remove(&page));
            assert!(each_page(start, size).all(remove));
        }
    }

    fn block(pages: usize) -> (NonNull<u8>, usize) {
        let block = vec![0xdd_u8; pages * PAGE].leak();
        (NonNull::from_mut(block).cast(), pages * PAGE)
    }

    #[test]
    fn reservations_are_aligned_and_disjoint_and_fill_the_block_exactly() {
        let (start, size) = block(42);
        // SAFETY: the block is the map's, and nothing uses a reservation.
        unsafe {
            let map = PageMap::new(Memory::fixed(start.add(1), size - 1)).unwrap();
            assert_eq!(map.bytes(), 40 * PAGE);
            assert!(map.reserve(usize::MAX - PAGE, PAGE, 0).is_none());
            let skewed = map.reserve(3 * PAGE, 16 * PAGE, 2 * PAGE).unwrap();
            assert_eq!((skewed.addr().get() + 2 * PAGE) % (16 * PAGE), 0);
            let rest = std::iter::from_fn(|| map.reserve(PAGE, PAGE, 0));
            let rest = Vec::from_iter(rest.map(|page| page.addr().get()));
            let all = BTreeSet::from_iter(each_page(skewed, 3 * PAGE).chain(rest.clone()));
            assert_eq!(rest.len(), 37);
            assert!(all.into_iter().eq(each_page(map.first, 40 * PAGE)));

            assert!(map.commit(skewed, 3 * PAGE));
            skewed.write(7);
            map.release(skewed, 3 * PAGE);
            assert!(map.reserve(4 * PAGE, PAGE, 0).is_none());
            assert_eq!(map.reserve(3 * PAGE, PAGE, 0), Some(skewed));
            assert!(map.commit(skewed, PAGE) && skewed.read() == 0);
        }
    }

    #[test]
    fn each_page_is_committed_once_and_cleared_and_a_refusal_changes_nothing() {
        let (start, size) = block(12);
        let backed = || BACKED.with_borrow(BTreeSet::len);
        // SAFETY: the block is the map's, and only committed pages are used.
        unsafe {
            let map = PageMap::new(Memory::reserved::<Strict>(start, size)).unwrap();
            let run = map.reserve(8 * PAGE, PAGE, 0).unwrap();
            let firsts = || [0, 1, 2, 3, 4, 5].map(|page| run.add(page * PAGE).read());
            assert!(map.commit(run.add(PAGE), 2 * PAGE));
            run.add(PAGE).write_bytes(7, 2 * PAGE);
            REFUSES.set(true);
            assert!(!map.commit(run, 6 * PAGE) && backed() == 3);
            REFUSES.set(false);
            assert!(map.commit(run, 6 * PAGE));
            assert_eq!((firsts(), backed()), ([0, 7, 7, 0, 0, 0], 7));
            assert_eq!(map.decommit(run.add(2 * PAGE), 6 * PAGE), Decommit::Zeroed);
            assert!(backed() == 3 && map.commit(run, 6 * PAGE));
            assert_eq!(firsts(), [0, 7, 0, 0, 0, 0]);
            map.release(run, 8 * PAGE);
            assert_eq!(backed(), 1);
        }
    }

    #[test]
    fn memory_that_cannot_be_used_is_refused_with_its_cause() {
        let (start, size) = block(4);
        let good = Memory::reserved::<Strict>(start, size);
        REFUSES.set(true);
        for (memory, cause) in [
            (
                Memory {
                    start: None,
                    ..good
                },
                "null",
            ),
            (Memory::fixed(start, usize::MAX), "past the end"),
            (Memory::fixed(start, PAGE), "no whole page"),
            (
                Memory {
                    decommit: None,
                    ..good
                },
                "only one of",
            ),
            (good, "could not be committed"),
        ] {
            // SAFETY: the block is the map's.
            assert!(unsafe { PageMap::new(memory) }.is_err_and(|error| error.contains(cause)));
        }
    }
}
