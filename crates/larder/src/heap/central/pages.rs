//! Moves blocks back into pages, and pages between stores and the spans.

use std::ptr;

use super::Central;
use crate::heap::chain::Chain;
use crate::heap::class::Class;
use crate::heap::error::HeapErrorKind;
use crate::heap::page::Stock;
use crate::heap::segment::{Span, TILE};
use crate::heap::shelves::Shelves;
use crate::heap::spans::Want;
use crate::heap::store::{Outbox, Sent, Store};
use crate::os::Os;

impl<O: Os> Central<O> {
    /// A page with all its blocks in stock, on no shelf yet.
    pub(in crate::heap) fn new_page(
        &self,
        class: Class,
        owner: &Store,
        dense: bool,
    ) -> Result<Span, HeapErrorKind> {
        let want = Want {
            tiles: class.tiles_per_page(),
            align: class.align().div_ceil(TILE),
            dense,
        };
        let taken = self.spans.lock().take(&self.os, want)?;
        let span = taken.span;
        span.mark_classed(class);
        // SAFETY: nobody else knows of the span yet.
        *unsafe { span.page().stock() } = Stock::new(class, taken.dirty.is_empty());
        span.page().set_owner(owner);
        Ok(span)
    }

    /// Moves a part-used page from the commons to `store`, if one is to be had at once.
    ///
    /// # Safety
    ///
    /// `shelves` are those of `store`.
    pub(in crate::heap) unsafe fn adopt_page(
        &self,
        class: Class,
        store: &Store,
        shelves: &mut Shelves,
    ) -> bool {
        // SAFETY: passed on to the caller.
        let adopt = |commons: &mut Shelves| unsafe { commons.give_page(class, store, shelves) };
        self.commons.shelves.try_with(adopt).unwrap_or(false)
    }

    /// Returns blocks to the pages of `own`, if it can be claimed, and posts the rest to their owners.
    ///
    /// # Safety
    ///
    /// `blocks` are of `class`, and of this heap.
    pub(in crate::heap) unsafe fn send_home(
        &self,
        own: Option<&Store>,
        class: Class,
        mut blocks: Chain,
    ) -> Sent {
        let mut outbox = Outbox::new(class);
        // SAFETY: passed on to the caller; the shelves are the store's, and stores live for good.
        unsafe {
            if let Some(store) = own {
                store.shelves.try_with(|shelves| {
                    self.shelve(
                        store,
                        shelves,
                        class,
                        std::mem::take(&mut blocks),
                        &mut outbox,
                    );
                });
            }
            while let Some(block) = blocks.pop() {
                outbox.add(Span::of_block(block).page().owner(), block);
            }
        }
        outbox.send()
    }

    /// Returns blocks to the pages of `store`, and puts other stores' blocks in the outbox.
    ///
    /// # Safety
    ///
    /// `shelves` are those of `store`. `blocks` and `outbox` are of `class`.
    #[inline]
    unsafe fn shelve(
        &self,
        store: &Store,
        shelves: &mut Shelves,
        class: Class,
        mut blocks: Chain,
        outbox: &mut Outbox,
    ) {
        while let Some(block) = blocks.pop() {
            // SAFETY: the block keeps its page in use until it is put back, and a page of this
            // store cannot change hands while we hold the claim.
            unsafe {
                let span = Span::of_block(block);
                let owner = span.page().owner();
                if !ptr::eq(owner, store) {
                    outbox.add(owner, block);
                } else if shelves.put_back(class, span, block) {
                    self.spans.lock().give_back(&self.os, span);
                }
            }
        }
    }

    /// # Safety
    ///
    /// `shelves` are those of `store`.
    pub(in crate::heap) unsafe fn shelve_mail(
        &self,
        store: &Store,
        shelves: &mut Shelves,
        class: Class,
    ) {
        let mut outbox = Outbox::new(class);
        for batch in store.inbox(class).take_all() {
            // SAFETY: an inbox holds blocks of its class.
            unsafe { self.shelve(store, shelves, class, batch, &mut outbox) };
        }
        outbox.send();
    }

    /// Puts away what was sent to stores that nobody attends, or if `insist`, to any.
    pub(in crate::heap) fn help_addressees(&self, sent: &Sent, now: u64, insist: bool) {
        for store in sent.stores {
            // SAFETY: stores live for good.
            if let Some(store) = unsafe { store.as_ref() }
                && (insist || store.is_unattended(now))
            {
                self.tidy(store, now);
            }
        }
    }

    /// Does [`Self::tidy_claimed`], unless somebody else is at the store.
    pub(super) fn tidy(&self, store: &Store, now: u64) {
        // SAFETY: the shelves are this store's.
        store
            .shelves
            .try_with(|shelves| unsafe { self.tidy_claimed(store, shelves, now) });
    }

    /// Puts a store's mail away, and if nobody attends it, moves its pages to the commons.
    ///
    /// # Safety
    ///
    /// `shelves` are those of `store`.
    pub(super) unsafe fn tidy_claimed(&self, store: &Store, shelves: &mut Shelves, now: u64) {
        for class in Class::all().filter(|&class| !store.inbox(class).is_empty()) {
            // SAFETY: passed on to the caller.
            unsafe { self.shelve_mail(store, shelves, class) };
        }
        // When `store` is the commons, its claim is already taken and nothing moves.
        if store.is_unattended(now) && !shelves.is_empty() {
            self.commons.shelves.try_with(|commons| {
                for class in Class::all() {
                    // SAFETY: those are the shelves of the commons.
                    while unsafe { shelves.give_page(class, &self.commons, commons) } {}
                }
            });
        }
    }
}
