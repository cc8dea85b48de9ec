//! Programs under sanitizers and Valgrind, with the ordinary library.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::support::{Link, command, libraries, output, succeed, text};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Each bug, with what AddressSanitizer and Memcheck call it. An empty name means that it is not found.
const BUGS: [[&str; 3]; 14] = [
    [
        "overflow",
        "heap-buffer-overflow",
        "0 bytes after a block of size 24",
    ],
    [
        "underflow",
        "heap-buffer-overflow",
        "1 bytes before a block of size 24",
    ],
    ["read-after-free", "heap-use-after-free", "Invalid read"],
    ["read-after-realloc", "heap-use-after-free", "Invalid read"],
    ["double-free", "double-free", "Invalid free"],
    ["mismatch", "alloc-dealloc-mismatch", "Mismatched free"],
    ["wrong-size", "new-delete-type-mismatch", ""],
    ["uninitialised", "", "depends on uninitialised"],
    ["leak", "detected memory leaks", ""],
    ["stale-arena", "use-after-poison", "Invalid read"],
    ["stale-region", "use-after-poison", "Invalid read"],
    ["stale-pool", "use-after-poison", "Invalid read"],
    ["region-double-free", "use-after-poison", "Invalid read"],
    ["stale-zone", "use-after-poison", "Invalid read"],
];

fn build(compiler: &str, link: Link, flags: &str) -> PathBuf {
    let name = format!("{compiler}{}", flags.replace(' ', ""));
    let program = output(&libraries().join("programs/checkers"), name.as_ref(), &[]);
    succeed(
        Command::new(compiler)
            .args([
                "-std=c++17",
                "-fsized-deallocation",
                "-pthread",
                "-Wall",
                "-Werror",
            ])
            .args(flags.split_whitespace())
            .arg(format!("-I{CRATE}/include"))
            .arg(format!("{CRATE}/tests/c/programs/checked.cpp"))
            .args(link.flags())
            // Reading the library's debug information would take most of the time.
            .args(["-Wl,--strip-debug", "-o"])
            .arg(&program),
    );
    program
}

/// Older sanitizers now and then find their addresses taken, if the kernel places mappings at random.
pub fn launcher(program: &Path) -> Command {
    let fixing = Command::new("setarch").args(["-R", "true"]).output();
    if !fixing.is_ok_and(|it| it.status.success()) {
        return command(program);
    }
    let mut launcher = command(Path::new("/usr/bin/env"));
    launcher.args(["setarch", "-R"]).arg(program);
    launcher
}

fn run(program: &Path, bug: &str, level: &str) -> Output {
    let options = ["ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS"].map(|it| (it, "symbolize=0"));
    let mut launcher = launcher(program);
    launcher.envs(options).env("LARDER_TRACK", level);
    launcher.arg(bug).output().unwrap()
}

#[track_caller]
fn assert_is_clean(program: &Path) {
    for level in ["categories", "full"] {
        let output = run(program, "none", level);
        let errors = text(&output.stderr);
        assert!(
            output.status.success() && !errors.contains("Sanitizer"),
            "{level}: {errors}"
        );
    }
}

#[track_caller]
fn assert_finds(program: &Path, bug: &str, words: &str) {
    let output = run(program, bug, "off");
    let report = text(&output.stderr);
    assert!(
        !output.status.success() && report.contains(words),
        "{bug}: {report}"
    );
}

fn address_sanitizer_finds_each_bug(program: &Path) {
    assert_is_clean(program);
    for [bug, words, _] in BUGS.into_iter().filter(|it| !it[1].is_empty()) {
        assert_finds(program, bug, words);
    }
}

#[test]
#[ignore = "needs GCC's sanitizers"]
fn address_sanitizer_finds_what_it_would_without_larder() {
    for flags in ["-fsanitize=address", "-fsanitize=address -DREPLACE"] {
        address_sanitizer_finds_each_bug(&build("g++", Link::Shared, flags));
    }
}

#[test]
#[ignore = "needs GCC's sanitizers"]
fn a_leak_is_reported_with_its_caller() {
    let program = build("g++", Link::Static, "-fsanitize=leak -DREPLACE");
    assert_is_clean(&program);
    let report = text(&launcher(&program).arg("leak").output().unwrap().stderr);
    assert!(
        report.contains("Direct leak") && report.contains("lose_a_block"),
        "{report}"
    );
}

#[test]
#[ignore = "needs GCC's sanitizers"]
fn larders_own_locks_neither_show_nor_hide_a_race() {
    let program = build("g++", Link::Shared, "-fsanitize=thread");
    assert_is_clean(&program);
    assert_finds(&program, "race", "data race");
    assert_finds(&program, "race-with-an-ended-thread", "data race");
}

#[test]
#[ignore = "needs clang and its sanitizers"]
fn clangs_sanitizers_do_the_same() {
    address_sanitizer_finds_each_bug(&build("clang++", Link::Shared, "-fsanitize=address"));
    let program = build("clang++", Link::Shared, "-fsanitize=thread");
    assert_is_clean(&program);
    assert_finds(&program, "race", "data race");
}

#[test]
#[ignore = "needs Valgrind"]
fn memcheck_finds_what_it_would_without_larder() {
    let program = build("g++", Link::Static, "-O1 -w");
    let bugs = BUGS.iter().filter(|it| !it[2].is_empty());
    let mut valgrind = command(Path::new("/usr/bin/env"));
    valgrind.args([
        "valgrind",
        "-q",
        "--leak-check=full",
        "--show-leak-kinds=definite",
    ]);
    valgrind
        .arg(&program)
        .args(["none", "leak"])
        .args(bugs.clone().map(|it| it[0]));
    valgrind.envs([("LARDER_TRACK", "full"), ("NEW_IS_UNCOUNTED", "1")]);
    let report = text(&succeed(&mut valgrind).stderr);
    let part = |bug: &str| {
        let mut parts = report.split("bug ");
        parts
            .find_map(|it| it.strip_prefix(bug)?.strip_prefix('\n'))
            .unwrap()
    };
    assert_eq!(part("none"), "");
    for [bug, _, words] in bugs {
        assert!(part(bug).contains(words), "{bug}: {report}");
    }
    let leaks = part("end");
    assert!(
        leaks.matches("definitely lost").count() == 1 && leaks.contains("lose_a_block"),
        "{leaks}"
    );
}
