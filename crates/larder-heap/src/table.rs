//! A bin table: one thread's bins for one tag, and the gates of the fast paths through them.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU16};

use super::bin::Bin;
use super::class::{CLASSES, Class};
use super::local::ThreadHeap;
use super::tags;
use super::tally::{Step, Tally};

/// One thread's counts for one tag.
#[repr(C)]
pub(crate) struct Counter {
    pub(crate) allocated: Tally,
    pub(crate) freed: Tally,
}

impl Counter {
    #[inline]
    pub(crate) fn close(&self) {
        self.allocated.close();
        self.freed.close();
    }
}

/// What decides a bin's limit.
pub(crate) struct Sizing {
    /// Zero while the bin is not in use. It is atomic only so that statistics may read it.
    pub(crate) limit: AtomicU16,
    /// How many blocks have overflowed since the bin last ran dry.
    pub(crate) spilled: Cell<u16>,
    pub(crate) ran_dry: Cell<bool>,
    pub(crate) overflowed: Cell<bool>,
}

/// While a gate is open, every block in the bins bears the table's tag. So a counted allocation
/// writes no tag, and a free that finds the same tag is counted here.
///
/// All zeros is a table that is closed, empty and full, and that the fast paths never write to.
#[repr(C, align(64))]
pub(crate) struct Table {
    pub(crate) counter: Counter,
    /// The gate of frees that read no tag.
    pub(crate) is_untagged: AtomicBool,
    pub(crate) tag: u8,
    /// Another thread has taken the blocks, and the bins' room is stale.
    pub(crate) is_reclaimed: AtomicBool,
    pub(crate) heap: Option<NonNull<ThreadHeap>>,
    next: AtomicPtr<Table>,
    /// The last stands for blocks of no class, and is always full.
    bins: [Bin; CLASSES + 1],
    sizing: [Sizing; CLASSES],
}

impl Table {
    /// A table that counts nothing has its tallies count blocks, for the ticks.
    ///
    /// # Safety
    ///
    /// `table` is all zeros, and nobody else knows of it.
    pub(crate) unsafe fn init(mut table: NonNull<Self>, heap: NonNull<ThreadHeap>, tag: u8) {
        // SAFETY: passed on to the caller.
        let table = unsafe { table.as_mut() };
        (table.heap, table.tag) = (Some(heap), tag);
        for (index, bin) in table.bins.iter_mut().enumerate() {
            let class = Class::from_index(index).unwrap_or(Class::LARGEST);
            bin.tag_shift = class.tag_shift();
            bin.step = if tag == 0 { Step::of(1) } else { class.step() };
        }
    }

    #[inline(always)]
    pub(crate) fn bin(&self, class: Class) -> &Bin {
        // SAFETY: a class's code is a code.
        unsafe { self.bin_by_code(class.code()) }
    }

    /// # Safety
    ///
    /// `code` is that of a class, or [`Class::NO_CODE`].
    #[inline(always)]
    pub(crate) unsafe fn bin_by_code(&self, code: u8) -> &Bin {
        let offset = usize::from(code) * (size_of::<Bin>() / Class::CODE_STEP);
        // SAFETY: codes count the bins in steps.
        unsafe { &*self.bins.as_ptr().byte_add(offset) }
    }

    pub(crate) fn sizing(&self, class: Class) -> &Sizing {
        &self.sizing[class.index()]
    }

    #[inline]
    pub(crate) fn limit(&self, class: Class) -> usize {
        self.sizing(class).limit.load(Relaxed).into()
    }

    /// The fast path of allocation. Only the table's thread calls it.
    #[inline(always)]
    pub(crate) fn pop(&self, class: Class) -> Option<NonNull<u8>> {
        let bin = self.bin(class);
        let first = bin.first()?;
        let admitted = self.counter.allocated.announce(bin.step)?;
        // SAFETY: a thread that reclaims the bins first closes the gate, and waits for this count.
        let block = unsafe { bin.remove(first) };
        admitted.count();
        Some(block)
    }

    /// The fast path of freeing. With the gates closed it does not read through `block`.
    ///
    /// # Safety
    ///
    /// `bin` is this table's, for the class of `block`, which the caller gives up on success.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, bin: &Bin, block: NonNull<u8>) -> bool {
        // SAFETY: passed on to the caller. The second gate opens only once tags are enabled.
        unsafe {
            if self.is_untagged.load(Relaxed) {
                return bin.push(block);
            }
            let Some(admitted) = self.counter.freed.admit(bin.step) else {
                return false;
            };
            if tags::in_band(block, bin.tag_shift).load(Relaxed) != self.tag || !bin.push(block) {
                return false;
            }
            admitted.count();
            true
        }
    }

    /// Any thread may close the gates. Only the table's thread opens them.
    #[inline]
    pub(crate) fn close(&self) {
        self.is_untagged.store(false, Relaxed);
        self.counter.close();
    }

    /// Lists another of the same thread's tables after this one.
    pub(crate) fn link(&self, other: &'static Self) {
        other.next.store(self.next.load(Relaxed), Relaxed);
        (self.next).store(std::ptr::from_ref(other).cast_mut(), Release);
    }

    /// This table and those that are listed after it.
    pub(crate) fn and_later(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: tables live for good.
        std::iter::successors(Some(self), |table| unsafe {
            table.next.load(Acquire).as_ref()
        })
    }

    /// Any thread may ask this. It is exact while the table's thread is not in a slow path.
    pub(crate) fn cached_bytes(&self) -> usize {
        let blocks = |class| self.limit(class).saturating_sub(self.bin(class).room());
        match self.is_reclaimed.load(Relaxed) {
            true => 0,
            false => Class::all().map(|class| blocks(class) * class.size()).sum(),
        }
    }
}
