//! Moves blocks back into pages, and pages between owners and the spans.

use std::ptr;

use super::{Central, Purpose};
use crate::class::Class;
use crate::error::HeapErrorKind;
use crate::list::BlockList;
use crate::owner::{PageOwner, RemoteBatches, Sent};
use crate::page::{FreeList, Refill};
use crate::page_queues::PageQueues;
use crate::segment::{SLICE, Span};
use crate::spans::Want;
use crate::tick::BLOCKS_PER_CALL;
use larder_sys::Os;

impl<O: Os> Central<O> {
    /// A page with all its blocks free, on no queue yet.
    pub(crate) fn new_page(
        &self,
        class: Class,
        owner: &PageOwner,
        dense: bool,
    ) -> Result<Span, HeapErrorKind> {
        let want = Want {
            slices: class.slices_per_page(),
            align: class.align().div_ceil(SLICE),
            dense,
        };
        let taken = self.take_span(want, Purpose::Blocks)?;
        let span = taken.span;
        span.mark_classed(class);
        // SAFETY: nobody else knows of the span yet.
        *unsafe { span.page().free_list() } = FreeList::new(class, taken.dirty.is_empty());
        span.page().set_owner(owner);
        Ok(span)
    }

    /// Moves a part-used page from the abandoned pages to `owner`, if one is to be had at once.
    ///
    /// # Safety
    ///
    /// `queues` are those of `owner`.
    pub(crate) unsafe fn adopt_page(
        &self,
        class: Class,
        owner: &PageOwner,
        queues: &mut PageQueues,
    ) -> bool {
        // SAFETY: passed on to the caller.
        let adopt =
            |abandoned: &mut PageQueues| unsafe { abandoned.give_page(class, owner, queues) };
        self.abandoned.queues.try_with(adopt).unwrap_or(false)
    }

    /// Takes up to `most` blocks of an abandoned page, or of a new one that is then abandoned.
    ///
    /// # Safety
    ///
    /// `queues` are those of `owner`, and have no page of `class`.
    pub(crate) unsafe fn refill_from_abandoned(
        &self,
        class: Class,
        most: usize,
        owner: &PageOwner,
        queues: &mut PageQueues,
    ) -> Result<Option<Refill>, HeapErrorKind> {
        let take = |queues: &mut PageQueues| queues.take(class, most, most);
        if let Some(refill) = self.abandoned.queues.try_with(take).flatten() {
            return Ok(Some(refill));
        }
        // SAFETY: passed on to the caller. A new page is ours, and has free blocks.
        unsafe {
            queues.add(class, self.new_page(class, owner, false)?);
            let refill = take(queues);
            let give = |abandoned: &mut _| queues.give_page(class, &self.abandoned, abandoned);
            self.abandoned.queues.try_with(give);
            Ok(refill)
        }
    }

    /// Returns blocks to the pages of `own`, if it can be locked, and posts the rest to their owners.
    ///
    /// # Safety
    ///
    /// `blocks` are of `class`, and of this heap.
    pub(crate) unsafe fn return_blocks(
        &self,
        own: Option<&PageOwner>,
        class: Class,
        mut blocks: BlockList,
    ) -> Sent {
        let mut batches = RemoteBatches::new(class);
        // SAFETY: passed on to the caller; the queues are the owner's, and owners live for good.
        unsafe {
            if let Some(owner) = own {
                owner.queues.try_with(|queues| {
                    self.return_to_pages(
                        owner,
                        queues,
                        class,
                        std::mem::take(&mut blocks),
                        &mut batches,
                    );
                });
            }
            while let Some(block) = blocks.pop() {
                batches.add(Span::of_block(block).page().owner(), block);
            }
        }
        batches.send()
    }

    /// Returns blocks to the pages of `owner`, and puts other owners' blocks in the batches.
    ///
    /// # Safety
    ///
    /// `queues` are those of `owner`. `blocks` and `batches` are of `class`.
    #[inline]
    unsafe fn return_to_pages(
        &self,
        owner: &PageOwner,
        queues: &mut PageQueues,
        class: Class,
        mut blocks: BlockList,
        batches: &mut RemoteBatches,
    ) {
        while let Some(block) = blocks.pop() {
            // SAFETY: the block keeps its page in use until it is put back, and a page of this
            // owner cannot change hands while we hold the lock.
            unsafe {
                let span = Span::of_block(block);
                let pages_owner = span.page().owner();
                if !ptr::eq(pages_owner, owner) {
                    batches.add(pages_owner, block);
                } else if queues.put_back(class, span, block) {
                    self.give_back(span);
                }
            }
        }
    }

    /// Returns up to `budget` of the blocks that wait in an owner's queue, and deducts them from it.
    ///
    /// # Safety
    ///
    /// `queues` are those of `owner`.
    unsafe fn collect_class(
        &self,
        owner: &PageOwner,
        queues: &mut PageQueues,
        class: Class,
        budget: &mut usize,
    ) {
        let (mut batches, remote) = (RemoteBatches::new(class), owner.remote(class));
        let mut waiting = remote.take_all();
        let mut rest = BlockList::default();
        while *budget > 0
            && let Some(batch) = waiting.next()
        {
            rest = batch;
            let piece = rest.split_front(*budget);
            *budget -= piece.len();
            // SAFETY: a remote-free queue holds blocks of its class.
            unsafe { self.return_to_pages(owner, queues, class, piece, &mut batches) };
        }
        remote.put_back(waiting);
        remote.post(rest);
        batches.send();
    }

    /// Does [`Self::collect_class`], unless somebody else is at the owner.
    pub(crate) fn try_collect_class(&self, owner: &PageOwner, class: Class, budget: &mut usize) {
        if !owner.remote(class).is_empty() {
            // SAFETY: the queues are this owner's.
            let collect =
                |queues: &mut _| unsafe { self.collect_class(owner, queues, class, budget) };
            owner.queues.try_with(collect);
        }
    }

    /// Collects some of what was sent to inactive owners, or if it `insists`, to any. False means
    /// that there is more.
    pub(crate) fn help_owners(&self, sent: &Sent, now: u64, insists: bool) -> bool {
        let mut budget = BLOCKS_PER_CALL;
        for owner in sent.owners {
            // SAFETY: owners live for good.
            if let Some(owner) = unsafe { owner.as_ref() }
                && (insists || owner.is_inactive(now))
            {
                self.collect_some(owner, now, &mut budget);
            }
        }
        budget > 0
    }

    /// Does [`Self::collect_locked`], unless somebody else is at the owner.
    pub(super) fn collect(&self, owner: &PageOwner, now: u64) {
        self.collect_some(owner, now, &mut { usize::MAX });
    }

    /// The same for up to `budget` blocks and pages, which are deducted from it.
    pub(super) fn collect_some(&self, owner: &PageOwner, now: u64, budget: &mut usize) {
        // SAFETY: the queues are this owner's.
        let collect = |queues: &mut _| unsafe { self.collect_locked(owner, queues, now, budget) };
        owner.queues.try_with(collect);
    }

    /// Returns an owner's remote frees to their pages, and if it is inactive, abandons the pages.
    ///
    /// # Safety
    ///
    /// `queues` are those of `owner`.
    pub(super) unsafe fn collect_locked(
        &self,
        owner: &PageOwner,
        queues: &mut PageQueues,
        now: u64,
        budget: &mut usize,
    ) {
        for class in Class::all() {
            if *budget > 0 && !owner.remote(class).is_empty() {
                // SAFETY: passed on to the caller.
                unsafe { self.collect_class(owner, queues, class, budget) };
            }
        }
        // When `owner` is that of the abandoned pages, its lock is already taken and nothing moves.
        if owner.is_inactive(now) && !queues.is_empty() {
            self.abandoned.queues.try_with(|abandoned| {
                for class in Class::all() {
                    // SAFETY: those are the queues of the abandoned pages.
                    let mut give =
                        || unsafe { queues.give_page(class, &self.abandoned, abandoned) };
                    while *budget > 0 && give() {
                        *budget -= 1;
                    }
                }
            });
        }
    }
}
