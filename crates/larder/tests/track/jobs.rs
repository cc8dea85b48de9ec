//! Categories and measurements on rayon's workers.

use std::collections::HashMap;
use std::hint::black_box;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use larder::rayon as jobs;
use larder::rayon::prelude::*;
use larder::track::{Category, Context, Level};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::support::at;

fn allocate() {
    black_box(Box::new(0u64));
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(300), "it never came");
        thread::yield_now();
    }
}

fn pool(threads: usize) -> ThreadPool {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.unwrap();
    // A worker allocates as it starts, and when it first steals.
    pool.broadcast(|_| rayon::yield_now());
    pool
}

/// Forces the worst case on a pool of two. The other worker steals a part of the owner's work, and
/// then holds it up until the owner, which waits for it, has run a stranger's plain job.
struct Theft<'a> {
    pool: &'a ThreadPool,
    owner: Option<usize>,
    is_stolen: AtomicBool,
    stranger_ran_in: Arc<OnceLock<Context>>,
    allocations: AtomicU64,
}

impl Theft<'_> {
    fn allocate(&self) {
        allocate();
        self.allocations.fetch_add(1, SeqCst);
    }

    /// The work for one item.
    fn work(&self) {
        self.allocate();
        if rayon::current_thread_index() == self.owner {
            wait_until(|| self.is_stolen.load(SeqCst));
        } else if !self.is_stolen.swap(true, SeqCst) {
            let ran_in = Arc::clone(&self.stranger_ran_in);
            let stranger = move || {
                (0..100).for_each(|_| allocate());
                ran_in.set(Context::current()).unwrap();
            };
            Context::NONE.run(|| rayon::spawn(stranger));
            wait_until(|| self.stranger_ran_in.get().is_some());
        }
    }

    fn on<T>(&self, item: T) -> T {
        self.work();
        item
    }

    /// For work that may come before anything can be stolen.
    fn work_once_split(&self) {
        let is_split = self.pool.current_thread_has_pending_tasks() == Some(true);
        match is_split || rayon::current_thread_index() != self.owner {
            true => self.work(),
            false => self.allocate(),
        }
    }
}

/// It allocates when it is cloned.
struct Cloned<'a>(&'a Theft<'a>);

impl Clone for Cloned<'_> {
    fn clone(&self) -> Self {
        self.0.allocate();
        Self(self.0)
    }
}

#[derive(Debug, PartialEq)]
struct Outcome {
    /// What the category, and the measurement, counted beyond the allocations of the work itself.
    further: [i64; 2],
    stranger: Category,
}

fn outcome(pool: &ThreadPool, operation: &(dyn Fn(&Theft) + Sync)) -> Outcome {
    let category = Category::named("Owner");
    let before = category.stats().allocations;
    pool.install(|| {
        let theft = Theft {
            pool,
            owner: rayon::current_thread_index(),
            is_stolen: false.into(),
            stranger_ran_in: Arc::default(),
            allocations: 0.into(),
        };
        let measured = larder::measure(|| {
            category.run(|| {
                operation(&theft);
                assert_eq!(Category::current(), category);
            })
        });
        let counted = [category.stats().allocations - before, measured.allocations];
        Outcome {
            further: counted.map(|it| it as i64 - theft.allocations.load(SeqCst) as i64),
            stranger: theft.stranger_ran_in.get().expect("a theft").category(),
        }
    })
}

/// Checks each operation. Its number is how often rayon allocates for its result, or for its jobs.
macro_rules! assert_exact {
    ($theft:ident: $($further:literal, $operation:expr;)*) => {
        at(Level::Categories, || {
            let pool = pool(2);
            $(
                let exact = Outcome { further: [$further; 2], stranger: Category::NONE };
                let found = outcome(&pool, &|$theft| { let _ = $operation; });
                assert_eq!(found, exact, "{}", stringify!($operation));
            )*
        })
    };
}

fn items() -> jobs::Carried<rayon::range::Iter<usize>> {
    (0..64).into_par_iter()
}

#[test]
fn plain_rayon_loses_its_workers_allocations_and_gains_a_strangers() {
    at(Level::Categories, || {
        let found = outcome(&pool(2), &|t| {
            rayon::join(|| t.work(), || t.work());
        });
        let wrong = Outcome {
            further: [100 - 1; 2],
            stranger: Category::named("Owner"),
        };
        assert_eq!(found, wrong);
    });
}

#[test]
fn every_source_is_counted_exactly() {
    assert_exact! { t:
        0, items().for_each(|_| t.work());
        0, [0; 64].par_iter().for_each(|_| t.work());
        0, [0; 64].par_iter_mut().for_each(|_| t.work());
        0, [0; 64].par_chunks_mut(4).for_each(|_| t.work());
        0, "a b c d".par_split(' ').for_each(|_| t.work());
        0, (0..64).inspect(|_| t.allocate()).par_bridge().for_each(|_| t.work());
        1, vec![0; 64].par_drain(..).for_each(|_| t.work());
    }
}

#[test]
fn every_kind_of_adaptor_is_counted_exactly() {
    let sum = |t: &Theft, a: usize, b: usize| {
        t.allocate();
        a + b
    };
    let zero = |t: &Theft| sum(t, 0, 0);
    assert_exact! { t:
        0, items().map(|it| t.on(it)).filter(|it| t.on(*it) > 9).count();
        0, items().fold(|| zero(t), |a, b| t.on(a + b)).reduce(|| zero(t), |a, b| sum(t, a, b));
        0, items().enumerate().map(|it| t.on(it.1)).reduce(|| zero(t), |a, b| sum(t, a, b));
        0, items().zip(items().map(|it| t.on(it))).for_each_init(|| zero(t), |_, _| t.work());
        0, (items(), items()).into_par_iter().for_each_with(Cloned(t), |_, _| t.work());
        0, items().map_with(Cloned(t), |_, _| t.work()).rev().count();
        0, items().map(|it| t.on(it)).skip(8).count();
        0, items().filter(|_| t.on(true)).chain(items().map(|it| t.on(it))).count();
        0, items().try_fold(|| zero(t), |a, b| t.on(Some(a + b))).count();
        0, items().position_any(|_| t.on(false));
        0, items().by_uniform_blocks(32).for_each(|_| t.work());
    }
}

#[test]
fn collecting_is_counted_exactly() {
    let pair = || (0..2).into_par_iter();
    assert_exact! { t:
        1, items().map(|it| t.on(it)).collect::<Vec<_>>();
        2, items().map(|it| t.on((it, it))).collect::<HashMap<_, _>>();
        2, items().map(|it| t.on((it, it))).unzip::<_, _, Vec<_>, Vec<_>>();
        1, Vec::<usize>::new().par_extend(items().map(|it| t.on(it)));
        // Each half fills a vector and puts it on a list.
        5, pair().filter(|_| t.on(true)).collect::<Vec<_>>();
    }
}

#[test]
fn nested_parallelism_is_counted_exactly() {
    fn generic(items: impl IndexedParallelIterator, theft: &Theft) {
        items.enumerate().for_each(|_| theft.work());
    }
    let once = || [()].into_par_iter();
    assert_exact! { t:
        0, once().for_each(|()| items().for_each(|_| t.work()));
        0, items().for_each(|_| items().for_each(|_| t.work()));
        0, once().flat_map(|()| { t.allocate(); 0..64 }).for_each(|_| t.work());
        0, once().map(|()| 0..64).flatten().for_each(|_| t.work());
        0, jobs::join(|| items().for_each(|_| t.work()), || t.work());
        0, generic(items(), t);
    }
}

#[test]
fn sorts_are_counted_exactly() {
    fn sort(with: impl FnOnce(&mut [u32])) {
        let mut numbers: [u32; 4200] = std::array::from_fn(|it| it as u32 * 1009 % 4200);
        with(&mut numbers);
        assert!(numbers.into_iter().eq(0..4200));
    }
    assert_exact! { t:
        // The buffer, and the list of the chunks.
        2, sort(|it| it.par_sort_by_key(|it| t.on(*it)));
        1, sort(|it| it.par_sort_by_cached_key(|it| t.on(*it)));
        0, sort(|it| it.par_sort_unstable_by(|a, b| { t.work_once_split(); a.cmp(b) }));
    }
}

#[test]
fn single_jobs_are_counted_exactly() {
    assert_exact! { t:
        0, jobs::join(|| t.work(), || t.work());
        1, jobs::scope(|scope| { scope.spawn(|_| t.work()); t.work() });
        2, jobs::in_place_scope(|scope| { scope.spawn(|it| it.spawn(|_| t.work())); t.work() });
        1, jobs::broadcast(|_| t.on(1));
    }
}

#[test]
fn a_worker_that_waits_for_another_pool_or_yields_lends_its_category_to_nobody() {
    at(Level::Categories, || {
        let [first, second] = [pool(1), pool(1)];
        let (sender, receiver) = mpsc::channel();
        let stranger = || {
            let sender = sender.clone();
            first.spawn(move || sender.send(Category::current()).unwrap());
        };
        first.install(move || {
            larder::scope!("Owner");
            stranger();
            jobs::yield_now();
            let seen = jobs::install(&second, move || {
                stranger();
                [
                    receiver.recv().unwrap(),
                    receiver.recv().unwrap(),
                    Category::current(),
                ]
            });
            assert_eq!(seen.map(Category::name), ["(none)", "(none)", "Owner"]);
        });
    });
}

#[test]
fn systems_that_share_the_global_pool_each_get_their_own_count() {
    at(Level::Categories, || {
        ThreadPoolBuilder::new()
            .num_threads(4)
            .build_global()
            .unwrap();
        let system = |name: &str, per_item: u64| {
            let (category, inner) = (Category::named(name), Category::named("Inner"));
            let work = |_| (0..per_item).for_each(|_| allocate());
            let frame = || {
                items().for_each(|_| {
                    (0..8).into_par_iter().for_each(work);
                    inner.run(|| jobs::join(allocate, allocate));
                })
            };
            let measured = larder::measure(|| category.run(|| (0..10).for_each(|_| frame())));
            assert_eq!(category.stats().allocations, 640 * 8 * per_item);
            assert_eq!(measured.allocations, 640 * (8 * per_item + 2));
        };
        thread::scope(|threads| {
            threads.spawn(|| system("A", 1));
            threads.spawn(|| system("B", 3));
            rayon::scope(|plain| {
                plain.spawn(|_| system("C", 5));
                (0..1000).for_each(|_| plain.spawn(|_| allocate()));
            });
        });
        assert_eq!(Category::named("Inner").stats().allocations, 3 * 640 * 2);
    });
}

#[test]
fn a_spawned_job_keeps_its_category_after_the_scope_has_ended() {
    at(Level::Categories, || {
        let (sender, receiver) = mpsc::sync_channel(0);
        let category = Category::named("Streaming");
        category.run(|| {
            jobs::spawn(move || {
                allocate();
                let category = Category::current();
                Context::NONE.run(|| sender.send(category).unwrap());
            })
        });
        assert_eq!(receiver.recv().unwrap(), category);
        // One is the job's box. None is for starting the pool.
        assert_eq!(category.stats().allocations, 2);
    });
}

#[test]
fn an_iterator_counts_where_it_is_run() {
    at(Level::Categories, || {
        let names = Category::named("Maker").run(|| {
            let name = |_| Category::current().name();
            items().map(name).zip(items().map(name))
        });
        larder::scope!("Runner");
        assert!(names.all(|it| it == ("Runner", "Runner")));
    });
}

#[test]
fn a_panic_leaves_no_category_on_a_worker() {
    at(Level::Categories, || {
        let pool = pool(2);
        let fail = |_| panic::resume_unwind(Box::new(()));
        pool.install(|| {
            larder::scope!("Owner");
            assert!(panic::catch_unwind(|| items().zip(items()).map(drop).for_each(fail)).is_err());
            assert_eq!(Category::current().name(), "Owner");
        });
        assert_eq!(pool.broadcast(|_| Context::current()), [Context::NONE; 2]);
    });
}

#[test]
fn assert_no_alloc_takes_in_the_workers() {
    at(Level::Off, || {
        // The caller is no worker, so it runs none of the items. The queue grows every 63 calls.
        for _ in 0..100 {
            assert_eq!(larder::assert_no_alloc(|| items().sum::<usize>()), 2016);
        }
        let allocating = || larder::assert_no_alloc(|| items().for_each(|_| allocate()));
        assert!(panic::catch_unwind(AssertUnwindSafe(allocating)).is_err());
    });
}

#[test]
fn patterns_and_remainders_are_as_in_rayon() {
    let text = "a,b;c,";
    let parts: Vec<_> = text.par_split([',', ';']).collect();
    assert_eq!(parts, ["a", "b", "c", ""]);
    let found: Vec<_> = text.par_match_indices(|it: char| it > 'a').collect();
    assert_eq!(found, [(2, "b"), (4, "c")]);
    assert_eq!([1, 2, 3].par_chunks_exact(2).remainder(), [3]);
}
