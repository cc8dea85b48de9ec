//! The heap's own thread on Windows, where the loader's lock is held as threads end and DLLs go.

use std::sync::{Barrier, Mutex};
use std::time::Duration;
use std::{env, process, thread};

use larder_testkit::process::{committed_bytes, thread_count};
use larder_testkit::{Library, isolated, this_test};

use crate::support::*;

/// Has three workers call `work`, and runs `meanwhile` while they sleep.
fn with_sleeping_workers(work: impl Fn() + Sync, meanwhile: impl FnOnce()) {
    let step = Barrier::new(4);
    let life = || {
        work();
        step.wait();
        step.wait();
    };
    thread::scope(|scope| {
        let workers = [(); 3].map(|()| scope.spawn(life));
        step.wait();
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
        step.wait();
        workers.into_iter().for_each(|it| it.join().unwrap());
        result.unwrap();
    });
}

fn wait_until(is_done: impl Fn() -> bool) {
    let waits = (0..600).take_while(|_| !is_done());
    waits.for_each(|_| thread::sleep(Duration::from_millis(50)));
    assert!(is_done());
}

fn churn() {
    drop(fill(20 * MIB, MIB));
}

fn load_plugin() -> (Library, extern "C" fn()) {
    let path = env::current_exe().unwrap();
    let plugin = Library::load(path.with_file_name("larder_test_plugin.dll"));
    // SAFETY: that is the export's type.
    let churn = unsafe { plugin.function::<extern "C" fn()>(c"plugin_churn") };
    churn();
    (plugin, churn)
}

#[test]
fn memory_goes_back_while_every_thread_sleeps() {
    isolated(|| {
        let charge = committed_bytes();
        churn();
        with_sleeping_workers(churn, || {
            wait_until(|| committed_bytes() < charge + 16 * MIB && HEAP.stats().cached < 4 * MIB);
        });
        assert_heap_works();
    });
}

#[test]
#[ignore = "needs several seconds"]
fn workers_that_only_free_small_blocks_start_the_thread() {
    isolated(|| {
        let shares = Mutex::new(Vec::from([(); 3].map(|()| fill(20 * MIB, 4000))));
        let free = || drop(shares.lock().unwrap().pop());
        with_sleeping_workers(free, || wait_until(|| HEAP.stats().committed < 8 * MIB));
    });
}

#[test]
fn one_thread_is_never_given_a_second() {
    isolated(|| {
        let threads = thread_count();
        (0..10).for_each(|_| churn());
        assert!(thread_count() <= threads);
    });
}

#[test]
fn workers_may_end_before_the_thread_has_begun() {
    isolated(|| {
        churn();
        (0..200).for_each(|_| on_a_thread(|| drop(Buffer::untouched(8 * MIB))));
        assert_heap_works();
    });
}

#[test]
fn a_dll_is_unloaded_while_its_heaps_thread_starts_or_runs() {
    isolated(|| {
        for round in 0..10 {
            let (plugin, churn) = load_plugin();
            // SAFETY: that is the export's type.
            let committed =
                unsafe { plugin.function::<extern "C" fn() -> usize>(c"plugin_committed") };
            let unload = || {
                if round == 0 {
                    wait_until(|| committed() < 8 * MIB);
                }
                plugin.unload();
            };
            with_sleeping_workers(|| churn(), unload);
        }
        // A thread that had been left behind would wake in unmapped code.
        thread::sleep(Duration::from_secs(1));
    });
}

#[test]
fn a_process_exits_with_its_own_code_while_the_threads_run() {
    const VARIABLE: &str = "LARDER_TEST_EXITS";
    if env::var_os(VARIABLE).is_some() {
        let (_plugin, plugin_churn) = load_plugin();
        churn();
        let work = || {
            churn();
            plugin_churn();
        };
        with_sleeping_workers(work, || process::exit(42));
    }
    let status = this_test().env(VARIABLE, "1").status().unwrap();
    assert_eq!(status.code(), Some(42));
}
