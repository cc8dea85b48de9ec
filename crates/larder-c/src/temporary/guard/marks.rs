//! A thread's scratch marks, with the stacks that opened and released them.

use std::cell::RefCell;
use std::collections::VecDeque;

use larder_abi::tracker;
use larder_track::Stack;

use crate::status::{LARDER_OUT_OF_MEMORY, Outcome, fail};

/// A second release names the first if it is among this many.
const RELEASES_KEPT: usize = 64;

struct Mark {
    id: u64,
    top: usize,
    opened_at: Stack,
}

#[derive(Default)]
pub(crate) struct OpenMarks {
    /// The innermost last.
    open: RefCell<Vec<Mark>>,
    released: RefCell<VecDeque<(Mark, Stack)>>,
}

impl OpenMarks {
    pub(crate) fn clear(&self) {
        drop((self.open.take(), self.released.take()));
    }

    /// Allocating may run a handler that uses scratch, so nothing is borrowed meanwhile, and the
    /// position is read last.
    pub(crate) fn push(&self, id: u64, top: impl FnOnce() -> usize) -> Outcome {
        larder::scope!("Arenas");
        let refuse = |_| {
            fail(
                LARDER_OUT_OF_MEMORY,
                "there is no room to guard a scratch mark",
            )
        };
        let len = self.open.borrow().len();
        if len == self.open.borrow().capacity() {
            let mut larger = Vec::new();
            larger.try_reserve(2 * len + 1).map_err(refuse)?;
            larger.append(&mut self.open.take());
            self.open.replace(larger);
        }
        if self.released.borrow().capacity() == 0 {
            let mut released = VecDeque::new();
            released.try_reserve(RELEASES_KEPT).map_err(refuse)?;
            self.released.replace(released);
        }
        let (opened_at, top) = (tracker().stack_here(), top());
        self.open.borrow_mut().push(Mark { id, top, opened_at });
        Ok(())
    }

    pub(crate) fn innermost(&self) -> Option<u64> {
        self.open.borrow().last().map(|mark| mark.id)
    }

    /// How many later marks are open, if this one is.
    pub(crate) fn depth_of(&self, id: u64) -> Option<usize> {
        self.open
            .borrow()
            .iter()
            .rev()
            .position(|mark| mark.id == id)
    }

    /// Whether the innermost mark stands at this position.
    pub(crate) fn is_any_at(&self, top: usize) -> bool {
        self.open
            .borrow()
            .last()
            .is_some_and(|mark| mark.top == top)
    }

    /// Closes an open mark, and all later ones.
    pub(crate) fn close(&self, id: u64) {
        larder::scope!("Arenas");
        let released_at = tracker().stack_here();
        let (mut open, mut released) = (self.open.borrow_mut(), self.released.borrow_mut());
        while let Some(mark) = open.pop() {
            let is_last = mark.id == id;
            released.truncate(RELEASES_KEPT - 1);
            released.push_front((mark, released_at.clone()));
            if is_last {
                break;
            }
        }
    }

    /// Where a mark was opened, and where it was released or the later one was opened.
    pub(crate) fn stacks_of(&self, id: u64) -> (Option<Stack>, Option<Stack>) {
        let (open, released) = (self.open.borrow(), self.released.borrow());
        let later = open.last().map(|innermost| &innermost.opened_at);
        let early = open.iter().find(|mark| mark.id == id).zip(later);
        let twice = released.iter().find(|(mark, _)| mark.id == id);
        (early.or(twice.map(|(mark, at)| (mark, at))))
            .map(|(mark, other)| (mark.opened_at.clone(), other.clone()))
            .unzip()
    }
}
