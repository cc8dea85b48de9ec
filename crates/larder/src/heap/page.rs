//! The record of one span. For a page of blocks, it tracks which of them are free.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::chain::Chain;
use super::class::Class;
use super::segment::Span;
use super::store::Store;
use crate::CheckError;

/// All zeros is a valid value. It fills a cache line, so that two owners never share one.
#[repr(C, align(64))]
pub(super) struct Page {
    /// The store that the page's free blocks return to. It changes only while both stores are
    /// claimed.
    owner: AtomicPtr<Store>,
    tiles: AtomicU32,
    /// Guarded by the owner's claim.
    stock: UnsafeCell<Stock>,
}

/// The blocks of a page that are neither live nor cached.
#[derive(Default)]
pub(super) struct Stock {
    returned: Chain,
    /// How many blocks at the page's end have never been handed out. They are left untouched.
    uncut: u16,
    /// Whether the uncut blocks are all zeros.
    clean: bool,
    /// Neighbours on the owner's shelf. A page is on it exactly while it has stock.
    pub(super) previous: Option<Span>,
    pub(super) next: Option<Span>,
}

/// One block for the caller, and some more for its cache.
pub(super) struct Refill {
    pub(super) block: NonNull<u8>,
    pub(super) is_zeroed: bool,
    pub(super) spare: Chain,
}

impl Refill {
    pub(super) fn from_chain(mut spare: Chain) -> Option<Self> {
        Some(Self {
            block: spare.pop()?,
            is_zeroed: false,
            spare,
        })
    }
}

impl Page {
    pub(super) fn tiles(&self) -> usize {
        self.tiles.load(Relaxed) as usize
    }

    pub(super) fn set_tiles(&self, tiles: usize) {
        self.tiles.store(tiles as u32, Relaxed);
    }

    /// Only the holder of a store's claim can rely on the answer being, or not being, that store.
    #[inline(always)]
    pub(super) fn owner(&self) -> *const Store {
        self.owner.load(Acquire)
    }

    pub(super) fn set_owner(&self, owner: &Store) {
        (self.owner).store(ptr::from_ref(owner).cast_mut(), Release);
    }

    /// # Safety
    ///
    /// The caller holds the owner's claim, or is the only one who knows of the span, and has no
    /// other reference to this stock.
    #[inline(always)]
    pub(super) unsafe fn stock<'a>(&self) -> &'a mut Stock {
        // SAFETY: passed on to the caller.
        unsafe { &mut *self.stock.get() }
    }
}

impl Stock {
    pub(super) fn new(class: Class, clean: bool) -> Self {
        Self {
            uncut: class.blocks_per_page() as u16,
            clean,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.returned.len() + usize::from(self.uncut)
    }

    /// # Safety
    ///
    /// The caller gives up `block`, which was taken from this page.
    #[inline]
    pub(super) unsafe fn put_back(&mut self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.returned.push(block) };
    }

    /// Takes up to `most` returned blocks, or failing that, cuts up to `most_cut` new ones.
    ///
    /// # Safety
    ///
    /// This is the stock of `span`, which is a page of `class`.
    pub(super) unsafe fn take(
        &mut self,
        span: Span,
        class: Class,
        most: usize,
        most_cut: usize,
    ) -> Option<Refill> {
        if self.returned.len() > 0 || self.uncut == 0 {
            return Refill::from_chain(self.returned.split_front(most));
        }
        let uncut = usize::from(self.uncut);
        let count = uncut.min(most_cut.max(1));
        self.uncut -= count as u16;
        let mut spare = Chain::default();
        // SAFETY: the uncut blocks lie in the page, and nobody has them.
        unsafe {
            let block = span
                .start()
                .add((class.blocks_per_page() - uncut) * class.size());
            for index in (1..count).rev() {
                spare.push(block.add(index * class.size()));
            }
            Some(Refill {
                block,
                is_zeroed: self.clean,
                spare,
            })
        }
    }

    pub(super) fn check(&self, span: Span, class: Class) -> Result<(), CheckError> {
        let is_partial = (1..class.blocks_per_page()).contains(&self.len());
        CheckError::unless(is_partial, "a shelved page is neither full nor empty")?;
        let cut_bytes = (class.blocks_per_page() - usize::from(self.uncut)) * class.size();
        let mut count = 0;
        for block in self.returned.iter().take(self.returned.len() + 1) {
            let offset = block.addr().get().wrapping_sub(span.start().addr().get());
            let is_block = offset < cut_bytes && offset.is_multiple_of(class.size());
            CheckError::unless(is_block, "a page's free list holds only its own blocks")?;
            count += 1;
        }
        CheckError::unless(
            count == self.returned.len(),
            "a page's free list matches its count",
        )
    }
}
