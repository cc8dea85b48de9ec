//! `ExitProcess` kills threads wherever they are, and then runs destructors that allocate.

use std::ffi::c_void;
use std::time::Duration;
use std::{env, process};

use larder::lock::{RawMutex, SystemLock};
use larder_testkit::this_test;
use windows_sys::Win32::System::SystemServices::DLL_PROCESS_DETACH;

use crate::*;

const VARIABLE: &str = "LARDER_TEST_EXITS";
const CODE: i32 = 42;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static ABANDONED: SystemLock = SystemLock::INIT;

#[used]
#[unsafe(link_section = ".CRT$XLYZ")]
static DESTRUCTOR: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn on_event(_: *mut c_void, reason: u32, _: *mut c_void) {
        if reason == DLL_PROCESS_DETACH && IS_EXITING.load(Relaxed) {
            assert!(heap_serves());
            HEAP.trim();
            // If no thread was killed in the heap, one was with this.
            ABANDONED.lock();
        }
    }
    on_event
};

#[test]
fn a_process_that_exits_while_threads_hold_the_heaps_locks_ends_with_its_own_code() {
    if env::var_os(VARIABLE).is_some() {
        thread::spawn(|| ABANDONED.lock()).join().unwrap();
        for _ in 0..3 {
            // Huge blocks are mapped under the lock.
            thread::spawn(|| {
                loop {
                    black_box(Vec::<u8>::with_capacity(60 * MIB));
                }
            });
        }
        thread::sleep(Duration::from_millis(50));
        IS_EXITING.store(true, Relaxed);
        process::exit(CODE);
    }
    for _ in 0..5 {
        let mut child = this_test().env(VARIABLE, "1").spawn().unwrap();
        let status = (0..3000).find_map(|_| {
            thread::sleep(Duration::from_millis(10));
            child.try_wait().unwrap()
        });
        child.kill().ok();
        child.wait().unwrap();
        assert_eq!(status.expect("it hangs").code(), Some(CODE));
    }
}
