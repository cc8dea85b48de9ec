//! The record of one span. For a page of blocks, it tracks which of them are free.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::class::Class;
use super::list::BlockList;
use super::owner::PageOwner;
use super::segment::Span;
use larder_core::CheckError;

/// All zeros is a valid value. It fills a cache line, so that two owners never share one.
#[repr(C, align(64))]
pub(crate) struct Page {
    /// The owner that the page's free blocks return to. It changes only while both owners are
    /// locked.
    owner: AtomicPtr<PageOwner>,
    /// Guarded by the owner's lock.
    free_list: UnsafeCell<FreeList>,
}

/// The blocks of a page that are neither live nor cached.
#[derive(Default)]
pub(crate) struct FreeList {
    returned: BlockList,
    /// How many blocks at the page's end have never been handed out. They are left untouched.
    uncut: u16,
    /// Whether the uncut blocks are all zeros.
    clean: bool,
    /// Neighbours on the owner's queue. A page is on it exactly while it has free blocks.
    pub(crate) previous: Option<Span>,
    pub(crate) next: Option<Span>,
}

/// One block for the caller, and some more for its cache.
pub(crate) struct Refill {
    pub(crate) block: NonNull<u8>,
    pub(crate) is_zeroed: bool,
    pub(crate) spare: BlockList,
}

impl Refill {
    pub(crate) fn from_list(mut spare: BlockList) -> Option<Self> {
        Some(Self {
            block: spare.pop()?,
            is_zeroed: false,
            spare,
        })
    }
}

impl Page {
    /// Only the holder of an owner's lock can rely on the answer being, or not being, that owner.
    #[inline(always)]
    pub(crate) fn owner(&self) -> *const PageOwner {
        self.owner.load(Acquire)
    }

    pub(crate) fn set_owner(&self, owner: &PageOwner) {
        (self.owner).store(ptr::from_ref(owner).cast_mut(), Release);
    }

    /// # Safety
    ///
    /// The caller holds the owner's lock, or is the only one who knows of the span, and has no
    /// other reference to this free_list.
    #[inline(always)]
    pub(crate) unsafe fn free_list<'a>(&self) -> &'a mut FreeList {
        // SAFETY: passed on to the caller.
        unsafe { &mut *self.free_list.get() }
    }
}

impl FreeList {
    pub(crate) fn new(class: Class, clean: bool) -> Self {
        Self {
            uncut: class.blocks_per_page() as u16,
            clean,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.returned.len() + usize::from(self.uncut)
    }

    /// # Safety
    ///
    /// The caller gives up `block`, which was taken from this page.
    #[inline]
    pub(crate) unsafe fn put_back(&mut self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.returned.push(block) };
    }

    /// Takes up to `most` returned blocks, or failing that, cuts up to `most_cut` new ones.
    ///
    /// # Safety
    ///
    /// This is the free_list of `span`, which is a page of `class`.
    pub(crate) unsafe fn take(
        &mut self,
        span: Span,
        class: Class,
        most: usize,
        most_cut: usize,
    ) -> Option<Refill> {
        if self.returned.len() > 0 || self.uncut == 0 {
            return Refill::from_list(self.returned.split_front(most));
        }
        let uncut = usize::from(self.uncut);
        let count = uncut.min(most_cut.max(1));
        self.uncut -= count as u16;
        let mut spare = BlockList::default();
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

    pub(crate) fn check(&self, span: Span, class: Class) -> Result<(), CheckError> {
        let is_partial = (1..class.blocks_per_page()).contains(&self.len());
        CheckError::unless(is_partial, "a queued page is neither full nor empty")?;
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
