//! What is left when a guest has gone.

use std::alloc::Layout;
use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;

use larder::track::{self, Category, Level, Rank};
use larder_testkit::isolated;

use crate::HEAP;
use crate::library::{Action, Library};

/// Gives the report that the no-allocation scope ends with.
fn cause_each_event() -> String {
    HEAP.set_limit(Some(1 << 30));
    assert!(
        HEAP.try_alloc(Layout::array::<u8>(1 << 30).unwrap())
            .is_err()
    );
    Category::named("Tight").run(|| black_box(vec![0u8; 1 << 20]));
    let offend = || drop((track::forbid_allocation(), black_box(Box::new(1))));
    let panic = std::panic::catch_unwind(offend).unwrap_err();
    *panic.downcast().unwrap()
}

#[test]
fn handlers_are_heard_until_their_module_is_unloaded() {
    isolated(|| {
        track::set_level(Level::Categories).unwrap();
        let guest = Library::guest();
        guest.action(c"guest_listens")();
        // SAFETY: that is the export's type.
        let heard = |guest: &Library| unsafe {
            guest.function::<extern "C" fn() -> usize>(c"guest_heard")()
        };
        assert!(cause_each_event().contains("the guest's handler"));
        guest.action(c"guest_offends")();
        assert_eq!(heard(&guest), 211);

        guest.unload();
        assert!(cause_each_event().starts_with("forbidden allocation"));
        let again = Library::guest();
        cause_each_event();
        assert_eq!((heard(&again), track::totals().faults), (0, 4));
    });
}

#[test]
fn blocks_categories_and_sites_outlive_their_module() {
    isolated(|| {
        track::set_level(Level::Full).unwrap();
        let guest = Library::guest();
        let block = guest.resize(Box::default(), 5 << 20);
        guest.unload();
        let site = &track::top_sites(Rank::LiveBytes, 1)[0];
        assert_eq!(site.category.name(), "Guest");
        assert!(
            site.stack.to_string().contains("guest_resize"),
            "{}",
            site.stack
        );
        assert!(block.iter().all(|&byte| byte == 7));
        drop(block);
        assert_eq!(site.category.stats().live_blocks, 0);
    });
}

#[test]
fn scratch_of_threads_that_run_on_neither_holds_a_module_nor_leaks() {
    isolated(|| {
        track::set_level(Level::Categories).unwrap();
        let arenas = Category::named("Arenas");
        let (jobs, queue) = mpsc::channel::<Action>();
        let (done, results) = mpsc::channel();
        thread::spawn(move || {
            for job in queue {
                job();
                done.send(()).unwrap();
            }
        });
        for _ in 0..20 {
            let guest = Library::guest();
            jobs.send(guest.action(c"guest_uses_scratch")).unwrap();
            results.recv().unwrap();
            track::frame();
            assert!(arenas.stats().live_bytes > 50_000);
            let pools = track::pools();
            assert!(
                pools.len() == 1 && pools[0].stats().used > 50_000,
                "{pools:?}"
            );

            guest.unload();
            track::frame();
            assert_eq!((arenas.stats().live_blocks, track::pools().len()), (0, 0));
        }
    });
}

#[test]
fn a_thread_that_ends_frees_its_scratch_in_a_guest() {
    isolated(|| {
        track::set_level(Level::Categories).unwrap();
        let job = Library::guest().action(c"guest_uses_scratch");
        thread::spawn(move || job()).join().unwrap();
        let usage = Category::named("Arenas").stats();
        assert!(usage.allocations > 0 && usage.live_blocks == 0, "{usage:?}");
    });
}

#[test]
fn frames_may_be_marked_while_a_guest_comes_and_goes() {
    isolated(|| {
        track::set_level(Level::Full).unwrap();
        let is_over = AtomicBool::new(false);
        thread::scope(|threads| {
            threads.spawn(|| {
                while !is_over.load(Relaxed) {
                    track::frame();
                }
            });
            for _ in 0..200 {
                let guest = Library::guest();
                guest.action(c"guest_uses_scratch")();
                guest.unload();
            }
            is_over.store(true, Relaxed);
        });
        HEAP.trim();
        assert_eq!(Category::named("Arenas").stats().live_blocks, 0);
        assert_eq!(track::totals().faults, 0);
    });
}
