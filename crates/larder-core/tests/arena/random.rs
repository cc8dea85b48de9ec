//! Random work, judged by the shadow model and by `check` after each step.

use std::mem::MaybeUninit;

use larder_core::arena::{BlockArena, LinearArena, Oversized};
use larder_core::{Arena, BlockState, Watch};
use larder_testkit::{Counting, Rng, Shadow};

use crate::model::Model;
use crate::*;

fn assert_map_agrees(arena: &impl Watch) {
    let (mut end, mut used) = (0, 0);
    for (range, state) in arena.blocks() {
        assert_eq!(range.start, end);
        end = range.end;
        used += u64::from(state == BlockState::Used) * (range.end - range.start);
    }
    let stats = arena.stats();
    assert_eq!((end, used), (stats.capacity, stats.used));
    assert!(stats.used <= stats.peak);
}

/// Returns how many requests were refused.
fn exercise(mut arena: BlockArena<&Counting>, limit: usize, steps: usize, mut rng: Rng) -> u64 {
    let shadow = Shadow::new();
    let mut model = Model::new(&shadow);
    for _ in 0..steps {
        match rng.below(50) {
            0 => {
                model.clear();
                arena.reset();
                assert_eq!(arena.stats().used, 0);
            }
            1..=4 => model.push_mark(arena.mark()),
            5..=7 => {
                if let Some(mark) = model.pop_mark(&mut rng) {
                    arena.restore(mark).unwrap();
                    assert_eq!(arena.mark(), mark);
                }
            }
            8 => arena.shrink_to(rng.below(3000)),
            9 => model.refusals += u64::from(arena.reserve(rng.below(1000)).is_err()),
            _ => model.request(&arena, &mut rng),
        }
        arena.check().unwrap();
        model.verify();
        assert_map_agrees(&arena);
        let stats = arena.stats();
        assert!(model.live_bytes() <= stats.used && stats.capacity <= limit as u64);
        assert_eq!(stats.failures, model.refusals);
    }
    model.refusals
}

#[test]
fn a_block_arena_agrees_with_the_model_under_every_policy_and_limit() {
    let mut rng = Rng::for_test(1);
    for policy in POLICIES {
        for limit in [usize::MAX, 1500] {
            let backing = Counting::new();
            let arena = small_blocks(&backing)
                .with_oversized(policy)
                .with_limit(limit);
            let refusals = exercise(arena, limit, 4000, rng.split());
            assert_eq!(refusals > 0, limit == 1500 || policy == Oversized::Refuse);
        }
    }
}

#[test]
fn a_block_arena_survives_the_failure_of_each_backing_allocation() {
    let rng = Rng::for_test(2);
    for policy in POLICIES {
        let run = |refused| {
            let backing = Counting::new();
            backing.refuse(refused);
            let arena = small_blocks(&backing).with_oversized(policy);
            let refusals = exercise(arena, usize::MAX, 150, rng.clone());
            (backing.requests(), refusals)
        };
        let (requests, _) = run(0..0);
        assert!(requests > 0);
        for number in 0..requests {
            run(number..number + 1);
            // The others are the retries with smaller blocks.
            let (made, refusals) = run(number..number + 4);
            // Padding depends on addresses, so a run may need fewer blocks than the first did.
            assert!(refusals > 0 || made <= number);
        }
    }
}

#[test]
fn outdated_marks_never_break_a_block_arena() {
    let mut rng = Rng::for_test(3);
    for policy in POLICIES {
        let backing = Counting::new();
        let mut arena = small_blocks(&backing).with_oversized(policy);
        let mut marks = Vec::new();
        for _ in 0..3000 {
            _ = arena.try_alloc_layout(layout(rng.log_uniform(0..=700), 1 << rng.below(7)));
            marks.push(arena.mark());
            if rng.one_in(4) {
                _ = arena.restore(marks[rng.below(marks.len())]);
            }
            arena.check().unwrap();
        }
    }
}

fn exercise_both_ends(block: &mut [MaybeUninit<u8>], steps: usize, rng: &mut Rng) {
    let (start, len) = (block.as_ptr().addr() as u64, block.len());
    let mut arena = LinearArena::new(block);
    let shadow = Shadow::new();
    let mut models = [Model::new(&shadow), Model::new(&shadow)];
    for _ in 0..steps {
        let side = rng.below(2);
        let (mut ends, model) = (<[_; 2]>::from(arena.ends()), &mut models[side]);
        let end = &mut ends[side];
        match rng.below(40) {
            0 => {
                model.clear();
                end.reset();
            }
            1..=3 => model.push_mark(end.mark()),
            4..=6 => {
                if let Some(mark) = model.pop_mark(rng) {
                    end.restore(mark).unwrap();
                    assert_eq!(end.mark(), mark);
                }
            }
            _ => model.request(end, rng),
        }
        arena.check().unwrap();
        models.iter().for_each(Model::verify);
        assert_map_agrees(&arena);
        for live in shadow.live() {
            assert!(start <= live.start && live.end <= start + len as u64);
        }
        assert_eq!(
            arena.stats().failures,
            models[0].refusals + models[1].refusals
        );
    }
}

#[test]
fn both_ends_of_a_linear_arena_agree_with_the_model() {
    let mut rng = Rng::for_test(4);
    let mut memory = [MaybeUninit::uninit(); 3003];
    for (skip, len) in [(0, 0), (1, 1), (3, 70), (1, 777), (2, 3001)] {
        exercise_both_ends(&mut memory[skip..skip + len], 4000, &mut rng);
    }
}

/// The fuzz target.
pub fn steered(rng: &mut Rng) {
    let steps = rng.bytes_left() / 6;
    if rng.one_in(3) {
        let skip = rng.below(64);
        let mut memory = vec![MaybeUninit::uninit(); skip + rng.log_uniform(0..=8000)];
        return exercise_both_ends(&mut memory[skip..], steps, rng);
    }
    let (backing, first_refused) = (Counting::new(), rng.below(64));
    backing.refuse(first_refused..first_refused + rng.below(4));
    let limit = rng.pick(&[usize::MAX, 300, 1500, 6000]);
    let arena = BlockArena::new_in(&backing)
        .with_block_size(rng.log_uniform(1..=4096))
        .with_oversized(rng.pick(&POLICIES))
        .with_limit(limit);
    exercise(arena, limit, steps, rng.clone());
}

#[test]
fn the_fuzz_target_passes_on_seeded_bytes() {
    Rng::rehearse(30, steered);
}
