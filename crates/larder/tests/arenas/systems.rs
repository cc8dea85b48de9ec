//! Systems and tasks that run on a different thread each time.

use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};

use larder::collections::CollectIn;
use larder::frame::FrameArenas;
use larder::{Handles, Heap, OwnedScratch, Scratch, TaskScratch};
use larder_testkit::Rng;

use crate::*;

const THREADS: usize = 24;

/// Runs each system on the worker that `places` names. Those on different workers run at once.
fn run(workers: &rayon::ThreadPool, places: &[usize], system: impl Fn(usize) + Sync) {
    workers.broadcast(|worker| {
        let is_here = |&index: &usize| places[index] == worker.index();
        (0..places.len()).filter(is_here).for_each(&system);
    });
}

/// Anything from all on one worker to as widely spread as can be.
fn places(systems: usize, rng: &mut Rng) -> Vec<usize> {
    let (first, spread) = (rng.below(THREADS), rng.log_uniform(1..=THREADS));
    Vec::from_iter((0..systems).map(|_| (first + rng.below(spread)) % THREADS))
}

#[test]
fn after_one_frame_on_one_thread_no_spread_of_the_same_systems_calls_the_heap() {
    tracked(|| {
        let rng = &mut Rng::for_test(22);
        // The bounds of a system's bytes, and the most lists that they are split into.
        let shapes = [
            (1, 3, 20),
            (1, 40, 20),
            (1, 500, 20),
            (2, 2, 1),
            (64, 64, 1),
        ];
        for (least, most, lists) in shapes.repeat(2) {
            let mut load = |_| {
                (
                    rng.log_uniform(least * KIB..=most * KIB),
                    rng.log_uniform(1..=lists),
                )
            };
            let loads = Vec::from_iter((0..30).map(&mut load));
            let mut frame = FrameArenas::new("Frame");
            let mut play = |places: &[usize]| {
                let system = |system: usize| {
                    let (bytes, lists) = loads[system];
                    for _ in 0..lists {
                        let mut list = frame.vec::<u8>();
                        while list.capacity() < bytes / lists {
                            list.reserve(list.capacity() + 1);
                        }
                        list.leak();
                    }
                };
                // The threads take turns, so that each run gives them the same arenas.
                for worker in (0..THREADS).filter(|worker| places.contains(worker)) {
                    on_a_thread(|| (0..30).filter(|&it| places[it] == worker).for_each(system));
                }
                frame.begin();
                heap_calls()
            };
            let calls = play(&[0; 30]);
            assert_eq!(play(&Vec::from_iter((0..30).map(|it| it % THREADS))), calls);
            (0..10).for_each(|_| assert_eq!(play(&places(30, rng)), calls));
            let stats = frame.stats();
            assert!(
                stats.capacity < 3 * stats.peak + 900 * KIB as u64,
                "{stats:?}"
            );
        }
        assert_eq!(heap_blocks(), 0);
    });
}

#[test]
fn each_system_is_charged_its_own_frame_memory_wherever_it_runs() {
    tracked(|| {
        let (workers, rng) = (workers(THREADS), &mut Rng::for_test(23));
        let systems = Vec::from_iter((0..30).map(|it| Category::named(&format!("System {it}"))));
        let mut frame = FrameArenas::new("Frame");
        for _ in 0..20 {
            let sizes = Vec::from_iter((0..30).map(|_| rng.log_uniform(0..=20 * KIB)));
            run(&workers, &places(30, rng), |system| {
                let _scope = systems[system].enter();
                frame.store_slice_with(sizes[system], |_| 0u8);
                frame.store_str("seven b");
            });
            frame.begin();
            let charged = systems.iter().map(|it| it.stats().live_bytes as usize);
            assert!(charged.eq(sizes.iter().map(|size| size + 7)));
        }
    });
}

#[test]
fn a_frame_that_the_heap_has_no_spare_room_for_still_settles() {
    tracked(|| {
        let mut frame = FrameArenas::new("Tight");
        Heap::new().set_limit(Some(Heap::new().stats().committed + 20 * MIB));
        let mut play = || {
            frame.alloc_layout(std::alloc::Layout::new::<[u8; 8 * MIB]>());
            frame.begin();
            heap_calls()
        };
        let calls = [(); 4].map(|()| play());
        assert_eq!(calls[3], calls[0]);
        assert!(frame.stats().capacity < 12 * MIB as u64);
    });
}

#[test]
fn a_systems_own_scratch_grows_once_and_shows_in_the_statistics() {
    tracked(|| {
        let (workers, memory) = (workers(THREADS), Mutex::new(OwnedScratch::new()));
        let play = |worker| {
            run(&workers, &[worker], |_| {
                take(memory.lock().unwrap().open(), 100 * KIB);
            });
            track::frame();
            heap_calls()
        };
        let calls = play(0);
        (1..THREADS).for_each(|worker| assert_eq!(play(worker), calls));
        assert_eq!(Scratch::stats().used, 100 * KIB as u64);
        drop(memory);
        assert_eq!((heap_blocks(), Scratch::stats().capacity), (0, 0));
    });
}

async fn yield_now() {
    let mut has_yielded = false;
    let poll = |_: &mut Context| match std::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    };
    std::future::poll_fn(poll).await;
}

async fn task() {
    let scratch = TaskScratch::open();
    let (name, mut list) = (scratch.alloc_str("task"), (0..100).collect_in(&scratch));
    for step in 1..6 {
        yield_now().await;
        list.extend(100 * step..100 * step + 100);
    }
    assert!(name == "task" && list.iter().copied().eq(0..600));
    scratch.check().unwrap();
}

#[test]
fn a_task_keeps_its_scratch_from_thread_to_thread_and_later_tasks_reuse_it() {
    tracked(|| {
        let (workers, rng) = (workers(4), &mut Rng::for_test(24));
        for _ in 0..100 {
            let task = pin!(task());
            let (task, outcome) = (Mutex::new(task), Mutex::new(Poll::Pending));
            while outcome.lock().unwrap().is_pending() {
                run(&workers, &[rng.below(4)], |_| {
                    // The thread's own scopes must not touch the task's memory.
                    take(&Scratch::open(), 4 * KIB);
                    let context = &mut Context::from_waker(Waker::noop());
                    *outcome.lock().unwrap() = task.lock().unwrap().as_mut().poll(context);
                });
            }
        }
        // At most three arenas for each worker, each with a record and a block.
        assert!(heap_calls() <= 4 * 3 * 2, "{}", heap_calls());
    });
}
