//! Recordings, each made by a process of its own.
#![cfg(feature = "capture")]

#[cfg(target_os = "linux")]
mod linux;

use std::hint::black_box;
use std::io::ErrorKind;

use std::path::Path;
use std::process::Output;
use std::thread::sleep;
use std::time::Duration;
use std::{env, fs, process};

use larder::track::{self, Level, Recording, RecordingOptions};
use larder_capture::{Capture, FrameKind, Rank, Report};
use tempfile::TempDir;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

const FILE: &str = "game.larder";
const BLOCK: usize = 7777;

/// Runs `program` in a new process and folder, by running the calling test again.
fn run(program: fn()) -> (Output, TempDir) {
    if env::var_os("LARDER_TEST_PROGRAM").is_some() {
        track::set_level(Level::Full).unwrap();
        program();
        process::exit(0);
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = larder_testkit::this_test();
    (
        command
            .env("LARDER_TEST_PROGRAM", "1")
            .current_dir(&folder)
            .output()
            .unwrap(),
        folder,
    )
}

fn run_well(program: fn()) -> TempDir {
    let (output, folder) = run(program);
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    folder
}

fn report(path: impl AsRef<Path>) -> Report {
    Report::new(&Capture::open(path).unwrap(), Rank::Allocations, 100)
}

/// Three allocations a frame.
fn play(frames: u32, frame_time: Duration) {
    for _ in 0..frames {
        for _ in 0..3 {
            black_box(Vec::<u8>::with_capacity(BLOCK));
        }
        track::frame();
        sleep(frame_time);
    }
}

fn blocks_played(report: &Report) -> u64 {
    let sites = report
        .sites
        .iter()
        .filter(|site| site.max_size == BLOCK as u64);
    sites.map(|site| site.usage.allocations).sum()
}

#[test]
fn a_capture_has_the_programs_frames_and_nothing_of_the_writers() {
    let folder = run_well(|| {
        let recording = Recording::start(FILE).unwrap();
        // The test harness's own thread falls asleep.
        sleep(Duration::from_millis(200));
        play(20, Duration::from_millis(20));
        track::mark("level 2");
        play(20, Duration::from_millis(20));
        recording.finish().unwrap();
    });
    let report = report(folder.path().join(FILE));
    assert!(
        report.complete && report.warnings.is_empty(),
        "{:?}",
        report.warnings
    );
    assert_eq!((report.frames, report.frame_kind), (40, FrameKind::Marks));
    assert_eq!(
        (blocks_played(&report), &*report.marks[0].name),
        (120, "level 2")
    );
    assert!(report.peak_resident_bytes > 1 << 20 && report.command.contains(&"--exact".into()));
    let per_frame = report.per_frame.unwrap();
    assert_eq!(
        (per_frame.median_allocations, per_frame.worst_allocations),
        (3, 3)
    );
}

/// How many slices so far are shorter than one of the default length can be.
fn short_slices() -> usize {
    let capture = Capture::open(FILE).unwrap_or_default();
    let lengths = (capture.frames().windows(2)).map(|pair| pair[1].end_us - pair[0].end_us);
    lengths.filter(|&length| length < 40_000).count()
}

#[test]
fn without_frames_time_is_sliced() {
    let folder = run_well(|| {
        let options = RecordingOptions::default().slice(Duration::from_millis(10));
        let _recording = Recording::start_with(FILE, options).unwrap();
        let waits = (0..2400).take_while(|_| short_slices() < 8);
        waits.for_each(|_| sleep(Duration::from_millis(50)));
        assert!(short_slices() >= 8);
    });
    let report = report(folder.path().join(FILE));
    assert_eq!(report.frame_kind, FrameKind::Slices);
    assert!(
        (8..=report.duration_us / 10_000 + 2).contains(&report.frames),
        "{}",
        report.frames
    );
}

#[test]
fn a_killed_program_lacks_at_most_two_seconds() {
    let (output, folder) = run(|| {
        let _recording = Recording::start(FILE).unwrap();
        play(50, Duration::from_millis(10));
        sleep(Duration::from_secs(2));
        println!("dying");
        process::abort();
    });
    assert!(!output.status.success() && output.stdout.ends_with(b"dying\n"));
    let report = report(folder.path().join(FILE));
    assert_eq!(
        (report.complete, report.frames, blocks_played(&report)),
        (false, 50, 150)
    );
}

#[test]
fn a_refused_start_changes_nothing() {
    let folder = run_well(|| {
        let refusal = |path, options| Recording::start_with(path, options).unwrap_err().kind();
        let usual = RecordingOptions::default;
        assert_eq!(refusal("no/such/folder", usual()), ErrorKind::NotFound);
        assert_eq!(refusal(".", usual()), ErrorKind::InvalidInput);
        assert_eq!(
            refusal("other", usual().slice(Duration::ZERO)),
            ErrorKind::InvalidInput
        );
        for frames in [2, 3] {
            let _recording = Recording::start(FILE).unwrap();
            assert_eq!(refusal("other", usual()), ErrorKind::ResourceBusy);
            play(frames, Duration::ZERO);
        }
    });
    assert_eq!(report(folder.path().join(FILE)).frames, 3);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn save_writes_the_present_state() {
    let folder = run_well(|| {
        play(4, Duration::ZERO);
        let _held = larder::track::Category::named("Audio").run(|| black_box(vec![0u8; 1 << 20]));
        track::save(FILE).unwrap();
    });
    let report = report(folder.path().join(FILE));
    assert_eq!((report.complete, blocks_played(&report)), (true, 12));
    assert_eq!(
        (
            &*report.categories[0].name,
            report.categories[0].usage.live_blocks
        ),
        ("Audio", 1)
    );
}

#[test]
fn a_moment_with_tracking_off_is_in_its_own_recording_alone() {
    let folder = run_well(|| {
        for file in [FILE, "next.larder"] {
            let recording = Recording::start(file).unwrap();
            if file == FILE {
                track::set_level(Level::Off).unwrap();
                track::set_level(Level::Full).unwrap();
            }
            recording.finish().unwrap();
        }
    });
    let open = |file| Capture::open(folder.path().join(file)).unwrap();
    assert!(open(FILE).is_interrupted() && !open("next.larder").is_interrupted());
}

#[test]
#[cfg(debug_assertions)]
fn a_debug_build_keeps_deep_stacks() {
    #[inline(never)]
    fn nest(depth: usize) -> Vec<u8> {
        black_box(depth.checked_sub(1).map_or_else(|| vec![1; BLOCK], nest))
    }

    let folder = run_well(|| {
        let recording = Recording::start(FILE).unwrap();
        drop(nest(40));
        recording.finish().unwrap();
    });
    let capture = Capture::open(folder.path().join(FILE)).unwrap();
    let depths = capture.sites().iter().map(|site| site.stack().len());
    assert!(depths.max() >= Some(32));
}
