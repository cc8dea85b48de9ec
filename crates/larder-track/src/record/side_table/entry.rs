//! The pointer from one slice of the heap to its array of slots, and how an array is taken away.
//!
//! A thread pins a slice, passes a fence, and only then loads the pointer. The one thread that
//! reclaims marks an entry as idle, and later passes a fence, finds no pin and no live slot, and
//! clears the entry if it is still marked. A thread that loads the pointer removes the mark.
//! So either the reclaimer sees the pin, or the other thread sees the mark.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, fence};

use super::array::Array;

/// An array's pointer never has this bit.
const IDLE: usize = 1 << 5;

#[derive(Default)]
pub(super) struct Entry(AtomicPtr<u8>);

#[inline(always)]
fn unmarked(word: *mut u8) -> *mut u8 {
    word.map_addr(|address| address & !IDLE)
}

impl Entry {
    /// Whether there is no array. It needs no pin.
    #[inline(always)]
    pub(super) fn is_vacant(&self) -> bool {
        self.0.load(Relaxed).is_null()
    }

    /// The array, with the mark left on. So only the reclaimer may dereference it.
    #[inline(always)]
    pub(super) fn peek(&self) -> Option<Array> {
        Array::from_word(unmarked(self.0.load(Acquire)))
    }

    /// The array, for a caller that has pinned the slice.
    #[inline(always)]
    pub(super) fn open(&self) -> Option<Array> {
        let mut word = self.0.load(Acquire);
        while word.addr() & IDLE != 0 {
            std::hint::cold_path();
            word = match self
                .0
                .compare_exchange(word, unmarked(word), AcqRel, Acquire)
            {
                Ok(_) => unmarked(word),
                Err(newer) => newer,
            };
        }
        Array::from_word(word)
    }

    /// Replaces what [`Self::open`] gave, unless that has changed or been marked since.
    pub(super) fn replace(&self, old: Option<Array>, new: Array) -> bool {
        let old = old.map_or(ptr::null_mut(), Array::word);
        (self.0.compare_exchange(old, new.word(), AcqRel, Relaxed)).is_ok()
    }

    /// Marks the entry, or if it has stayed marked and its array `is_unused`, takes that out. Only
    /// the reclaimer calls this. `is_unused` looks at the pins first, and then at the slots.
    pub(super) fn age(&self, is_unused: impl FnOnce(Array) -> bool) -> Option<Array> {
        let word = self.0.load(Acquire);
        let array = Array::from_word(unmarked(word))?;
        if word.addr() & IDLE == 0 {
            let marked = word.map_addr(|address| address | IDLE);
            _ = self.0.compare_exchange(word, marked, AcqRel, Relaxed);
            return None;
        }
        fence(SeqCst);
        let clear = || {
            self.0
                .compare_exchange(word, ptr::null_mut(), AcqRel, Relaxed)
        };
        (is_unused(array) && clear().is_ok()).then_some(array)
    }
}
