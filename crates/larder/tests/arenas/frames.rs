//! Frame arenas on many threads.

use std::alloc::Layout;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use larder::collections::FrameVec;
use larder::frame::{Frame, FrameArenas};
use larder_testkit::{Rng, Shadow};
use rayon::prelude::*;

use crate::*;

fn gather(frame: Frame<'_>, job: usize) -> &[usize] {
    frame.alloc_iter((0..job % 50).filter(|_| true).map(|_| job))
}

fn assert_gathered(lists: &[&[usize]]) {
    for (job, list) in lists.iter().enumerate() {
        assert_eq!(*list, vec![job; job % 50]);
    }
}

#[test]
fn collections_work_in_a_frame() {
    let mut arenas = FrameArenas::new("Collections");
    let frame = arenas.begin();
    uses::every_collection(frame);
    uses::every_collection(frame.local());
}

#[test]
fn what_a_parallel_loop_gathers_outlives_it() {
    let (mut arenas, workers) = (FrameArenas::new("Loop"), workers(4));
    for _ in 0..20 {
        let frame = arenas.begin();
        let jobs = (0..2000).into_par_iter().map(|job| gather(frame, job));
        assert_gathered(&workers.install(|| jobs.collect::<Vec<_>>()));
    }
}

#[test]
fn a_job_may_steal_others_while_its_own_list_is_open() {
    let (mut arenas, workers) = (FrameArenas::new("Nested"), workers(4));
    for _ in 0..10 {
        let frame = arenas.begin();
        let outer = |_| {
            let mut lists = frame.local().vec();
            for first in [0, 40, 80] {
                let inner = (first..first + 40).into_par_iter();
                lists.extend(inner.map(|job| gather(frame, job)).collect::<Vec<_>>());
            }
            &*lists.leak()
        };
        let all: Vec<_> = workers.install(|| (0..30).into_par_iter().map(outer).collect());
        all.into_iter().for_each(assert_gathered);
    }
}

#[test]
fn a_thread_ends_in_the_middle_of_a_frame() {
    tracked(|| {
        let mut arenas = FrameArenas::new("Brief");
        let mut play = || {
            let frame = arenas.begin();
            let lists = (0..30).map(|job| on_a_thread(|| gather(frame, job)));
            assert_gathered(&Vec::from_iter(lists));
            heap_calls()
        };
        // Later frames' threads take over the arenas of those that have ended.
        let calls = [(); 4].map(|()| play());
        assert_eq!(calls[3], calls[1]);
        drop(arenas);
        assert_eq!(heap_blocks(), 0);
    });
}

#[test]
fn a_vector_may_grow_and_be_freed_on_other_threads() {
    let mut arenas = FrameArenas::new("Travel");
    let frame = arenas.begin();
    let mut list: FrameVec<usize> = frame.vec();
    let mut neighbours = Vec::new();
    for job in 0..20 {
        list.extend([job; 30]);
        on_a_thread(|| {
            neighbours.push(gather(frame, job));
            list.extend([job; 70]);
            list.shrink_to_fit();
        });
    }
    assert!(list.iter().copied().eq((0..20).flat_map(|job| [job; 100])));
    let boxed = frame.boxed(String::from("sent"));
    on_a_thread(move || drop((list, boxed)));
    assert_gathered(&neighbours);
}

#[test]
fn a_thread_may_alternate_between_many_sets_and_keeps_its_arena_in_each() {
    let mut sets = [(); 9].map(|()| FrameArenas::new("One of many"));
    let frames = sets.each_mut().map(FrameArenas::begin);
    let rounds = [1u8, 2, 3].map(|round| frames.map(|frame| &*frame.alloc(round)));
    for set in 0..9 {
        let first = std::ptr::from_ref(rounds[0][set]);
        assert_eq!(rounds.map(|round| *round[set]), [1, 2, 3]);
        assert_eq!(std::ptr::from_ref(rounds[2][set]), first.wrapping_add(2));
    }
}

#[test]
fn new_arenas_at_an_old_address_are_not_mistaken_for_the_old() {
    for _ in 0..10 {
        let mut arenas = FrameArenas::new("Reborn");
        take(arenas.begin(), KIB);
        arenas.begin();
        assert_eq!(arenas.stats().used, KIB as u64);
    }
}

/// Threads race to claim arenas, and to add more, as each frame begins.
#[test]
fn racing_threads_never_share_or_lose_an_arena() {
    const THREADS: usize = 8;
    let (workers, start, mut rng) = (workers(THREADS), Barrier::new(THREADS), Rng::for_test(1));
    for _ in 0..150 {
        let mut arenas = FrameArenas::new("Race");
        arenas.reserve(rng.below(THREADS + 1), KIB).unwrap();
        for _ in 0..3 {
            let (frame, shadow) = (arenas.begin(), Shadow::new());
            let mut blocks = workers.broadcast(|_| {
                start.wait();
                let block = frame.alloc_layout(Layout::new::<[u8; 100]>());
                // SAFETY: the block lasts for the frame.
                unsafe { shadow.admit(block, 100, 1) }.unwrap()
            });
            blocks.sort_by_key(|block| block.start());
            let apart = |pair: &[larder_testkit::Block]| {
                pair[1].start().addr().get() - pair[0].start().addr().get()
            };
            assert!(blocks.windows(2).all(|pair| apart(pair) >= KIB));
            arenas.check().unwrap();
            blocks.iter().for_each(|block| block.verify().unwrap());
            arenas.begin();
            assert_eq!(arenas.stats().used, 100 * THREADS as u64);
        }
    }
}

/// Spinning lets two threads claim within nanoseconds of each other, which a sleeping barrier cannot.
#[test]
fn two_threads_that_claim_at_the_same_instant_get_an_arena_each() {
    for reserved in [0, 1, 2].repeat(10) {
        let mut sets = Vec::from_iter((0..200).map(|_| FrameArenas::new("Duel")));
        sets.iter_mut()
            .for_each(|set| set.reserve(reserved, KIB).unwrap());
        let frames = Vec::from_iter(sets.iter_mut().map(FrameArenas::begin));
        let arrivals = AtomicUsize::new(0);
        let claim = |(index, frame): (usize, &Frame)| {
            arrivals.fetch_add(1, Relaxed);
            let mut spins = 0;
            while arrivals.load(Relaxed) < 2 * (index + 1) {
                spins += 1;
                if spins > 2000 {
                    thread::yield_now();
                }
            }
            frame.alloc_layout(Layout::new::<u8>()).addr().get()
        };
        let claim_all = || Vec::from_iter(frames.iter().enumerate().map(claim));
        let [ours, theirs] = thread::scope(|threads| {
            [threads.spawn(claim_all), threads.spawn(claim_all)].map(|it| it.join().unwrap())
        });
        for (index, set) in sets.iter_mut().enumerate() {
            assert!(ours[index].abs_diff(theirs[index]) >= KIB);
            set.begin();
            assert_eq!(set.stats().used, 2);
        }
    }
}
