//! A slot beside each block, found from its address alone, without a lock.
//!
//! ```text
//! address -> root -> branch -> leaf -> entry -> array of slots, for one 16 KiB slice of the heap
//! ```
//!
//! The blocks that start in a slice have one size, so a block's offset picks its slot, and
//! neighbours share cache lines as the blocks do. Arrays that have stood empty are reclaimed a few
//! at a time, by whichever thread's turn it is.

mod array;
mod entry;

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, fence};

use larder_core::prefetch::prefetch;

use array::{Array, LEAST_SHIFT, SLICE_SHIFT};
pub(crate) use array::{GONE, Slot, Words};
use entry::Entry;

use super::recorder::{Pinned, is_pinned};
use super::table::{Lazy, Zeroed};
use larder_sys::lock::{Guard, Lock};

const LEAF_LEN: u64 = 4096;
const BRANCH_LEN: u64 = 4096;
/// Enough for addresses of 48 bits.
const ROOT_LEN: u64 = 1024;
const SLICES: u64 = ROOT_LEN * BRANCH_LEN * LEAF_LEN;

/// Up to this many slots, none are reclaimed.
const KEPT_SLOTS: usize = 1 << 16;
/// What a visit to an array costs besides its slots, in slots or entries looked at.
const VISIT_COST: usize = 64;

/// Arrays are freed only under this lock. Allocations and frees never wait for it.
pub(crate) static RECLAIMING: Lock<()> = Lock::new(());

// SAFETY: null means that there is no array.
unsafe impl Zeroed for Entry {}

type Leaf = [Entry; LEAF_LEN as usize];
type Branch = [Lazy<Leaf>; BRANCH_LEN as usize];

pub(crate) struct SideTable {
    root: [Lazy<Branch>; ROOT_LEN as usize],
    slots: AtomicUsize,
    /// The arrays that were replaced when their slice went to blocks of another size. The first slot
    /// of each holds its slice and the next array.
    replaced: AtomicPtr<u8>,
    /// The slice at which reclaiming goes on.
    cursor: AtomicU64,
}

#[inline(always)]
pub(super) fn slice_of(address: usize) -> usize {
    address >> SLICE_SHIFT
}

#[inline(always)]
fn path(slice: u64) -> [usize; 3] {
    let leaf = slice / LEAF_LEN;
    [leaf / BRANCH_LEN, leaf % BRANCH_LEN, slice % LEAF_LEN].map(|index| index as usize)
}

impl SideTable {
    pub(crate) const fn new() -> Self {
        Self {
            root: [const { Lazy::new() }; ROOT_LEN as usize],
            slots: AtomicUsize::new(0),
            replaced: AtomicPtr::new(ptr::null_mut()),
            cursor: AtomicU64::new(0),
        }
    }

    #[inline(always)]
    fn entry(&self, address: usize) -> Option<&Entry> {
        let [root, branch, leaf] = path(slice_of(address) as u64);
        Some(&self.root.get(root)?.get()?[branch].get()?[leaf])
    }

    /// Starts to fetch a block's slot.
    #[inline(always)]
    pub(crate) fn prefetch(&self, address: usize) {
        if let Some(array) = self.entry(address).and_then(Entry::peek) {
            prefetch(array.slot(address));
        }
    }

    /// The slot that a block at the pinned address would have. Any address may be pinned.
    #[inline(always)]
    pub(crate) fn find<'a>(&self, pin: &'a Pinned) -> Option<&'a Slot> {
        let array = self.existing(pin)?;
        // SAFETY: the pin keeps the array.
        Some(unsafe { &*array.slot(pin.address()) })
    }

    /// The same in a table of samples, where it may be any of several.
    #[inline]
    pub(super) fn find_sparse<'a>(&self, pin: &'a Pinned) -> &'a [Slot] {
        // SAFETY: the pin keeps the array.
        self.existing(pin)
            .map_or(&[], |array| unsafe { array.slots() })
    }

    #[inline(always)]
    fn existing(&self, pin: &Pinned) -> Option<Array> {
        let is_aligned = pin.address().is_multiple_of(1 << LEAST_SHIFT);
        self.entry(pin.address()).filter(|_| is_aligned)?.open()
    }

    /// The slot of the caller's block at the pinned address, whose size in the heap is `usable`.
    /// `None` means that there was no memory. The thread is inside the tracker.
    #[inline(always)]
    pub(crate) fn slot<'a>(&self, pin: &'a Pinned, usable: usize) -> Option<&'a Slot> {
        let array = self.open(pin, (usable | 1 << LEAST_SHIFT).ilog2().min(SLICE_SHIFT))?;
        // SAFETY: the pin keeps the array.
        Some(unsafe { &*array.slot(pin.address()) })
    }

    /// The same in a table of samples, whose arrays have `count` slots, a power of two. Any block of
    /// the slice may take any of them, and all may be taken.
    pub(super) fn sparse_slot<'a>(&self, pin: &'a Pinned, count: u32) -> Option<&'a Slot> {
        // SAFETY: the pin keeps the array.
        let slots = unsafe { self.open(pin, SLICE_SHIFT - count.ilog2())?.slots() };
        slots.iter().find(|slot| slot.reserve(pin.address()))
    }

    #[inline(always)]
    fn open(&self, pin: &Pinned, shift: u32) -> Option<Array> {
        match self.entry(pin.address()).and_then(Entry::open) {
            Some(array) if array.shift() == shift => Some(array),
            _ => self.install(pin, shift),
        }
    }

    #[cold]
    #[inline(never)]
    fn install(&self, pin: &Pinned, shift: u32) -> Option<Array> {
        let [root, branch, leaf] = path(slice_of(pin.address()) as u64);
        let entry = &self.root.get(root)?.get_or_map()?[branch].get_or_map()?[leaf];
        let new = Array::new(shift)?;
        loop {
            let old = entry.open();
            if old.is_some_and(|old| old.shift() == shift) {
                // SAFETY: another thread was quicker, so this array was never shared.
                unsafe { new.free() };
                return old;
            }
            if entry.replace(old, new) {
                self.slots.fetch_add(new.slot_count(), Relaxed);
                pin.recorder().charge(new.slot_count().max(VISIT_COST) / 4);
                // SAFETY: it has just been taken out.
                old.inspect(|&old| unsafe { self.retire(old, slice_of(pin.address())) });
                return Some(new);
            }
        }
    }

    /// # Safety
    ///
    /// The caller has taken `array` out of the table, or off the list of replaced ones.
    unsafe fn retire(&self, array: Array, slice: usize) {
        // SAFETY: only the list's reader frees it, and it is not on the list yet.
        let link = unsafe { &array.slots()[0].0 };
        link[1].store(slice as u64, Relaxed);
        self.replaced.update(Release, Relaxed, |next| {
            link[2].store(next.expose_provenance() as u64, Relaxed);
            array.word()
        });
    }

    /// # Safety
    ///
    /// Nothing refers to `array`, which has been in the table.
    unsafe fn free(&self, array: Array) {
        self.slots.fetch_sub(array.slot_count(), Relaxed);
        // SAFETY: passed on to the caller.
        unsafe { array.free() };
    }

    fn free_replaced(&self, _lock: &Guard<()>) {
        let mut next = self.replaced.swap(ptr::null_mut(), Acquire);
        fence(SeqCst);
        while let Some(array) = Array::from_word(next) {
            // SAFETY: the list is ours. A thread that found the array in the table has a pin.
            unsafe {
                let [_, slice, link, _] = array.slots()[0].read().map(|word| word as usize);
                next = ptr::with_exposed_provenance_mut(link);
                match is_pinned(slice) {
                    true => self.retire(array, slice),
                    false => self.free(array),
                }
            }
        }
    }

    /// The entry of a slice, or else how many slices from it on have none.
    fn entry_or_gap(&self, slice: u64) -> Result<&Entry, u64> {
        let [root, branch, leaf] = path(slice);
        let gap = |len: u64| len - slice % len;
        let branches = self.root[root].get().ok_or(gap(BRANCH_LEN * LEAF_LEN))?;
        Ok(&branches[branch].get().ok_or(gap(LEAF_LEN))?[leaf])
    }

    /// Visits entries from `slice` on until the budget or the table ends, and returns where it got to.
    fn sweep(&self, _lock: &Guard<()>, mut slice: u64, budget: usize) -> u64 {
        let mut spent = 0;
        while slice < SLICES && spent < budget {
            let entry = self.entry_or_gap(slice);
            if let Some(entry) = entry.ok().filter(|entry| !entry.is_vacant()) {
                let is_unused = |array: Array| {
                    // SAFETY: the lock keeps the array.
                    let mut slots = unsafe { array.slots() }.iter().inspect(|_| spent += 1);
                    !is_pinned(slice as usize) && slots.all(|slot| slot.offset_in_use().is_none())
                };
                // SAFETY: it is out of the table, and no thread had a pin when it was marked.
                entry
                    .age(is_unused)
                    .inspect(|&array| unsafe { self.free(array) });
                spent += VISIT_COST;
            }
            slice += entry.err().unwrap_or(1);
            spent += 1;
        }
        slice
    }

    #[inline]
    pub(super) fn has_spare(&self) -> bool {
        self.slots.load(Relaxed) > KEPT_SLOTS
    }

    /// Looks at about `budget` slots, and frees the arrays that have stood empty since it last came by.
    /// The thread is inside the tracker.
    pub(super) fn reclaim_some(&self, lock: &Guard<()>, budget: usize) {
        self.free_replaced(lock);
        if self.has_spare() {
            let end = self.sweep(lock, self.cursor.load(Relaxed), budget);
            self.cursor.store(end % SLICES, Relaxed);
        }
    }

    /// Frees all empty arrays. The thread is inside the tracker.
    pub(super) fn reclaim_all(&self, lock: &Guard<()>) {
        self.free_replaced(lock);
        for _ in 0..2 {
            self.sweep(lock, 0, usize::MAX);
        }
    }

    /// Visits every slot that is in use, with its block's address. Other threads go on meanwhile.
    pub(crate) fn for_each(&self, lock: &Guard<()>, mut visit: impl FnMut(usize, &Slot)) {
        self.visit_arrays(lock, 0, |start, slots| {
            for slot in slots {
                if let Some(offset) = slot.offset_in_use() {
                    visit(start + offset, slot);
                }
            }
            true
        });
    }

    /// Visits the address and the slots of each slice from `slice` on, until `visit` returns false.
    /// Then it returns the slice to go on from.
    pub(super) fn visit_arrays(
        &self,
        _lock: &Guard<()>,
        mut slice: u64,
        mut visit: impl FnMut(usize, &[Slot]) -> bool,
    ) -> Option<u64> {
        while slice < SLICES {
            let entry = self.entry_or_gap(slice);
            if let Some(array) = entry.ok().and_then(Entry::peek)
                // SAFETY: the lock keeps the array.
                && !visit((slice as usize) << SLICE_SHIFT, unsafe { array.slots() })
            {
                return Some(slice + 1);
            }
            slice += entry.err().unwrap_or(1);
        }
        None
    }

    /// The slot that a block at `address` would have, for a thread that only looks.
    #[cfg(feature = "capture")]
    pub(super) fn peek<'a>(&self, _lock: &'a Guard<()>, address: usize) -> Option<&'a Slot> {
        let array = self.entry(address)?.peek()?;
        // SAFETY: the lock keeps the array.
        Some(unsafe { &*array.slot(address) })
    }

    #[cfg(feature = "capture")]
    pub(super) fn slot_count(&self) -> usize {
        self.slots.load(Relaxed)
    }
}
