//! Tracking beside the heap's limit, and its effect on resident size.

use std::ptr;
use std::sync::{Barrier, Mutex};

use larder::HeapErrorKind;
use larder::track::{self, Category};
use larder_testkit::process::resident_bytes;

use crate::support::*;

/// Takes blocks until the heap refuses, and lifts no limit.
fn exhaust(category: Category, size: usize, blocks: &mut Vec<Block>) {
    let next = || category.run(|| Block::try_new(layout(size))).ok();
    blocks.extend(std::iter::from_fn(next));
}

#[test]
fn at_the_limit_all_that_was_served_is_tracked_and_a_refusal_changes_nothing() {
    at_each(COUNTING_LEVELS, |_| {
        let (category, mut blocks) = (Category::named("Greedy"), Vec::with_capacity(100_000));
        HEAP.set_limit(Some(HEAP.stats().committed + 4 * MIB));
        exhaust(category, 128, &mut blocks);
        let before = category.stats();
        let refusal = blocks[0].try_resize(8 * MIB).map_err(|error| error.kind());
        HEAP.set_limit(None);
        assert_eq!(refusal, Err(HeapErrorKind::LimitReached));
        assert_eq!(category.stats(), before);
        // The tracker's tables take nothing from the limit.
        assert!(before.live_bytes > 3 * MIB as u64);
        assert_eq!(before.live_blocks, blocks.len() as u64);
        drop(blocks);
        assert_holds_nothing(category);
        assert_eq!((track::totals().untracked, track::totals().faults), (0, 0));
    });
}

#[test]
fn the_low_memory_handler_may_free_tracked_blocks_during_a_reallocation() {
    static SPARE: Mutex<Option<Block>> = Mutex::new(None);
    at_each(COUNTING_LEVELS, |_| {
        let [spare, needed] = ["Spare", "Needed"].map(Category::named);
        *SPARE.lock().unwrap() = Some(Block::of(spare, 16 * MIB));
        let mut block = Block::of(needed, 100);
        HEAP.set_low_memory_handler(Some(|_| SPARE.lock().unwrap().take().is_some()));
        HEAP.set_limit(Some(HEAP.stats().committed));
        let result = block.try_resize(8 * MIB);
        HEAP.set_limit(None);
        result.unwrap();
        assert_holds_nothing(spare);
        assert_eq!(live(needed), (1, 8 * MIB as u64));
    });
}

#[test]
fn resident_size_follows_the_live_set() {
    at_each(COUNTING_LEVELS, |_| {
        let before = resident_bytes();
        // Tags weigh most beside the smallest blocks, and records too.
        let small = (0..400_000).map(|_| vec![1u8; 16]);
        let blocks = Vec::from_iter(small.chain((0..20_000).map(|_| vec![1u8; 2000])));
        assert!(resident_bytes() > before + 40 * MIB);
        drop(blocks);
        HEAP.trim();
        let growth = resident_bytes().saturating_sub(before);
        assert!(growth < 8 * MIB, "{growth}: {:?}", track::totals());
    });
}

#[test]
fn at_the_limit_a_new_thread_can_free() {
    // No thread has ended here, so there is no vacant heap to borrow.
    at(track::Level::Categories, || {
        let (category, mut blocks) = (Category::named("Full Up"), Vec::with_capacity(100_000));
        HEAP.set_limit(Some(HEAP.stats().committed + 4 * MIB));
        let (go, done) = (Barrier::new(2), Barrier::new(2));
        let shared = Mutex::new(Vec::new());
        let free_all = || {
            go.wait();
            shared.lock().unwrap().clear();
            done.wait();
        };
        on_a_bare_thread(&free_all, || {
            exhaust(category, 64 * KIB, &mut blocks);
            exhaust(category, 64, &mut blocks);
            std::mem::swap(&mut *shared.lock().unwrap(), &mut blocks);
            go.wait();
            done.wait();
        });
        HEAP.set_limit(None);
        assert_holds_nothing(category);
    });
}

/// Runs `work` beside `meanwhile`, on a thread that, unlike one of `std`'s, has not used the heap.
#[cfg(target_os = "linux")]
fn on_a_bare_thread<F: Fn() + Sync>(work: &F, meanwhile: impl FnOnce()) {
    extern "C" fn start<F: Fn()>(work: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: the argument is the function below, whose owner waits for this thread.
        unsafe { (*work.cast::<F>())() };
        ptr::null_mut()
    }
    let (mut thread, work) = (0, ptr::from_ref(work).cast_mut().cast());
    // SAFETY: `work` outlives the thread, which is joined once.
    unsafe {
        assert_eq!(
            libc::pthread_create(&mut thread, ptr::null(), start::<F>, work),
            0
        );
        meanwhile();
        libc::pthread_join(thread, ptr::null_mut());
    }
}

#[cfg(windows)]
fn on_a_bare_thread<F: Fn() + Sync>(work: &F, meanwhile: impl FnOnce()) {
    use windows_sys::Win32::System::Threading::{CreateThread, INFINITE, WaitForSingleObject};

    extern "system" fn start<F: Fn()>(work: *mut std::ffi::c_void) -> u32 {
        // SAFETY: the argument is the function below, whose owner waits for this thread.
        unsafe { (*work.cast::<F>())() };
        0
    }
    let work = ptr::from_ref(work).cast();
    // SAFETY: `work` outlives the thread.
    unsafe {
        let thread = CreateThread(ptr::null(), 0, Some(start::<F>), work, 0, ptr::null_mut());
        meanwhile();
        assert_eq!(WaitForSingleObject(thread, INFINITE), 0);
    }
}

#[test]
fn uncounted_work_is_in_no_figure_but_the_trackers_own() {
    at_each(LEVELS, |_| {
        let mut counted = Block::new(100);
        let before = track::totals();
        let mut own = track::uncounted(|| SIZES.map(Block::new));
        own[1].resize(70_000);
        let during = track::totals();
        drop(own);
        assert_eq!(
            (during.usage, track::totals().usage),
            (before.usage, before.usage)
        );
        if track::level() != track::Level::Off {
            assert!(during.tracker_bytes >= before.tracker_bytes + 60 * MIB as u64);
        }

        track::uncounted(|| counted.resize(5000));
        drop(counted);
        assert_eq!(track::totals().faults, 0);
        assert_holds_nothing(Category::NONE);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn uncounted_work_may_nest_and_fork() {
    fn churn() -> Vec<Block> {
        let mut blocks = Vec::from_iter((1..400).map(Block::new));
        blocks.truncate(200);
        let starts = std::collections::HashSet::<_>::from_iter(blocks.iter().map(|it| it.start));
        assert_eq!(starts.len(), blocks.len());
        blocks
    }
    at_each(LEVELS, |_| {
        let (child, kept) = track::uncounted(|| {
            let mut kept = track::uncounted(churn);
            // SAFETY: the child only allocates, and leaves by `_exit`.
            let child = unsafe { libc::fork() };
            kept.extend(churn());
            (child, kept)
        });
        let later = track::uncounted(churn);
        drop((kept, later));
        let mut status = -1;
        // SAFETY: the status is a valid place.
        unsafe {
            match child {
                0 => libc::_exit(0),
                _ => libc::waitpid(child, &mut status, 0),
            }
        };
        assert_eq!(status, 0);
    });
}
