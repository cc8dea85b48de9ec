//! The reserve: memory that is faulted in ahead of time and never handed back.

use super::Central;
use crate::error::HeapErrorKind;
use crate::segment::{MAX_SPAN_SLICES, SLICE, Span};
use crate::spans::{HUGE_PAGE_SLICES, HugePages, Want};
use larder_sys::Os;

/// Spans that only this thread knows of, linked through their records.
struct Held(Option<Span>);

impl Held {
    fn push(&mut self, span: Span) {
        // SAFETY: nobody else knows of the span.
        unsafe { span.page().free_list() }.next = self.0.replace(span);
    }

    /// Each span's link is read before the span is yielded, so the caller may give it back.
    fn iter(&self) -> impl Iterator<Item = Span> {
        // SAFETY: nobody else knows of the spans.
        std::iter::successors(self.0, |span| unsafe { span.page().free_list() }.next)
    }
}

impl<O: Os> Central<O> {
    /// Replaces the reserve. On failure the old one stands.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), HeapErrorKind> {
        // With overcommit, the refusal would otherwise be the end of the process.
        // A 32-bit process may have less room for addresses than the machine has memory.
        if bytes > self.os.physical_memory().min(isize::MAX as usize) {
            return Err(HeapErrorKind::TooLarge);
        }
        self.try_reserve(bytes).or_else(|_| {
            self.trim(None);
            self.try_reserve(bytes)
        })
    }

    fn try_reserve(&self, bytes: usize) -> Result<(), HeapErrorKind> {
        let mut held = Held(None);
        let result = self.take_for_reserve(bytes, &mut held);
        if result.is_ok() {
            let huge = self.spans.lock().huge_pages == HugePages::Auto;
            for span in held.iter() {
                span.fault_in_records();
                // SAFETY: the span is committed, whole OS pages, and ours alone.
                unsafe {
                    self.os
                        .populate(span.start(), span.slices().len() * SLICE, huge)
                };
            }
        }
        let mut spans = self.spans.lock();
        if result.is_ok() {
            spans.drop_reserve(&self.os);
            held.iter().for_each(|span| spans.add_to_reserve(span));
        }
        // SAFETY: the spans were never handed out.
        held.iter()
            .for_each(|span| unsafe { spans.give_back(&self.os, span) });
        if result.is_err() {
            spans.purge_idle(&self.os, usize::MAX);
        }
        result
    }

    fn take_for_reserve(&self, bytes: usize, held: &mut Held) -> Result<(), HeapErrorKind> {
        let unit = self.os.page_size().div_ceil(SLICE);
        let mut left = bytes.div_ceil(SLICE).next_multiple_of(unit);
        let mut longest = MAX_SPAN_SLICES;
        while left > 0 {
            let slices = left.min(longest);
            let align = if slices >= HUGE_PAGE_SLICES {
                HUGE_PAGE_SLICES
            } else {
                unit
            };
            match self.spans.lock().take(
                &self.os,
                Want {
                    slices,
                    align,
                    dense: false,
                },
            ) {
                Ok(taken) => {
                    held.push(taken.span);
                    left -= slices;
                }
                // Address space may be left only in shorter stretches.
                Err(HeapErrorKind::OutOfMemory) if slices > HUGE_PAGE_SLICES => {
                    longest = (slices / 2).next_multiple_of(HUGE_PAGE_SLICES);
                }
                Err(kind) => return Err(kind),
            }
        }
        Ok(())
    }
}
