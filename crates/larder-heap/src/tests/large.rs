//! Blocks above 64 KiB: their cost, and the threads' caches of them.

use std::alloc::Layout;

use super::rig::*;
use crate::large_cache::LARGE_CACHE_LIMIT;

fn churn(thread: TestThread, rng: &mut Rng, live: &mut [Untouched], times: usize) {
    for _ in 0..times {
        live[rng.below(live.len())] = thread.untouched(rng.log_uniform(65 * KIB..=MIB));
    }
}

#[test]
fn a_search_looks_at_a_few_runs_whatever_the_heap_and_its_holes() {
    for (pairs, align) in [(100, 16), (4000, 16), (4000, 256 * KIB), (4000, 4 * MIB)] {
        let rig = Rig::new(4 * KIB);
        let thread = rig.visitor();
        let pair = |_| (thread.untouched(272 * KIB), thread.untouched(80 * KIB));
        let (holes, _kept): (Vec<_>, Vec<_>) = (0..pairs).map(pair).unzip();
        drop(holes);
        for size in [272 * KIB, 288 * KIB, MIB] {
            let before = rig.central.spans.lock().runs_tried();
            let layout = Layout::from_size_align(size, align).unwrap();
            let blocks = [(); 20].map(|()| thread.try_alloc(layout, false).unwrap());
            let tried = rig.central.spans.lock().runs_tried() - before;
            assert!(tried <= 20 * 48, "{tried} runs for {size} aligned {align}");
            thread.free_all(blocks);
        }
        rig.check();
    }
}

#[test]
fn an_aligned_block_finds_its_old_place_again() {
    let rig = Rig::new(4 * KIB);
    let (thread, layout) = (
        rig.visitor(),
        Layout::from_size_align(100 * KIB, MIB).unwrap(),
    );
    let mut blocks: Vec<_> = (0..100)
        .map(|_| thread.try_alloc(layout, false).unwrap())
        .collect();
    let before = rig.os.calls();
    for at in 0..100 {
        thread.free(blocks.swap_remove(at));
        blocks.push(thread.try_alloc(layout, false).unwrap());
    }
    assert_eq!(rig.os.calls(), before);
}

#[test]
fn a_thread_that_churns_seldom_reaches_the_shared_books() {
    for count in [16, 3000] {
        let (rig, mut rng) = (Rig::new(4 * KIB), Rng::for_test(1));
        let thread = rig.thread();
        let mut live: Vec<_> = (0..count).map(|_| thread.untouched(300 * KIB)).collect();
        churn(thread, &mut rng, &mut live, 20_000);
        let before = rig.central.spans.lock().runs_tried();
        churn(thread, &mut rng, &mut live, 10_000);
        let tried = rig.central.spans.lock().runs_tried() - before;
        assert!(tried < 1000, "{tried} searches with {count} live");
        assert!(rig.central.stats().thread_cached <= LARGE_CACHE_LIMIT);
        drop(live);
        rig.visitor().trim();
        rig.assert_only_records_are_left();
    }
}

#[test]
fn a_slower_thread_caches_none() {
    let (rig, mut rng) = (Rig::new(4 * KIB), Rng::for_test(1));
    let thread = rig.thread();
    let mut live: Vec<_> = (0..1000).map(|_| thread.untouched(100 * KIB)).collect();
    for _ in 0..100 {
        rig.os.advance(16);
        churn(thread, &mut rng, &mut live, 100);
    }
    drop(live);
    assert_eq!(rig.central.stats().thread_cached, 0);
}

#[test]
fn caches_lose_nothing_while_other_threads_drain_them() {
    let (rig, mut rng) = (Rig::new(4 * KIB), Rng::for_test(2));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let mut rng = rng.split();
            scope.spawn(move || {
                let thread = rig.thread();
                let mut live: Vec<_> = (0..8).map(|_| thread.alloc(70 * KIB)).collect();
                for round in 0..3000 {
                    if round % 1000 == 0 {
                        (0..9000).for_each(|_| drop(thread.untouched(80 * KIB)));
                    }
                    thread.free(live.swap_remove(rng.below(8)));
                    live.push(thread.alloc(rng.log_uniform(65 * KIB..=130 * KIB)));
                    if round % 1000 == 999 {
                        thread.trim();
                    }
                }
                thread.free_all(live);
                thread.leave();
            });
        }
    });
    rig.visitor().trim();
    rig.assert_only_records_are_left();
}
