//! Jobs on fibers that change threads.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Barrier, Mutex, mpsc};
use std::{hint, mem, ptr, thread};

use larder::frame::{Frame, FrameArenas};
use larder::track::{self, Category};
use larder::{Arena, FiberContext, Scratch};

use crate::{KIB, heap_blocks, tracked};

const WORKERS: usize = 3;
const JOBS: usize = 8;
const ROUNDS: usize = 60;

/// It stays where it is once it has started.
struct Job<'f> {
    number: usize,
    frame: Frame<'f>,
    /// What the worker took from the frame just before it resumed the job.
    probe: usize,
    is_done: bool,
    fiber: libc::ucontext_t,
    worker: libc::ucontext_t,
    stack: Vec<u8>,
}

// SAFETY: one thread at a time runs it.
unsafe impl Send for Job<'_> {}

thread_local!(static RESUMED: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) });

extern "C" fn work() {
    let job = RESUMED.get().cast::<Job<'_>>();
    // SAFETY: the worker leaves the job alone while its fiber runs.
    unsafe {
        let (fiber, worker) = (&raw mut (*job).fiber, &raw const (*job).worker);
        let pause = || assert_eq!(libc::swapcontext(fiber, worker), 0);
        let (number, category) = (
            (*job).number,
            Category::named(["even", "odd"][(*job).number % 2]),
        );
        let scope = category.enter();
        for _ in 0..ROUNDS / 3 - 1 {
            let outer = Scratch::open();
            let first = outer.alloc([number; 100]);
            pause();
            let inner = Scratch::open();
            let second = inner.alloc([number; 100]);
            pause();
            assert_eq!(
                ptr::from_ref((*job).frame.alloc(0u64)).addr(),
                (*job).probe + 8
            );
            assert_eq!((*first, *second), ([number; 100], [number; 100]));
            drop(inner);
            pause();
            assert_eq!(Category::current(), category);
        }
        let forbidden = track::forbid_allocation();
        pause();
        drop((hint::black_box(Box::new(0)), forbidden, scope));
        (*job).is_done = true;
        pause();
    }
}

fn resume(job: *mut Job<'_>) {
    RESUMED.set(job.cast());
    // SAFETY: the caller has the job to itself, and it outlives its fiber.
    unsafe {
        if (*job).stack.is_empty() {
            (*job).stack = vec![0; 256 * KIB];
            libc::getcontext(&raw mut (*job).fiber);
            (*job).fiber.uc_stack.ss_sp = (*job).stack.as_mut_ptr().cast();
            (*job).fiber.uc_stack.ss_size = 256 * KIB;
            libc::makecontext(&raw mut (*job).fiber, work, 0);
        }
        libc::swapcontext(&raw mut (*job).worker, &raw const (*job).fiber);
    }
}

#[test]
fn a_job_keeps_its_category_and_scratch_and_uses_its_threads_frame() {
    static FAULTS: AtomicUsize = AtomicUsize::new(0);

    tracked(|| {
        track::set_fault_handler(Some(|_| _ = FAULTS.fetch_add(1, Relaxed)));
        let mut arenas = FrameArenas::new("Jobs");
        arenas.reserve(WORKERS, 64 * KIB).unwrap();
        let (frame, barrier, blocks) = (arenas.begin(), Barrier::new(WORKERS), heap_blocks());
        let jobs = Vec::from_iter((0..JOBS).map(|number| {
            // SAFETY: it is a C struct.
            let (fiber, worker) = unsafe { mem::zeroed() };
            let job = Job {
                number,
                frame,
                probe: 0,
                is_done: false,
                fiber,
                worker,
                stack: Vec::new(),
            };
            Mutex::new((job, FiberContext::new()))
        }));
        let worker = |me| {
            larder::scope!("worker");
            for round in 0..ROUNDS {
                let is_mine =
                    |number: &usize| (number * 31 + round * 17) * 2_654_435 / 256 % WORKERS == me;
                for number in (0..JOBS).filter(is_mine) {
                    let (job, context) = &mut *jobs[number].lock().unwrap();
                    if !job.is_done {
                        job.probe = ptr::from_ref(frame.alloc(0u64)).addr();
                        context.run(|| resume(job));
                        assert_eq!(Box::new(Category::current()).name(), "worker");
                    }
                }
                barrier.wait();
            }
        };
        thread::scope(|scope| {
            let workers = Vec::from_iter((0..WORKERS).map(|me| scope.spawn(move || worker(me))));
            workers
                .into_iter()
                .for_each(|worker| worker.join().unwrap());
        });
        assert!(jobs.iter().all(|job| job.lock().unwrap().0.is_done));
        assert_eq!(FAULTS.load(Relaxed), JOBS);
        Scratch::trim();
        assert_eq!(heap_blocks(), blocks);
    });
}

#[test]
fn scopes_that_all_end_on_another_thread_do_not_pile_up_there() {
    struct Carried(#[expect(dead_code)] Scratch);
    // SAFETY: a scope may change threads with its fiber, which this stands for.
    unsafe impl Send for Carried {}

    tracked(|| {
        let (jobs, arrivals) = mpsc::sync_channel::<[Carried; 3]>(0);
        let (ends, departures) = mpsc::sync_channel(0);
        let worker = thread::spawn(move || {
            arrivals
                .into_iter()
                .map(drop)
                .try_for_each(|()| ends.send(()))
        });
        let capacity_after_a_job = || {
            let scopes = [(); 3].map(|()| Scratch::open());
            scopes.iter().for_each(|scope| _ = scope.alloc(0u8));
            jobs.send(scopes.map(Carried)).unwrap();
            departures.recv().unwrap();
            Scratch::stats().capacity
        };
        let first = capacity_after_a_job();
        (0..100).for_each(|_| assert_eq!(capacity_after_a_job(), first));
        drop(jobs);
        worker.join().unwrap().unwrap();
        Scratch::trim();
        assert_eq!(Scratch::stats().capacity, 0);
    });
}
