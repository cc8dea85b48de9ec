//! What only Windows has: a commit charge, a last error and fibres.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use larder_testkit::isolated;
use larder_testkit::process::{address_space_bytes, committed_bytes};
use windows_sys::Win32::Foundation::SetLastError;
use windows_sys::Win32::System::SystemServices::DLL_THREAD_DETACH;
use windows_sys::Win32::System::Threading::{
    ConvertThreadToFiber, CreateFiber, DeleteFiber, SwitchToFiber,
};

use crate::support::*;
use crate::thread_exit::{FINISHED, assert_churn_leaves_nothing, use_the_heap};

#[test]
fn only_what_is_used_is_committed_and_trim_gives_it_back() {
    isolated(|| {
        let (addresses, charge) = (address_space_bytes(), committed_bytes());
        let small = Buffer::filled(100, 1);
        assert!(address_space_bytes() >= addresses + 64 * MIB);
        assert!(committed_bytes() < charge + MIB);

        let untouched = [40, 40, 100].map(|size| Buffer::untouched(size * MIB));
        assert!(committed_bytes() >= charge + 180 * MIB);
        drop(untouched);
        HEAP.trim();
        assert!(committed_bytes() < charge + MIB);
        assert!(address_space_bytes() < addresses + 66 * MIB);
        assert!(small.holds(1));
    });
}

#[test]
fn no_call_changes_the_last_error_even_when_the_system_refuses() {
    isolated(|| {
        // SAFETY: it has no preconditions.
        unsafe { SetLastError(12_345) };
        for size in SIZES {
            let mut buffer = Buffer::untouched(size);
            assert!(!buffer.resize((1 << 47) - (2 << 30)));
        }
        HEAP.trim();
        assert_eq!(io::Error::last_os_error().raw_os_error(), Some(12_345));
    });
}

#[test]
fn deleting_a_fibre_leaves_its_threads_heap_alone() {
    extern "system" fn job(scheduler: *mut c_void) {
        use_the_heap();
        // SAFETY: that fibre is waiting for this one.
        unsafe { SwitchToFiber(scheduler) };
    }
    isolated(|| {
        // SAFETY: each fibre is deleted after it has switched back.
        on_a_thread(|| unsafe {
            let scheduler = ConvertThreadToFiber(ptr::null());
            for _ in 0..20 {
                let fibre = CreateFiber(0, Some(job), scheduler);
                SwitchToFiber(fibre);
                DeleteFiber(fibre);
                assert!(HEAP.is_thread_warm());
            }
        });
        assert_eq!(HEAP.stats().threads, 0);
    });
}

static ALLOCATES_LATE: AtomicBool = AtomicBool::new(false);

/// The loader calls this after the heap's own callback.
#[used]
#[unsafe(link_section = ".CRT$XLYZ")]
static LATE_CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn on_event(_: *mut c_void, reason: u32, _: *mut c_void) {
        if reason == DLL_THREAD_DETACH && ALLOCATES_LATE.load(Relaxed) {
            use_the_heap();
            FINISHED.fetch_add(1, Relaxed);
        }
    }
    on_event
};

#[test]
fn a_threads_first_allocation_may_come_after_the_heaps_own_callback() {
    isolated(|| assert_churn_leaves_nothing(|| ALLOCATES_LATE.store(true, Relaxed)));
}
