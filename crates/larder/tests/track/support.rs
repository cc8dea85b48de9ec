//! Owned blocks and ways to run a test that the tracker's tests share.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};

use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, mem, thread};

use larder::track::{self, Category, Fault, Level, Rank, Site};
use larder::{Heap, HeapError};
use larder_testkit::{isolated, this_test};

#[global_allocator]
pub static HEAP: Heap = Heap::new();

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// Small, medium, large and huge sizes.
pub const SIZES: [usize; 8] = [1, 24, 200, 3000, 50_000, 300_000, 5 * MIB, 60 * MIB];
pub const LEVELS: [Level; 4] = [Level::Off, Level::Categories, Level::Sampled, Level::Full];
pub const COUNTING_LEVELS: [Level; 3] = [Level::Categories, Level::Sampled, Level::Full];

pub fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 8).unwrap()
}

/// A block of the heap, freed by layout when dropped.
pub struct Block {
    pub start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its block, and any thread may free that.
unsafe impl Send for Block {}

impl Block {
    pub fn try_new(layout: Layout) -> Result<Self, HeapError> {
        let start = black_box(HEAP.try_alloc(layout)?);
        Ok(Self { start, layout })
    }

    pub fn new(size: usize) -> Self {
        Self::try_new(layout(size)).unwrap()
    }

    pub fn zeroed(layout: Layout) -> Self {
        let start = HEAP.try_alloc_zeroed(layout).unwrap();
        Self { start, layout }
    }

    pub fn of(category: Category, size: usize) -> Self {
        category.run(|| Self::new(size))
    }

    pub fn try_resize(&mut self, size: usize) -> Result<(), HeapError> {
        // SAFETY: the block is live, and is replaced on success.
        self.start = unsafe { HEAP.try_realloc(self.start, layout(size)) }?;
        self.layout = layout(size);
        Ok(())
    }

    pub fn resize(&mut self, size: usize) {
        self.try_resize(size).unwrap();
    }

    pub fn usable(&self) -> u64 {
        // SAFETY: the block is live.
        unsafe { HEAP.usable_size(self.start) as u64 }
    }

    pub fn free_by_address(self) {
        // SAFETY: the block is live, and is not dropped.
        unsafe { HEAP.free(ManuallyDrop::new(self).start) };
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block is live with this layout.
        unsafe { HEAP.dealloc(self.start.as_ptr(), self.layout) };
    }
}

pub fn set_level(level: Level) {
    track::set_level(level).unwrap();
}

/// Runs a test in a process of its own, at a level.
pub fn at(level: Level, test: impl FnOnce()) {
    isolated(|| {
        set_level(level);
        test();
    });
}

/// Runs a test once at each level, each time in a new process in which no other thread allocates.
pub fn at_each<const N: usize>(levels: [Level; N], test: impl Fn(Level)) {
    let run = |level| {
        set_level(level);
        test(level);
    };
    // A fork leaves the harness's thread behind, but ThreadSanitizer watches nothing after one.
    #[cfg(target_os = "linux")]
    if std::env::var_os("TSAN_OPTIONS").is_none() {
        return isolated(|| {
            for level in levels {
                assert_eq!(status_of_fork(|| run(level)), 0, "at level {level}");
            }
        });
    }
    larder_testkit::isolated_each(N, |index| {
        // The harness's thread allocates a little before it waits for this one.
        std::thread::sleep(std::time::Duration::from_millis(100));
        run(levels[index]);
    });
}

/// Forks, and returns the child's wait status. An alarm ends a child that hangs.
#[cfg(target_os = "linux")]
pub fn status_of_fork(child_body: impl FnOnce()) -> i32 {
    let mut status = -1;
    // SAFETY: the child takes no lock that the parent's other threads use, and never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(300);
            let passed = panic::catch_unwind(AssertUnwindSafe(child_body)).is_ok();
            libc::_exit(i32::from(!passed));
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    status
}

pub const RERUN: &str = "LARDER_TEST_RERUN";

/// Whether this process was started by [`rerun`].
pub fn is_rerun() -> bool {
    env::var_os(RERUN).is_some()
}

/// Runs the calling test again with these variables, and returns its standard error.
pub fn rerun(variables: &[(&str, &str)]) -> String {
    let output = this_test()
        .envs([(RERUN, "1")].iter().chain(variables).copied())
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{errors}");
    errors
}

/// Runs `work` on a new thread, and returns once that has ended, destructors included.
pub fn on_a_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// Runs `test` while each of `threads` other threads calls `step` with its number, over and over.
pub fn beside(threads: usize, step: impl Fn(usize) + Sync, test: impl FnOnce()) {
    let (stop, step) = (&AtomicBool::new(false), &step);
    let result = thread::scope(|scope| {
        let spawn = |number| {
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    step(number);
                }
            })
        };
        let others: Vec<_> = (0..threads).map(spawn).collect();
        let result = panic::catch_unwind(AssertUnwindSafe(test));
        stop.store(true, Relaxed);
        // The scope's own end does not wait for what a thread frees as it exits.
        others.into_iter().for_each(|other| other.join().unwrap());
        result
    });
    result.unwrap_or_else(|payload| panic::resume_unwind(payload));
}

/// A category's live blocks and bytes.
pub fn live(category: Category) -> (u64, u64) {
    let usage = category.stats();
    (usage.live_blocks, usage.live_bytes)
}

pub fn sites_of(category: Category) -> Vec<Site> {
    let mut sites = track::top_sites(Rank::Allocations, usize::MAX);
    sites.retain(|site| site.category == category);
    sites
}

/// A figure, summed over a category's sites.
pub fn site_sum(category: Category, figure: fn(&Site) -> u64) -> u64 {
    sites_of(category).iter().map(figure).sum()
}

#[track_caller]
pub fn assert_holds_nothing(category: Category) {
    assert_eq!(live(category), (0, 0), "{category:?}");
    assert_eq!(category.stats().requested_bytes, 0, "{category:?}");
    for site in sites_of(category) {
        assert_eq!((site.live_blocks, site.live_bytes), (0, 0), "{site:?}");
    }
}

static FAULTS: Mutex<Vec<Fault>> = Mutex::new(Vec::new());

pub fn collect_faults() {
    track::set_fault_handler(Some(|fault| FAULTS.lock().unwrap().push(fault.clone())));
}

pub fn take_faults() -> Vec<Fault> {
    mem::take(&mut FAULTS.lock().unwrap())
}

/// The one fault since the last were taken.
#[track_caller]
pub fn take_fault() -> Fault {
    let [fault] = take_faults().try_into().expect("exactly one fault");
    fault
}
