//! Recordings, each made by a process of its own.
#![cfg(feature = "capture")]

use std::hint::black_box;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};
use std::thread::sleep;
use std::time::Duration;
use std::{env, fs, process, thread};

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
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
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

#[test]
fn without_frames_time_is_sliced() {
    let folder = run_well(|| {
        let options = RecordingOptions::default().slice(Duration::from_millis(10));
        let _recording = Recording::start_with(FILE, options).unwrap();
        sleep(Duration::from_millis(500));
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
        // SAFETY: it has no preconditions.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    assert_eq!(output.status.signal(), Some(libc::SIGKILL));
    let report = report(folder.path().join(FILE));
    assert_eq!(
        (report.complete, report.frames, blocks_played(&report)),
        (false, 50, 150)
    );
}

#[test]
fn a_full_disk_stops_the_capture_with_one_message() {
    let (output, folder) = run(|| {
        let limit = libc::rlimit {
            rlim_cur: 4096,
            rlim_max: 4096,
        };
        // SAFETY: the limit is valid for the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
        let recording = Recording::start(FILE).unwrap();
        play(1200, Duration::from_millis(1));
        assert_eq!(
            recording.finish().unwrap_err().kind(),
            ErrorKind::FileTooLarge
        );
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{output:?}");
    assert!(
        errors.lines().count() == 1 && errors.contains("game.larder\" has stopped"),
        "{errors}"
    );
    assert!(!report(folder.path().join(FILE)).complete);
}

#[test]
fn a_program_may_close_and_reuse_descriptors_and_change_directory() {
    let folder = run_well(|| {
        let recording = Recording::start(FILE).unwrap();
        fs::create_dir("saves").unwrap();
        env::set_current_dir("saves").unwrap();
        for _ in 0..1200 {
            // SAFETY: nothing in this program owns these.
            (3..32).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
            let _file = fs::File::options()
                .create(true)
                .append(true)
                .open("slot")
                .unwrap();
            play(1, Duration::from_millis(1));
        }
        recording.finish().unwrap();
    });
    assert_eq!(report(folder.path().join(FILE)).frames, 1200);
    assert_eq!(fs::read(folder.path().join("saves/slot")).unwrap(), b"");
    assert_eq!(
        fs::read_dir(folder.path().join("saves")).unwrap().count(),
        1
    );
}

#[test]
fn the_recordings_threads_take_no_signals() {
    run_well(|| {
        let _recording = Recording::start(FILE).unwrap();
        let mut masks = Vec::new();
        for _ in 0..500 {
            sleep(Duration::from_millis(10));
            let tasks = fs::read_dir("/proc/self/task").unwrap();
            let all =
                tasks.map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
            let mask = |status: String| {
                u64::from_str_radix(&status.split_once("SigBlk:\t").unwrap().1[..16], 16)
            };
            masks = all
                .filter(|status| status.starts_with("Name:\tlarder-"))
                .flat_map(mask)
                .collect();
            if masks.len() == 2 {
                break;
            }
        }
        assert_eq!(masks.len(), 2);
        for signal in [libc::SIGINT, libc::SIGCHLD, libc::SIGALRM, libc::SIGRTMIN()] {
            assert!(masks.iter().all(|mask| mask >> (signal - 1) & 1 == 1));
        }
    });
}

/// Runs `child` in a fork, and returns its process ID once it has ended well.
fn fork(child: impl FnOnce()) -> u32 {
    let mut status = -1;
    // SAFETY: the child uses only the allocator and the tracker, which are made for it.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            child();
            libc::_exit(0);
        }
        libc::waitpid(pid, &mut status, 0);
        assert_eq!(status, 0);
        pid as u32
    }
}

#[test]
fn a_forked_child_gets_its_own_file_unless_it_just_leaves() {
    let folder = run_well(|| {
        let mut recording = Some(Recording::start(FILE).unwrap());
        play(5, Duration::ZERO);
        fork(|| play(1, Duration::from_millis(50)));
        let pid = fork(|| {
            play(7, Duration::ZERO);
            recording.take().unwrap().finish().unwrap();
        });
        fs::rename(format!("game.{pid}.larder"), "child").unwrap();
        play(5, Duration::ZERO);
    });
    let (parent, child) = (
        report(folder.path().join(FILE)),
        report(folder.path().join("child")),
    );
    assert_eq!(
        (parent.complete, parent.frames, child.complete, child.frames),
        (true, 10, true, 7)
    );
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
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
