//! `RangeAllocator` with and without tiers: its time, and how many bytes of chunks it holds.

use crate::loads::Step;
use crate::requests::{Request, UNIT};
use crate::span::apply;
use crate::subjects::Ranges;
use bench_kit::clock::time;
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::Figures;
use larder_core::range::{Backend, RangeAllocator, RangeHandle};
use std::convert::Infallible;

/// A back end whose chunks are only numbers.
#[derive(Default)]
struct Numbered {
    created: u64,
    bytes: u64,
    peak_bytes: u64,
}

impl Backend for Numbered {
    type Chunk = u64;
    type Pointer = (u64, u64);
    type Key = u64;
    type Data = ();
    type Error = Infallible;

    fn chunk_size(&self) -> u64 {
        64 << 20
    }

    fn min_alignment(&self) -> u64 {
        UNIT.into()
    }

    fn create_chunk(&mut self, size: u64) -> Result<u64, Infallible> {
        self.created += 1;
        self.bytes += size;
        self.peak_bytes = self.peak_bytes.max(self.bytes);
        Ok(self.created)
    }

    fn release_chunk(&mut self, _chunk: u64, size: u64) {
        self.bytes -= size;
    }

    fn pointer(&self, &chunk: &u64, offset: u64) -> (u64, u64) {
        (chunk, offset)
    }

    fn key(&self, &(chunk, _): &(u64, u64)) -> u64 {
        chunk
    }

    fn offset_in(&self, chunk: &u64, address: &(u64, u64)) -> Option<u64> {
        (address.0 == *chunk).then_some(address.1)
    }

    fn attach(&mut self, _chunk: &u64, _offset: u64, _size: u64) {}
}

pub struct Chunked<const TIERED: bool>(RangeAllocator<Numbered>);

impl<const TIERED: bool> Chunked<TIERED> {
    fn new() -> Self {
        let ranges = match TIERED {
            true => RangeAllocator::tiered(Numbered::default()),
            false => RangeAllocator::new(Numbered::default()),
        };
        Self(ranges.expect("the back end's sizes are valid"))
    }
}

impl<const TIERED: bool> Ranges for Chunked<TIERED> {
    type Handle = (RangeHandle, (u64, u64));

    fn create(_capacity: u64, _live: u32) -> Self {
        Self::new()
    }

    #[inline(always)]
    fn take(&mut self, Request { size, align }: Request) -> Option<Self::Handle> {
        self.0.try_alloc(size.into(), align.into()).ok()
    }

    #[inline(always)]
    fn give_back(&mut self, (handle, _): Self::Handle) {
        self.0.free(handle).expect("the range is live");
    }
}

/// The mix: 10,000 live are replaced at random, and then a quarter of them are, without the rest.
pub fn shrinking() -> Vec<Step> {
    let rng = &mut Rng::with_seed(1);
    let mut steps: Vec<Step> = Vec::new();
    steps.extend((0..10_000).map(|slot| (slot, Some(Request::mixed(rng)))));
    steps.extend((0..200_000).map(|_| (rng.u32(..10_000), Some(Request::mixed(rng)))));
    steps.extend((2500..10_000).map(|slot| (slot, None)));
    steps.extend((0..5000).map(|_| (rng.u32(..2500), Some(Request::mixed(rng)))));
    steps
}

/// Each of 20 loads replaces 2,000 among 20,000 small ranges at random, mingled with 400 large ones
/// that go at its end.
pub fn lifetimes() -> Vec<Step> {
    const SMALL: Sizes = Sizes(&[(1.0, 256, 64 << 10)]);
    const LARGE: Sizes = Sizes(&[(1.0, 1 << 20, 8 << 20)]);
    let (rng, mut steps) = (&mut Rng::with_seed(1), Vec::new());
    let large_slots = 20_000..20_400;
    for _load in 0..20 {
        for slot in large_slots.clone() {
            steps.push((slot, Some(Request::draw(LARGE, 64 << 10, rng))));
            steps
                .extend((0..5).map(|_| (rng.u32(..20_000), Some(Request::draw(SMALL, UNIT, rng)))));
        }
        steps.extend(large_slots.clone().map(|slot| (slot, None)));
    }
    steps
}

/// `peak_ratio` is the most chunk bytes over the most live bytes. `settled_ratio` is chunk bytes over
/// live bytes at the end, without the empty chunks.
pub fn replay<const TIERED: bool>(steps: &[Step], scale: usize) -> Figures {
    let slots = steps.iter().map(|&(slot, _)| slot as usize + 1).max();
    let allocations = steps.iter().flat_map(|(_, request)| request).count();
    let (mut ns, mut ranges) = (0.0, Chunked::<TIERED>::new());
    for _ in 0..scale {
        ranges = Chunked::new();
        let mut live = vec![None; slots.unwrap_or(0)];
        ns += time(|| apply(&mut ranges, &mut live, steps).expect("chunks never run out"));
    }
    ranges.0.trim();
    let (stats, chunks) = (ranges.0.stats(), ranges.0.backend());
    vec![
        ("ns", ns / (scale * allocations) as f64),
        ("peak_ratio", chunks.peak_bytes as f64 / stats.peak as f64),
        ("settled_ratio", chunks.bytes as f64 / stats.used as f64),
    ]
}
