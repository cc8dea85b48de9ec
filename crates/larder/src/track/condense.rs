//! Shortens a pool's map, and keeps the bytes of each state.

use std::ops::Range;

use larder_core::BlockState::{self, Free, Pinned, Purgeable, Used};

type Run = (Range<u64>, BlockState);

const STATES: [BlockState; 4] = [Pinned, Used, Purgeable, Free];

/// Neighbouring runs, of which only the bytes in each state are known. The rest lies in no run.
struct Stretch {
    range: Range<u64>,
    bytes: [u64; STATES.len()],
}

impl Stretch {
    fn new((range, state): Run) -> Self {
        let mut bytes = [0; STATES.len()];
        bytes[STATES.iter().position(|&it| it == state).unwrap_or(1)] = range.end - range.start;
        Self { range, bytes }
    }

    fn run_count(&self) -> usize {
        self.bytes.iter().filter(|&&bytes| bytes > 0).count()
    }

    /// Takes in the next if the two are one run, or together at most `width` long.
    fn absorb(&mut self, next: &Self, width: u64) -> bool {
        let len = next.range.end - self.range.start;
        let bytes = std::array::from_fn(|state| self.bytes[state] + next.bytes[state]);
        let fits = len <= width || bytes.contains(&len);
        if fits {
            (self.range.end, self.bytes) = (next.range.end, bytes);
        }
        fits
    }

    fn runs(self) -> impl Iterator<Item = Run> {
        let states = self.bytes.into_iter().zip(STATES).filter(|it| it.0 > 0);
        states.scan(self.range.start, |end, (bytes, state)| {
            *end += bytes;
            Some((*end - bytes..*end, state))
        })
    }
}

/// Merges like neighbours. While there are more than `most` runs, it sorts those of ever longer
/// stretches by state.
pub(super) fn condense(blocks: impl Iterator<Item = Run>, most: usize) -> Vec<Run> {
    let (mut stretches, mut runs, mut width) = (Vec::<Stretch>::new(), 0, 0u64);
    let mut end = 0;
    for (range, state) in blocks {
        // Whatever is out of order is left out, so that stretches can always merge.
        let range = range.start.max(end)..range.end;
        if range.is_empty() {
            continue;
        }
        end = range.end;
        let next = Stretch::new((range, state));
        let before = stretches.last().map_or(0, Stretch::run_count);
        match (stretches.last_mut()).and_then(|it| it.absorb(&next, width).then(|| it.run_count()))
        {
            Some(after) => runs += after - before,
            None => {
                stretches.push(next);
                runs += 1;
            }
        }
        while runs > most {
            width = width.saturating_mul(2).max(1);
            stretches.dedup_by(|next, kept| kept.absorb(next, width));
            runs = stretches.iter().map(Stretch::run_count).sum();
        }
    }
    stretches.into_iter().flat_map(Stretch::runs).collect()
}
