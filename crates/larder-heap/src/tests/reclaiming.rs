//! One thread takes the blocks that another has cached, and no call returns more than a few.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::rig::*;
use crate::Class;
use crate::tick::BLOCKS_PER_CALL;

fn fill_cache(thread: TestThread) {
    for _ in 0..12 {
        for size in [16, 100, 3000, 40_000] {
            thread.free_all(thread.alloc_many((400 * KIB / size).min(20_000), size));
        }
    }
}

#[test]
fn a_trim_takes_what_a_sleeping_thread_has_cached() {
    let rig = Rig::new(4 * KIB);
    let sleeper = rig.thread();
    for _ in 0..2 {
        fill_cache(sleeper);
        assert!(rig.central.stats().thread_cached > MIB);
        rig.visitor().trim();
        assert_eq!(rig.central.stats().thread_cached, 0);
        rig.assert_only_records_are_left();
    }
}

#[test]
fn a_free_that_was_under_way_during_the_reclaim_is_not_lost() {
    let rig = Rig::new(4 * KIB);
    let (thread, class) = (rig.thread(), Class::of_size(100).unwrap());
    let local = thread.local.unwrap();
    let block = local.allocate(rig.central, class).unwrap().start;
    let bin = local.cache().base.bin(class);
    let stale = bin.first();
    rig.visitor().trim();
    // SAFETY: the block is ours. Its link is the one that a push would have read before the reclaim.
    unsafe {
        assert!(bin.push(block));
        block.cast::<crate::list::Link>().write(stale);
    }
    thread.free_all(thread.alloc_many(1000, 100));
    thread.trim();
    rig.assert_only_records_are_left();
}

#[test]
fn threads_that_churn_while_their_caches_are_reclaimed_never_share_a_block() {
    let (rig, is_done) = (Rig::new(4 * KIB), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                rig.central.reclaim_caches(|_| true);
            }
        });
        let (thread, mut rng) = (rig.thread(), Rng::new(3));
        let mut blocks = thread.alloc_many(50, 32);
        for _ in 0..30_000 {
            let new = thread.alloc(16 << rng.below(3));
            thread.free(std::mem::replace(&mut blocks[rng.below(50)], new));
        }
        thread.free_all(blocks);
        is_done.store(true, Relaxed);
    });
    rig.visitor().trim();
    rig.assert_only_records_are_left();
}

#[test]
fn however_overdue_the_decay_one_call_returns_only_a_few_blocks() {
    let rig = Rig::new(4 * KIB);
    let (thread, class) = (rig.thread(), Class::SMALLEST);
    for _ in 0..12 {
        thread.free_all(thread.alloc_many(20_000, 16));
    }
    let heap = thread.local.unwrap().heap();
    let outside_pages = || {
        let queue = heap.owner.remote(class);
        let batches = Vec::from_iter(queue.take_all());
        let waiting: usize = batches.iter().map(|batch| batch.len()).sum();
        batches.into_iter().for_each(|batch| queue.post(batch));
        waiting + heap.cache.bytes() / class.size()
    };
    assert!(outside_pages() >= 10_000);
    for _ in 0..100 {
        let before = outside_pages();
        rig.os.advance(60_000);
        thread.local.unwrap().housekeep(rig.central);
        assert!(before - outside_pages() <= BLOCKS_PER_CALL);
    }
    assert_eq!(outside_pages(), 0);
}

#[test]
fn threads_that_seldom_need_medium_blocks_share_their_memory() {
    let rig = Rig::new(4 * KIB);
    let job = |thread: TestThread| {
        thread.free_all(Vec::from_iter((5..=64).map(|kib| thread.alloc(kib * KIB))));
        rig.os.advance(16);
    };
    job(rig.thread());
    let for_one = rig.os.committed();
    (0..8).for_each(|_| job(rig.thread()));
    assert!(rig.os.committed() < for_one + MIB);
    assert_eq!(rig.central.stats().thread_cached, 0);

    let busy = rig.thread();
    (0..1000).for_each(|_| busy.free(busy.alloc(20 * KIB)));
    assert!(rig.central.stats().thread_cached >= 20 * KIB);
}

#[test]
fn threads_that_allocate_little_share_their_pages() {
    let committed_for = |blocks| {
        let rig = Rig::new(4 * KIB);
        for thread in [(); 100].map(|()| rig.thread()) {
            thread.free_all(Vec::from_iter((1..=blocks).map(|n| thread.alloc(16 * n))));
        }
        rig.check();
        rig.os.committed()
    };
    assert!(committed_for(30) - committed_for(0) < 100 * 40 * KIB);
}
