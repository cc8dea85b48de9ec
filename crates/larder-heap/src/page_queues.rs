//! One owner's pages that have free blocks, by class.

use std::ptr::NonNull;

use super::class::{CLASSES, Class};
use super::owner::PageOwner;
use super::page::Refill;
use super::segment::Span;
use larder_core::CheckError;

/// A ring of pages for each class. `&mut PageQueues` proves the owner's lock, and so gives access to
/// the free_list of every page that the owner owns.
pub(crate) struct PageQueues {
    /// Blocks are taken from the first page. Pages join at the back, to gather blocks meanwhile.
    first: [Option<Span>; CLASSES],
}

// SAFETY: the pages belong to the owner, not to a thread.
unsafe impl Send for PageQueues {}

impl PageQueues {
    pub(crate) const fn new() -> Self {
        Self {
            first: [None; CLASSES],
        }
    }

    /// # Safety
    ///
    /// The span is a page of `class` that this owner owns, has free blocks, and is on no queue.
    pub(crate) unsafe fn add(&mut self, class: Class, span: Span) {
        let first = *self.first[class.index()].get_or_insert(span);
        // SAFETY: this owner owns all three pages, and each reference ends with its statement.
        unsafe {
            let last = if first == span {
                span
            } else {
                first.page().free_list().previous.unwrap_or(first)
            };
            span.page().free_list().previous = Some(last);
            span.page().free_list().next = Some(first);
            last.page().free_list().next = Some(span);
            first.page().free_list().previous = Some(span);
        }
    }

    /// # Safety
    ///
    /// The span is on the queue of `class`.
    unsafe fn remove(&mut self, class: Class, span: Span) {
        // SAFETY: this owner owns all three pages, and each reference ends with its statement.
        unsafe {
            let previous = span.page().free_list().previous.unwrap_or(span);
            let next = span.page().free_list().next.unwrap_or(span);
            previous.page().free_list().next = Some(next);
            next.page().free_list().previous = Some(previous);
            let first = &mut self.first[class.index()];
            if *first == Some(span) {
                *first = (next != span).then_some(next);
            }
        }
    }

    /// Takes blocks from the first page; see [`FreeList::take`](super::page::FreeList::take).
    #[inline]
    pub(crate) fn take(&mut self, class: Class, most: usize, most_cut: usize) -> Option<Refill> {
        let span = self.first[class.index()]?;
        // SAFETY: a queued page is ours, and of its queue's class.
        unsafe {
            let free_list = span.page().free_list();
            let refill = free_list.take(span, class, most, most_cut);
            if free_list.len() == 0 {
                self.remove(class, span);
            }
            refill
        }
    }

    /// Returns a block to its page. True means that the page is now wholly free and off the queue.
    ///
    /// # Safety
    ///
    /// The caller gives up `block`, taken from `span`: a page of `class` that this owner owns.
    #[inline]
    #[must_use]
    pub(crate) unsafe fn put_back(&mut self, class: Class, span: Span, block: NonNull<u8>) -> bool {
        // SAFETY: passed on to the caller. A page has two blocks or more, so one that is wholly
        // free had free blocks before, and is on the queue.
        unsafe {
            let free_list = span.page().free_list();
            free_list.put_back(block);
            let len = free_list.len();
            if len == 1 {
                self.add(class, span);
            } else if len == class.blocks_per_page() {
                self.remove(class, span);
                return true;
            }
        }
        false
    }

    /// Hands the first page of `class` over to another owner, and says whether there was one.
    ///
    /// # Safety
    ///
    /// `queues` are those of `owner`.
    pub(crate) unsafe fn give_page(
        &mut self,
        class: Class,
        owner: &PageOwner,
        queues: &mut Self,
    ) -> bool {
        let Some(span) = self.first[class.index()] else {
            return false;
        };
        // SAFETY: both owners are locked, so the page may change hands.
        unsafe {
            self.remove(class, span);
            span.page().set_owner(owner);
            queues.add(class, span);
        }
        true
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first.iter().all(Option::is_none)
    }

    pub(crate) fn check(&mut self, owner: &PageOwner) -> Result<(), CheckError> {
        for class in Class::all() {
            let first = self.first[class.index()];
            let mut next = first;
            while let Some(span) = next {
                let is_ours = std::ptr::eq(span.page().owner(), owner);
                CheckError::unless(is_ours, "a queued page belongs to its owner")?;
                // SAFETY: a queued page is ours, and each reference ends with its statement.
                let linked_back = unsafe {
                    span.page().free_list().check(span, class)?;
                    next = span.page().free_list().next;
                    next.and_then(|next| next.page().free_list().previous)
                };
                CheckError::unless(linked_back == Some(span), "a queue is linked both ways")?;
                next = next.filter(|_| next != first);
            }
        }
        Ok(())
    }
}
