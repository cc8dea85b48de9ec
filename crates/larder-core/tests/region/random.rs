//! Seeded operations against the shadow model.

use larder_core::lock::NoLock;
use larder_core::region::{PoolSpec, SharedRegion};
use larder_core::{BlockState, Watch};
use larder_testkit::Rng;

use crate::model::{Memory, Model, create};
use crate::{EVERY_KIND, EXPLICIT, HEAP_ALONE, MIB, Pools, bytes, layout};

const FEW_AND_ODD: &[PoolSpec] = &[
    PoolSpec::new(192, 3),
    PoolSpec::new(1, 5),
    PoolSpec::new(13, 70),
    PoolSpec::new(24, 9),
];

/// Mostly allocates until a refusal, then mostly frees for a while. Returns whether it was refused.
fn churn(model: &mut Model<'_>, rng: &mut Rng, largest: usize, steps: usize) -> bool {
    let (mut relief, failures) = (0, model.region.stats().failures);
    let mut refusals = 0;
    for step in 0..steps {
        let align = 1
            << if rng.one_in(4) {
                rng.below(14)
            } else {
                rng.below(5)
            };
        let request = layout(rng.log_uniform(0..=largest), align);
        let victim =
            (!model.live.is_empty()).then(|| model.live[rng.below(model.live.len())].start());
        let frees = rng.below(10) < if step < relief { 6 } else { 1 };
        let mut result = None;
        match victim {
            Some(victim) if frees && rng.one_in(3) => model.free_checked(victim),
            Some(victim) if frees => model.free(victim),
            Some(victim) if rng.one_in(3) => result = Some(model.realloc(victim, request)),
            _ if rng.one_in(100) => _ = model.region.collect(),
            _ => result = Some(model.alloc(request)),
        }
        if let Some(Err(_)) = result {
            refusals += 1;
            if rng.one_in(20) {
                relief = step + 80;
            }
        }
        model.region.check().unwrap();
        if step % 32 == 0 {
            model.verify();
        }
    }
    assert_eq!(model.region.stats().failures - failures, refusals);
    refusals > 0
}

fn exercise(pools: Pools, seed: u64) {
    let mut rng = Rng::for_test(seed);
    for len in [8_000, 300_000, MIB] {
        let mut memory = Memory::misaligned(len, rng.below(4096));
        let mut model = memory.model(pools);
        let whole = model.region.largest_free();
        assert!(churn(&mut model, &mut rng, len / 4, 1200));
        model.free_all();
        model.region.collect();
        model.verify();
        assert_eq!(model.region.largest_free(), whole);
        model.region.shutdown().unwrap();
    }
}

#[test]
fn automatic_pools() {
    exercise(None, 1);
}

#[test]
fn explicit_pools() {
    exercise(Some(FEW_AND_ODD), 2);
}

#[test]
fn no_pools() {
    exercise(HEAP_ALONE, 3);
}

#[test]
fn added_blocks_touch_the_first_from_below_and_above() {
    let mut rng = Rng::for_test(4);
    for pools in [None, Some(FEW_AND_ODD), HEAP_ALONE] {
        let mut memory = Memory::misaligned(400_000, 7);
        let (below, rest) = memory.block().split_at_mut(30_001);
        let (first, rest) = rest.split_at_mut(9_003);
        let (above, largest) = rest.split_at_mut(1_111);
        let mut model = Model::new(create(first, pools).unwrap());
        assert!(churn(&mut model, &mut rng, 4000, 200));
        for block in [above, below, largest] {
            let (start, len) = (block.as_ptr().cast(), block.len());
            assert!(!model.region.contains(start));
            model.region.add_block(block).unwrap();
            assert!(model.region.contains(start) && model.region.largest_free() > len * 3 / 4);
            churn(&mut model, &mut rng, len / 3, 350);
        }
        model.free_all();
        model.verify();
        model.region.shutdown().unwrap();
    }
}

#[test]
fn waves_of_small_blocks_fill_and_empty_many_pages() {
    let mut rng = Rng::for_test(5);
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(None);
    for _ in 0..6 {
        let sizes = [(); 2].map(|()| rng.within(1..=128));
        for _ in 0..1500 {
            model.alloc(bytes(sizes[rng.below(2)])).unwrap();
        }
        model.verify();
        rng.shuffle(&mut model.live);
        for step in 0..model.live.len() * 9 / 10 {
            model.free(model.live.last().unwrap().start());
            if step % 64 == 0 {
                model.region.check().unwrap();
            }
        }
        model.verify();
    }
}

#[test]
fn steady_churn_of_repeated_sizes_reuses_blocks_and_ends_whole() {
    let mut rng = Rng::for_test(9);
    let mut memory = Memory::new(4 * MIB);
    let mut model = memory.model(None);
    let whole = model.region.largest_free();
    for step in 0..4000 {
        // The last two share a quick list.
        let size = [200, 640, 4096, 8192, 6000, 6020][rng.below(6)];
        let request = layout(size, [8, 8, 64, 256][rng.below(4)]);
        let victim = model.live.get(rng.below(60)).map(|block| block.start());
        match victim {
            Some(victim) if rng.one_in(4) => _ = model.realloc(victim, request).unwrap(),
            Some(victim) => model.free_checked(victim),
            None => _ = model.alloc(request).unwrap(),
        }
        if step % 100 == 0 {
            model.verify();
        }
    }
    model.free_all();
    model.alloc(bytes(whole)).unwrap();
}

#[test]
fn a_full_region_of_small_holes_refuses_only_what_none_holds() {
    let mut rng = Rng::for_test(10);
    for largest in [100, 3000] {
        let mut memory = Memory::misaligned(270_000, 8);
        let mut model = memory.model(HEAP_ALONE);
        let ballast = 260_000usize.saturating_sub(largest * 300);
        model.alloc(bytes(ballast)).unwrap();
        while model.alloc(bytes(rng.within(1..=largest))).is_ok() {}
        for step in 0..2500 {
            if step < 60 || rng.one_in(3) && model.live.len() > 1 {
                model.free(model.live[1 + rng.below(model.live.len() - 1)].start());
            } else {
                _ = model.alloc(layout(rng.within(1..=2 * largest), 8 << rng.below(9)));
            }
            if step % 25 == 0 {
                model.verify();
            }
        }
    }
}

#[test]
fn a_shared_regions_map_has_the_regions_totals_and_its_blocks_in_their_cells() {
    let mut rng = Rng::for_test(11);
    for (pools, len) in EVERY_KIND
        .into_iter()
        .flat_map(|it| [(it, 70_000), (it, 9 * MIB)])
    {
        let mut memory = Memory::misaligned(len, 3);
        let (added, first) = memory.block().split_at_mut(len / 7);
        let mut region = create(first, pools).unwrap();
        region.add_block(added).unwrap();
        for _ in 0..3 {
            let next = |_| region.try_alloc(bytes(rng.log_uniform(1..=len / 20))).ok();
            for block in Vec::from_iter((0..400).filter_map(next)) {
                if !rng.one_in(4) {
                    // SAFETY: it is live, and not used again.
                    unsafe { region.free(block) };
                }
            }
        }
        let exact = Vec::from_iter(region.blocks());
        let totals = [region.stats().used, region.free_bytes() as u64];
        let map = Vec::from_iter(SharedRegion::<NoLock>::new(region).blocks());
        assert!(map.is_sorted_by(|a, b| a.0.end <= b.0.start));
        let bytes = |map: &[(std::ops::Range<u64>, BlockState)], state, before: u64| -> u64 {
            let runs = map.iter().filter(|run| run.1 == state);
            runs.map(|(run, _)| run.end.min(before).saturating_sub(run.start))
                .sum()
        };
        for map in [&exact, &map] {
            let states = [BlockState::Used, BlockState::Free];
            assert_eq!(states.map(|state| bytes(map, state, u64::MAX)), totals);
        }
        for before in (0..len as u64).step_by(len / 64) {
            let [exact, shown] = [&exact, &map].map(|it| bytes(it, BlockState::Used, before));
            assert!(exact.abs_diff(shown) < len as u64 / 100, "{exact}, {shown}");
        }
    }
}

#[test]
fn every_alignment_is_honoured() {
    for pools in EVERY_KIND {
        let mut memory = Memory::misaligned(4 * MIB, 3);
        let mut model = memory.model(pools);
        for align in (0..=20).map(|shift| 1 << shift) {
            for size in [0, 1, align + 1] {
                model.alloc(layout(size, align)).unwrap();
                model.region.check().unwrap();
                if align > 4096 {
                    model.free_all();
                }
            }
        }
    }
}

#[test]
fn a_region_that_was_full_is_whole_again_and_names_a_leak() {
    for leaks in [false, true] {
        let mut rng = Rng::for_test(6);
        let mut memory = Memory::new(MIB);
        let mut model = memory.model(Some(EXPLICIT));
        let leak = leaks.then(|| model.region.try_alloc(bytes(90)).unwrap());
        while model.alloc(bytes(rng.within(1..=1024))).is_ok() {
            if rng.one_in(5) {
                model.free(model.live[rng.below(model.live.len())].start());
            }
        }
        assert!(model.region.stats().used > MIB as u64 * 9 / 10);
        rng.shuffle(&mut model.live);
        model.free_all();
        let most = model.alloc(bytes(MIB * 9 / 10)).unwrap();
        model.free(most);
        let named = model.region.shutdown().err().map(|outstanding| {
            Vec::from_iter((outstanding.blocks()).map(|block| (block.start(), block.pool())))
        });
        assert_eq!(named, leak.map(|leak| vec![(leak, Some(96))]));
    }
}

/// The fuzz target.
pub fn steered(rng: &mut Rng) {
    if rng.one_in(8) {
        let block = layout(rng.log_uniform(0..=2000), 1 << rng.below(8));
        let (count, steps) = (rng.within(1..=200), rng.bytes_left() / 2);
        return crate::pools::churn(rng, block, count, steps);
    }
    let spec = |_| PoolSpec::new(rng.log_uniform(1..=300), rng.log_uniform(1..=200));
    let specs = [(); 4].map(spec);
    let pools = specs.get(..rng.below(8));
    let lens = [(); 3].map(|()| rng.log_uniform(256..=MIB / 4));
    let mut memory = Memory::misaligned(lens.iter().sum(), rng.below(256));
    let (below, rest) = memory.block().split_at_mut(lens[0]);
    let (first, above) = rest.split_at_mut(lens[1]);
    // Setting up has tests of its own.
    let Ok(region) = create(first, pools) else {
        return;
    };
    let (mut model, steps) = (Model::new(region), rng.bytes_left() / 24);
    for added in [None, Some(above), Some(below)] {
        _ = added.map(|block| model.region.add_block(block));
        let largest = rng.log_uniform(16..=MIB / 16);
        churn(&mut model, rng, largest, steps);
    }
    model.verify();
    model.free_all();
    model.region.collect();
    model.verify();
    model.region.shutdown().unwrap();
}

#[test]
fn the_fuzz_target_passes_on_seeded_bytes() {
    Rng::rehearse(30, steered);
}
