//! The heap as a program's global allocator, which the test harness and `std` then use too.
#![cfg(target_os = "linux")]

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
#[unsafe(link_section = ".init_array.00001")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn allocate() {
        SERVED_BEFORE_MAIN.store(heap_serves(), Relaxed);
    }
    allocate
};

/// Runs after the heap's own destructor, at the end of every process of this binary.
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

/// Keeps every lock and list of the heap busy until `stop` is set.
fn keep_busy(role: usize, stop: &AtomicBool) {
    let mut rng = Rng::new(role as u64);
    let mut slots = vec![Vec::<u8>::new(); 200];
    while !stop.load(Relaxed) {
        let size = match role {
            0 => rng.log_uniform(8..=64 << 10),
            1 => rng.log_uniform(64 << 10..=4 * MIB),
            _ => {
                black_box(Vec::<u8>::with_capacity(60 * MIB));
                assert!(thread::spawn(heap_serves).join().unwrap());
                HEAP.trim();
                black_box(HEAP.stats()).threads
            }
        };
        slots[rng.below(200)] = Vec::with_capacity(size);
    }
}

/// Forks, and returns the child's wait status. An alarm ends a child that hangs.
fn status_of_fork(child_body: impl FnOnce() -> bool) -> i32 {
    let mut status = -1;
    // SAFETY: the child uses only the heap and threads, and never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            let passed = panic::catch_unwind(panic::AssertUnwindSafe(child_body));
            libc::_exit(if passed.unwrap_or(false) { 0 } else { 1 });
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    status
}

/// Uses a bare thread: one of `std`'s takes a lock that the parent's threads may have held.
fn heap_serves_a_new_thread() -> bool {
    extern "C" fn start(served: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: the argument points to a `bool` whose owner waits for this thread.
        unsafe { served.cast::<bool>().write(heap_serves()) };
        std::ptr::null_mut()
    }
    let (mut thread, mut served) = (0, false);
    // SAFETY: `served` outlives the thread, which is joined once.
    unsafe {
        let argument = (&raw mut served).cast();
        assert_eq!(
            libc::pthread_create(&mut thread, std::ptr::null(), start, argument),
            0
        );
        libc::pthread_join(thread, std::ptr::null_mut());
    }
    served
}

#[test]
fn the_child_of_a_fork_can_allocate_while_other_threads_were_allocating() {
    isolated(|| {
        static STOP: AtomicBool = AtomicBool::new(false);
        let busy = [0, 1, 2].map(|role| thread::spawn(move || keep_busy(role, &STOP)));
        for round in 0..60 {
            let inherited = thread::spawn(|| vec![vec![3_u8; 100]; 100]).join().unwrap();
            let status = status_of_fork(move || {
                let intact = inherited.into_iter().all(|block| block == [3; 100]);
                black_box(Vec::<u8>::with_capacity(60 * MIB));
                let served = heap_serves() && heap_serves_a_new_thread();
                HEAP.trim();
                HEAP.check().unwrap();
                intact && served && status_of_fork(heap_serves) == 0
            });
            assert_eq!(status, 0, "in round {round}");
        }
        STOP.store(true, Relaxed);
        busy.into_iter().for_each(|thread| thread.join().unwrap());
        HEAP.check().unwrap();
    });
}

#[test]
fn a_programs_own_fork_handlers_may_allocate() {
    static SERVED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handler() {
        SERVED.fetch_add(heap_serves().into(), Relaxed);
    }
    isolated(|| {
        // SAFETY: the handler lives as long as the process.
        unsafe { libc::pthread_atfork(Some(handler), Some(handler), Some(handler)) };
        assert_eq!(status_of_fork(|| SERVED.load(Relaxed) == 2), 0);
        assert_eq!(SERVED.load(Relaxed), 2);
    });
}
