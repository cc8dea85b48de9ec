//! Planned moves, and each way for a plan to end.

use std::collections::HashSet;

use larder_core::BlockState::Pinned;
use larder_core::range::{HostMemory, RangeAllocator};
use larder_testkit::Rng;

use crate::device::{Device, stripe};
use crate::scene::Scene;
use crate::{KIB, picture, runs};

const CHUNK: u64 = 8 * KIB;
const LARGEST: usize = 2048;

/// Chunks that are about a third full.
pub fn sparse(rng: &mut Rng, is_tiered: bool) -> Scene {
    let create = [RangeAllocator::new, RangeAllocator::tiered][usize::from(is_tiered)];
    let mut scene = Scene::new(create(HostMemory::new(CHUNK)).unwrap());
    (0..300).for_each(|_| scene.add(rng, LARGEST));
    (0..200).for_each(|_| scene.remove(rng));
    scene
}

#[test]
fn small_budgets_reach_a_tight_fixed_point_without_going_in_circles() {
    let mut rng = Rng::for_test(6);
    for round in 0..24 {
        let (budget, tiers) = ([2 * KIB, 5 * KIB, u64::MAX][round % 3], 1 + round % 2);
        let mut scene = sparse(&mut rng, tiers == 2);
        let (used, mut moved, mut seen) = (scene.ranges.stats().used, 0, HashSet::new());
        while let moves @ [_, ..] = &scene.plan(budget)[..] {
            let chunks = scene.chunks();
            moved += moves.iter().map(|step| step.size).sum::<u64>();
            scene.commit(&[], None);
            scene.check();
            assert!(scene.chunks() + usize::from(budget == u64::MAX) <= chunks);
            assert!(seen.insert(Vec::from_iter(scene.items.iter().map(|item| item.start))));
        }
        assert!(moved <= used, "{moved} of {used} bytes were moved");
        assert!(scene.chunks() <= used.div_ceil(CHUNK) as usize + tiers);
    }
}

/// Returns how many moves were planned.
pub fn move_while_in_use(mut scene: Scene, frames: u64, rng: &mut Rng) -> usize {
    let mut moved = 0;
    for frame in 0..frames {
        let moves = scene.plan(rng.log_uniform(512..=1 << 16) as u64);
        moved += moves.len();
        for _ in 0..rng.below(12) {
            match scene.items.is_empty() || rng.one_in(2) {
                true => scene.add(rng, LARGEST),
                false => scene.remove(rng),
            }
            scene.ranges.check().unwrap();
        }
        scene.retire(frame);
        scene.check();
        let handles = moves.iter().map(|step| step.handle);
        let skipped = Vec::from_iter(handles.filter(|_| rng.one_in(8)));
        match rng.below(3) {
            0 => scene.cancel(),
            1 => scene.commit(&skipped, None),
            _ => scene.commit(&skipped, Some(frame + rng.below(4) as u64)),
        }
        scene.check();
    }
    scene.retire(u64::MAX);
    (0..scene.items.len()).for_each(|_| scene.remove(rng));
    assert_eq!(scene.chunks(), 0);
    moved
}

#[test]
fn contents_survive_allocating_and_freeing_between_plan_and_commit() {
    let mut rng = Rng::for_test(7);
    let mut moved = 0;
    for round in 0..10 {
        moved += move_while_in_use(sparse(&mut rng, round % 2 == 0), 15, &mut rng);
    }
    assert!(moved > 100);
}

#[test]
fn a_chunk_with_an_immovable_allocation_is_no_source() {
    let device = Device::new(KIB, 16);
    let mut ranges = device.plain().with_kept_chunks(0);
    let handles = stripe(&mut ranges, 2);
    ranges.set_movable(handles[0], false).unwrap();
    ranges.set_movable(handles[8], false).unwrap();
    assert_eq!(runs(&ranges, Pinned), [0..64, KIB..KIB + 64]);
    assert_eq!(ranges.plan_moves(KIB).unwrap(), []);

    ranges.set_movable(handles[8], true).unwrap();
    let moves = ranges.plan_moves(KIB).unwrap();
    assert!(
        moves
            .iter()
            .all(|step| (step.from.chunk, step.to.chunk) == (1, 0))
    );
    ranges.commit_moves();
    assert_eq!(device.chunks(), [KIB]);
    for step in moves {
        assert_eq!(ranges.data(step.handle), Ok(&step.to));
    }
}

#[test]
fn a_budget_below_every_allocation_plans_nothing() {
    let mut ranges = Device::new(KIB, 16).plain();
    stripe(&mut ranges, 4);
    let before = picture(&ranges);
    for budget in [0, 63] {
        assert_eq!(ranges.plan_moves(budget).unwrap(), []);
        assert_eq!(picture(&ranges), before);
    }
    assert_eq!(ranges.plan_moves(64).unwrap().len(), 1);
}

#[test]
fn plans_get_past_any_number_of_chunks_that_cannot_be_emptied() {
    let device = Device::new(KIB, 16);
    let mut ranges = device.plain().with_kept_chunks(0);
    // The emptiest chunks each hold one allocation that is over the budget.
    let fillers = Vec::from_iter((0..600).map(|_| {
        ranges.try_alloc(128, 1).unwrap();
        ranges.try_alloc(KIB - 128, 1).unwrap().0
    }));
    stripe(&mut ranges, 1);
    fillers.into_iter().for_each(|it| ranges.free(it).unwrap());
    for _ in 0..12 {
        ranges.plan_moves(64).unwrap();
        ranges.commit_moves();
    }
    assert_eq!(device.chunks().len(), 600);
    ranges.plan_moves(u64::MAX).unwrap();
    ranges.commit_moves();
    assert_eq!(device.chunks().len(), 76);
    ranges.check().unwrap();
}

#[test]
fn nothing_moves_into_a_kept_chunk() {
    let mut ranges = Device::new(KIB, 16).plain();
    let (whole, _) = ranges.try_alloc(KIB, 1).unwrap();
    stripe(&mut ranges, 1);
    ranges.free(whole).unwrap();
    assert_eq!(ranges.plan_moves(KIB).unwrap(), []);
    assert_eq!(ranges.trim(), KIB);
}

#[test]
fn cancelling_restores_the_map() {
    let mut scene = sparse(&mut Rng::for_test(8), false);
    let before = picture(&scene.ranges).1;
    assert_ne!(scene.plan(u64::MAX), []);
    scene.cancel();
    assert_eq!(picture(&scene.ranges).1, before);
    scene.check();
}

#[test]
fn a_skipped_allocation_stays_and_keeps_its_chunk() {
    let device = Device::new(KIB, 16);
    let mut ranges = device.plain().with_kept_chunks(0);
    stripe(&mut ranges, 2);
    let skipped = ranges.plan_moves(KIB).unwrap()[3];
    ranges.skip_move(skipped.handle).unwrap();
    ranges.commit_moves();
    assert_eq!(ranges.pointer(skipped.handle), Ok(skipped.from));
    assert_eq!(device.chunks().len(), 2);
    ranges.free(skipped.handle).unwrap();
    assert_eq!(device.chunks().len(), 1);
}

#[test]
fn a_source_is_neither_reused_nor_released_before_its_last_fence() {
    let device = Device::new(KIB, 16);
    let mut ranges = device.plain().with_kept_chunks(0);
    stripe(&mut ranges, 2);
    let moves = ranges.plan_moves(KIB).unwrap();
    let source = moves[0].from.chunk;
    ranges.free_after(moves[0].handle, 2).unwrap();
    ranges.free_after(moves[1].handle, 7).unwrap();
    assert_eq!(ranges.retire(2), 0);
    ranges.commit_moves_after(5);
    assert_eq!(ranges.pointer(moves[2].handle), Ok(moves[2].to));
    assert_ne!(ranges.try_alloc(16, 1).unwrap().1.chunk, source);
    for (completed, ended, is_live) in [(4, 0, true), (5, 1, true), (7, 1, false)] {
        assert_eq!(ranges.retire(completed), ended);
        assert_eq!(device.ledger.borrow().chunks.contains_key(&source), is_live);
        ranges.check().unwrap();
    }
}

#[test]
fn dropping_with_a_plan_pending_returns_everything() {
    let device = Device::new(KIB, 16);
    let mut ranges = device.plain();
    stripe(&mut ranges, 6);
    let moves = ranges.plan_moves(KIB).unwrap();
    ranges.free(moves[0].handle).unwrap();
    ranges.free_after(moves[1].handle, 3).unwrap();
    drop(ranges);
    device.assert_all_returned();
}

#[test]
fn large_allocations_and_small_budgets_never_ping_pong() {
    for mut rng in (0..3000).map(Rng::new) {
        let mut ranges = Device::new(KIB, 1).plain().with_kept_chunks(rng.below(2));
        let largest = rng.within(100..=700);
        let handles = Vec::from_iter((0..rng.within(10..=50)).map(|_| {
            let size = rng.within(1..=largest) as u64;
            ranges.try_alloc(size, 1 << rng.below(8)).unwrap().0
        }));
        for &handle in handles.iter().filter(|_| rng.one_in(2)) {
            ranges.free(handle).unwrap();
        }
        let (budget, mut plans) = (rng.within(largest / 2..=2 * largest) as u64, 0);
        while !ranges.plan_moves(budget).unwrap().is_empty() {
            ranges.commit_moves();
            plans += 1;
            assert!(plans <= handles.len());
        }
    }
}
