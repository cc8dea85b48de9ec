//! How much of the heap's memory is resident. Committed memory that nobody has written is not.

use std::iter::successors;
use std::ops::Range;

use larder_sys::Os;
use larder_sys::residency::Probe;

use super::Central;
use crate::segment::{FIRST_SLICE, SLICE, SLICES, Segment};
use crate::spans::Spans;

/// In bytes. The parts are measured one after another, while other threads go on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Residency {
    /// All that is resident, free memory and the heap's records included.
    pub total: usize,
    /// The part in pages of small blocks.
    pub in_pages: usize,
    /// The part in large and huge blocks.
    pub in_large: usize,
    /// The size of the large and huge blocks, resident or not.
    pub large: usize,
}

/// What a slice is used for.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Page,
    /// With the first slice of its block.
    Large(u16),
    Other,
}

/// What the system is asked about.
enum Part {
    Segment(Segment),
    Huge { mapping: usize, block: Range<usize> },
    FreedHuge(Range<usize>),
}

impl Residency {
    fn add(&mut self, usage: Use, bytes: usize) {
        self.total += bytes;
        match usage {
            Use::Page => self.in_pages += bytes,
            Use::Large(_) => self.in_large += bytes,
            Use::Other => {}
        }
    }
}

impl Spans {
    fn all_segments(&mut self) -> impl Iterator<Item = Segment> {
        successors(self.first, |&segment| self.slices(segment).next)
    }

    /// Lists as many parts as `parts` has room for, since this must not allocate.
    fn list_parts(&mut self, parts: &mut Vec<Part>) {
        let address = |pointer: std::ptr::NonNull<u8>| pointer.addr().get();
        let huge = self.huge.iter().map(|it| Part::Huge {
            mapping: address(it.address(0)),
            block: address(it.block())..address(it.address(it.end())),
        });
        let freed = (self.cached_huge.iter())
            .map(|it| Part::FreedHuge(address(it.address(0))..address(it.address(it.end()))));
        parts.extend(huge.chain(freed).take(parts.capacity()));
        let room = parts.capacity() - parts.len();
        parts.extend(self.all_segments().map(Part::Segment).take(room));
    }

    /// Fills in the use of each slice of a listed segment, and returns how many it has.
    fn list_uses(&mut self, segment: Segment, uses: &mut [Use]) -> usize {
        uses.fill(Use::Other);
        let (mut slice, end) = (FIRST_SLICE, self.slices(segment).end);
        while slice < end {
            let (len, is_page) = segment.span_at(slice);
            let usage = if is_page {
                Use::Page
            } else {
                Use::Large(slice as u16)
            };
            uses[slice..end.min(slice + len)].fill(usage);
            slice += len.max(1);
        }
        end
    }
}

impl<O: Os> Central<O> {
    /// Where the heap keeps its books, apart from the segments' headers. They point to pages and
    /// spans, and so to the blocks that those begin with.
    pub fn books(&self) -> impl Iterator<Item = Range<usize>> {
        fn place<T>(value: &T) -> Range<usize> {
            let start = std::ptr::from_ref(value).addr();
            start..start + size_of::<T>()
        }
        self.heaps.iter().map(place).chain([place(self)])
    }

    /// Asks the system, with no lock held. It allocates. `None` means that the system does not say.
    /// `each_block` hears of each large and huge block, and of how many of its bytes are resident.
    pub fn residency(
        &self,
        probe: &mut Probe,
        mut each_block: impl FnMut(Range<usize>, usize),
    ) -> Option<Residency> {
        let mut parts = Vec::new();
        let mut unmapped = 0;
        while parts.len() == parts.capacity() {
            parts = Vec::with_capacity(4 * parts.len() + 64);
            let mut spans = self.lock_in_time(&self.spans)?;
            spans.list_parts(&mut parts);
            unmapped = spans.ledger.stats().total_unmapped;
        }
        let (mut sum, mut uses) = (Residency::default(), vec![Use::Other; SLICES]);
        // A part that has been unmapped meanwhile may get no answer.
        let mut is_answered = parts.is_empty();
        for part in parts {
            let in_large = sum.in_large;
            let mut measure = |range, usage| probe.visit(range, |run| sum.add(usage, run.len()));
            is_answered |= match part {
                Part::FreedHuge(mapping) => measure(mapping, Use::Other),
                Part::Huge { mapping, block } => {
                    let is_answered = measure(mapping..block.start, Use::Other)
                        && measure(block.clone(), Use::Large(0));
                    sum.large += block.len();
                    each_block(block, sum.in_large - in_large);
                    is_answered
                }
                Part::Segment(segment) => {
                    let mut spans = self.lock_in_time(&self.spans)?;
                    let is_listed = spans.ledger.stats().total_unmapped == unmapped
                        || spans.all_segments().any(|other| other == segment);
                    let slices = is_listed.then(|| spans.list_uses(segment, &mut uses));
                    drop(spans);
                    slices.is_some_and(|len| {
                        measure_segment(segment, &uses[..len], probe, &mut sum, &mut each_block)
                    })
                }
            };
        }
        is_answered.then_some(sum)
    }
}

fn measure_segment(
    segment: Segment,
    uses: &[Use],
    probe: &mut Probe,
    sum: &mut Residency,
    mut each_block: impl FnMut(Range<usize>, usize),
) -> bool {
    let (base, mut by_slice) = (segment.start().addr().get(), vec![0u16; uses.len()]);
    let is_answered = probe.visit(base..base + uses.len() * SLICE, |run| {
        let (start, end) = (run.start - base, run.end - base);
        for (slice, bytes) in
            (start / SLICE..).zip(&mut by_slice[start / SLICE..end.div_ceil(SLICE)])
        {
            *bytes += (end.min((slice + 1) * SLICE) - start.max(slice * SLICE)) as u16;
        }
    });
    let mut first = 0;
    for span in uses.chunk_by(|a, b| a == b) {
        let end = first + span.len();
        let resident = by_slice[first..end].iter().copied().map(usize::from).sum();
        sum.add(span[0], resident);
        if let Use::Large(_) = span[0] {
            sum.large += span.len() * SLICE;
            each_block(base + first * SLICE..base + end * SLICE, resident);
        }
        first = end;
    }
    is_answered
}
