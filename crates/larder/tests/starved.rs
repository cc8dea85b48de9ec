//! Each call for memory that the whole library makes to Linux fails in turn, at each tracking level.
//!
//! This program has its own `mmap`, `mremap` and `madvise`, which the linker prefers to the C
//! library's. The heap's unit tests do the same on a mock, where committing can fail too.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

use std::alloc::Layout;
use std::ffi::{c_int, c_long, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{iter, panic};

use larder::frame::FrameArenas;
use larder::track::{self, Category, Level};
use larder::{Arena, Heap, HeapError, HeapErrorKind, Scratch};
use larder_testkit::{Shadow, isolated};

#[global_allocator]
static HEAP: Heap = Heap::new();

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Only calls that are made while [`ARMED`] is one are counted, and those numbered in [`REFUSED`] fail.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static ARMED: AtomicUsize = AtomicUsize::new(0);
static REFUSED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static REFUSALS: AtomicUsize = AtomicUsize::new(0);

/// # Safety
///
/// As for the system call.
unsafe fn call(number: c_long, [a, b, c, d, e, f]: [usize; 6]) -> *mut c_void {
    let refused = REFUSED[0].load(Relaxed)..REFUSED[1].load(Relaxed);
    // SAFETY: `errno` is this thread's, and the rest is passed on to the caller.
    unsafe {
        if ARMED.load(Relaxed) == 1 && refused.contains(&CALLS.fetch_add(1, Relaxed)) {
            *libc::__errno_location() = libc::ENOMEM;
            return libc::MAP_FAILED;
        }
        std::ptr::with_exposed_provenance_mut(libc::syscall(number, a, b, c, d, e, f) as usize)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    at: usize,
    len: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: usize,
) -> *mut c_void {
    let [access, flags, file] = [access, flags, file].map(|it| it as usize);
    // SAFETY: passed on to the caller.
    unsafe { call(libc::SYS_mmap, [at, len, access, flags, file, offset]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mremap(
    at: usize,
    len: usize,
    new_len: usize,
    flags: c_int,
    to: usize,
) -> *mut c_void {
    let to = if flags & libc::MREMAP_FIXED == 0 {
        0
    } else {
        to
    };
    // SAFETY: passed on to the caller.
    unsafe { call(libc::SYS_mremap, [at, len, new_len, flags as usize, to, 0]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn madvise(at: usize, len: usize, advice: c_int) -> c_int {
    // SAFETY: passed on to the caller.
    unsafe { call(libc::SYS_madvise, [at, len, advice as usize, 0, 0, 0]) }.addr() as c_int
}

fn armed<R>(call: impl FnOnce() -> R) -> R {
    ARMED.store(1, Relaxed);
    let result = call();
    ARMED.store(0, Relaxed);
    result
}

/// Repeats a call until it is served. A refusal must leave the heap sound, and the figures as they were.
fn insist<T, E>(mut call: impl FnMut() -> Result<T, E>) -> T {
    loop {
        let before = Category::named("Blocks").stats();
        match armed(&mut call) {
            Ok(done) => return done,
            Err(_) => REFUSALS.fetch_add(1, Relaxed),
        };
        assert_eq!(Category::named("Blocks").stats(), before);
        HEAP.check().unwrap();
    }
}

fn named(error: &HeapError) {
    assert_eq!(error.kind(), HeapErrorKind::OutOfMemory);
}

fn use_the_heap(category: Category, large: usize) {
    let (shadow, mut blocks) = (Shadow::new(), Vec::new());
    let layout = |size, align| Layout::from_size_align(size, align).unwrap();
    // Two of the large ones need a second segment, and the last has its own mapping. Copies are small.
    for (size, align, resized) in [
        (24, 16, MIB),
        (5000, 16, 16),
        (large, 16, KIB),
        (large, 16, large / 100),
        (100 * KIB, 16 * MIB, 2 * MIB),
    ] {
        let allocate = || category.run(|| HEAP.try_alloc(layout(size, align)));
        let start = insist(|| allocate().inspect_err(named));
        // SAFETY: the block is new, and is retired before it is resized.
        let block = unsafe { shadow.admit(start, size, align) };
        blocks.push((block.unwrap(), layout(resized, align)));
    }
    for (block, new) in blocks {
        let (start, contents) = (block.start(), shadow.retire(block).unwrap());
        // SAFETY: the block stays live through each refusal, and its successor is freed once.
        unsafe {
            let resize = || category.run(|| HEAP.try_realloc(start, new));
            let start = insist(|| resize().inspect_err(named));
            let block = shadow.admit_resized(contents, start, new.size(), new.align());
            shadow.retire(block.unwrap()).unwrap();
            armed(|| HEAP.free(start));
        }
    }
    armed(|| HEAP.trim());
    // Pages that could not be handed back still hold the model's patterns.
    let start = insist(|| {
        HEAP.try_alloc_zeroed(layout(256 * KIB, 16))
            .inspect_err(named)
    });
    // SAFETY: the block is new, and is not used after it is freed.
    unsafe {
        shadow.admit_zeroed(start, 256 * KIB, 16).unwrap();
        HEAP.free(start);
    }
    insist(|| HEAP.reserve(MIB).inspect_err(named));
    HEAP.reserve(0).unwrap();
}

fn work(level: Level) {
    // Nothing has been mapped for the tracker so far.
    while armed(|| track::set_level(level)).is_err() {}
    let name = || armed(|| Category::named("Blocks"));
    let category = iter::repeat_with(name)
        .find(|&it| it != Category::OVERFLOW)
        .unwrap();
    // The guard level writes every byte, which would take long.
    use_the_heap(category, if level == Level::Guard { MIB } else { 40 * MIB });
    armed(track::frame);
    HEAP.trim();
    HEAP.check().unwrap();
    let (usage, stats) = (category.stats(), HEAP.stats());
    assert_eq!(
        (usage.live_blocks, usage.live_bytes, track::totals().faults),
        (0, 0, 0)
    );
    // The guard level keeps freed blocks in quarantine.
    assert!(
        level == Level::Guard || stats.huge == 0 && stats.committed < 4 * MIB,
        "{stats:?}"
    );
}

/// Runs `work` in a child, which has not tracked anything before. Returns the byte that it gives.
fn in_a_fork(work: impl FnOnce() -> usize + panic::UnwindSafe) -> Option<usize> {
    let mut status = -1;
    // SAFETY: no other thread is at work, and the child never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(300);
            libc::_exit(panic::catch_unwind(work).map_or(255, |byte| byte.min(254) as c_int));
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    (libc::WIFEXITED(status))
        .then(|| libc::WEXITSTATUS(status) as usize)
        .filter(|&it| it < 255)
}

#[test]
#[ignore = "needs several seconds"]
fn each_call_for_memory_fails_in_turn_and_nothing_is_lost() {
    isolated(|| {
        for level in [
            Level::Off,
            Level::Categories,
            Level::Sampled,
            Level::Full,
            Level::Guard,
        ] {
            let run = |refused: Range<usize>, result: &'static AtomicUsize| {
                let result = in_a_fork(|| {
                    REFUSED[0].store(refused.start, Relaxed);
                    REFUSED[1].store(refused.end, Relaxed);
                    work(level);
                    result.load(Relaxed)
                });
                result.unwrap_or_else(|| panic!("at {level}, with calls {refused:?} refused"))
            };
            let calls = run(0..0, &CALLS);
            assert!((10..254).contains(&calls), "{calls}");
            // The heap has other ways to try, so it takes a run of failures to make it refuse.
            let runs = (0..calls).flat_map(|first| [first..first + 1, first..first + 40]);
            let refusals: usize = runs.map(|refused| run(refused, &REFUSALS)).sum();
            println!("{level}: {calls} calls, {refusals} refusals");
            assert!(refusals >= 10);
        }
    });
}

/// A limit that rises by less than a block at a time refuses each of the arenas' blocks in turn.
#[test]
fn each_block_of_scratch_and_frame_arenas_is_refused_in_turn() {
    isolated(|| {
        track::set_level(Level::Categories).unwrap();
        let (shadow, mut arenas) = (Shadow::new(), FrameArenas::new("Tight"));
        let (mut scopes, mut blocks) = (Vec::with_capacity(64), Vec::with_capacity(1024));
        let mut refusals = 0;
        let mut insist = |call: &mut dyn FnMut() -> bool| {
            HEAP.trim();
            for limit in (HEAP.stats().committed..).step_by(16 * KIB) {
                HEAP.set_limit(Some(limit));
                let is_served = call();
                HEAP.set_limit(None);
                if is_served {
                    break;
                }
                refusals += 1;
            }
        };
        insist(&mut || Scratch::reserve(3, 100 * KIB).is_ok());
        insist(&mut || arenas.reserve(3, 100 * KIB).is_ok());
        let frame = arenas.begin();
        for step in 1..=100 {
            if step % 10 == 1 {
                insist(&mut || Scratch::try_open().map(|it| scopes.push(it)).is_ok());
            }
            let (layout, mut start) = (Layout::array::<u8>(step * 300).unwrap(), None);
            insist(&mut || {
                start = match step % 2 {
                    0 => frame.try_alloc_layout(layout).ok(),
                    _ => scopes[scopes.len() - 1].try_alloc_layout(layout).ok(),
                };
                start.is_some()
            });
            // SAFETY: the block is verified before its scope or frame ends.
            blocks.push(unsafe { shadow.admit(start.unwrap(), layout.size(), 1) }.unwrap());
        }
        blocks.iter().for_each(|block| block.verify().unwrap());
        assert!(refusals > 20, "{refusals}");
        drop((scopes, arenas));
        Scratch::trim();
        assert_eq!(Category::named("Arenas").stats().live_blocks, 0);
        HEAP.check().unwrap();
    });
}
