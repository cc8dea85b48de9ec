//! Random calls of a range allocator, judged by a shadow of each chunk.

use std::collections::BTreeMap;

use larder_core::range::{Backend, RangeError, RangeHandle, Tier};
use larder_testkit::{Rng, Shadow};

use crate::device::{Address, Device, Ranges};
use crate::{KIB, MIB, defragment, holds, offsets, picture};

struct Model {
    ranges: Ranges,
    shadows: BTreeMap<usize, Shadow>,
    live: Vec<(RangeHandle, Address, u64)>,
    /// With their fences.
    waiting: Vec<(u64, Address, u64)>,
    refusals: u64,
}

impl Model {
    /// Says whether the request was served.
    fn allocate(&mut self, size: u64, align: u64) -> bool {
        let before = picture(&self.ranges);
        let (handle, address) = match self.ranges.try_alloc(size, align) {
            Ok(granted) => granted,
            Err(RangeError::Backend { .. }) => {
                assert_eq!(picture(&self.ranges), before);
                self.refusals += 1;
                return false;
            }
            Err(other) => panic!("{other}"),
        };
        let device = self.ranges.backend();
        let padded = size.next_multiple_of(device.min_alignment());
        assert_eq!(self.ranges.size(handle), Ok(padded));
        let bounds = 0..device.ledger.borrow().chunks[&address.chunk];
        let shadow = (self.shadows.entry(address.chunk)).or_insert(Shadow::within(bounds));
        (shadow.claim(address.offset, padded, align.max(device.min_alignment()))).unwrap();
        self.live.push((handle, address, padded));
        true
    }

    fn free(&mut self, rng: &mut Rng, now: u64, by_address: bool) {
        let (handle, address, size) = self.live.swap_remove(rng.below(self.live.len()));
        assert_eq!(self.ranges.pointer(handle), Ok(address));
        assert_eq!(self.ranges.data(handle), Ok(&address));
        if rng.one_in(3) {
            let fence = now + rng.below(60) as u64;
            self.ranges.free_after(handle, fence).unwrap();
            self.waiting.push((fence, address, size));
        } else {
            match by_address {
                true => self.ranges.free_at(&address).unwrap(),
                false => self.ranges.free(handle).unwrap(),
            }
            (self.shadows[&address.chunk].release(address.offset, size)).unwrap();
        }
        assert_eq!(self.ranges.free(handle), Err(RangeError::StaleHandle));
    }

    fn retire(&mut self, completed: u64) {
        let due = (self
            .waiting
            .extract_if(.., |waiting| waiting.0 <= completed))
        .map(|(_, at, size)| self.shadows[&at.chunk].release(at.offset, size).unwrap());
        assert_eq!(self.ranges.retire(completed), due.count());
    }

    fn check(&self) {
        self.ranges.check().unwrap();
        let (stats, ledger) = (self.ranges.stats(), self.ranges.backend().ledger.borrow());
        let live = self.live.iter().map(|&(_, address, size)| (address, size));
        let waiting = self
            .waiting
            .iter()
            .map(|&(_, address, size)| (address, size));
        let held = BTreeMap::from_iter(live.chain(waiting));
        assert!(held.keys().eq(&ledger.attached));
        assert_eq!(stats.used, held.values().sum::<u64>());
        assert_eq!(stats.capacity, ledger.chunks.values().sum::<u64>());
        assert_eq!(stats.failures, self.refusals);
        assert_eq!(self.ranges.handles().count(), self.live.len());
    }
}

/// Returns how many requests the back end made it refuse.
fn churn(rng: &mut Rng, ranges: Ranges, largest: u64, steps: u64) -> u64 {
    let device = ranges.backend().clone();
    let mut model = Model {
        ranges,
        shadows: BTreeMap::new(),
        live: Vec::new(),
        waiting: Vec::new(),
        refusals: 0,
    };
    for step in 0..steps {
        if rng.one_in(20) {
            model.retire(step);
        } else if model.live.is_empty() || rng.below(100) < [65, 35][step as usize / 200 % 2] {
            let size = rng.log_uniform(1..=largest as usize) as u64;
            let align = 1 << rng.log_uniform(0..=20);
            if !model.allocate(size, align) && device.ledger.borrow().max_chunks.is_some() {
                let padded = size.next_multiple_of(device.min_alignment());
                for &chunk in device.ledger.borrow().chunks.keys() {
                    let used = model.shadows[&chunk].live();
                    let starts = [0].into_iter().chain(used.iter().map(|run| run.end));
                    let ends = used
                        .iter()
                        .map(|run| run.start)
                        .chain([device.chunk_size()]);
                    assert!(!starts.zip(ends).any(|(a, b)| holds(&(a..b), padded, align)));
                }
            }
        } else {
            // The index is built late, from an allocator that is in use.
            let by_address = step > steps / 2 && rng.one_in(2);
            model.free(rng, step, by_address);
        }
        model.check();
    }
    let refusals = model.refusals;
    drop(model);
    device.assert_all_returned();
    refusals
}

#[test]
fn plain_chunks_of_any_size_match_the_shadow() {
    let mut rng = Rng::for_test(2);
    for (size, min_alignment, kept) in [(4096, 1, 0), (3000, 8, 1), (MIB, 256, 3), (64, 64, 2)] {
        let ranges = Device::new(size, min_alignment).plain();
        assert_eq!(
            churn(&mut rng, ranges.with_kept_chunks(kept), size, 1000),
            0
        );
    }
}

#[test]
fn tiers_and_dedicated_chunks_match_the_shadow() {
    let mut rng = Rng::for_test(3);
    let custom = [Tier::new(100, 1000), Tier::new(4000, 4000)];
    let custom = Ranges::with_tiers(Device::new(MIB, 4), &custom).unwrap();
    assert_eq!(churn(&mut rng, custom, 16 * KIB, 800), 0);
    let default = Device::new(32 * MIB, 16).tiered();
    assert_eq!(churn(&mut rng, default, 200 * MIB, 800), 0);
}

#[test]
fn at_a_limit_of_chunks_a_request_is_refused_only_if_nothing_fits() {
    let device = Device::new(3000, 4);
    device.ledger.borrow_mut().max_chunks = Some(3);
    assert!(churn(&mut Rng::for_test(4), device.plain(), 3000, 1500) > 0);
}

#[test]
fn each_creation_may_fail_in_turn() {
    let seed = Rng::for_test(5);
    let run = |refused| {
        let device = Device::new(2 * KIB, 16);
        device.ledger.borrow_mut().refused = refused;
        let refusals = churn(&mut seed.clone(), device.tiered(), 16 * KIB, 60);
        (refusals, device.ledger.borrow().requests)
    };
    let (_, creations) = run(0..0);
    assert!(creations > 2);
    for creation in 0..creations {
        assert_eq!(run(creation..creation + 1).0, 1);
    }
}

/// The fuzz target.
pub fn steered(rng: &mut Rng) {
    let steps = rng.bytes_left().min(4096) / 6;
    match rng.below(4) {
        0 => {
            let bits = rng.within(2..=61);
            offsets::churn(rng, bits, steps);
        }
        1 => {
            let is_tiered = rng.one_in(2);
            // The scene is seeded, which leaves the bytes for what happens to it.
            let scene = defragment::sparse(&mut Rng::new(rng.next_u64()), is_tiered);
            defragment::move_while_in_use(scene, steps as u64 / 12, rng);
        }
        kind => {
            let min_alignment = 1 << rng.below(9);
            let size = min_alignment * rng.log_uniform(1..=1 << 18) as u64;
            let (device, first_refused) = (Device::new(size, min_alignment), rng.below(32));
            let (ranges, largest) = if kind == 2 {
                device.ledger.borrow_mut().max_chunks = rng.one_in(2).then(|| rng.within(1..=4));
                (device.plain(), size)
            } else {
                device.ledger.borrow_mut().refused = first_refused..first_refused + rng.below(4);
                (device.tiered(), 4 * size)
            };
            let ranges = ranges.with_kept_chunks(rng.below(4));
            churn(rng, ranges, largest, steps as u64);
        }
    }
}

#[test]
fn the_fuzz_target_passes_on_seeded_bytes() {
    Rng::rehearse(30, steered);
}
