//! Seeded random work against the shadow model.

use std::alloc::Layout;
use std::sync::Mutex;

use super::rig::*;
use crate::segment::SEGMENT;
use larder_sys::mock::{Call, Faults};

fn random_layout(rng: &mut Rng) -> Layout {
    let largest = match rng.below(200) {
        0 => 2 * SEGMENT,
        1..20 => 512 * KIB,
        _ => 4 * KIB,
    };
    let align = 1 << if rng.one_in(20) { rng.below(25) } else { 3 };
    Layout::from_size_align(rng.log_uniform(1..=largest), align).unwrap()
}

fn random_faults(rng: &mut Rng) -> Faults {
    let calls = [Call::Reserve, Call::Commit, Call::Decommit];
    Faults {
        every: calls.get(rng.below(12)).copied(),
        stale_pages: rng.one_in(2),
        ..Faults::default()
    }
}

/// One step. `pool` holds the live blocks, which any thread may take.
fn step(rig: Rig, thread: TestThread, rng: &mut Rng, pool: &Mutex<Vec<Block>>) {
    let take = |rng: &mut Rng| {
        let mut pool = pool.lock().unwrap();
        let len = pool.len();
        (len > 0).then(|| pool.swap_remove(rng.below(len)))
    };
    let block = match rng.below(200) {
        0..95 => thread.try_alloc(random_layout(rng), rng.one_in(3)).ok(),
        95..180 => return thread.free_all(take(rng)),
        180..194 => take(rng).map(|block| thread.resize(block, random_layout(rng))),
        194..199 => return rig.os.advance(rng.log_uniform(1..=7000) as u64),
        _ => {
            thread.trim();
            None
        }
    };
    pool.lock().unwrap().extend(block);
}

#[test]
fn random_work_on_a_failing_system_keeps_every_invariant() {
    let mut rng = Rng::for_test(2);
    for page_size in PAGE_SIZES {
        let (rig, pool) = (Rig::new(page_size), Mutex::default());
        let mut threads = [rig.thread(), rig.thread(), rig.thread(), rig.visitor()];
        for _ in 0..60 {
            rig.os.set_faults(random_faults(&mut rng));
            for _ in 0..100 {
                step(rig, threads[rng.below(4)], &mut rng, &pool);
                rig.check();
            }
            let _ = rig.central.reserve(rng.below(3 * MIB));
            rig.os.set_faults(Faults::default());
            let replaced = &mut threads[rng.below(3)];
            replaced.leave();
            *replaced = rig.thread();
        }
        threads[0].free_all(pool.into_inner().unwrap());
        threads.into_iter().for_each(TestThread::leave);
        rig.central.reserve(0).unwrap();
        rig.visitor().trim();
        rig.assert_only_records_are_left();
    }
}

#[test]
fn threads_that_come_go_and_swap_blocks_lose_nothing() {
    let mut rng = Rng::for_test(3);
    let (rig, pool) = (Rig::new(64 * KIB), Mutex::default());
    rig.os.allow_moves();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let (mut rng, pool) = (rng.split(), &pool);
            scope.spawn(move || {
                for _ in 0..20 {
                    let thread = rig.thread();
                    (0..500).for_each(|_| step(rig, thread, &mut rng, pool));
                    rig.central.check().unwrap();
                    thread.leave();
                }
            });
        }
    });
    rig.visitor().free_all(pool.into_inner().unwrap());
    rig.visitor().trim();
    rig.assert_only_records_are_left();
}
