//! Stands in for the heap's free blocks, so that loom sees each access to their contents.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use loom::cell::UnsafeCell;

pub(crate) type Link = Option<NonNull<FreeBlock>>;

pub(crate) struct FreeBlock {
    pub(crate) next: Link,
    pub(crate) note: Watched,
    id: usize,
}

#[derive(Default)]
pub(crate) struct Note {
    pub(crate) next_batch: Link,
    pub(crate) len: usize,
}

pub(crate) struct Watched(Note, UnsafeCell<()>);

impl Deref for Watched {
    type Target = Note;

    fn deref(&self) -> &Note {
        self.1.with(|_| &self.0)
    }
}

impl DerefMut for Watched {
    fn deref_mut(&mut self) -> &mut Note {
        self.1.with_mut(|_| ());
        &mut self.0
    }
}

pub(crate) struct BlockList(Link, usize);

impl BlockList {
    pub(crate) unsafe fn from_parts(head: Link, len: usize) -> Self {
        Self(head, len)
    }

    pub(crate) fn into_parts(self) -> (Link, usize) {
        (self.0, self.1)
    }

    /// Blocks that this thread has just written to.
    pub(crate) fn of(ids: &[usize]) -> Self {
        let head = ids.iter().fold(None, |next, &id| {
            let mut note = Watched(Note::default(), UnsafeCell::new(()));
            note.len = 0;
            Some(Box::leak(Box::new(FreeBlock { next, note, id })).into())
        });
        Self(head, ids.len())
    }

    /// Writes to each block, as its next user would, and returns their ids.
    pub(crate) fn consume(self) -> Vec<usize> {
        let (mut ids, mut next) = (Vec::new(), self.0);
        while let Some(mut block) = next {
            // SAFETY: the block is never freed, and loom runs one thread at a time.
            let block = unsafe { block.as_mut() };
            block.note.len = 0;
            ids.push(block.id);
            next = block.next;
        }
        assert_eq!(ids.len(), self.1, "a batch keeps its length");
        ids
    }
}
