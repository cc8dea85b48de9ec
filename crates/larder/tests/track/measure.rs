//! `measure` and `assert_no_alloc` against known truth. Most of these tests share a process on purpose.

use std::future::poll_fn;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Barrier, Mutex};
use std::task::{self, Poll, Waker};
use std::thread;

use larder::track::{self, Category, Context, Level};
use larder::{FiberContext, Heap, Measurement, assert_no_alloc, measure};
use larder_testkit::{Rng, isolated};

use crate::support::*;

/// Its allocations, and its live and peak bytes.
fn summary<R>(measured: &Measurement<R>) -> [u64; 3] {
    [
        measured.allocations,
        measured.live_bytes,
        measured.peak_bytes,
    ]
}

fn churn(blocks: usize) {
    (0..blocks).for_each(|_| drop(Block::new(64)));
}

/// The message of the panic that `work` must end in.
#[track_caller]
pub fn failure<R>(work: impl FnOnce() -> R) -> String {
    let panic = catch_unwind(AssertUnwindSafe(work)).err();
    *panic.expect("a panic").downcast().expect("a message")
}

type Job<'a> = &'a (dyn Fn() + Sync);

/// Gives `test` a way to run jobs on a thread that exists already. That allocates nothing.
fn with_worker<'a>(test: impl FnOnce(&dyn Fn(Context, Job<'a>))) {
    let (next, turn) = (Mutex::new(None::<(Context, Job<'_>)>), Barrier::new(2));
    let work = || loop {
        turn.wait();
        let job = next.lock().unwrap().take();
        job.inspect(|(context, job)| context.run(job));
        turn.wait();
        if job.is_none() {
            break;
        }
    };
    let run = |job| {
        *next.lock().unwrap() = job;
        turn.wait();
        turn.wait();
    };
    let outcome = thread::scope(|scope| {
        scope.spawn(work);
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&|it, job| run(Some((it, job))))));
        run(None);
        outcome
    });
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

/// Allocates, resizes and frees at random, partly on a thread that is not measured.
fn matches_a_model(seed: u64, between_steps: impl Fn(&mut Rng)) {
    let (mut rng, doomed) = (Rng::new(seed), Mutex::new(None));
    let free_doomed = || drop(doomed.lock().unwrap().take());
    // Each has the size that counts as live, which for an earlier block is zero.
    let mut slots = [(); 24].map(|()| Some((Block::new(200), 0)));
    let [
        mut made,
        mut resized,
        mut freed,
        mut bytes,
        mut live,
        mut peak,
    ] = [0; 6];
    with_worker(|on_worker| {
        let measured = measure(|| {
            for _ in 0..400 {
                between_steps(&mut rng);
                let slot = &mut slots[rng.below(24)];
                let most = 1 << rng.below(19);
                let size = 1 + rng.below(most);
                live -= slot.as_ref().map_or(0, |(_, size)| *size);
                match (slot.take(), rng.below(3)) {
                    (None, _) => *slot = Some((Block::new(size), size as u64)),
                    (Some((mut block, _)), 0) => {
                        block.resize(size);
                        (resized, freed) = (resized + 1, freed + 1);
                        *slot = Some((block, size as u64));
                    }
                    (Some(_), 1) => freed += 1,
                    (elsewhere, _) => {
                        *doomed.lock().unwrap() = elsewhere;
                        on_worker(Context::NONE, &free_doomed);
                    }
                }
                if let Some((_, size)) = slot {
                    (made, bytes, live) = (made + 1, bytes + *size, live + *size);
                    peak = peak.max(live);
                }
            }
        });
        let blocks = slots.iter().flatten().filter(|it| it.1 > 0).count() as u64;
        assert_eq!(summary(&measured), [made, live, peak]);
        assert_eq!((measured.reallocations, measured.frees), (resized, freed));
        assert_eq!(
            (measured.allocated_bytes, measured.live_blocks),
            (bytes, blocks)
        );
    });
}

#[test]
fn the_figures_are_exact_at_every_level_and_leave_the_categories_right() {
    let [off, categories, sampled, full] = LEVELS;
    at_each([off, categories, sampled, full, Level::Guard], |level| {
        (0..300).for_each(|it| _ = Category::named(&format!("Filler {it}")));
        for category in ["Filler 1", "Filler 299"].map(Category::named) {
            category.run(|| matches_a_model(level as u64, |_| ()));
        }
        let category = Category::named("Outlasting");
        let mut kept = measure(|| SIZES.map(|size| Block::of(category, size))).value;
        assert_eq!(live(category).0, if level == off { 0 } else { 8 });
        kept.iter_mut().for_each(|block| block.resize(100));
        drop(kept);
        assert_holds_nothing(category);
        assert_eq!(track::totals().faults, 0);
        HEAP.check().unwrap();
    });
}

#[test]
fn the_level_may_change_meanwhile() {
    isolated(|| {
        matches_a_model(9, |rng| set_level(LEVELS[rng.below(4)]));
        assert_eq!(track::totals().faults, 0);
    });
}

#[test]
fn a_refused_resize_changes_no_figure() {
    at_each([Level::Off, Level::Full, Level::Guard], |_| {
        HEAP.set_limit(Some(256 * MIB));
        let measured = measure(|| {
            let mut block = Block::new(100);
            assert!(block.try_resize(512 * MIB).is_err());
            drop((Block::new(1), block));
        });
        assert_eq!((summary(&measured), measured.frees), ([2, 0, 101], 2));
    });
}

#[test]
fn measurements_at_the_same_time_share_workers_and_ignore_each_other() {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(3)
        .build()
        .unwrap();
    let start = Barrier::new(4);
    // What the pool itself allocates is in no context.
    let test = |blocks: usize| {
        start.wait();
        measure(|| {
            let context = Context::current();
            // A worker that waits for the second half runs other tests' jobs.
            let half = || context.run(|| churn(blocks));
            let job = || context.run(|| Context::NONE.run(|| _ = rayon::join(half, half)));
            (0..50).for_each(|_| Context::NONE.run(|| pool.install(job)));
        })
    };
    beside(
        1,
        |_| churn(10),
        || {
            thread::scope(|scope| {
                let tests = [0, 1, 7, 30].map(|blocks| (blocks, scope.spawn(move || test(blocks))));
                for (blocks, test) in tests {
                    let measured = test.join().unwrap();
                    assert_eq!(measured.allocations, 100 * blocks as u64);
                    assert!(measured.peak_bytes <= 128 && measured.live_bytes == 0);
                }
            });
        },
    );
}

#[test]
fn a_measured_thread_that_runs_anothers_job_does_not_count_it() {
    let others = measure(|| {
        let context = Context::current();
        let mine = Context::NONE.run(|| {
            measure(|| {
                churn(1);
                context.run(|| churn(20));
                Context::NONE.run(|| churn(300));
                churn(1);
            })
        });
        assert_eq!(mine.allocations, 2);
    });
    assert_eq!(others.allocations, 20);
}

#[test]
fn measurements_nest_and_a_late_job_counts_for_the_outer_one() {
    let late = || churn(3);
    with_worker(|on_worker| {
        let outer = measure(|| {
            let first = Block::new(1000);
            let inner = measure(|| {
                drop(first);
                (Block::new(10), assert_no_alloc(Context::current))
            });
            assert_eq!((summary(&inner), inner.frees), ([1, 10, 10], 1));
            let (block, context) = inner.value;
            on_worker(context, &late);
            drop(block);
            (Block::new(5), context)
        });
        assert_eq!(summary(&outer), [6, 5, 1000]);
        assert_no_alloc(|| on_worker(outer.value.1, &late));
    });
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn spawned_threads_and_their_own_are_taken_in() {
    let work = || drop((Block::new(MIB), churn(1000)));
    let scoped = measure(|| on_a_thread(|| on_a_thread(work)));
    let plain = measure(|| thread::spawn(work).join().unwrap());
    for measured in [scoped, plain] {
        // Starting a thread takes a few small blocks.
        assert!((1001..1100).contains(&measured.allocations), "{measured:?}");
        assert_eq!(measured.peak_bytes / MIB as u64, 1);
    }
}

#[test]
fn a_future_keeps_its_measurement_and_only_a_context_shields_it_from_anothers() {
    fn poll(future: std::pin::Pin<&mut impl Future>) {
        _ = future.poll(&mut task::Context::from_waker(Waker::noop()));
    }
    let task = |blocks| {
        poll_fn(move |_| {
            churn(blocks);
            Poll::<()>::Pending
        })
    };
    let mut earlier = pin!(Category::NONE.carry(task(1)));
    let mut anothers = pin!(Context::current().carry(task(10)));
    let measured = measure(|| {
        let own = pin!(Category::NONE.carry(task(100)));
        let carried = pin!(Context::current().carry(task(1000)));
        Context::NONE.run(|| (poll(own), poll(carried), churn(5)));
        poll(earlier.as_mut());
        poll(anothers.as_mut());
    });
    assert_eq!(measured.allocations, 1101);
    assert_eq!(measure(|| poll(earlier)).allocations, 1);
}

#[test]
fn a_fiber_takes_its_measurement_to_another_thread_and_never_escapes_one() {
    let fiber = Mutex::new(FiberContext::new());
    let resume = || fiber.lock().unwrap().run(|| churn(1));
    let resume_and_go_on = || (resume(), churn(10)).0;
    with_worker(|on_worker| {
        let measured = measure(|| {
            resume();
            on_worker(Context::NONE, &resume_and_go_on);
            assert_eq!(measure(resume).allocations, 1);
        });
        assert_eq!(measured.allocations, 3);
    });
    assert_eq!(measure(resume).allocations, 1);
}

#[test]
fn a_panic_in_the_work_passes_through_and_ends_the_measurement() {
    let outer = measure(|| {
        let work = || measure(|| std::panic::resume_unwind(Box::new(Block::new(7))));
        assert!(catch_unwind(work).unwrap_err().is::<Block>());
        churn(1000);
    });
    assert!(
        outer.allocations > 1001 && outer.live_bytes == 0,
        "{outer:?}"
    );
    assert!(!Context::current().is_measured());
}

#[test]
fn work_that_only_frees_or_calls_the_tracker_passes() {
    let block = Block::new(64);
    let work = || {
        drop((block, track::forbid_allocation()));
        larder::scope!("First Used In An Assertion");
        track::frame();
        track::uncounted(|| churn(1));
        assert_no_alloc(|| 7)
    };
    assert_eq!(assert_no_alloc(work), 7);
    assert!(Heap::is_global());
}

/// One test, so that the debug information is read once.
#[test]
fn a_failure_names_the_line() {
    let assert_blames = |report: String, start: &str, line: u32| {
        let headline = report.lines().next().unwrap();
        assert!(headline.starts_with(start), "{report}");
        assert!(
            headline.ends_with(&format!("measure.rs:{line}")),
            "{report}"
        );
    };
    let (push, line) = (|| black_box(Vec::new()).push(1u64), line!());
    let one = "expected no allocation, but 1 was made: 32 bytes at ";
    let several = "expected no allocation, but 3 were made, of 160 bytes in all. The first: 32 ";
    isolated(|| {
        // A block in the thread's cache must not slip through.
        push();
        assert_blames(failure(|| assert_no_alloc(push)), one, line);
        let (mut kept, resizing) = (Vec::<u8>::with_capacity(31), line!() + 1);
        let report = failure(|| assert_no_alloc(|| kept.reserve_exact(32)));
        assert_blames(report, one, resizing);
        let report = failure(|| assert_no_alloc(|| measure(|| (push(), churn(2)))));
        assert_blames(report, several, line);
        with_worker(|on_worker| {
            let work = || on_worker(Context::current(), &push);
            assert_blames(failure(|| assert_no_alloc(work)), one, line);
        });
        let report = failure(|| assert_no_alloc(|| on_a_thread(push)));
        assert!(report.starts_with("expected no allocation"), "{report}");
        let report = failure(|| {
            let _forbidden = track::forbid_allocation();
            push();
        });
        assert_blames(report, "forbidden allocation (32 bytes) at ", line);
        // A job that the thread runs meanwhile fails the scope, and not the job's own measurement.
        measure(|| {
            for job in [Context::NONE, Context::current()] {
                let report = failure(|| {
                    let _outside = Context::NONE.enter();
                    let _forbidden = track::forbid_allocation();
                    job.run(push);
                });
                assert_blames(report, "forbidden allocation (32 bytes) at ", line);
            }
        });
        let report = failure(|| track::uncounted(|| measure(push)));
        assert!(report.contains("inside `uncounted`"), "{report}");

        set_level(Level::Full);
        let tight = Category::named("Tight");
        tight.set_budget(Some(100));
        track::set_budget_handler(Some(|_| std::panic::resume_unwind(Box::new(()))));
        let report = failure(|| measure(|| Block::of(tight, MIB)));
        assert!(report.starts_with("the budget handler panic"), "{report}");

        track::set_fault_handler(Some(|fault| panic!("my {}", fault.kind())));
        // SAFETY: full tracking reports this call, and does nothing else.
        let report = failure(|| measure(|| unsafe { HEAP.free(std::ptr::NonNull::dangling()) }));
        assert!(
            report.contains("handler panicked: my foreign free"),
            "{report}"
        );
    });
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[ignore = "needs several seconds"]
fn a_handlers_panic_with_nothing_to_fail_aborts_a_test_but_no_fault_stops_a_game() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    if is_rerun() {
        set_level(Level::Full);
        track::set_fault_handler(Some(|_| std::panic::resume_unwind(Box::new("mine"))));
        // SAFETY: full tracking reports this call, and does nothing else. No core is wanted.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            HEAP.free(std::ptr::NonNull::dangling());
        }
        set_level(Level::Off);
        drop((track::forbid_allocation(), Block::new(1)));
        return assert_eq!(track::totals().faults, 2);
    }
    let mut test = larder_testkit::this_test();
    let output = test.env(RERUN, "1").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{errors}");
    assert!(errors.contains("panicked: mine\nforeign free"), "{errors}");
    assert!(test.arg0("game").output().unwrap().status.success());
}
