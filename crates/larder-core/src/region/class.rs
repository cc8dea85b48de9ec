//! An automatic pool: the pages of one block size, and its latest frees.

use core::iter;
use core::ptr::{self, NonNull};

use super::checked::{peek, poke};
use super::page::{Bits, Page, Shape};
use crate::prefetch::prefetch;
use crate::{CheckError, PoolStats};

/// How many freed blocks wait to be reused before further ones go back to their pages. Page trailers
/// all fall in the same few cache sets, so steady work is best kept away from them.
const RECENT_LIMIT: usize = 512;

type Link = Option<NonNull<u8>>;

#[repr(C)]
pub(super) struct Class {
    /// Free blocks that are not in their pages' bitmaps, linked through their first words.
    recent: Link,
    recent_len: u16,
    pub(super) shape: Shape,
    /// The pages that have a block in their bitmap.
    open: Option<Page>,
    pages: usize,
    /// How many blocks are in no bitmap.
    taken: usize,
    peak: usize,
    pub(super) spills: u64,
}

impl Class {
    pub(super) fn new(shape: Shape) -> Self {
        Self {
            recent: None,
            recent_len: 0,
            shape,
            open: None,
            pages: 0,
            taken: 0,
            peak: 0,
            spills: 0,
        }
    }

    #[inline(always)]
    pub(super) fn pop_recent(&mut self) -> Link {
        let block = self.recent?;
        // SAFETY: the list owns its blocks, and each starts with its link.
        self.recent = unsafe { peek(block.cast::<Link>().as_ptr()) };
        self.recent_len -= 1;
        // The next may have been freed long ago, and its link is needed for the next request.
        prefetch(self.recent.map_or(ptr::null(), |next| next.as_ptr()));
        Some(block)
    }

    /// Fails when the list is full.
    ///
    /// # Safety
    ///
    /// The block is this class's, and on success the caller gives it up.
    #[inline(always)]
    pub(super) unsafe fn push_recent(&mut self, block: NonNull<u8>) -> bool {
        if usize::from(self.recent_len) == RECENT_LIMIT {
            return false;
        }
        // SAFETY: every block has room for a link, and is aligned for one.
        unsafe { poke(block.cast().as_ptr(), self.recent.replace(block)) };
        self.recent_len += 1;
        true
    }

    /// A block is read only when the one after it is asked for.
    fn recent(&self) -> impl Iterator<Item = NonNull<u8>> {
        let mut link = NonNull::from(&self.recent);
        let next = move || {
            crate::pool::steps::count();
            // SAFETY: it is the list's head, or the start of one of its blocks.
            let block = unsafe { peek(link.as_ptr()) }?;
            link = block.cast();
            Some(block)
        };
        iter::from_fn(next).take(self.recent_len.into())
    }

    /// Takes a block from a page, for when there is no recent one.
    #[inline]
    pub(super) fn take(&mut self) -> Link {
        let page = self.open?;
        let block = page.take(self.shape)?;
        if page.free.get() == 0 {
            self.unlink(page);
        }
        self.taken += 1;
        self.peak = self.peak.max(self.taken);
        Some(block)
    }

    /// Returns a block to its page. If that is now empty and not the only open one, it leaves the
    /// class and its start is returned.
    ///
    /// # Safety
    ///
    /// The caller gives up the block, which is this class's.
    #[inline]
    pub(super) unsafe fn put(&mut self, block: NonNull<u8>) -> Link {
        // SAFETY: passed on to the caller.
        let page = unsafe {
            let page = Page::around(block, self.shape);
            page.put(block, self.shape);
            page
        };
        self.taken -= 1;
        if page.free.get() == 1 {
            // An empty page is kept only as the sole open one, where `take_empty_page` finds it.
            let empty = self.take_empty_page();
            self.link(page);
            return empty;
        }
        let has_company = page.next.get().or(page.previous.get()).is_some();
        (has_company && self.is_empty(page)).then(|| self.remove_page(page))
    }

    /// # Safety
    ///
    /// As for [`Page::create`]. The class has no open page.
    pub(super) unsafe fn add_page(&mut self, start: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        self.link(unsafe { Page::create(start, self.shape) });
        self.pages += 1;
    }

    /// Removes the one empty page that the class may have, and returns its start.
    #[inline]
    pub(super) fn take_empty_page(&mut self) -> Link {
        let page = self.open.filter(|&page| self.is_empty(page))?;
        Some(self.remove_page(page))
    }

    #[inline]
    fn is_empty(&self, page: Page) -> bool {
        page.free.get() == self.shape.blocks.into()
    }

    fn remove_page(&mut self, page: Page) -> NonNull<u8> {
        self.unlink(page);
        self.pages -= 1;
        page.block(0, self.shape)
    }

    #[inline]
    fn link(&mut self, page: Page) {
        page.previous.set(None);
        page.next.set(self.open);
        if let Some(next) = self.open.replace(page) {
            next.previous.set(Some(page));
        }
    }

    #[inline]
    fn unlink(&mut self, page: Page) {
        let (next, previous) = (page.next.get(), page.previous.get());
        match previous {
            Some(previous) => previous.next.set(next),
            None => self.open = next,
        }
        next.inspect(|next| next.previous.set(previous));
    }

    /// All the free blocks of one of this class's pages.
    pub(super) fn free_blocks(&self, page: Page) -> Bits {
        let mut bits = page.bits(self.shape);
        for block in self.recent().map(|block| block.addr().get()) {
            if block ^ page.address() < self.shape.page_size.into() {
                bits.set(self.shape.index_of(block));
            }
        }
        bits
    }

    pub(super) fn pages(&self) -> usize {
        self.pages
    }

    pub(super) fn stats(&self) -> PoolStats {
        let bytes = |blocks: usize| blocks as u64 * u64::from(self.shape.block_size);
        let all = self.pages * usize::from(self.shape.blocks);
        let live = self.taken - usize::from(self.recent_len);
        PoolStats {
            capacity: bytes(all),
            used: bytes(live),
            peak: bytes(self.peak),
            largest_free: bytes(usize::from(live < all)),
            overflows: self.spills,
            ..PoolStats::default()
        }
    }

    /// `pages` are the class's pages, and `owns` says whether an address lies in one.
    pub(super) fn check(
        &self,
        pages: impl Iterator<Item = Page>,
        owns: impl Fn(usize) -> bool,
    ) -> Result<(), CheckError> {
        let (shape, mut recent) = (self.shape, 0);
        let page_offset = |address: usize| address % usize::from(shape.page_size);
        for block in self.recent().map(|block| block.addr().get()) {
            let index = shape.index_of(block);
            let is_start = page_offset(block) == index * usize::from(shape.block_size);
            CheckError::unless(
                owns(block) && is_start && index < shape.blocks.into(),
                "a pool's list of freed blocks holds only its own",
            )?;
            recent += 1;
        }
        let (mut count, mut open, mut in_bitmaps, mut free) = (0, 0, 0, 0);
        let mut some_trailer = 0;
        for page in pages {
            let is_counted = page.bits(shape).count() == page.free.get();
            CheckError::unless(is_counted, "a pool page counts its free blocks")?;
            count += 1;
            open += usize::from(page.free.get() > 0);
            in_bitmaps += page.free.get();
            free += self.free_blocks(page).count();
            some_trailer = page.address();
        }
        CheckError::unless(
            recent == self.recent_len && free == in_bitmaps + usize::from(recent),
            "no pool block is free twice",
        )?;
        CheckError::unless(
            count == self.pages && in_bitmaps + self.taken == count * usize::from(shape.blocks),
            "a pool's pages and blocks add up",
        )?;
        const LISTED: &str = "a pool lists each page that has a free block";
        let (mut next, mut previous) = (self.open, None);
        while let Some(page) = next {
            let is_page =
                owns(page.address()) && page_offset(page.address()) == page_offset(some_trailer);
            CheckError::unless(is_page && open > 0, LISTED)?;
            CheckError::unless(
                page.free.get() > 0 && page.previous.get() == previous,
                LISTED,
            )?;
            (next, previous, open) = (page.next.get(), Some(page), open - 1);
        }
        CheckError::unless(open == 0, LISTED)
    }
}
