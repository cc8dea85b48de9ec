//! A seeded program with threads of every kind of life, a stall, and spikes that last a moment.

use std::alloc::{GlobalAlloc, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::hint::black_box;
use std::os::unix::thread::JoinHandleExt;
use std::path::Path;
use std::sync::{Arc, Barrier};
use std::thread::{self, Builder};
use std::time::Duration;
use std::{env, ptr};

use larder::track::{self, Level, Recording};
use larder_capture::{Capture, HitchCause, Rank, Report, Symbolizer};
use larder_testkit::Rng;

use crate::{LEVELS, ORDER, record};

static HEAP: larder::Heap = larder::Heap::new();

const FRAMES: usize = 40;
const SIZE: usize = 64;
const NAMED_IN: usize = 5;
const RENAMED_IN: usize = 12;
/// What the main thread does in these frames.
const STALL: usize = 20;
const SPIKES: [(usize, usize); 2] = [(24, 64 << 20), (28, 16 << 20)];
/// It comes before the spikes, whose memory the heap gives back in whichever frame it falls due.
const CHURN: (usize, u64) = (16, 20_000);

macro_rules! lines {
    ($($name:ident)*) => {$(
        #[inline(never)]
        fn $name(blocks: u64, size: usize) {
            let layout = Layout::from_size_align(size, 16).unwrap();
            // The text keeps the linker from merging the functions.
            black_box(stringify!($name));
            for _ in 0..blocks {
                // SAFETY: the block is not empty, and is freed once.
                unsafe {
                    let block = black_box(HEAP.alloc(layout));
                    block.write_bytes(1, size);
                    HEAP.dealloc(black_box(block), layout);
                }
            }
        }
    )*};
}

lines!(in_audio in_late in_first in_second in_even in_odd in_main);

/// By frame, how many blocks each name allocates.
struct Plan {
    audio: Vec<u64>,
    late: Vec<u64>,
    renamed: Vec<u64>,
    /// How many pairs of threads start and end in each frame.
    brief: u64,
}

/// A thread's destructor may run after the heap's own.
extern "C" fn after_exit(_: *mut c_void) {
    in_odd(1, SIZE);
}

/// A spike in huge pages takes only a few faults, which a frame may put down to the tracker's growth.
fn fault_small_pages() {
    const BYTES: usize = 48 << 20;
    let (access, flags) = (libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and is used only if it was made.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), BYTES, access, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        libc::madvise(start, BYTES, libc::MADV_NOHUGEPAGE);
        start.cast::<u8>().write_bytes(1, BYTES);
        libc::munmap(black_box(start), BYTES);
    }
}

fn play(plan: Plan, level: Level, path: &Path) {
    let (plan, barrier) = (Arc::new(plan), Arc::new(Barrier::new(5)));
    let start = |builder: Builder, work: fn(&Plan, usize)| {
        let (plan, barrier) = (plan.clone(), barrier.clone());
        let each_frame = move |frame| {
            barrier.wait();
            work(&plan, frame);
            barrier.wait();
        };
        builder
            .spawn(move || (0..FRAMES).for_each(each_frame))
            .unwrap()
    };
    let named = |name: &str| Builder::new().name(name.into());

    track::set_level(level).unwrap();
    let recording = Recording::start(path).unwrap();
    in_main(1, SIZE);
    let mut key = 0;
    // SAFETY: the destructor ignores its value.
    let error = unsafe { libc::pthread_key_create(&mut key, Some(after_exit)) };
    assert_eq!(error, 0);
    let threads = [
        start(Builder::new(), |plan, frame| {
            in_late(plan.late[frame], SIZE)
        }),
        start(named("audio"), |plan, frame| {
            in_audio(plan.audio[frame], SIZE)
        }),
        start(named("silent"), |_, _| {}),
        start(named("first"), |plan, frame| {
            if frame == RENAMED_IN {
                // SAFETY: the name is a C string.
                unsafe { libc::prctl(libc::PR_SET_NAME, c"second".as_ptr()) };
            }
            [in_first, in_second][usize::from(frame >= RENAMED_IN)](plan.renamed[frame], SIZE);
        }),
    ];
    for frame in 0..FRAMES {
        barrier.wait();
        barrier.wait();
        if frame == NAMED_IN {
            // SAFETY: the thread has not been joined, and the name is a C string.
            unsafe { libc::pthread_setname_np(threads[0].as_pthread_t(), c"late".as_ptr()) };
        }
        if frame == FRAMES - 2 {
            check_snapshot(plan.audio[..=frame].iter().sum());
        }
        // Each inherits the heap of the one before.
        for _ in 0..plan.brief {
            named("even")
                .spawn(|| in_even(2, SIZE))
                .unwrap()
                .join()
                .unwrap();
            let odd = named("odd").spawn(move || {
                in_odd(2, SIZE);
                // SAFETY: the key exists.
                unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
            });
            odd.unwrap().join().unwrap();
        }
        if frame == SPIKES[0].0 {
            fault_small_pages();
        }
        match SPIKES.iter().find(|it| it.0 == frame) {
            Some(&(_, bytes)) => in_main(1, bytes),
            None if frame == STALL => thread::sleep(Duration::from_millis(100)),
            None if frame == CHURN.0 => in_main(CHURN.1, SIZE),
            None => {}
        }
        track::frame();
    }
    threads.into_iter().for_each(|it| it.join().unwrap());
    recording.finish().unwrap();
}

/// A snapshot knows the live threads, and of the others their sum.
fn check_snapshot(of_audio: u64) {
    let capture = track::snapshot().unwrap();
    let threads = || capture.named_threads().iter();
    let audio = threads().filter(|it| it.name == "audio");
    assert_eq!(audio.map(|it| it.allocations).sum::<u64>(), of_audio);
    let all: u64 = threads().map(|it| it.allocations).sum();
    assert_eq!(all, capture.totals().counts.allocations);
}

fn check_threads(plan: &Plan, level: Level, capture: &Capture, report: &Report) {
    let between = |from, to| {
        Vec::from_iter((0..FRAMES).map(|it| plan.renamed[it] * u64::from((from..to).contains(&it))))
    };
    let brief = plan.brief * FRAMES as u64;
    let truth = [
        ("audio", 1, plan.audio.clone()),
        ("late", 1, plan.late.clone()),
        ("first", 1, between(0, RENAMED_IN)),
        ("second", 1, between(RENAMED_IN, FRAMES)),
        ("even", brief, vec![2 * plan.brief; FRAMES]),
        ("odd", brief, vec![3 * plan.brief; FRAMES]),
        ("silent", 0, vec![0; FRAMES]),
    ];
    let mut by_frame = BTreeMap::new();
    for window in capture.windows() {
        for row in &window.threads {
            let name = &*capture.named_threads()[row.id as usize].name;
            by_frame.entry(name).or_insert([0; FRAMES])[window.frames.start as usize] +=
                row.allocations;
        }
    }
    for (name, count, frames) in &truth {
        assert_eq!(
            by_frame.get(name).unwrap_or(&[0; FRAMES]),
            &frames[..],
            "{name}"
        );
        let found = report.threads.iter().find(|it| it.name == *name).unwrap();
        let (all, steady) = (frames.iter().sum(), &frames[1..]);
        assert_eq!((found.count, found.allocations), (*count, all), "{name}");
        assert!(level == Level::Guard || found.allocated_bytes == all * SIZE as u64);
        let allocating = steady.iter().filter(|&&it| it > 0).count() as u64;
        assert_eq!(found.per_frame.allocating_frames, allocating, "{name}");
        assert_eq!(
            Some(&found.per_frame.worst_allocations),
            steady.iter().max()
        );

        let own = format!("in_{name} ");
        let callers = &found.callers;
        assert!(
            callers.iter().all(|it| it.origin.caller.contains(&own)),
            "{found:?}"
        );
        if level >= Level::Full {
            assert_eq!(
                callers.iter().map(|it| it.allocations).sum::<u64>(),
                all,
                "{name}"
            );
        }
    }
    let busy = report.threads.iter().filter(|it| it.allocations > 0);
    // The main thread stands in for the silent one.
    assert_eq!(busy.clone().count(), truth.len(), "{:?}", report.threads);
    let sums = busy.fold((0, 0), |sum, it| {
        (sum.0 + it.allocations, sum.1 + it.allocated_bytes)
    });
    assert_eq!(sums, (report.allocations, report.allocated_bytes));
}

/// Only what holds however fast or busy the machine is.
fn check_frames(level: Level, capture: &Capture, report: &Report) {
    for (number, frame) in capture.frames().iter().enumerate() {
        let spike = SPIKES
            .iter()
            .find(|it| it.0 == number)
            .map(|it| it.1 as u64);
        assert!(
            frame.peak_bytes.abs_diff(spike.unwrap_or(0)) < 1 << 20,
            "{number}: {frame:?}"
        );
        assert_eq!(frame.time.is_measured, number > 0);
    }
    let (spike, churn) = (
        capture.frames()[SPIKES[0].0].time,
        capture.frames()[CHURN.0].time,
    );
    assert!(
        spike.page_faults >= 16 && spike.page_fault_us > 0,
        "{spike:?}"
    );
    assert!(spike.heap_us + spike.heap_wait_us > 0, "{spike:?}");
    if level >= Level::Full {
        assert!(
            churn.tracker_us > 0 && churn.heap_us < churn.cpu_us / 2,
            "{churn:?}"
        );
    }
    let timing = report.timing.as_ref().unwrap();
    assert!(timing.worst_us >= 100_000);
    let mut stalls = timing.hitches.iter().filter(|it| it.frame == STALL as u64);
    assert!(
        stalls.all(|it| it.cause != HitchCause::Memory),
        "{timing:?}"
    );
}

#[test]
#[ignore = "needs several seconds"]
fn each_thread_is_charged_what_it_allocated_and_each_frame_its_own_time() {
    let plan = |level: Level| {
        let mut rng = Rng::for_test(20);
        let mut frames = |one_in: usize| {
            let blocks = |frame| match frame == 1 || frame == FRAMES - 1 || rng.below(one_in) == 0 {
                true => 1 + rng.below(3000) as u64,
                false => 0,
            };
            Vec::from_iter((0..FRAMES).map(blocks))
        };
        Plan {
            audio: frames(10),
            late: frames(2),
            renamed: frames(2),
            brief: if level == Level::Full { 25 } else { 2 },
        }
    };
    if let Ok(order) = env::var(ORDER) {
        let parts = Vec::from_iter(order.splitn(3, ' '));
        let level = LEVELS[parts[1].parse::<usize>().unwrap()];
        return play(plan(level), level, parts[2].as_ref());
    }
    let (folder, mut symbolizer) = (tempfile::tempdir().unwrap(), Symbolizer::default());
    for (number, level) in LEVELS.into_iter().enumerate() {
        let mut capture = record(0, number, folder.path());
        symbolizer.symbolize(&mut capture).unwrap();
        let report = Report::new(&capture, Rank::Allocations, FRAMES);
        println!("at {level}");
        check_threads(&plan(level), level, &capture, &report);
        check_frames(level, &capture, &report);
    }
}
