//! The reserve: memory that is faulted in ahead of time, used first, and not handed back.

use larder_sys::Os;

use super::{Central, Purpose};
use crate::error::HeapErrorKind::{self, LimitReached, OutOfMemory, TooLarge};
use crate::segment::{HUGE_PAGE_SLICES, MAX_SPAN_SLICES, SLICE, Span};
use crate::spans::{HugePages, Want};

/// Spans that only this thread knows of, linked through the records of their first slices.
struct Held(Option<Span>);

impl Held {
    fn push(&mut self, span: Span) {
        let next = self.0.replace(span).map(Span::start);
        // SAFETY: nobody else knows of the span.
        unsafe { span.segment().links(span.first_slice())[0].next = next };
    }

    fn pop(&mut self) -> Option<Span> {
        let span = self.0?;
        // SAFETY: nobody else knows of the spans.
        self.0 = unsafe {
            let next = span.segment().links(span.first_slice())[0].next.take();
            next.map(|next| Span::at(next))
        };
        Some(span)
    }
}

impl<O: Os> Central<O> {
    /// Replaces the reserve. On failure the old one stands.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), HeapErrorKind> {
        // With overcommit, the refusal would otherwise be the end of the process.
        // A 32-bit process may have less room for addresses than the machine has memory.
        if bytes > self.os.physical_memory().min(isize::MAX as usize) {
            return Err(TooLarge);
        }
        let result = self.try_reserve(bytes, false).or_else(|_| {
            self.trim(None);
            self.try_reserve(bytes, true)
        });
        // What was freed before would otherwise go back in the frames that follow.
        if bytes > 0 {
            self.trim(None);
        }
        result
    }

    fn try_reserve(&self, bytes: usize, in_any_lengths: bool) -> Result<(), HeapErrorKind> {
        let (mut held, mut ready) = (Held(None), Held(None));
        let result = self.take_for_reserve(bytes, in_any_lengths, &mut held);
        let huge = self.spans.lock().huge_pages == HugePages::Auto;
        while let Some(span) = held.pop() {
            if result.is_ok() {
                // SAFETY: the span is committed, whole OS pages, and ours alone.
                unsafe {
                    span.fault_in_records();
                    let len = span.slices().len() * SLICE;
                    self.os.populate(span.start(), len, huge);
                    // When Linux splits a huge page, as it does to move it, it drops the parts that
                    // hold only zeros.
                    if huge && self.os.can_move_pages() {
                        (0..len)
                            .step_by(self.os.page_size())
                            .for_each(|at| span.start().add(at).write_volatile(1));
                    }
                }
            }
            ready.push(span);
        }
        let (now, mut spans) = (self.os.now_ms(), self.spans.lock());
        if result.is_ok() {
            spans.drop_reserve(now);
        }
        while let Some(span) = ready.pop() {
            if result.is_ok() {
                spans.keep(span.segment(), span.slices());
                spans.ledger.reserved += span.slices().len() * SLICE;
            }
            // SAFETY: the span was never handed out.
            unsafe { spans.give_back(span, now) };
        }
        result
    }

    fn take_for_reserve(
        &self,
        bytes: usize,
        in_any_lengths: bool,
        held: &mut Held,
    ) -> Result<(), HeapErrorKind> {
        let unit = self.slices_per_os_page();
        let mut left = bytes.div_ceil(SLICE).next_multiple_of(unit);
        let mut longest = MAX_SPAN_SLICES;
        while left > 0 {
            let slices = left.min(longest);
            let is_long = slices >= HUGE_PAGE_SLICES;
            let want = Want {
                slices,
                align: if is_long { HUGE_PAGE_SLICES } else { unit },
                dense: false,
            };
            match self.take_span(want, Purpose::Reserve) {
                Ok(taken) => {
                    held.push(taken.span);
                    left -= slices;
                }
                // Address space, or the old reserve, may be left only in shorter stretches.
                Err(OutOfMemory | LimitReached) if in_any_lengths && slices > unit => {
                    longest = (slices / 2).next_multiple_of(unit);
                }
                Err(kind) => return Err(kind),
            }
        }
        Ok(())
    }
}
