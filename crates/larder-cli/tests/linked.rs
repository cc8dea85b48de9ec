//! A Rust program that has Larder as its allocator, and is also started with `larder run`.

#![cfg(larder_run)]

use std::hint::black_box;
use std::process::Command;
use std::{env, fs};

use larder::track::{self, Level};
use larder_capture::{Capture, Rank, Report};

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

const TEST: &str = "it_gives_one_capture_with_its_categories";

fn play() {
    track::set_level(Level::Categories).unwrap();
    assert_eq!(track::level(), Level::Full, "the command line comes first");
    for _ in 0..7 {
        larder::scope!("Linked");
        // SAFETY: the block is freed once, by the heap that the program and `malloc` share.
        unsafe { drop(Box::from_raw(libc::malloc(64).cast::<[u8; 64]>())) };
        black_box(vec![0u8; 5000]).leak();
        track::frame();
    }
}

#[test]
fn it_gives_one_capture_with_its_categories() {
    if env::var_os("IS_SUBJECT").is_some() {
        return play();
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_larder"))
        .args(["run", "--track", "full", "-o", "game.larder", "--"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", TEST])
        .env("IS_SUBJECT", "1")
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let capture = Capture::open(folder.path().join("game.larder")).unwrap();
    let report = Report::new(&capture, Rank::LiveBytes, 50);
    assert_eq!((report.frames, report.fault_count), (7, 0));
    let site = report.sites.iter().find(|it| it.category == "Linked");
    let site = site.unwrap();
    assert_eq!(site.usage.live_bytes, 35_000);
    let names: Vec<_> = site.stack.iter().map(ToString::to_string).collect();
    assert!(
        names.iter().any(|it| it.contains("linked::play")),
        "{names:#?}"
    );
}

#[inline(never)]
fn record_from_code() {
    track::set_level(Level::Full).unwrap();
    let recording = track::Recording::start("game.larder").unwrap();
    black_box(vec![0u8; 5_000_000]).leak();
    recording.finish().unwrap();
}

#[test]
fn names_outlive_a_program_that_recorded_itself() {
    if env::var_os("IS_SUBJECT").is_some() {
        return record_from_code();
    }
    let folder = tempfile::tempdir().unwrap();
    let script = "cp \"$0\" game && ./game --exact names_outlive_a_program_that_recorded_itself \
                  && rm game && \"$1\" report game.larder --top=1";
    let output = Command::new("sh")
        .args(["-c", script])
        .args([
            env::current_exe().unwrap(),
            env!("CARGO_BIN_EXE_larder").into(),
        ])
        .envs([
            ("IS_SUBJECT", "1"),
            ("LARDER_MODULE_CACHE", "cache"),
            ("DEBUGINFOD_URLS", ""),
        ])
        .current_dir(&folder)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("linked::record_from_code at"), "{output:?}");
}
