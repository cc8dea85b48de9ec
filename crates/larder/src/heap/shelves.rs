//! One store's pages that have free blocks, by class.

use std::ptr::NonNull;

use super::class::{CLASSES, Class};
use super::page::Refill;
use super::segment::Span;
use super::store::Store;
use crate::CheckError;

/// A ring of pages for each class. `&mut Shelves` proves the store's claim, and so gives access to
/// the stock of every page that the store owns.
pub(super) struct Shelves {
    /// Blocks are taken from the first page. Pages join at the back, to gather blocks meanwhile.
    first: [Option<Span>; CLASSES],
}

// SAFETY: the pages belong to the store, not to a thread.
unsafe impl Send for Shelves {}

impl Shelves {
    pub(super) const fn new() -> Self {
        Self {
            first: [None; CLASSES],
        }
    }

    /// # Safety
    ///
    /// The span is a page of `class` that this store owns, has stock, and is on no shelf.
    pub(super) unsafe fn add(&mut self, class: Class, span: Span) {
        let first = *self.first[class.index()].get_or_insert(span);
        // SAFETY: this store owns all three pages, and each reference ends with its statement.
        unsafe {
            let last = if first == span {
                span
            } else {
                first.page().stock().previous.unwrap_or(first)
            };
            span.page().stock().previous = Some(last);
            span.page().stock().next = Some(first);
            last.page().stock().next = Some(span);
            first.page().stock().previous = Some(span);
        }
    }

    /// # Safety
    ///
    /// The span is on the shelf of `class`.
    unsafe fn remove(&mut self, class: Class, span: Span) {
        // SAFETY: this store owns all three pages, and each reference ends with its statement.
        unsafe {
            let previous = span.page().stock().previous.unwrap_or(span);
            let next = span.page().stock().next.unwrap_or(span);
            previous.page().stock().next = Some(next);
            next.page().stock().previous = Some(previous);
            let first = &mut self.first[class.index()];
            if *first == Some(span) {
                *first = (next != span).then_some(next);
            }
        }
    }

    /// Takes blocks from the first page; see [`Stock::take`](super::page::Stock::take).
    #[inline]
    pub(super) fn take(&mut self, class: Class, most: usize, most_cut: usize) -> Option<Refill> {
        let span = self.first[class.index()]?;
        // SAFETY: a shelved page is ours, and of its shelf's class.
        unsafe {
            let stock = span.page().stock();
            let refill = stock.take(span, class, most, most_cut);
            if stock.len() == 0 {
                self.remove(class, span);
            }
            refill
        }
    }

    /// Returns a block to its page. True means that the page is now wholly free and off the shelf.
    ///
    /// # Safety
    ///
    /// The caller gives up `block`, taken from `span`: a page of `class` that this store owns.
    #[inline]
    #[must_use]
    pub(super) unsafe fn put_back(&mut self, class: Class, span: Span, block: NonNull<u8>) -> bool {
        // SAFETY: passed on to the caller. A page has two blocks or more, so one that is wholly
        // free had stock before, and is on the shelf.
        unsafe {
            let stock = span.page().stock();
            stock.put_back(block);
            let len = stock.len();
            if len == 1 {
                self.add(class, span);
            } else if len == class.blocks_per_page() {
                self.remove(class, span);
                return true;
            }
        }
        false
    }

    /// Hands the first page of `class` over to another store, and says whether there was one.
    ///
    /// # Safety
    ///
    /// `shelves` are those of `owner`.
    pub(super) unsafe fn give_page(
        &mut self,
        class: Class,
        owner: &Store,
        shelves: &mut Self,
    ) -> bool {
        let Some(span) = self.first[class.index()] else {
            return false;
        };
        // SAFETY: both stores are claimed, so the page may change hands.
        unsafe {
            self.remove(class, span);
            span.page().set_owner(owner);
            shelves.add(class, span);
        }
        true
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first.iter().all(Option::is_none)
    }

    pub(super) fn check(&mut self, owner: &Store) -> Result<(), CheckError> {
        for class in Class::all() {
            let first = self.first[class.index()];
            let mut next = first;
            while let Some(span) = next {
                let is_ours = std::ptr::eq(span.page().owner(), owner);
                CheckError::unless(is_ours, "a shelved page belongs to its store")?;
                // SAFETY: a shelved page is ours, and each reference ends with its statement.
                let linked_back = unsafe {
                    span.page().stock().check(span, class)?;
                    next = span.page().stock().next;
                    next.and_then(|next| next.page().stock().previous)
                };
                CheckError::unless(linked_back == Some(span), "a shelf is linked both ways")?;
                next = next.filter(|_| next != first);
            }
        }
        Ok(())
    }
}
