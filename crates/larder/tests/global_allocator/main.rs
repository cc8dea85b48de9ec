//! The heap as a program's global allocator, which the test harness and `std` then use too.
#![cfg(any(target_os = "linux", windows))]

#[cfg(target_os = "linux")]
mod fork;
#[cfg(windows)]
mod windows_exit;

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{panic, thread};

use larder_testkit::{Rng, isolated};

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

const MIB: usize = 1 << 20;

/// Whether small, medium and large blocks come from the heap and keep what is written.
fn heap_serves() -> bool {
    let blocks = [24, 3000, 50_000, 300_000].map(|size| black_box(vec![7_u8; size]));
    let is_sound = |block: &Vec<u8>| HEAP.contains(block.as_ptr()) && block.ends_with(&[7; 24]);
    blocks.iter().all(is_sound)
}

static SERVED_BEFORE_MAIN: AtomicBool = AtomicBool::new(false);

/// The lowest priority number runs first, ahead of any constructor of the heap's or of `std`'s.
#[used]
#[cfg_attr(unix, unsafe(link_section = ".init_array.00001"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCAB"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn allocate() {
        SERVED_BEFORE_MAIN.store(heap_serves(), Relaxed);
    }
    allocate
};

/// Runs after the heap's own destructor, at the end of every process of this binary.
#[cfg(unix)]
#[used]
#[unsafe(link_section = ".fini_array.00001")]
static AFTER_MAIN: extern "C" fn() = {
    extern "C" fn allocate() {
        assert!(heap_serves());
    }
    allocate
};

#[test]
fn the_first_allocation_may_come_before_main() {
    assert!(SERVED_BEFORE_MAIN.load(Relaxed));
}

#[test]
fn standard_collections_built_on_threads_agree_with_each_other() {
    let build = |mut rng: Rng| {
        let (mut tree, mut table) = (BTreeMap::new(), HashMap::new());
        for step in 0..20_000 {
            let key = rng.below(500);
            if rng.one_in(20) {
                assert_eq!(tree.remove(&key), table.remove(&key));
            } else {
                let word = step.to_string().repeat(rng.log_uniform(1..=200));
                tree.entry(key).or_insert_with(String::new).push_str(&word);
                table.entry(key).or_insert_with(String::new).push_str(&word);
            }
        }
        (tree, table)
    };
    let mut rng = Rng::for_test(20);
    let rngs = [(); 4].map(|()| rng.split());
    for builder in rngs.map(|rng| thread::spawn(move || build(rng))) {
        let (tree, table) = builder.join().unwrap();
        assert!(tree.values().all(|text| HEAP.contains(text.as_ptr())));
        assert_eq!(tree, table.into_iter().collect());
    }
    HEAP.check().unwrap();
}

#[test]
fn registering_and_running_thread_local_destructors_may_allocate() {
    static SERVED: AtomicUsize = AtomicUsize::new(0);
    struct Farewell(String);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.push_str(&"!".repeat(1000));
            SERVED.fetch_add(heap_serves().into(), Relaxed);
        }
    }
    thread_local!(static FAREWELL: Farewell = Farewell("bye".into()));
    isolated(|| {
        let threads = HEAP.stats().threads;
        for _ in 0..200 {
            thread::spawn(|| FAREWELL.with(|_| ())).join().unwrap();
        }
        assert_eq!(SERVED.load(Relaxed), 200);
        assert_eq!(HEAP.stats().threads, threads);
    });
}

#[test]
fn a_collection_sees_the_limit_as_an_error_even_if_the_handler_panics() {
    isolated(|| {
        let mut bytes = vec![1_u8; 1000];
        // The default hook may load debug information, which does not fit in the limit.
        let hook = panic::take_hook();
        panic::set_hook(Box::new(|_| ()));
        HEAP.set_limit(Some(32 * MIB));
        HEAP.set_low_memory_handler(Some(|error| panic!("{error}")));
        let refused = bytes.try_reserve(64 * MIB).is_err();
        HEAP.set_limit(None);
        panic::set_hook(hook);
        assert!(refused && bytes == [1; 1000]);
        bytes.try_reserve(64 * MIB).unwrap();
    });
}
