//! The heap on both sides of a `fork`.

use crate::*;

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
            libc::alarm(300);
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
